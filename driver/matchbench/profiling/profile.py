"""A profile: what each process counted for each of its communicators."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from matchbench.instruments.interface import list_probes
from matchbench.profiling.layout import find_constant
from matchbench.schema import Count, Number

OUTCOMES: list[str] = find_constant("MB_OUTCOME_NAMES")
FROM_PROBE, FROM_CALLS = "probe", "pmpi"  # where a profile's counts come from
HITS = ["posted_hit", "unexpected_hit"]
BINS: int = find_constant("MB_HISTOGRAM_BINS")
MORE_THAN_ANY_RUN_COUNTS = 1 << 56
LONGEST_RUN_SECONDS = 10 * 365 * 86400
SAMPLING_SLACK = 64  # one search in so many is timed, and stands for the rest
# The geometric middle of each bin.
MIDDLES: list[float] = [0.0, *((2.0 ** (k - 1) * (2.0**k - 1)) ** 0.5 for k in range(1, BINS))]


def add_histograms(histograms: Iterable[list[int]]) -> list[int]:
    return list(map(sum, zip([0] * BINS, *filter(any, histograms), strict=True)))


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
    most_open_receives: Count | None  # with threads, the sum of their peaks
    bytes: Count
    sizes: list[Count]
    searches: dict[str, Searches]

    @functools.cached_property
    def entries(self) -> int:
        return sum(part.items for part in self.searches.values())

    @property
    def is_plausible(self) -> bool:
        """A kill can come between the counts of one search, so each may be one ahead."""
        histograms = [self.sizes, *(part.depths for part in self.searches.values())]
        return (
            all(len(bins) == BINS for bins in histograms)
            and max(self.size, self.receives, self.probes, self.entries) < MORE_THAN_ANY_RUN_COUNTS
            and max(self.any_source, self.any_tag) <= self.receives + self.probes + 1
            and all(
                p.items <= (p.count + 1) * (p.max_depth or p.items) for p in self.searches.values()
            )
            and all(part.max_depth <= part.items for part in self.searches.values())
        )

    @property
    def label(self) -> str:
        """The same on every rank of the communicator."""
        where = f" from {self.origin}" if self.origin else ""
        return self.name or f"#{self.id}{where}"


@dataclass(frozen=True)
class CallTrace:
    path: str  # inside the profile's folder
    state: str
    job: str  # the same for all ranks of one MPI_COMM_WORLD
    pml: str  # Open MPI's choice, or ""
    seconds: Number
    mpi_seconds: Number  # with at least one thread inside a call; 0 where a Timing has that
    unseen: Count  # calls on communicators that it cannot follow
    clock_error_seconds: Number  # at most, against rank 0's clock

    @property
    def mpi_share(self) -> float:
        return min(self.mpi_seconds / self.seconds, 1) if self.seconds else 0


@dataclass(frozen=True)
class Sharing:
    """How a process's threads used one communicator."""

    label: str
    threads: Count
    samples: Count  # of a thread inside MPI, which had named this communicator last
    shared_samples: Count  # at which another such thread was inside too


@dataclass(frozen=True)
class Timing:
    """The summary of the file with a process's times and samples."""

    path: str  # inside the profile's folder
    seconds: Number
    finished: bool
    pml: str  # Open MPI's choice, or ""
    level_asked: str
    level_given: str
    threads: Count  # that called MPI
    peak_resident_bytes: Count  # 0 unless it finished
    sharing: list[Sharing]  # empty with one thread

    @property
    def allows_threads(self) -> bool:
        return self.level_given == "multiple"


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
    calls: CallTrace | None = None
    timing: Timing | None = None

    def _list_searches(self) -> list[Searches]:
        return [part for row in self.communicators for part in row.searches.values()]

    @property
    def is_plausible(self) -> bool:
        """The probe cuts the time of each search at 1 us, and 100 ns for each entry."""
        most_seconds = SAMPLING_SLACK * (self.searches * 1e-6 + self.entries * 1e-7) + 1
        is_placed = self.rank < self.ranks and 0 <= self.seconds < LONGEST_RUN_SECONDS
        are_rows_whole = all(row.is_plausible for row in self.communicators)
        return is_placed and are_rows_whole and self.search_seconds <= most_seconds

    @property
    def entries(self) -> int:
        return sum(part.items for part in self._list_searches())

    @property
    def searches(self) -> int:
        return sum(part.count for part in self._list_searches())

    @property
    def search_seconds(self) -> float:
        return sum(part.time_ns for part in self._list_searches()) / 1e9

    @property
    def share(self) -> float:
        """Of the run, spent searching."""
        seconds = self.timing.seconds if self.timing else self.seconds
        return self.search_seconds / seconds if seconds else 0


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
    source: str  # FROM_PROBE or FROM_CALLS
    why_no_probe: str
    engine: str
    status: Count | None  # the command's; None where the profiler itself was killed
    processes: list[Process]
    probe_kind: str = "ob1"  # a stored profile that names no probe is of the first that there was
    why_some_unprofiled: str = ""  # where a program of the command ran without the profiler

    @property
    def was_probed(self) -> bool:
        return self.source == FROM_PROBE

    @property
    def rows(self) -> list[Communicator]:
        return [row for process in self.processes for row in process.communicators]

    @functools.cached_property
    def worst(self) -> Process:
        return max(self.processes, key=lambda process: process.share)

    @property
    def pml(self) -> str:
        """Open MPI's choice. Empty under another MPI, and where the profile does not tell."""
        if self.was_probed:
            probe = list_probes().get(self.probe_kind)
            return probe.pml if probe else self.probe_kind
        told = (process.timing or process.calls for process in self.processes)
        return next((each.pml for each in told if each), "")

    @property
    def allows_threads(self) -> bool:
        return any(each.timing and each.timing.allows_threads for each in self.processes)

    @functools.cached_property
    def engine_in_effect(self) -> str:
        """Where it mattered most. A program can choose its own."""
        busiest = max(self.rows, key=lambda row: row.entries, default=None)
        return busiest.engine if busiest and busiest.engine else self.engine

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
