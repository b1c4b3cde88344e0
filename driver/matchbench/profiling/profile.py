"""A profile: what each process counted for each of its communicators."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from matchbench.profiling.layout import find_constant
from matchbench.schema import Count, Number

OUTCOMES: list[str] = find_constant("MB_OUTCOME_NAMES")
HITS = ["posted_hit", "unexpected_hit"]
BINS: int = find_constant("MB_HISTOGRAM_BINS")


def add_histograms(histograms: Iterable[list[int]]) -> list[int]:
    return [sum(counts) for counts in zip([0] * BINS, *histograms, strict=True)]


@dataclass(frozen=True)
class Searches:
    items: Count
    max_depth: Count
    time_ns: Count  # from a sample of the searches
    depths: list[Count]  # bin 0 holds 0, and bin k holds 2^(k-1) to 2^k - 1

    @property
    def count(self) -> int:
        return sum(self.depths)


@dataclass(frozen=True)
class Communicator:
    """On one process. What PMPI cannot see is None or empty."""

    id: Count
    size: Count
    name: str
    origin: str
    engine: str
    communicators: Count  # that were made there one after another, and share this row
    receives: Count
    probes: Count
    cancels: Count | None
    any_source: Count
    any_tag: Count
    longest_posted: Count | None
    longest_unexpected: Count | None
    most_open_receives: Count | None
    bytes: Count
    sizes: list[Count]
    searches: dict[str, Searches]

    @property
    def label(self) -> str:
        """The same on every rank of the communicator."""
        where = f" from {self.origin}" if self.origin else ""
        return self.name or f"#{self.id}{where}"


@dataclass(frozen=True)
class Process:
    rank: Count
    ranks: Count
    host: str
    seconds: Number
    finished: bool
    trace: str  # a path inside the profile's folder, or ""
    trace_state: str
    communicators_left_out: Count
    communicators: list[Communicator]

    @property
    def share(self) -> float:
        """Of the run, spent searching."""
        return add_searches(self.communicators).time_ns / 1e9 / self.seconds if self.seconds else 0


def add_searches(rows: Iterable[Communicator], outcomes: Iterable[str] = OUTCOMES) -> Searches:
    parts = [row.searches[name] for row in rows if row.searches for name in outcomes]
    return Searches(
        items=sum(part.items for part in parts),
        max_depth=max((part.max_depth for part in parts), default=0),
        time_ns=sum(part.time_ns for part in parts),
        depths=add_histograms(part.depths for part in parts),
    )


@dataclass(frozen=True)
class Profile:
    command: list[str]
    directory: str
    mpicc: str
    library: str
    source: str  # "probe" or "pmpi"
    why_no_probe: str
    engine: str
    status: Count | None  # the command's; None where the profiler itself was killed
    processes: list[Process]
    probe_kind: str = ""  # "ob1" or "ucx"; an older profile from a probe has none, and is ob1's

    @property
    def rows(self) -> list[Communicator]:
        return [row for process in self.processes for row in process.communicators]

    @property
    def worst(self) -> Process:
        return max(self.processes, key=lambda process: process.share)

    @property
    def engine_in_effect(self) -> str:
        """Where it mattered most. A program can choose its own."""
        busiest = max(self.rows, key=lambda row: add_searches([row]).items, default=None)
        return busiest.engine if busiest else self.engine

    def group_communicators(self) -> dict[str, list[Communicator]]:
        groups: dict[str, list[Communicator]] = {}
        for row in self.rows:
            if row.receives or row.probes or sum(row.sizes):
                groups.setdefault(row.label, []).append(row)
        return groups

    def _list_gaps(self) -> Iterator[str]:
        ranks = max(process.ranks for process in self.processes)
        if missing := ranks - len({process.rank for process in self.processes}):
            yield f"{missing} of {ranks} ranks left nothing; all must be able to write the folder"
        if unfinished := sum(not process.finished for process in self.processes):
            yield f"{unfinished} of {len(self.processes)} processes did not finalise MPI"
        if left_out := sum(process.communicators_left_out for process in self.processes):
            yield f"{left_out} communicators found no room in the profile"

    @property
    def why_partial(self) -> str:
        return "; ".join(self._list_gaps())
