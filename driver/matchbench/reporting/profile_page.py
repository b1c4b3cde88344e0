"""The page of a profile."""

import shlex
from pathlib import Path

from matchbench.advising import explaining, verifying
from matchbench.advising.account_text import list_time_tables
from matchbench.advising.advice import Advice, advise
from matchbench.advising.findings import ABSTAIN, NO_GAIN
from matchbench.advising.queues import list_backlog_tables
from matchbench.advising.subject import Subject
from matchbench.errors import DriverError
from matchbench.profiling.profile import OUTCOMES, Profile, add_histograms, add_searches
from matchbench.profiling.summary import describe, list_tables
from matchbench.reporting.answer import Answer
from matchbench.reporting.charts import Chart, Mark
from matchbench.reporting.html import write_page, write_plots
from matchbench.reporting.profile_plots import chart_account, chart_queues
from matchbench.stacks.stopping import StoppedError

MOST_ROWS = 20
STATUSES = {NO_GAIN: 0, ABSTAIN: 3}  # for the colour of the answer; any other verdict is a finding


def _chart(title: str, unit: str, counted: str, histograms: dict[str, list[int]]) -> list[Chart]:
    lines = {
        label: [
            Mark(edge, share, share, share, edge)
            for place, count in enumerate(counts)
            if count
            for edge, share in [(2**place // 2, 100 * count / sum(counts))]
        ]
        for label, counts in histograms.items()
        if any(counts)
    }
    axes = (f"{unit}, from this to the next bin", f"{counted}, % (measured)")
    return [Chart(title, *axes, "All ranks and communicators.", lines, steps=True)] if lines else []


def _chart_histograms(profile: Profile) -> list[Chart]:
    depths = {
        name.replace("_", " "): add_searches(profile.rows, [name]).depths for name in OUTCOMES
    }
    label = "arrivals" if profile.was_probed else "sends, through PMPI"
    sizes = {label: add_histograms(row.sizes for row in profile.rows)}
    charts = _chart("depth histogram", "entries examined", "searches", depths)
    return charts + _chart("message size histogram", "bytes", "messages", sizes)


def _list_conditions(profile: Profile) -> list[str]:
    hosts = sorted({process.host for process in profile.processes})
    where = f"Hosts: {hosts[0]}" + f" and {len(hosts) - 1} more" * (len(hosts) > 1)
    first, *rest = describe(profile)
    return [f"{first} {where}.", *rest, f"Command: {shlex.join(profile.command)}"]


def _state_answer(subject: Subject, advice: Advice) -> Answer:
    lines = [*explaining.state_answer(subject, advice)]
    if proof := verifying.recall_outcome(subject.folder):
        lines.append(proof)
    elif explaining.find_runnable(advice):
        lines.append("Not verified; advise --verify measures it.")
    return Answer(lines, _list_conditions(subject.profile), STATUSES.get(advice.verdict, 1))


def write_profile_page(profile: Profile, home: Path, folder: Path) -> tuple[Path, Answer]:
    """`home` is the profile's own folder."""
    try:
        subject = Subject(profile, home)
        advice = advise(subject)
    except StoppedError:
        raise
    except DriverError as error:
        answer = Answer([f"There is no advice: {error}"], _list_conditions(profile), 3)
        findings, recipes, time_tables, queue_tables, account, queues = [], "", [], [], [], []
    else:
        answer = _state_answer(subject, advice)
        findings = [list(explaining.state_finding(finding)) for finding in advice.findings]
        recipes = "\n".join(explaining.list_recipes(subject, advice)).strip()
        time_tables = list(list_time_tables(subject, MOST_ROWS))
        queue_tables = list(list_backlog_tables(subject, MOST_ROWS))
        account, queues = chart_account(subject), chart_queues(subject.backlog)
    path = write_page(
        "profile.html",
        folder,
        f"Profile: {home.resolve().name}",
        answer=answer,
        findings=findings,
        recipes=recipes,
        time_tables=time_tables,
        rank_tables=list_tables(profile, MOST_ROWS),
        queue_tables=queue_tables,
        **write_plots(
            folder, account=account, queues=queues, histograms=_chart_histograms(profile)
        ),
    )
    return path, answer
