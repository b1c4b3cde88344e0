"""Comparisons for programs: as JSON and as JUnit XML."""

import json
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from matchbench.analysis.comparison import Comparison
from matchbench.analysis.rows import OUTCOMES, VERDICTS, Row, find_worst_status
from matchbench.reporting.answer import NO_NETWORK, list_gaps, state_gaps, state_verdict
from matchbench.reporting.verdicts import (
    advise_launches,
    count_verdicts,
    list_cells,
    list_needs,
    list_notes,
    list_remarks,
    printable,
    to_change,
)

JUNIT_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def _describe_row(row: Row, can_launches_help: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "benchmark": row.point.benchmark,
        "params": row.point.params,
        "metric": row.metric_name or None,
        "verdict": row.verdict,
        "gates": row.point.policy.gates,
        "notes": list_notes(row),
    }
    if row.metric:
        entry |= {"unit": row.metric.unit, "better": row.metric.better, "source": row.metric.source}
    for side, card in zip("ab", row.cards, strict=True):
        if card:
            entry[f"card_share_{side}"] = card.value
    if row.effect and row.medians:
        effect, interval = row.effect, row.effect.interval
        entry |= {
            "median_a": row.medians[0],
            "median_b": row.medians[1],
            "scale": "percent" if effect.relative else "difference",
            "change": to_change(effect, interval.estimate),
            "interval": [to_change(effect, end) for end in (interval.low, interval.high)],
            "change_at_worst": to_change(effect, effect.worst),
            "likely": effect.likely or None,
            "stops_early": effect.stops_early,
            "paired": effect.paired,
            "launches": effect.launches,
            "launches_needed": effect.launches_needed if can_launches_help else None,
        }
    return entry


def _describe(comparison: Comparison) -> dict[str, Any]:
    return {
        "a": comparison.names[0],
        "b": comparison.names[1],
        "verdict": comparison.verdict,
        "exit_status": comparison.status,
        "tolerance_percent": 100 * comparison.tolerance,
        "launches_needed": max(list_needs(comparison), default=None),
        "points": [
            _describe_row(row, not comparison.is_of_two_runs) for row in comparison.all_rows
        ],
        "unread": comparison.losses,
        "outliers": comparison.outliers,
        "shutdown_trouble": comparison.shutdowns,
        "environments_known": comparison.knows_environments,
        "settings_known": comparison.settings is not None,
        "setting_sources": {
            each.name: each.sources for each in comparison.settings or [] if each.is_deliberate
        },
        "environment_differences": {
            key: {"a": a, "b": b} for key, (a, b) in comparison.differences.items()
        },
    }


def format_json(comparisons: list[Comparison], left_out: Sequence[str] = ()) -> str:
    parts = [_describe(comparison) for comparison in comparisons]
    status = find_worst_status([comparison.status for comparison in comparisons])
    whole = {"verdict": OUTCOMES[status], "exit_status": status, "comparisons": parts}
    body = parts[0] if len(parts) == 1 else whole
    not_run = [*left_out, *comparisons[0].unmeasured]
    return json.dumps({"format": 1} | body | {"not_run": not_run}, indent=2) + "\n"


def _count_cases(element: ElementTree.Element) -> ElementTree.Element:
    for name, tag in JUNIT_COUNTS.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))
    return element


def _make_suite(comparison: Comparison, left_out: Sequence[str]) -> ElementTree.Element:
    """A regression is a failure, and a row that could not be decided is skipped."""
    title = printable(" against ".join(comparison.names[::-1]))
    suite = ElementTree.Element("testsuite", name=title)
    for row in comparison.all_rows:
        name = printable(f"{row.point.label} {row.metric_name}".strip())
        benchmark = printable(row.point.benchmark)
        case = ElementTree.SubElement(suite, "testcase", classname=benchmark, name=name)
        if VERDICTS[row.verdict] != 0 or (row.effect is None and row.verdict != "works"):
            kind = "failure" if VERDICTS[row.verdict] == 1 and row.point.policy.gates else "skipped"
            message = printable(" ".join(filter(None, list_cells(row))))
            ElementTree.SubElement(case, kind, message=message)
    remarks = [*state_verdict([comparison]), count_verdicts(comparison), *list_remarks(comparison)]
    gaps = [*[NO_NETWORK] * comparison.on_one_host, *left_out, *list_gaps([comparison])]
    remarks += filter(None, [advise_launches(comparison), *state_gaps(list(dict.fromkeys(gaps)))])
    if comparison.verdict == "inconclusive":  # skipped cases alone would leave the build green
        case = ElementTree.SubElement(suite, "testcase", classname="matchbench", name="verdict")
        ElementTree.SubElement(case, "error", message=printable(" ".join(remarks)))
    ElementTree.SubElement(suite, "system-out").text = printable("\n".join(remarks))
    return _count_cases(suite)


def format_junit(comparisons: list[Comparison], left_out: Sequence[str] = ()) -> str:
    suites = ElementTree.Element("testsuites")
    suites.extend([_make_suite(comparison, left_out) for comparison in comparisons])
    root = suites[0] if len(suites) == 1 else _count_cases(suites)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
