"""Advice in sentences, and as JSON."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from matchbench.advising.advice import Advice
from matchbench.advising.assessment import Assessment
from matchbench.advising.estimates import WORTHWHILE
from matchbench.advising.model import Model
from matchbench.advising.recipes import apply_variables
from matchbench.advising.remedies import ENGINE, HINTED_ENGINE, HINTS, ORDER, PML, Remedy
from matchbench.advising.sites import ROLES
from matchbench.advising.votes import ABSTAIN, NO_GAIN, SWITCH
from matchbench.instruments.interface import ENGINE_VARIABLE
from matchbench.profiling.profile import Profile

JSON_FORMAT = 1
LEAST_GAIN_SHOWN = 0.01
WHOLE_RUN = 0.995
HINT_LINES = [
    "MPI_Info info;",
    "MPI_Info_create(&info);",
    'MPI_Info_set(info, "mpi_assert_no_any_source", "true");',
    'MPI_Info_set(info, "mpi_assert_no_any_tag", "true");',
    "MPI_Comm_set_info(comm, info);",
    "MPI_Info_free(&info);",
]


def _state_cost(assessment: Assessment) -> str:
    worst, source = assessment.worst, assessment.source
    calls = worst.process.calls
    span = "its run" if worst.coverage > WHOLE_RUN else f"the first {worst.coverage:.0%} of its run"
    in_mpi = "its time in MPI as a whole is unavailable without --trace"
    if calls:
        in_mpi = f"{calls.mpi_share:.1%} of its run went on MPI as a whole (measured)"
    return (
        f"Rank {worst.process.rank}, the worst, spent {worst.share:.1%} of {span} in matching "
        f"({source}), and {in_mpi}. It examined {worst.entries / max(worst.searches, 1):,.1f} "
        f"entries in each search, and all ranks examined {assessment.entries:,} ({source})."
    )


def state_verdict(profile: Profile, advice: Advice) -> str:
    if advice.assessment is None:
        most = max((row.most_open_receives or 0 for row in profile.rows), default=0)
        seen = f" At most {most:,} receives were open on one communicator." if most else ""
        return (
            f"Advice: abstain. Nothing here says how deep the searches were: {advice.why_abstain}."
            f"{seen}"
        )
    cost = _state_cost(advice.assessment)
    if advice.verdict == ABSTAIN:
        return f"Advice: abstain, because {advice.why_abstain}.\n{cost}"
    span = "the run time" if advice.assessment.worst.coverage > WHOLE_RUN else "the traced time"
    saving = f"about {advice.estimated_gain:.0%} of {span} (estimated)"
    if advice.verdict == NO_GAIN:
        bar = f"{WORTHWHILE:.0%} counts as a gain"
        return f"Advice: no gain. The best matching would save {saving}; {bar}.\n{cost}"
    if advice.verdict == SWITCH:
        return f"Advice: switch to the {advice.engine} engine, to save {saving}.\n{cost}"
    return f"Advice: restructure. Shorter searches could save {saving}.\n{cost}"


def _list_remedies(advice: Advice) -> Iterator[str]:
    is_whole = advice.assessment is None or advice.assessment.worst.coverage > WHOLE_RUN
    span = "the run" if is_whole else "the traced time"
    yield f"\nRemedies, by the share of {span} that each would save:"
    for remedy in advice.remedies:
        if remedy.gain >= LEAST_GAIN_SHOWN:
            bound = "at most, " if remedy.name == ORDER else ""
            yield f"  {remedy.gain:4.0%}  {remedy.name:9}{remedy.action} ({bound}{remedy.source})."
    if useless := [remedy.name for remedy in advice.remedies if remedy.gain < LEAST_GAIN_SHOWN]:
        yield f"These were replayed and would not help: {', '.join(useless)}."
    if advice.why_no_replays:
        yield f"Changes to the program were not replayed, because {advice.why_no_replays}."


def find_runnable(advice: Advice) -> Remedy | None:
    """The best remedy that needs no change to the program."""
    runnable = (remedy for remedy in advice.remedies if remedy.name in (ENGINE, PML))
    return next((each for each in runnable if each.name == ENGINE or each.gain >= WORTHWHILE), None)


def _write_recipe(profile: Profile, advice: Advice, remedy: Remedy) -> Iterator[str]:
    command = apply_variables(profile.command, profile.engine_in_effect, remedy.variables)
    if remedy.name == PML:
        yield (
            "\nAnother PML also takes another path through the network, which may cost more than "
            "it saves; --verify measures both together. Try:"
        )
    else:
        yield "\nTry:"
    yield f"  cd {shlex.quote(profile.directory)}"
    if advice.offers.probe_script and ENGINE_VARIABLE in remedy.variables:
        yield f"  . {shlex.quote(advice.offers.probe_script)}"
    settings = " ".join(f"{name}={value}" for name, value in remedy.variables.items())
    yield f"  {settings} {shlex.join(command)}"


def _explain_hints() -> Iterator[str]:
    yield (
        "\nThat communicator used no wildcard in this run. Other inputs may, so check the source. "
        f"Then give it the hints, and run with {ENGINE_VARIABLE}={HINTED_ENGINE}:"
    )
    yield from (f"  {line}" for line in HINT_LINES)


def list_votes(model: Model, advice: Advice) -> Iterator[str]:
    if not advice.votes:
        yield "\nThe predictors have no vote here: they were trained on what a probe measures."
        return
    yield f"\nPredictors, by their accuracy on held-out programs ({model.trained_on}):"
    for name, vote in advice.votes.items():
        remarks = [vote.reason] if vote.reason else []
        if name == advice.decided_by:
            remarks.append("decides")
        score = f"{name:12}{model.accuracy[name]:5.0%}"
        yield f"  {score}  {vote.verdict:9}{'; '.join(remarks)}".rstrip()


def explain(profile: Profile, advice: Advice) -> Iterator[str]:
    yield state_verdict(profile, advice)
    if advice.assessment:
        yield from advice.assessment.caveats
    if advice.call_sites:
        yield "\nThe calls behind it, by their share of all time in matching (simulated):"
    for site in advice.call_sites:
        yield f"  {site.share:4.0%}  {site.place} {ROLES[site.role]}"
    if advice.remedies:
        yield from _list_remedies(advice)
    if runnable := find_runnable(advice):
        yield from _write_recipe(profile, advice, runnable)
    if any(remedy.name == HINTS for remedy in advice.remedies):
        yield from _explain_hints()


def make_document(profile: Profile, advice: Advice) -> dict[str, Any]:
    """A figure that is unavailable is null."""
    assessment = advice.assessment
    worst = assessment.worst if assessment else None
    calls = worst.process.calls if worst else None
    return {
        "format": JSON_FORMAT,
        "verdict": advice.verdict,
        "reason": advice.why_abstain,
        "decided_by": advice.decided_by,
        "engine": advice.engine if profile.pml else "",
        "estimated_gain": advice.estimated_gain,
        "source": assessment.source if assessment else None,
        "entries_examined": assessment.entries if assessment else None,
        "worst_rank": worst.process.rank if worst else None,
        "matching_share": worst.share if worst else None,
        "mpi_share": calls.mpi_share if calls else None,
        "coverage": worst.coverage if worst else None,
        "caveats": assessment.caveats if assessment else [],
        "remedies": list(map(asdict, advice.remedies)),
        "call_sites": list(map(asdict, advice.call_sites)),
        "votes": {name: asdict(vote) for name, vote in advice.votes.items()},
        "hint_candidates": advice.hint_candidates,
        "wildcard_users": advice.wildcard_users,
        "partial": bool(profile.why_partial),
    }
