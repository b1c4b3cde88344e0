"""Compares where ranks ran with where they were meant to."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from matchbench.rank_layout import Layout
from matchbench.stacks.launchers import MPIRUN, Launcher


@dataclass(frozen=True)
class Observation:
    """Each list has an entry for each rank. The last three are empty where they are unknown."""

    hosts: list[str]
    cpu_sets: list[str]  # such as "0-3,8"
    cores: list[int] = field(default_factory=list)  # that its CPUs belong to
    host_cpus: list[int] = field(default_factory=list)
    host_cores: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, environment: dict[str, Any]) -> "Observation":
        """From a run record."""
        return cls(*(environment.get(each.name, []) for each in fields(cls)))


def parse_cpus(text: str) -> set[int]:
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)}


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def _check_hosts(layout: Layout, seen: Observation) -> Iterator[str]:
    ranks_on = Counter(seen.hosts)
    blocks = len(list(itertools.groupby(seen.hosts)))
    if len(ranks_on) != layout.hosts_used or max(ranks_on.values()) > layout.ranks_per_host:
        where = ", ".join(f"{count} on {host}" for host, count in ranks_on.most_common(4))
        yield (
            f"{_count(layout.ranks, 'rank')} should have run on {_count(layout.hosts_used, 'host')}"
            f", {layout.ranks_per_host} on each, but there were {where}"
        )
    elif blocks != len(ranks_on):
        yield "neighbouring ranks should have shared a host, but they were dealt round the hosts"


def _count_available(layout: Layout, seen: Observation, rank: int) -> int:
    """Another host may be smaller than this one."""
    return (
        min(layout.cpus_per_host, seen.host_cpus[rank]) if seen.host_cpus else layout.cpus_per_host
    )


def _count_cpus_with_siblings(seen: Observation, rank: int) -> int:
    """A site may keep a job off the second thread of each core, which is no misplacement."""
    cpus = len(parse_cpus(seen.cpu_sets[rank]))
    if not (seen.cores and seen.host_cores and seen.host_cpus and seen.host_cores[rank]):
        return cpus
    return max(cpus, seen.cores[rank] * seen.host_cpus[rank] // seen.host_cores[rank])


def _check_threads(
    layout: Layout, threads: int | None, launcher: Launcher, seen: Observation
) -> Iterator[str]:
    ranks_on = Counter(seen.hosts)
    for rank, host in enumerate(seen.hosts):
        due = _count_available(layout, seen, rank)
        if not (launcher.how == MPIRUN and launcher.is_told_where):
            due //= ranks_on[host]  # such launchers divide a host among its ranks
        if _count_cpus_with_siblings(seen, rank) < min(due, threads or due):
            yield (
                f"rank {rank} should have had {_count(due, 'CPU')} for "
                f"{f'up to {threads}' if threads else 'its'} threads, but was confined to CPU "
                f"{seen.cpu_sets[rank]} of {host}"
            )


def _check_sharing(layout: Layout, seen: Observation) -> Iterator[str]:
    sharers = defaultdict(list)
    for rank, place in enumerate(zip(seen.hosts, seen.cpu_sets, strict=True)):
        sharers[place].append(rank)
    for (host, cpus), ranks in sharers.items():
        has_room = seen.hosts.count(host) <= _count_available(layout, seen, ranks[0])
        if has_room and len(ranks) > len(parse_cpus(cpus)):
            yield f"{len(ranks)} ranks were all confined to CPU {cpus} of {host}, which has more"


def _check_binding(seen: Observation) -> Iterator[str]:
    for rank, cores in enumerate(seen.cores):
        if cores > 1:
            yield (
                f"rank {rank} should have been bound to one core, but was free on CPUs "
                f"{seen.cpu_sets[rank]} of {seen.hosts[rank]}"
            )


def find_mismatch(
    layout: Layout, threads: int | None, launcher: Launcher, seen: Observation
) -> str:
    """The first, or nothing. `threads` is of the busiest rank, or None where it is unknown."""
    checks = [_check_hosts(layout, seen)]
    if all(map(parse_cpus, seen.cpu_sets)):
        if layout.threaded:
            checks.append(_check_threads(layout, threads, launcher, seen))
        checks.append(_check_sharing(layout, seen))
        if layout.binds_to_cores and launcher.can_bind:
            checks.append(_check_binding(seen))
    return next(itertools.chain(*checks), "")
