"""PBS: a job's hosts."""

from collections.abc import Mapping
from pathlib import Path

from matchbench.files import read_text
from matchbench.schedulers.interface import Allocation, Scheduler


class Pbs(Scheduler):
    name = "PBS"

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        if "PBS_NODEFILE" not in env:
            return None
        hosts = set(read_text(Path(env["PBS_NODEFILE"])).split())
        return Allocation(env.get("PBS_JOBID"), len(hosts) or 1)


SCHEDULER = Pbs()
