"""LSF: a job's hosts."""

from collections.abc import Mapping

from matchbench.schedulers.interface import Allocation, Scheduler


class Lsf(Scheduler):
    name = "LSF"

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        hosts = set(env.get("LSB_HOSTS", "").split())
        return Allocation(env.get("LSB_JOBID"), len(hosts)) if hosts else None


SCHEDULER = Lsf()
