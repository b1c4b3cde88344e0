"""Advice as sentences."""

import shlex
from collections.abc import Iterator

from matchbench.advising.account_text import name_largest_cost
from matchbench.advising.advice import Advice
from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.advising.findings import ABSTAIN, HANG, NO_GAIN, SWITCH, WORTHWHILE, Finding, Remedy
from matchbench.advising.model import Model
from matchbench.advising.projection import Projection
from matchbench.advising.recipes import apply_variables
from matchbench.advising.remedies import ENGINE, HINTS, PML
from matchbench.advising.subject import Subject
from matchbench.advising.votes import Vote
from matchbench.instruments.interface import ENGINE_VARIABLE
from matchbench.profiling.accounts import PROBE
from matchbench.profiling.cards import CardAccount

HINTS_BY_LANGUAGE = {
    "c": """MPI_Info info;
MPI_Info_create(&info);
MPI_Info_set(info, "mpi_assert_no_any_source", "true");
MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
MPI_Comm_set_info(comm, info);
MPI_Info_free(&info);""",
    "fortran": """integer :: info, error ! with mpi_f08, info is a type(MPI_Info)
call MPI_Info_create(info, error)
call MPI_Info_set(info, "mpi_assert_no_any_source", "true", error)
call MPI_Info_set(info, "mpi_assert_no_any_tag", "true", error)
call MPI_Comm_set_info(comm, info, error)
call MPI_Info_free(info, error)""",
    "python": """info = MPI.Info.Create()
info.Set("mpi_assert_no_any_source", "true")
info.Set("mpi_assert_no_any_tag", "true")
comm.Set_info(info)
info.Free()""",
}


def state_verdict(subject: Subject, advice: Advice) -> str:
    if advice.verdict == ABSTAIN:
        return f"Advice: abstain, because {advice.doubts[0]}.\n{name_largest_cost(subject)}".strip()
    if advice.verdict == NO_GAIN:
        assert advice.matching is not None
        source = "measured by the probe" if advice.matching.source == PROBE else "sampled"
        locks = "took less than that too" if subject.profile.allows_threads else "were not needed"
        most = advice.matching.worst.avoidable_share
        return (
            f"Advice: no gain. The best matching would save {most:.1%} "
            f"of the worst rank's run ({source}), and {WORTHWHILE:.0%} counts as a gain. Locks "
            f"between threads {locks}.\n{name_largest_cost(subject)}"
        )
    worst = advice.deciding[0]
    if advice.verdict == HANG:
        return f"Advice: hang ({worst.cause}). The job did not finish."
    gain = worst.remedies[0].gain if worst.remedies else None
    saving = f"about {gain:.0%} of the run time (estimated)" if gain else ""
    if advice.verdict == SWITCH:
        return f"Advice: switch to the {USUAL_ENGINE} engine, to save {saving}."
    outlook = f" Its best remedy could save {saving}." if saving else ""
    return f"Advice: restructure. The worst finding is about {worst.kind}.{outlook}"


def _state_remedy(remedy: Remedy) -> str:
    if remedy.gain is None:
        return f"        {remedy.action}."
    rate = f"; {remedy.speed_up:.1f} times the message rate, measured" if remedy.speed_up else ""
    return f"  {remedy.gain:4.0%}  {remedy.name}: {remedy.action} ({remedy.source}{rate})."


def state_finding(finding: Finding) -> Iterator[str]:
    yield f"{finding.kind.capitalize()}: {finding.text}"
    yield from (f"  {detail}" for detail in finding.details)
    if finding.remedies:
        has_gains = finding.remedies[0].gain is not None
        yield (
            "Remedies, by the share of the run that each would save:" if has_gains else "Remedies:"
        )
    yield from map(_state_remedy, finding.remedies)
    if finding.ruled_out:
        yield f"These would not help: {', '.join(finding.ruled_out)}."
    if finding.untried:
        yield "These may help too:"
    yield from (f"        {remedy}" for remedy in finding.untried)


def find_runnable(advice: Advice) -> Remedy | None:
    """The best remedy that needs no change to the program."""
    runnable = (remedy for remedy in advice.remedies if remedy.name in (ENGINE, PML))
    return next((each for each in runnable if (each.gain or 0) >= WORTHWHILE), None)


def _write_recipe(subject: Subject, remedy: Remedy) -> Iterator[str]:
    profile = subject.profile
    command = apply_variables(profile.command, profile.engine_in_effect, remedy.variables)
    if remedy.name == PML:
        yield (
            "\nAnother PML also takes another path through the network, which may cost more than "
            "it saves; --verify measures both together. Try:"
        )
    else:
        yield "\nTry:"
    yield f"  cd {shlex.quote(profile.directory)}"
    if subject.offers.probe_script and ENGINE_VARIABLE in remedy.variables:
        yield f"  . {shlex.quote(subject.offers.probe_script)}"
    settings = " ".join(f"{name}={value}" for name, value in remedy.variables.items())
    yield f"  {settings} {shlex.join(command)}"


def _explain_hints(subject: Subject, remedy: Remedy) -> Iterator[str]:
    settings = "".join(f", and run with {name}={value}" for name, value in remedy.variables.items())
    yield (
        "\nThe hints hold only if no input makes the program use a wildcard on that communicator, "
        f"so check the source. Then give them like this{settings}:"
    )
    snippet = HINTS_BY_LANGUAGE[subject.activity.language if subject.activity else "c"]
    yield from (f"  {line}" for line in snippet.splitlines())


def state_projection(projection: Projection) -> Iterator[str]:
    yield ""
    yield from projection.sentences
    if projection.remedies:
        yield "Remedies:"
    yield from map(_state_remedy, projection.remedies)


def _state_card_account(account: CardAccount) -> str:
    depth = (
        "unavailable" if account.search_depth is None else f"{account.search_depth:,.1f} entries"
    )
    return (
        f"The cards matched {account.hardware_share:.1%} of {account.matches:,} messages in "
        "hardware, and "
        f"{account.unexpected_share:.1%} were unexpected there. Their mean search depth was "
        f"{depth} "
        f"(measured, by their {account.source}, which counts all jobs on those hosts)."
    )


def list_votes(model: Model, votes: dict[str, Vote]) -> Iterator[str]:
    if not votes:
        yield "\nThe predictors have no vote here: they were trained on what a probe measures."
        return
    yield f"\nPredictors, by their accuracy on held-out programs ({model.trained_on}):"
    for name, vote in votes.items():
        yield f"  {name:12}{model.accuracy[name]:5.0%}  {vote.verdict:9}{vote.reason}".rstrip()


def list_recipes(subject: Subject, advice: Advice) -> Iterator[str]:
    if runnable := find_runnable(advice):
        yield from _write_recipe(subject, runnable)
    if hints := next((remedy for remedy in advice.remedies if remedy.name == HINTS), None):
        yield from _explain_hints(subject, hints)


def state_answer(subject: Subject, advice: Advice) -> Iterator[str]:
    yield from state_verdict(subject, advice).splitlines()
    others = advice.doubts[1:] if advice.verdict == ABSTAIN else advice.doubts
    if advice.verdict != HANG:
        yield from (f"Not settled: {doubt}." for doubt in others)
    yield from advice.caveats
    if subject.card_account:
        yield _state_card_account(subject.card_account)
