"""The hosts and CPUs that launches may use."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from matchbench.stacks.layout import Layout


def count_cpus() -> int:
    """On each host; of unlike hosts, the smallest."""
    # Such as "72(x2),36". An salloc shell has this one, but not SLURM_CPUS_ON_NODE.
    groups = os.environ.get("SLURM_JOB_CPUS_PER_NODE") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    counts = [int(count) for count in re.findall(r"(?:^|,)([1-9]\d*)", groups)]
    return min(counts, default=len(os.sched_getaffinity(0)))


def count_allocated_hosts() -> int:
    env = os.environ
    if "PBS_NODEFILE" in env:
        return len(set(Path(env["PBS_NODEFILE"]).read_text().split())) or 1
    if "SLURM_JOB_NUM_NODES" in env:
        return int(env["SLURM_JOB_NUM_NODES"])
    return len(set(env.get("LSB_HOSTS", "").split())) or 1


@dataclass(frozen=True)
class Site:
    host_names: list[str] = field(default_factory=list)  # empty where the launcher knows them
    hosts_requested: int = 0  # by a job that is yet to be submitted

    def count_hosts(self) -> int:
        return len(self.host_names) or self.hosts_requested or count_allocated_hosts()

    def lay_out(self, ranks: int, threaded: bool, within_host: bool = False) -> Layout:
        hosts = self.count_hosts()
        return Layout(ranks, threaded, hosts, count_cpus(), self.host_names, within_host)
