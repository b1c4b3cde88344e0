"""Replays each remedy that the stack and the program allow, and ranks them by gain."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from matchbench.advising.assessment import SIMULATED, Assessment
from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.advising.offers import Offers
from matchbench.instruments.interface import ENGINE_VARIABLE, STOCK_ENGINE, find_probe
from matchbench.profiling.layout import find_constant
from matchbench.profiling.profile import Profile
from matchbench.profiling.simulation import Simulation
from matchbench.profiling.structures import Matching, find_known_queue
from matchbench.stacks import pml

ENGINE, HINTS, WILDCARD, TAGS, SPLIT, ORDER, PML = (
    "engine",
    "hints",
    "wildcard",
    "tags",
    "split",
    "order",
    "pml",
)
# Among equal gains, the one that asks least comes first. Another PML comes last, because it also
# changes the path through the network, which no replay sees.
BY_EASE = [ENGINE, HINTS, WILDCARD, TAGS, SPLIT, ORDER, PML]
ESTIMATED = "estimated"
HINTED_ENGINE = "hash"
NEAR_ENOUGH = 0.8  # of the most that can be gained
PARALLEL_REPLAYS = 4


@dataclass(frozen=True)
class Remedy:
    name: str
    action: str
    gain: float  # as a share of the run; never measured
    source: str  # simulated by a replay of its own, or estimated from the entries that it spares
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Replays:
    """The program as it ran, and a way to replay it otherwise."""

    matching: Matching
    as_it_ran: Simulation
    simulate: Callable[[Matching, str], Simulation]


def _list_changes(profile: Profile, matching: Matching, busiest: str) -> dict[str, str]:
    """Those that apply to this program on this structure, each with what to do."""
    changes = {}
    if any(row.any_source or row.any_tag for row in profile.rows):
        changes[WILDCARD] = "Name the source and the tag in place of MPI_ANY_SOURCE and MPI_ANY_TAG"
    if stride := matching.posted.stride or matching.unexpected.stride:
        changes[TAGS] = f"Choose tags that do not collide, as those {stride} apart do"
    # A receive for any tag could not know which communicator to ask.
    if not any(row.any_tag for row in profile.rows if busiest in ("", row.label)):
        parts = find_constant("MB_SPLIT_PARTS")
        changes[SPLIT] = (
            f"Split each busy communicator into {parts} duplicates, and send each message on "
            f"number tag % {parts}{f'; begin with {busiest}' if busiest else ''}"
        )
    return changes


def _replay_changes(profile: Profile, assessment: Assessment, replays: Replays) -> list[Remedy]:
    changes = _list_changes(profile, replays.matching, assessment.worst.busiest)
    with ThreadPoolExecutor(PARALLEL_REPLAYS) as pool:
        results = pool.map(lambda name: replays.simulate(replays.matching, name), changes)
    return [
        Remedy(name, action, assessment.find_gain(replays.as_it_ran, after), SIMULATED)
        for (name, action), after in zip(changes.items(), results, strict=True)
    ]


def _try_other_pml(
    variables: dict[str, str], assessment: Assessment, replays: Replays | None
) -> list[Remedy]:
    name = variables.get(pml.VARIABLE)
    if ENGINE_VARIABLE in variables:
        action = f"Run under pml {name} with the {variables[ENGINE_VARIABLE]} engine"
        return [Remedy(PML, action, assessment.worst.avoidable_share, ESTIMATED, variables)]
    known = find_known_queue(name or "", STOCK_ENGINE)
    if known is None or replays is None:
        return []
    after = replays.simulate(replays.matching.reshape(known), "")
    gain = assessment.find_gain(replays.as_it_ran, after)
    return [Remedy(PML, f"Run under pml {name}", gain, SIMULATED, variables)]


def offer_engine(engine: str, gain: float) -> Remedy:
    return Remedy(
        ENGINE, f"Switch to the {engine} engine", gain, ESTIMATED, {ENGINE_VARIABLE: engine}
    )


def rank_remedies(
    profile: Profile,
    assessment: Assessment,
    offers: Offers,
    replays: Replays | None,
    engine: Remedy | None,
    hint_candidates: list[str],
) -> list[Remedy]:
    """`engine` is the probe's own estimate, where it has one."""
    worst = assessment.worst
    most = engine.gain if engine else worst.avoidable_share
    remedies = _replay_changes(profile, assessment, replays) if replays else []
    if offers.has_engines:
        remedies.append(engine or offer_engine(USUAL_ENGINE, most))
        probe = find_probe(profile.pml)
        if probe and probe.offers(HINTED_ENGINE) and worst.busiest in hint_candidates:
            action = f"Promise no wildcards on {worst.busiest}, and use the {HINTED_ENGINE} engine"
            remedies.append(
                Remedy(HINTS, action, most, ESTIMATED, {ENGINE_VARIABLE: HINTED_ENGINE})
            )
    # The right order is always a remedy, but seldom an easy one.
    if all(remedy.gain < NEAR_ENOUGH * most for remedy in remedies):
        action = (
            "Keep the queues short: post receives in the order in which their messages come, and "
            "take waiting messages in the order in which they came"
        )
        remedies.append(Remedy(ORDER, action, most, ESTIMATED))
    remedies += _try_other_pml(offers.other_pml, assessment, replays)
    # No change can spare more than an engine that finds each entry at once.
    capped = [replace(remedy, gain=round(min(remedy.gain, most), 2)) for remedy in remedies]
    return sorted(capped, key=lambda remedy: (-remedy.gain, BY_EASE.index(remedy.name)))
