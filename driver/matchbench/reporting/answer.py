"""What leads a page and the terminal's output: what was found, under which conditions."""

import re
from collections.abc import Iterable, Iterator, Sequence

from matchbench.analysis.comparison import Comparison
from matchbench.analysis.environments import is_on_one_host, list_hosts, name_library
from matchbench.analysis.rows import ANSWER_TROUBLES, FAILURES, Row
from matchbench.instruments.interface import STOCK_ENGINE
from matchbench.reading.folders import Results
from matchbench.reading.launches import Launch, group_points
from matchbench.reporting import findings, verdicts
from matchbench.reporting.charts import Chart

QUICK = "This was a quick run, with small points and few launches: do not publish it."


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
    points = row.point.label + (f" and {others} more" if others else "")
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
                yield f"{row.point.label}, {what}: {row.verdict}{aside}: {'; '.join(row.notes)}."
            elif row.effect and row.verdict not in FAILURES:
                yield f"{what}: {verdicts.describe_shift(row)} ({row.verdict}{aside})."


def state_worst(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Of all comparisons together. A failure is said whatever else was found."""
    rows = [row for comparison in comparisons for row in comparison.rows]
    failed = [row for row in rows if row.verdict in FAILURES]
    worse = [row for row in rows if row.verdict == "regression"]
    suspect = [row for row in rows if row.effect and row.effect.likely == "regression"]
    baseline, tolerance = comparisons[0].names[0], f"{100 * comparisons[0].tolerance:g}%"
    yield from _state_applications(comparisons)
    if failed:
        yield _state_failure(comparisons, failed)
    if shutdowns := [text for comparison in comparisons for text in comparison.shutdowns]:
        yield f"The library crashed or hung after measuring, in {' and '.join(shutdowns[:2])}."
    if any(comparison.losses for comparison in comparisons):
        yield "Some results could not be read, so nothing here is a pass."
    if comparisons[0].unmeasured:
        yield f"This cannot pass without: {'; '.join(comparisons[0].unmeasured)}."
    if worse or suspect:
        comparison, row = _find_worst(comparisons, worse or suspect)
        certainty = "is" if worse else "is probably"
        rest = len(worse or suspect) - 1
        yield (
            f"'{comparison.names[1]}' {certainty} worse than '{baseline}': "
            f"{verdicts.describe_shift(row)}{f', the worst of {rest + 1}' if rest else ''}. "
            + ("Weigh that before you adopt it." if worse else "More launches would prove it.")
        )
    elif all(comparison.status == 0 for comparison in comparisons):
        others = _join([f"'{comparison.names[1]}'" for comparison in comparisons])
        own = any(row.point.policy.tolerance or (row.metric and row.metric.floor) for row in rows)
        figure = "gating figure" if any(each.shown_only for each in comparisons) else "figure"
        bar = f"{tolerance}, or its own tolerance," if own else tolerance
        yield f"No {figure} of {others} is more than {bar} worse than that of '{baseline}'."
    elif not failed and not any(row.verdict in ANSWER_TROUBLES for row in rows):
        yield f"Nothing is proven worse than '{baseline}', but not everything is decided."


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
    judges_offload: bool = False,
    figures: Sequence[Chart] = (),
) -> list[str]:
    """Only the offload verdict knows whether a gain can be a card's, so it is left to say so."""
    launches = results.launches
    if not launches:
        return []
    lines = [QUICK] if results.is_quick else []
    if comparisons:
        lines += state_worst(comparisons)
        lines += [] if judges_offload else _state_gain(comparisons)
    else:
        lines += findings.list_findings(group_points(launches), figures)
        lines += [f"Not measured: {gap}." for gap in results.unmeasured]
    lines += [state_conditions(launches), *_state_engines(launches)]
    gaps = [verdicts.NO_NETWORK] if is_on_one_host(launches) else []
    if gaps + results.left_out:
        lines.append(f"Not covered: {'; '.join(gaps + results.left_out)}.")
    if results.departures:
        lines.append(f"Unlike its paper: {results.departures}")
    return lines
