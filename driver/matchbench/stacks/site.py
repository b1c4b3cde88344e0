"""The hosts and CPUs that launches may use."""

import os
from dataclasses import dataclass, field

from matchbench.rank_layout import Layout
from matchbench.schedulers.interface import find_allocation


def count_cpus() -> int:
    """On each host; of unlike hosts, the smallest."""
    return find_allocation().cpus_per_host or len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Site:
    host_names: list[str] = field(default_factory=list)  # empty where the launcher knows them
    hosts_requested: int = 0  # by a job that is yet to be submitted

    def count_hosts(self) -> int:
        return len(self.host_names) or self.hosts_requested or find_allocation().hosts

    def lay_out(self, ranks: int, threaded: bool, within_host: bool = False) -> Layout:
        hosts = self.count_hosts()
        return Layout(ranks, threaded, hosts, count_cpus(), self.host_names, within_host)
