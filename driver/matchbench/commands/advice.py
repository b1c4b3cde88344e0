"""The advise subcommand."""

import json
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from matchbench.advising import advice as advising
from matchbench.advising import explaining, verifying
from matchbench.advising.account_text import list_time_tables
from matchbench.advising.document import make_document
from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.advising.findings import ABSTAIN, HANG, NO_GAIN, SWITCH, Remedy
from matchbench.advising.model import SHIPPED, load_model
from matchbench.advising.projection import MOST_RANKS, Request, project
from matchbench.advising.queues import list_backlog_tables
from matchbench.advising.remedies import ENGINE, offer_engine
from matchbench.advising.subject import Subject
from matchbench.advising.votes import gather_votes
from matchbench.analysis.intervals import count_least_pairs
from matchbench.commands.output import write_document
from matchbench.errors import DriverError, InputError, UnsupportedError
from matchbench.files import locked, write_atomically
from matchbench.instruments.interface import ENGINE_VARIABLE, find_probe, list_probes
from matchbench.profiling import summary
from matchbench.profiling.cards import Card, read_cards
from matchbench.profiling.folder import load_profile
from matchbench.profiling.profile import Profile
from matchbench.reporting.verdicts import printable
from matchbench.stacks import pml

ROWS_IN_TERMINAL = 5


def _choose_what_to_verify(found: Profile, advice: advising.Advice) -> Remedy:
    if advice.verdict == ABSTAIN:
        raise UnsupportedError(f"--verify has no advice to check: {advice.doubts[0]}")
    if advice.verdict == HANG:
        raise UnsupportedError("--verify does not run a job again that did not finish")
    if runnable := explaining.find_runnable(advice):
        return runnable
    if advice.verdict == NO_GAIN and find_probe(found.pml):
        return offer_engine(0)
    if advice.verdict == NO_GAIN:
        pmls = " or ".join(probe.pml for probe in list_probes().values())
        raise UnsupportedError(f"--verify needs the engines, in Open MPI's pml {pmls}")
    raise UnsupportedError(
        "--verify cannot change the program; apply a remedy and time it yourself"
    )


def _verify(subject: Subject, verdict: str, remedy: Remedy, pairs: int) -> dict[str, Any]:
    folder = subject.folder / verifying.FOLDER
    try:
        with locked(folder, 0):
            ratios = verifying.measure_remedy(
                subject.profile, subject.folder, remedy, folder, pairs
            )
    except DriverError as error:
        if type(error) is not DriverError:  # bad input, or a signal
            raise
        warning = f"do not follow this advice, because checking it failed: {error}"
        write_atomically(folder / verifying.OUTCOME, f"\nNot verified: {warning}")
        raise DriverError(warning) from None
    agreement = verifying.judge(NO_GAIN if verdict == NO_GAIN else SWITCH, ratios)
    gain = asdict(verifying.find_gain(ratios))
    return {"source": "measured", "remedy": remedy.name, **gain, "agreement": agreement}


def _state_verification(found: Profile, remedy: Remedy, result: dict[str, Any]) -> str:
    outcome = {
        "agrees": "That agrees with the advice.",
        "disagrees": "That disagrees with the advice. Trust the measurement.",
        "inconclusive": "That is inconclusive; more --pairs would narrow it.",
    }
    after, before = USUAL_ENGINE, found.engine_in_effect
    if remedy.name != ENGINE:
        after, before = f"pml {remedy.variables[pml.VARIABLE]}", f"pml {found.pml}"
        if ENGINE_VARIABLE in remedy.variables:
            after += f" with {remedy.variables[ENGINE_VARIABLE]}"
    return (
        f"\nVerified: {after} saves {result['estimate']:.1%} of the run time under {before} "
        f"(measured; 95% interval {result['low']:.1%} to {result['high']:.1%}, "
        f"{result['pairs']} pairs). {outcome[result['agreement']]}"
    )


def _list_tables(subject: Subject, most_rows: int) -> list[summary.Table]:
    return [*list_time_tables(subject, most_rows), *list_backlog_tables(subject, most_rows)]


def _read_request(arguments: Namespace) -> Request | None:
    """What is asked about another size, or about a card."""
    cards = read_cards()
    if arguments.card and arguments.card not in cards:
        raise InputError(
            f"--card: '{arguments.card}' is not one of {', '.join(cards)}; for another, give "
            "--limit"
        )
    card = Card("the limit", arguments.limit) if arguments.limit else cards.get(arguments.card)
    if arguments.others and not arguments.ranks:
        raise InputError("several profiles are for a projection, so give its size with --ranks")
    if arguments.ranks_per_card and not card:
        raise InputError("--ranks-per-card needs --card or --limit")
    if (arguments.ranks or 0) > MOST_RANKS:
        raise InputError(f"--ranks: a projection goes to at most {MOST_RANKS:,}")
    return (
        Request(arguments.ranks, arguments.ranks_per_card, card)
        if arguments.ranks or card
        else None
    )


def advise(arguments: Namespace) -> int:
    if arguments.verify and arguments.pairs < count_least_pairs(1):
        raise InputError(f"--pairs: a 95% interval needs at least {count_least_pairs(1)}")
    request = _read_request(arguments)
    subjects = [
        Subject(load_profile(folder), folder, arguments.simulate, arguments.output)
        for folder in (arguments.results, *arguments.others)
    ]
    projection = project(subjects, request) if request else None
    subject = max(subjects, key=lambda each: len(each.profile.processes))
    found = subject.profile
    wants_votes = arguments.predictors or arguments.model
    model = load_model(arguments.model or SHIPPED) if wants_votes else None
    advice = advising.advise(subject)
    votes = gather_votes(subject, model) if model else {}
    to_terminal = str(arguments.json) != "-"
    if to_terminal:
        lines = list(summary.describe(found))
        tables = [] if advice.verdict == HANG else _list_tables(subject, ROWS_IN_TERMINAL)
        lines += [f"\n{table}" for table in tables]
        lines += [
            line for each in advice.findings for line in ("", *explaining.state_finding(each))
        ]
        lines += explaining.list_recipes(subject, advice)
        lines += explaining.list_votes(model, votes) if model else []
        lines += ["", *explaining.state_answer(subject, advice)]
        lines += explaining.state_projection(projection) if projection else []
        print(printable("\n".join(lines)), flush=True)
    document, status = make_document(subject, advice), 0
    document["votes"] = {name: asdict(vote) for name, vote in votes.items()}
    document["projection"] = projection and asdict(projection)
    if arguments.verify:
        remedy = _choose_what_to_verify(found, advice)
        document["verification"] = result = _verify(
            subject, advice.verdict, remedy, arguments.pairs
        )
        status = verifying.AGREEMENT_STATUS[result["agreement"]]
        outcome = _state_verification(found, remedy, result)
        write_atomically(subject.folder / verifying.FOLDER / verifying.OUTCOME, outcome)
        if to_terminal:
            print(outcome)
    if arguments.json:
        write_document(arguments.json, json.dumps(document) + "\n")
    return status
