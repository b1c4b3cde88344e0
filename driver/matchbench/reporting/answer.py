"""What was found, and under which conditions. It comes first on a page and last in a terminal."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from matchbench.analysis.comparison import Comparison
from matchbench.analysis.environments import is_on_one_host, list_hosts, name_library
from matchbench.analysis.rows import ANSWER_TROUBLES, FAILURES, OUTCOMES, Row, find_worst_status
from matchbench.explaining.trials import has_loss
from matchbench.instruments.interface import STOCK_ENGINE
from matchbench.reading.folders import Results
from matchbench.reading.launches import Launch, group_points
from matchbench.reporting import findings, verdicts
from matchbench.reporting.charts import Chart

QUICK = "This was a quick run, with small points and few launches: do not publish it."
NO_NETWORK = "the network, because all ranks shared a host"
MOST_GAPS_NAMED = 12


@dataclass(frozen=True)
class Answer:
    lines: list[str]  # the verdict, what it rests on, and what to do next
    conditions: list[str]
    status: int | None = None  # of a verdict, as compare exits

    def format(self, *before: str) -> str:
        """For a terminal, below those blocks of text."""
        blocks = [*before, "\n".join(self.conditions), "\n".join(self.lines)]
        return verdicts.printable("\n\n".join(filter(None, blocks)))


def state_gaps(gaps: Sequence[str]) -> list[str]:
    return [f"Not covered: {verdicts.name_some(gaps, MOST_GAPS_NAMED)}."] if gaps else []


def _join(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def list_kinds(texts: Iterable[str]) -> list[str]:
    """One of each kind, where many differ only in their numbers."""
    return list({re.sub(r"\d+", "", text): text for text in dict.fromkeys(texts)}.values())


def list_warnings(launches: Sequence[Launch]) -> list[str]:
    return list_kinds(text for launch in launches for text in launch.warnings)


def _name_stack(launch: Launch) -> str:
    library, pml = name_library(launch), launch.environment.get("pml")
    return f"{library} (pml {pml})" if library and pml else library


def state_conditions(launches: Sequence[Launch]) -> str:
    libraries = list(dict.fromkeys(filter(None, map(_name_stack, launches))))
    unrecorded = sum(bool(launch.log_of) for launch in launches)
    if 0 < unrecorded < len(launches):
        recorded = state_conditions([launch for launch in launches if not launch.log_of])
        return f"{recorded} The conditions of {unrecorded:,} more, from logs, are unknown."
    hosts = list_hosts(launches)
    days = sorted({launch.started.partition("T")[0] for launch in launches} - {""})
    had_no_mpi = all(launch.environment.get("mpi_library", "") is None for launch in launches)
    what = _join(libraries) if libraries else "no MPI" if had_no_mpi else "an unrecorded MPI"
    where = "unrecorded hosts" if not hosts else hosts[0]
    where += f" and {len(hosts) - 1} more" if len(hosts) > 1 else ""
    when = f"from {days[0]} to {days[-1]}" if len(days) > 1 else f"on {days[0]}" if days else ""
    count = f"{len(launches):,} launch{'es' * (len(launches) != 1)}"
    return f"{count} of {what}, on {', '.join(filter(None, [where, when]))}."


def _find_worst(comparisons: Sequence[Comparison], chosen: Sequence[Row]) -> tuple[Comparison, Row]:
    row = max(chosen, key=lambda row: row.effect.harm if row.effect and row.effect.relative else 0)
    return next(each for each in comparisons if any(row is other for other in each.rows)), row


def _state_failure(comparisons: Sequence[Comparison], failed: Sequence[Row]) -> str:
    broken = [row for row in failed if row.verdict == "broken"]
    comparison, row = _find_worst(comparisons, (broken or failed)[:1])
    others = len({each.point.key for each in broken or failed}) - 1
    points = row.point_name + (f" and {others} more" if others else "")
    old, new = comparison.names
    cause = "; ".join(row.notes)
    if broken:
        return f"'{new}' (B) no longer {row.loss} {points}, which '{old}' does. {cause}."
    return f"Launches of '{old}' (A) or '{new}' (B) failed at {points}. {cause}."


def _state_applications(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for comparison in comparisons:
        old, new = comparison.names
        for row in (row for row in comparison.all_rows if row.point.policy.is_application):
            aside = "" if row.point.policy.gates else ", which does not gate"
            what = f"'{new}' (B) against '{old}' (A)"
            if row.verdict in ANSWER_TROUBLES:
                yield f"{row.point_name}, {what}: {row.verdict}{aside}: {'; '.join(row.notes)}."
            elif row.effect and row.verdict not in FAILURES:
                yield f"{what}: {verdicts.describe_shift(row)} ({row.verdict}{aside})."


def _state_losses(comparisons: Sequence[Comparison], rows: Sequence[Row], how: str) -> str:
    comparison, row = _find_worst(comparisons, rows)
    old, new = comparison.names
    rest = f", the worst of {len(rows)}" * (len(rows) > 1)
    return f"'{new}' is {how} than '{old}': {verdicts.describe_shift(row)}{rest}."


def _state_pass(comparisons: Sequence[Comparison], rows: Sequence[Row]) -> str:
    baseline, tolerance = comparisons[0].names[0], f"{100 * comparisons[0].tolerance:g}%"
    others = _join([f"'{comparison.names[1]}'" for comparison in comparisons])
    own = any(row.effect and row.effect.tolerance > comparisons[0].tolerance for row in rows)
    figure = "gating figure" if any(each.shown_only for each in comparisons) else "figure"
    bar = f"{tolerance}, or its own tolerance," if own else tolerance
    return f"No {figure} of {others} is more than {bar} worse than that of '{baseline}'."


def state_worst(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Of all comparisons together. A failure is said whatever else was found."""
    rows = [row for comparison in comparisons for row in comparison.rows]
    yield from _state_applications(comparisons)
    if failed := [row for row in rows if row.verdict in FAILURES]:
        yield _state_failure(comparisons, failed)
    if shutdowns := [text for comparison in comparisons for text in comparison.shutdowns]:
        yield f"The library crashed or hung after measuring, in {' and '.join(shutdowns[:2])}."
    if any(comparison.losses for comparison in comparisons):
        yield "Some results could not be read, so nothing here is a pass."
    if comparisons[0].unmeasured:
        yield f"This cannot pass without: {verdicts.name_some(comparisons[0].unmeasured)}."
    if missing := list(dict.fromkeys(row.point_name for row in rows if row.verdict == "missing")):
        yield f"Missing on one side: {verdicts.name_some(missing)}."
    if worse := [row for row in rows if row.verdict == "regression"]:
        yield _state_losses(comparisons, worse, "worse")
    if suspect := [row for row in rows if row.effect and row.effect.likely == "regression"]:
        yield f"Not yet proven: {_state_losses(comparisons, suspect, 'probably worse')}"
    if all(comparison.status == 0 for comparison in comparisons):
        yield _state_pass(comparisons, rows)
    elif not (worse or suspect or failed or any(row.verdict in ANSWER_TROUBLES for row in rows)):
        baseline = comparisons[0].names[0]
        yield f"Nothing is proven worse than '{baseline}', but not everything is decided."


def _list_next_steps(comparisons: Sequence[Comparison], study: Path | None) -> Iterator[str]:
    """Only those that can work on these results."""
    first = comparisons[0]
    yield from filter(None, [verdicts.advise_launches(max(comparisons, key=verdicts.list_needs))])
    if first.unmeasured:
        yield (
            "The same matchbench run, without --only, measures the rest. compare --only judges a "
            "part of a study."
        )
    is_searchable = len(comparisons) == 1 and first.settings is not None
    if study and is_searchable and any(map(has_loss, first.rows)):
        yield f"To find the cause and a cure: matchbench explain {shlex.quote(str(study))}"


def list_gaps(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for row in (row for comparison in comparisons for row in comparison.rows):
        if row.verdict == "unsupported":
            yield row.point_name
        elif row.verdict == "unavailable":
            yield f"{row.metric_name} of {row.point.benchmark}"


def state_verdict(comparisons: Sequence[Comparison]) -> list[str]:
    status = find_worst_status([comparison.status for comparison in comparisons])
    return [f"Verdict: {OUTCOMES[status]}.", *state_worst(comparisons)]


def _state_gain(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """The largest that is proven, or else the largest that was seen."""
    gains = [
        (row.verdict == "improvement", -row.effect.harm, comparison.names, row)
        for comparison in comparisons
        for row in comparison.rows
        if row.effect and row.effect.relative and row.metric and row.metric.needs_probe == "off"
        if row.verdict == "improvement" or row.effect.speedup > 1 + comparison.tolerance
    ]
    if gains:
        is_proven, _, (baseline, name), row = max(gains, key=lambda gain: gain[:2])
        yield (
            f"The largest gain over '{baseline}' is that of '{name}': "
            f"{verdicts.describe_shift(row)}."
            + ("" if is_proven else " It is not proven, and may be noise.")
        )


def _state_engines(launches: Sequence[Launch]) -> Iterator[str]:
    engines = {case.params.get("engine") for launch in launches for case in launch.cases}
    ours = sorted(f"'{name}'" for name in engines - {None, STOCK_ENGINE})
    if ours and any(launch.environment.get("mpi_library") for launch in launches):
        yield f"Figures under {_join(ours)} are of the probe's matching, not the stock library's."


def state_answer(
    results: Results,
    comparisons: Sequence[Comparison],
    study: Path | None = None,
    offload: Sequence[str] = (),
    figures: Sequence[Chart] = (),
) -> Answer:
    """`study` is their folder. Only the offload verdict knows whether a gain can be a card's."""
    launches, status = results.launches, None
    if offload:
        lines = [*state_worst(comparisons), *offload]
    elif comparisons:
        status = find_worst_status([comparison.status for comparison in comparisons])
        lines = [*state_verdict(comparisons), *_state_gain(comparisons)]
        lines += _list_next_steps(comparisons, study)
    else:
        lines = findings.list_findings(group_points(launches), figures)
        lines += [f"Not measured: {gap}." for gap in results.unmeasured]
    gaps = [NO_NETWORK] * is_on_one_host(launches) + results.left_out
    conditions = [state_conditions(launches), *_state_engines(launches)]
    conditions += state_gaps(list(dict.fromkeys([*gaps, *list_gaps(comparisons)])))
    conditions += [f"Unlike its paper: {results.departures}"] * bool(results.departures)
    return Answer(lines, conditions + [QUICK] * results.is_quick, status)
