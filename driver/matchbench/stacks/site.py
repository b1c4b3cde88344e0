"""The hosts and CPUs that launches may use."""

import os
from dataclasses import dataclass, field

from matchbench.rank_layout import Layout
from matchbench.schedulers.interface import call_roll, find_allocation


class LostHostsError(Exception):
    """A launch went wrong because hosts of the job are gone, which is no fault of its point."""


def count_cpus() -> int:
    """On each host; of unlike hosts, the smallest."""
    return find_allocation().cpus_per_host or len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Site:
    host_names: list[str] = field(default_factory=list)  # empty where the launcher knows them
    hosts_requested: int = 0  # by a job that is yet to be submitted
    survivors: list[str] = field(default_factory=list)  # empty until a host is lost

    def count_hosts(self) -> int:
        return len(self.host_names) or self.hosts_requested or find_allocation().hosts

    def lay_out(self, ranks: int, threaded: bool, within_host: bool = False) -> Layout:
        names = list(self.survivors or self.host_names)
        return Layout(ranks, threaded, self.count_hosts(), count_cpus(), names, within_host)

    def require_hosts(self) -> None:
        """Raises LostHostsError if some no longer answer. Later layouts then leave those out."""
        answers = call_roll(self.survivors or self.host_names)
        lost = [host for host, is_there in answers.items() if not is_there]
        if 0 < len(lost) < len(answers):  # if none answers, the scheduler itself is in trouble
            self.survivors[:] = [host for host in answers if host not in lost]
            raise LostHostsError(f"{', '.join(lost)} stopped answering")
