"""Where the ranks of one launch are meant to run."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    ranks: int
    threaded: bool
    hosts: int  # that the allocation has
    cpus_per_host: int
    host_names: list[str]  # empty where the launcher knows them
    within_host: bool = False  # all on the first host, however many there are

    @property
    def ranks_per_host(self) -> int:
        """In blocks, so that the two halves of a many-pair benchmark land on different hosts."""
        return self.ranks if self.within_host else math.ceil(self.ranks / self.hosts)

    @property
    def hosts_used(self) -> int:
        return math.ceil(self.ranks / self.ranks_per_host)

    @property
    def is_oversubscribed(self) -> bool:
        return self.ranks_per_host > self.cpus_per_host

    def is_crowded_by(self, threads: int | None) -> bool:
        """Whether teams of that size outnumber the CPUs."""
        return self.threaded and self.ranks_per_host * (threads or 1) > self.cpus_per_host

    @property
    def cpus_per_rank(self) -> int:
        return max(self.cpus_per_host // self.ranks_per_host, 1) if self.threaded else 1

    @property
    def binds_to_cores(self) -> bool:
        """Otherwise ranks are left unbound, and the harness places their threads."""
        return not self.threaded and not self.is_oversubscribed
