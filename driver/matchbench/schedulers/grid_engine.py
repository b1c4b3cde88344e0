"""Grid Engine: a job's hosts."""

from collections.abc import Mapping
from pathlib import Path

from matchbench.files import read_text
from matchbench.schedulers.interface import Allocation, Scheduler


class GridEngine(Scheduler):
    name = "Grid Engine"

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        # A login shell has SGE_ROOT too, and other programs set a JOB_ID.
        if "SGE_ROOT" not in env or "JOB_ID" not in env:
            return None
        # Only a job in a parallel environment has this file. A line holds a host, its slots and
        # their queue, so a host with slots in two queues has two lines.
        lines = read_text(Path(env["PE_HOSTFILE"])).splitlines() if "PE_HOSTFILE" in env else []
        hosts = {words[0] for words in map(str.split, lines) if words}
        return Allocation(env["JOB_ID"], len(hosts) or 1)


SCHEDULER = GridEngine()
