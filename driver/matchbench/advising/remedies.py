"""The remedies for deep searches that the stack and the program allow, ranked by their gain."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from matchbench.advising.assessment import Assessment, Cost
from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.advising.findings import ESTIMATED, SIMULATED, Remedy
from matchbench.advising.subject import Subject
from matchbench.advising.wildcards import sort_by_wildcards
from matchbench.instruments.interface import ENGINE_VARIABLE, STOCK_ENGINE, find_probe
from matchbench.profiling.accounts import PROBE, SAMPLED
from matchbench.profiling.layout import find_constant
from matchbench.profiling.simulation import SimulatedRank, Simulation
from matchbench.profiling.structures import find_known_queue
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
HINTED_ENGINE = "hash"
NEAR_ENOUGH = 0.8  # of the most that can be gained
LEAST_GAIN = 0.01
PARALLEL_REPLAYS = 4
# A replay explains a measurement if it finds this much of it. It finds a probe's entries exactly,
# but takes the queues to be in the caches, and so finds less than the sampled time.
LEAST_EXPLAINED = {PROBE: 0.8, SAMPLED: 0.5}


@dataclass(frozen=True)
class Ranking:
    remedies: list[Remedy]
    ruled_out: list[str]
    untried: list[str]


def _find_replayed_part(source: str, cost: Cost, rank: SimulatedRank) -> float:
    """Of that rank's measured cost."""
    if source == SIMULATED:
        return 1
    timing = cost.process.timing
    if source == PROBE:
        found, measured = float(rank.entries), float(cost.process.entries)
    else:
        found, measured = rank.time_ns / 1e9, cost.share * (timing.seconds if timing else 0)
    return 1 if found >= LEAST_EXPLAINED[source] * measured else found / measured


def _pair_up(assessment: Assessment, simulation: Simulation) -> list[tuple[Cost, SimulatedRank]]:
    ranks = {id(rank.process): rank for rank in simulation.ranks}
    return [(cost, ranks[id(cost.process)]) for cost in assessment.costs]


def find_worst_replayed_part(assessment: Assessment, simulation: Simulation) -> float:
    pair = max(_pair_up(assessment, simulation), key=lambda pair: pair[0].share)
    return _find_replayed_part(assessment.source, *pair)


def _find_gain(assessment: Assessment, before: Simulation, after: Simulation) -> float:
    """The run is taken to be as slow as its worst rank, which may be another one afterwards.

    What the replay did not find is taken to stay.
    """
    shares = []
    for (cost, old), (_, new) in zip(
        _pair_up(assessment, before), _pair_up(assessment, after), strict=True
    ):
        spared = 1 - new.time_ns / old.time_ns if old.time_ns else 0
        shares.append(cost.share * (1 - spared * _find_replayed_part(assessment.source, cost, old)))
    return assessment.worst.share - max(shares)


def _name_busiest(subject: Subject, worst: Cost) -> str:
    """The label of the communicator that cost that rank most, where that is known."""
    rows = worst.process.communicators
    if subject.profile.was_probed:
        return max(rows, key=lambda row: row.entries).label if rows else ""
    ranks = subject.replays.as_it_ran.ranks if subject.replays else []
    numbers = (rank.busiest_row for rank in ranks if rank.process is worst.process and rank.entries)
    return next((rows[number].label for number in numbers if number < len(rows)), "")


def _list_changes(subject: Subject, busiest: str) -> dict[str, str]:
    """Those that apply to this program on this structure, each with what to do."""
    rows, changes = subject.profile.rows, {}
    if any(row.any_source or row.any_tag for row in rows):
        changes[WILDCARD] = "Name the source and the tag in place of MPI_ANY_SOURCE and MPI_ANY_TAG"
    matching = subject.replays.matching if subject.replays else None
    if matching and (stride := matching.posted.stride or matching.unexpected.stride):
        changes[TAGS] = f"Choose tags that do not collide, as those {stride} apart do"
    # A receive for any tag could not know which communicator to ask.
    if not any(row.any_tag for row in rows if busiest in ("", row.label)):
        parts = find_constant("MB_SPLIT_PARTS")
        changes[SPLIT] = (
            f"Split each busy communicator into {parts} duplicates, and send each message on "
            f"number tag % {parts}{f'; begin with {busiest}' if busiest else ''}"
        )
    return changes


def _replay_changes(subject: Subject, assessment: Assessment, busiest: str) -> list[Remedy]:
    changes, replays = _list_changes(subject, busiest), subject.replays
    if replays is None:
        return [Remedy(name, action) for name, action in changes.items()]
    before = replays.as_it_ran
    with ThreadPoolExecutor(PARALLEL_REPLAYS) as pool:
        results = pool.map(lambda name: replays.simulate(replays.matching, name), changes)
    return [
        Remedy(name, action, _find_gain(assessment, before, after), SIMULATED)
        for (name, action), after in zip(changes.items(), results, strict=True)
    ]


def _try_other_pml(subject: Subject, assessment: Assessment) -> list[Remedy]:
    variables, replays = subject.offers.other_pml, subject.replays
    name = variables.get(pml.VARIABLE)
    if name is None:
        return []
    if ENGINE_VARIABLE in variables:
        action = f"Run under pml {name} with the {variables[ENGINE_VARIABLE]} engine"
        return [Remedy(PML, action, assessment.worst.avoidable_share, ESTIMATED, variables)]
    remedy = Remedy(PML, f"Run under pml {name}", variables=variables)
    known = find_known_queue(name, STOCK_ENGINE)
    if known is None or replays is None:
        return [remedy]
    after = replays.simulate(replays.matching.reshape(known), "")
    return [
        replace(remedy, gain=_find_gain(assessment, replays.as_it_ran, after), source=SIMULATED)
    ]


def offer_engine(gain: float) -> Remedy:
    action = f"Switch to the {USUAL_ENGINE} engine"
    return Remedy(ENGINE, action, gain, ESTIMATED, {ENGINE_VARIABLE: USUAL_ENGINE})


def _list_engines(subject: Subject, busiest: str, gain: float) -> list[Remedy]:
    if not subject.offers.has_engines:
        return []
    remedies, probe = [offer_engine(gain)], find_probe(subject.profile.pml)
    if probe and probe.offers(HINTED_ENGINE) and busiest in sort_by_wildcards(subject.profile)[0]:
        action = f"Promise no wildcards on {busiest}, and use the {HINTED_ENGINE} engine"
        remedies.append(Remedy(HINTS, action, gain, ESTIMATED, {ENGINE_VARIABLE: HINTED_ENGINE}))
    return remedies


def _explain_doubt_of_replay(subject: Subject, assessment: Assessment) -> str:
    if subject.replays is None:
        return subject.why_no_replays
    part = find_worst_replayed_part(assessment, subject.replays.as_it_ran)
    if assessment.source == SIMULATED:
        return "no measurement bears the replay out"
    return f"the replay finds only {part:.0%} of the measured cost" if part < 1 else ""


def rank_remedies(subject: Subject, assessment: Assessment) -> Ranking:
    most, busiest = assessment.worst.avoidable_share, _name_busiest(subject, assessment.worst)
    remedies = _replay_changes(subject, assessment, busiest) + _list_engines(subject, busiest, most)
    # The right order is always a remedy, but seldom an easy one.
    if all((remedy.gain or 0) < NEAR_ENOUGH * most for remedy in remedies):
        action = (
            "Keep the queues short: post receives only when their messages are due, and in the "
            "same order, and take waiting messages in the order in which they came"
        )
        remedies.append(Remedy(ORDER, action, most, f"at most, {ESTIMATED}"))
    remedies += _try_other_pml(subject, assessment)
    # No change can spare more than an engine that finds each entry at once.
    helpful = [
        replace(remedy, gain=round(min(remedy.gain, most), 2))
        for remedy in remedies
        if remedy.gain is not None and remedy.gain >= LEAST_GAIN
    ]
    helpful.sort(key=lambda remedy: (-(remedy.gain or 0), BY_EASE.index(remedy.name)))
    others = [remedy for remedy in remedies if (remedy.gain or 0) < LEAST_GAIN]
    doubt = _explain_doubt_of_replay(subject, assessment)
    replayed = [remedy for remedy in others if remedy.gain is not None and not doubt]
    return Ranking(
        helpful,
        [f"{remedy.name} (replayed)" for remedy in replayed],
        [
            f"{remedy.action}. Its gain is unknown, because {doubt or 'it cannot be replayed'}."
            for remedy in others
            if remedy not in replayed
        ],
    )
