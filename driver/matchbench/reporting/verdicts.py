"""A comparison as a table, as JSON and as JUnit XML."""

import json
import math
import re
from collections import Counter
from typing import Any
from xml.etree import ElementTree

from matchbench.analysis.comparison import VERDICTS, Comparison, Row
from matchbench.analysis.effects import MOST_LAUNCHES_ADVISED, Effect

HEADINGS = ["verdict", "change", "interval", "A", "B", "metric", "launches", "point"]


def format_number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def printable(text: str) -> str:
    """Control characters could rewrite a terminal, and XML cannot hold them."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", text)


def _to_change(effect: Effect, value: float) -> float | None:
    """In percent, or in the metric's unit where the effect is a difference."""
    if not math.isfinite(value):
        return None
    return 100 * math.expm1(min(value, 700)) if effect.relative else value


def _format_change(effect: Effect, value: float) -> str:
    change = _to_change(effect, value)
    if change is None:
        return "?"
    return f"{change:+.1f}%" if effect.relative else f"{change:+.4g}"


def list_cells(row: Row) -> list[str]:
    point = row.point.label + "".join(f" [{note}]" for note in row.notes)
    metric = f"{row.metric_name} ({row.metric.source})" if row.metric else ""
    if row.effect is None or row.medians is None:
        return [row.verdict, "", "", "", "", metric, "", point]
    effect = row.effect
    interval = effect.interval
    change, low, high = (
        _format_change(effect, value) for value in (interval.estimate, interval.low, interval.high)
    )
    bounds = "too few launches" if low == "?" else f"[{low}, {high}]"
    launches = f"{effect.launches} {'paired' if effect.paired else 'unpaired'}"
    return [row.verdict, change, bounds, *map(format_number, row.medians), metric, launches, point]


def _list_needs(comparison: Comparison) -> list[int]:
    effects = (row.effect for row in comparison.rows if row.effect)
    return sorted(effect.launches_needed for effect in effects if effect.launches_needed)


def advise_launches(comparison: Comparison) -> str:
    needs = _list_needs(comparison)
    if not needs:
        return ""
    half, most = needs[(len(needs) - 1) // 2], needs[-1]
    if half >= MOST_LAUNCHES_ADVISED:
        return "The inconclusive effects lie too near the tolerance for more launches to settle."
    text = f"About {half} launches should settle {'them' if half == most else 'half of them'}"
    if half < most < MOST_LAUNCHES_ADVISED:
        text += f", and {most} all"
    return (
        f"Inconclusive figures: {len(needs)}. {text}: repeat matchbench run with --launches {half} "
        "and the same --out."
    )


def summarise(comparison: Comparison) -> str:
    counts = Counter(row.verdict for row in comparison.rows)
    a, b = comparison.names
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    tolerance = f"{100 * comparison.tolerance:g}%"
    return f"{b} (B) against {a} (A): {comparison.verdict} ({tally}; tolerance {tolerance})"


def format_table(comparison: Comparison, most_rows: int | None = None) -> str:
    table = [HEADINGS, *map(list_cells, comparison.rows[:most_rows])]
    widths = [max(len(row[column]) for row in table) for column in range(len(HEADINGS) - 1)]
    lines = ["  ".join([*map(str.ljust, row, widths), row[-1]]) for row in table]
    if len(table) <= len(comparison.rows):
        lines.append(f"and {len(comparison.rows) + 1 - len(table)} more, which the report shows")
    lines += ["", "What differs:" if comparison.differences else "The environments are the same."]
    lines += [f"  {key}: {a}  ->  {b}" for key, (a, b) in comparison.differences.items()]
    lines += ["", summarise(comparison), advise_launches(comparison)]
    return printable("\n".join(lines).rstrip())


def _describe_row(row: Row) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "benchmark": row.point.benchmark,
        "params": row.point.params,
        "metric": row.metric_name or None,
        "verdict": row.verdict,
        "notes": row.notes,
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
            "change": _to_change(effect, interval.estimate),
            "interval": [_to_change(effect, end) for end in (interval.low, interval.high)],
            "paired": effect.paired,
            "launches": effect.launches,
            "launches_needed": effect.launches_needed,
        }
    return entry


def format_json(comparison: Comparison) -> str:
    document = {
        "format": 1,
        "a": comparison.names[0],
        "b": comparison.names[1],
        "verdict": comparison.verdict,
        "exit_status": comparison.status,
        "tolerance_percent": 100 * comparison.tolerance,
        "launches_needed": max(_list_needs(comparison), default=None),
        "points": [_describe_row(row) for row in comparison.rows],
        "environment_differences": {
            key: {"a": a, "b": b} for key, (a, b) in comparison.differences.items()
        },
    }
    return json.dumps(document, indent=2) + "\n"


def format_junit(comparison: Comparison) -> str:
    """A regression is a failure, and whatever could not be decided is skipped."""
    suite = ElementTree.Element(
        "testsuite", name=printable(" against ".join(comparison.names[::-1]))
    )
    for row in comparison.rows:
        name = printable(f"{row.point.label} {row.metric_name}".strip())
        benchmark = printable(row.point.benchmark)
        case = ElementTree.SubElement(suite, "testcase", classname=benchmark, name=name)
        if row.verdict not in ("equivalent", "improvement"):
            kind = "failure" if VERDICTS[row.verdict] == 1 else "skipped"
            message = printable(" ".join(filter(None, list_cells(row))))
            ElementTree.SubElement(case, kind, message=message)
    suite.set("tests", str(len(comparison.rows)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    return ElementTree.tostring(suite, encoding="unicode", xml_declaration=True) + "\n"
