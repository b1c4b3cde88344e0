"""What matching cost each rank: as a probe or the sampler measured it, or else as simulated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from matchbench.advising.estimates import ITEMS_OF_A_LOOKUP, find_share_spared
from matchbench.advising.findings import SIMULATED, WORTHWHILE
from matchbench.advising.subject import Subject
from matchbench.profiling.accounts import MATCHING, OUTSIDE, PROBE, SAMPLED
from matchbench.profiling.profile import Process
from matchbench.profiling.simulation import Replays, SimulatedRank

NOTABLE = 0.01  # a share of the messages
NOTABLE_CLOCK_ERROR = 100e-6  # seconds; a few hundred messages can be sent in that time


@dataclass(frozen=True)
class Cost:
    process: Process
    share: float  # of its run, or of the part that the trace covers
    avoidable_share: float
    mpi_share: float | None
    deviation: float = 0
    error: float = 0  # of a 95% interval
    coverage: float = 1  # of its run


@dataclass(frozen=True)
class Assessment:
    source: str  # PROBE, SAMPLED or SIMULATED
    costs: list[Cost]

    @property
    def worst(self) -> Cost:
        return max(self.costs, key=lambda cost: cost.share)


def _find_mpi_shares(subject: Subject) -> dict[int, float]:
    """By the identity of each process for which it was measured."""
    if subject.activity and subject.accounts:
        outside = subject.accounts.parts[OUTSIDE].shares.tolist()
        return {id(p): 1 - o for p, o in zip(subject.activity.processes, outside, strict=True)}
    return {id(p): p.calls.mpi_share for p in subject.profile.processes if p.calls}


def _assess_probed(subject: Subject) -> Assessment:
    in_mpi = _find_mpi_shares(subject)

    def find_cost(process: Process) -> Cost:
        mpi_share = in_mpi.get(id(process))
        share = min(process.share, mpi_share if process.timing and mpi_share is not None else 1)
        spared = find_share_spared(share, process.entries, ITEMS_OF_A_LOOKUP * process.searches)
        return Cost(process, share, spared, mpi_share)

    return Assessment(PROBE, list(map(find_cost, subject.profile.processes)))


def _assess_sampled(subject: Subject) -> Assessment | None:
    if not (subject.activity and subject.accounts and MATCHING in subject.accounts.parts):
        return None
    part, outside = subject.accounts.parts[MATCHING], subject.accounts.parts[OUTSIDE]
    columns = [part.shares, part.shares, 1 - outside.shares, part.deviations]
    rows = np.column_stack([*columns, subject.accounts.find_errors(MATCHING)]).tolist()
    costs = [Cost(p, *row) for p, row in zip(subject.activity.processes, rows, strict=True)]
    return Assessment(SAMPLED, costs)


def _find_simulated_cost(rank: SimulatedRank, mpi_share: float) -> Cost:
    calls, timing = rank.process.calls, rank.process.timing
    share = min(rank.time_ns / rank.covered_ns, 1) if rank.covered_ns else 0
    coverage = 1.0
    if calls and calls.seconds:
        seconds = timing.seconds if timing and calls.state != "complete" else calls.seconds
        coverage = min(rank.covered_ns / 1e9 / seconds, 1)
        if calls.state == "complete" and coverage:
            share = min(share, mpi_share / coverage)  # every search is inside a call
    spared = find_share_spared(share, rank.entries, ITEMS_OF_A_LOOKUP * rank.searches)
    return Cost(rank.process, share, spared, mpi_share, coverage=coverage)


def _assess_simulated(subject: Subject) -> Assessment | None:
    if subject.replays is None:
        return None
    in_mpi, ranks = _find_mpi_shares(subject), subject.replays.as_it_ran.ranks
    costs = [_find_simulated_cost(rank, in_mpi.get(id(rank.process), 1)) for rank in ranks]
    return Assessment(SIMULATED, costs)


def assess(subject: Subject) -> Assessment | None:
    """It simulates only where the measurement cannot decide, and the simulation can."""
    if subject.simulates:
        return _assess_simulated(subject)
    if subject.profile.was_probed:
        return _assess_probed(subject)
    sampled = _assess_sampled(subject)
    if sampled is None:
        return _assess_simulated(subject)
    worst = sampled.worst
    is_decided = worst.share + worst.error < WORTHWHILE
    is_decided |= subject.is_surely_costly(worst.share, worst.deviation)
    simulated = None if is_decided else _assess_simulated(subject)
    return simulated if simulated and simulated.worst.avoidable_share >= WORTHWHILE else sampled


def list_replay_caveats(subject: Subject, replays: Replays) -> Iterator[str]:
    simulation = replays.as_it_ran
    yield (
        f"Simulated figures come from a replay of the program's calls "
        f"({replays.matching.describe()}). It cannot see the library's own messages, such as those "
        "of collectives, and it takes each message to arrive when it is sent."
    )
    worst = max(simulation.ranks, key=lambda rank: rank.time_ns)
    if worst.in_missed_probes_ns > worst.time_ns / 2:
        yield (
            "Most of that time went on probes that found nothing. If the program was only waiting "
            "then, quicker searches will gain less."
        )
    traces = [process.calls for process in subject.profile.processes if process.calls]
    if unseen := sum(trace.unseen for trace in traces):
        yield f"The replay leaves out {unseen:,} calls, which the trace cannot follow."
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
