"""From a profile to a verdict: does matching matter here, and what would help most?"""

import functools
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from matchbench.advising import estimates
from matchbench.advising.assessment import Assessment, assess_measured, assess_simulated
from matchbench.advising.estimates import USUAL_ENGINE, WORTHWHILE
from matchbench.advising.model import Model
from matchbench.advising.offers import Offers, find_offers
from matchbench.advising.remedies import ENGINE, Remedy, Replays, offer_engine, rank_remedies
from matchbench.advising.sites import CallSite, find_call_sites
from matchbench.advising.votes import ABSTAIN, NO_GAIN, RESTRUCTURE, SWITCH, Vote, gather_votes
from matchbench.advising.wildcards import sort_by_wildcards
from matchbench.errors import UnsupportedError
from matchbench.instruments.interface import STOCK_ENGINE, find_probe_with_every_engine
from matchbench.profiling import fingerprints
from matchbench.profiling.profile import Profile
from matchbench.profiling.setups import find_stack
from matchbench.profiling.simulation import list_jobs, simulate
from matchbench.profiling.structures import Matching, find_known_queue, read_fingerprint
from matchbench.stacks.building import build_call_replayer
from matchbench.stacks.stack import Stack

# Of the run. A trace that stopped sooner may have seen only the program's set-up.
LEAST_COVERAGE = 0.5
# The probe has measured up to nine times the simulated time, on a crowded halo exchange.
COLD_CACHE_FACTOR = 10
MOST_UNSEEN = 0.01  # calls that the trace could not follow, for each message that it could


@dataclass(frozen=True)
class Advice:
    verdict: str
    hint_candidates: list[str]
    wildcard_users: list[str]
    assessment: Assessment | None = None
    why_abstain: str = ""
    decided_by: str = ""
    engine: str = USUAL_ENGINE
    estimated_gain: float | None = None  # as a share of the run; never measured
    votes: dict[str, Vote] = field(default_factory=dict)
    offers: Offers = field(default_factory=Offers)
    remedies: list[Remedy] = field(default_factory=list)
    call_sites: list[CallSite] = field(default_factory=list)
    why_no_replays: str = ""  # so that changes to the program could not be tried


def _find_any_stack(profile: Profile) -> Stack:
    """A profile may be read on another machine, and any MPI can build the programs that replay."""
    return find_stack([], profile.mpicc if os.access(profile.mpicc, os.X_OK) else None)


def _replay_calls(profile: Profile, folder: Path, matching: Matching) -> Replays:
    replayer = build_call_replayer(_find_any_stack(profile))
    replay = functools.partial(simulate, profile, folder, replayer)
    return Replays(matching, replay(matching, ""), replay)


def _add_remedies(
    profile: Profile,
    folder: Path,
    advice: Advice,
    assessment: Assessment,
    replays: Replays | None,
    engine: Remedy | None = None,
) -> Advice:
    offers = find_offers(profile, folder)
    remedies = rank_remedies(profile, assessment, offers, replays, engine, advice.hint_candidates)
    return replace(
        advice,
        verdict=SWITCH if remedies[0].name == ENGINE else RESTRUCTURE,
        offers=offers,
        remedies=remedies,
        call_sites=find_call_sites(replays.as_it_ran, folder) if replays else [],
    )


def _advise_from_probe(profile: Profile, folder: Path, model: Model, advice: Advice) -> Advice:
    gains = {}
    if profile.worst.trace and profile.pml == find_probe_with_every_engine().pml:
        replayer = estimates.build_replayer(_find_any_stack(profile))
        gains = estimates.estimate_from_replay(profile, folder, replayer)
    engine, assessment = estimates.choose_engine(gains), assess_measured(profile)
    gain = max(gains.get(engine, assessment.worst.avoidable_share), 0)
    votes = gather_votes(profile, model, gains.get(engine))
    leader = next(name for name, vote in votes.items() if vote.verdict != ABSTAIN)
    advice = replace(advice, assessment=assessment, votes=votes, decided_by=leader)
    advice = replace(advice, engine=engine, estimated_gain=gain)
    if votes[leader].verdict == NO_GAIN:
        return replace(advice, verdict=NO_GAIN)
    # The probe has measured the time, so the replays only have to compare numbers of entries.
    replays, known = None, find_known_queue(profile.pml, profile.engine_in_effect)
    try:
        list_jobs(profile)
        if known is None:
            raise UnsupportedError(f"there is no model of the {profile.engine_in_effect} engine")
        replays = _replay_calls(profile, folder, Matching(known, known))
    except UnsupportedError as error:
        advice = replace(advice, why_no_replays=str(error))
    return _add_remedies(profile, folder, advice, assessment, replays, offer_engine(engine, gain))


def _require_fit(profile: Profile, matching: Matching) -> None:
    """The fingerprint is taken without the probe, and so without its engines."""
    engine = profile.engine_in_effect
    known = find_known_queue(profile.pml, engine)
    is_other = known is None or known.structure != matching.posted.structure
    if profile.was_probed and engine != STOCK_ENGINE and is_other:
        raise UnsupportedError(f"the fingerprint is not that of the {engine} engine, which ran")


def _advise_from_calls(profile: Profile, folder: Path, advice: Advice) -> Advice:
    try:
        list_jobs(profile)
        matching = read_fingerprint(fingerprints.provide(profile, folder))
        _require_fit(profile, matching)
    except UnsupportedError as error:
        return replace(advice, why_abstain=str(error))
    replays = _replay_calls(profile, folder, matching)
    assessment = assess_simulated(profile, replays.as_it_ran, matching)
    gain, coverage = assessment.worst.avoidable_share, assessment.worst.coverage
    advice = replace(advice, assessment=assessment)
    if coverage < LEAST_COVERAGE and gain * coverage < WORTHWHILE:
        why = f"the trace covers only the first {coverage:.0%} of the run; raise --trace-cap"
        return replace(advice, why_abstain=why)
    unseen = sum(process.calls.unseen for process in profile.processes if process.calls)
    if gain < WORTHWHILE and unseen > MOST_UNSEEN * replays.as_it_ran.messages:
        return replace(advice, why_abstain=f"the trace could not follow {unseen:,} calls")
    advice = replace(advice, decided_by="simulation", estimated_gain=gain)
    if COLD_CACHE_FACTOR * gain < WORTHWHILE:
        return replace(advice, verdict=NO_GAIN)
    if gain < WORTHWHILE:
        why = (
            f"the gain could be anything from {gain:.1%} to {COLD_CACHE_FACTOR * gain:.0%}: the "
            "simulation takes the queues to be in the caches, which a program that computes "
            "between its messages empties. Under Open MPI, a probe measures it"
        )
        return replace(
            advice, why_abstain=why, call_sites=find_call_sites(replays.as_it_ran, folder)
        )
    return _add_remedies(profile, folder, advice, assessment, replays)


def advise(profile: Profile, folder: Path, model: Model, simulates: bool = False) -> Advice:
    """With `simulates`, it goes by the call trace even where a probe has measured."""
    undecided = Advice(ABSTAIN, *sort_by_wildcards(profile))
    if profile.was_probed and not simulates:
        return _advise_from_probe(profile, folder, model, undecided)
    return _advise_from_calls(profile, folder, undecided)
