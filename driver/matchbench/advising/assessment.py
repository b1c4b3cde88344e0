"""What matching cost each rank: as a probe measured it, or as a replay of its calls simulates."""

from collections.abc import Iterator
from dataclasses import dataclass

from matchbench.advising.estimates import ITEMS_OF_A_LOOKUP, find_share_spared
from matchbench.profiling.profile import Process, Profile
from matchbench.profiling.simulation import SimulatedRank, Simulation
from matchbench.profiling.structures import Matching

MEASURED, SIMULATED = "measured", "simulated"
NOTABLE = 0.01  # a share of the messages
NOTABLE_CLOCK_ERROR = 100e-6  # seconds; a few hundred messages can be sent in that time


@dataclass(frozen=True)
class Cost:
    process: Process
    share: float  # of its run, or of the part that the trace covers
    entries: int
    searches: int
    coverage: float  # of its run
    busiest: str  # the label of the communicator that cost it most, or ""

    @property
    def avoidable_share(self) -> float:
        return find_share_spared(self.share, self.entries, ITEMS_OF_A_LOOKUP * self.searches)


@dataclass(frozen=True)
class Assessment:
    source: str
    costs: list[Cost]  # in the order of the profile's processes
    caveats: list[str]

    @property
    def worst(self) -> Cost:
        return max(self.costs, key=lambda cost: cost.share)

    @property
    def entries(self) -> int:
        return sum(cost.entries for cost in self.costs)

    def find_gain(self, before: Simulation, after: Simulation) -> float:
        """The run is taken to be as slow as its worst rank, which may be another one afterwards."""
        shares = (
            min(cost.share, 1) * (new.time_ns / old.time_ns if old.time_ns else 1)
            for cost, old, new in zip(self.costs, before.ranks, after.ranks, strict=True)
        )
        return min(min(self.worst.share, 1) - max(shares), self.worst.avoidable_share)


def _list_failures(profile: Profile) -> list[str]:
    ending = "was killed" if profile.status is None else f"exited {profile.status}"
    troubles = [f"the command {ending}" if profile.status != 0 else "", profile.why_partial]
    said = "; ".join(filter(None, troubles))
    return [f"This rests on a run that went wrong: {said}."] if said else []


def assess_measured(profile: Profile) -> Assessment:
    def find_cost(process: Process) -> Cost:
        busiest = max(process.communicators, key=lambda row: row.entries, default=None)
        label = busiest.label if busiest else ""
        return Cost(process, process.share, process.entries, process.searches, 1, label)

    return Assessment(MEASURED, list(map(find_cost, profile.processes)), _list_failures(profile))


def _find_simulated_cost(rank: SimulatedRank, has_own_rows: bool) -> Cost:
    calls, rows = rank.process.calls, rank.process.communicators
    share = min(rank.time_ns / rank.covered_ns, 1) if rank.covered_ns else 0
    coverage = 1.0
    if calls and calls.seconds:
        coverage = min(rank.covered_ns / 1e9 / calls.seconds, 1)
        if calls.state == "complete" and coverage:
            share = min(share, calls.mpi_share / coverage)  # every search is inside a call
    is_known = has_own_rows and rank.busiest_row < len(rows)
    busiest = rows[rank.busiest_row].label if is_known else ""
    return Cost(rank.process, share, rank.entries, rank.searches, coverage, busiest)


def _list_caveats(profile: Profile, simulation: Simulation, matching: Matching) -> Iterator[str]:
    yield (
        f"The simulation replays the program's calls through this MPI's fingerprint "
        f"({matching.describe()}). It cannot see the library's own messages, such as those of "
        "collectives, and it takes each message to arrive when it is sent."
    )
    worst = max(simulation.ranks, key=lambda rank: rank.time_ns)
    if worst.in_missed_probes_ns > worst.time_ns / 2:
        yield (
            "Most of that time went on probes that found nothing. If the program was only waiting "
            "then, quicker searches will gain less."
        )
    traces = [process.calls for process in profile.processes if process.calls]
    if unseen := sum(trace.unseen for trace in traces):
        yield f"{unseen:,} calls are left out: the trace cannot follow their communicators."
    is_whole = all(trace.state == "complete" for trace in traces)
    if is_whole and simulation.never_received > NOTABLE * simulation.messages:
        yield (
            f"{simulation.never_received:,} of {simulation.messages:,} messages were never "
            "received in the trace. If the program did receive them, the depths are too great."
        )
    error = max(trace.clock_error_seconds for trace in traces)
    if error > NOTABLE_CLOCK_ERROR or simulation.found_too_soon > NOTABLE * simulation.messages:
        yield (
            f"The depths are rough: the hosts' clocks agree only to {error * 1e6:,.0f} us, and "
            f"{simulation.found_too_soon:,} probes found a message before its send."
        )


def assess_simulated(profile: Profile, simulation: Simulation, matching: Matching) -> Assessment:
    costs = [_find_simulated_cost(rank, not profile.was_probed) for rank in simulation.ranks]
    caveats = [*_list_failures(profile), *_list_caveats(profile, simulation, matching)]
    return Assessment(SIMULATED, costs, caveats)
