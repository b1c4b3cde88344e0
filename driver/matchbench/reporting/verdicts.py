"""The evidence of one comparison: its table, what differs between its sides, and remarks."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from matchbench.analysis.comparison import UNLIKE_METHODS, Comparison
from matchbench.analysis.effects import MOST_LAUNCHES_ADVISED, Effect
from matchbench.analysis.rows import Row

HEADINGS = ["verdict", "change", "interval", "A", "B", "unit", "launches", "what"]
ABOUT_PAIRS = (
    "The change is the median of comparisons between single launches or turns, which cancels the "
    "machine's drift. A and B are each side's own median, so it need not equal B / A."
)
ABOUT_UNPAIRED = (
    "Unpaired figures cannot tell a slower library from a machine that has drifted between the "
    "two sides, and their intervals leave that drift out."
)
MOST_NAMED, MOST_LISTED = 3, 5
MOST_DIFFERENCES = 15


def format_number(value: float, digits: int = 4) -> str:
    return f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.{digits}g}"


def printable(text: str) -> str:
    """Control characters could rewrite a terminal, and XML cannot hold them."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", text)


def to_change(effect: Effect, value: float) -> float | None:
    """In percent, or in the metric's unit where the effect is a difference."""
    if not math.isfinite(value):
        return None
    return 100 * math.expm1(min(value, 700)) if effect.relative else value


def _format_change(effect: Effect, value: float) -> str:
    change = to_change(effect, value)
    if change is None:
        return "?"
    return f"{change:+.1f}%" if effect.relative else f"{change:+.4g}"


def _describe_slow_launches(effect: Effect | None) -> list[str]:
    if effect is None or (slow := effect.slow_launches) is None:
        return []
    return [f"{slow.factor:.2g} times as bad in {slow.count} of {effect.launches} launches of B"]


def list_notes(row: Row) -> list[str]:
    aside = [] if row.point.policy.gates else ["does not gate"]
    return [*aside, *_describe_slow_launches(row.effect), *row.notes]


def list_cells(row: Row) -> list[str]:
    point = row.name + "".join(f" [{note}]" for note in list_notes(row))
    metric = f"{row.metric.unit} ({row.metric.source})".strip() if row.metric else ""
    if row.effect is None or row.medians is None:
        return [row.verdict, "", "", "", "", metric, "", point]
    effect = row.effect
    interval = effect.interval
    change, low, high = (
        _format_change(effect, value) for value in (interval.estimate, interval.low, interval.high)
    )
    bounds = "too few launches" if low == "?" else f"[{low}, {high}]"
    if row.verdict == "no-worse":
        bounds = f"{_format_change(effect, effect.worst)} at worst"
    launches = f"{effect.launches} {'paired' if effect.paired else 'unpaired'}"
    return [row.verdict, change, bounds, *map(format_number, row.medians), metric, launches, point]


def describe_method(comparison: Comparison) -> str:
    kinds = {row.effect.paired for row in comparison.all_rows if row.effect}
    return " ".join([ABOUT_PAIRS] * (True in kinds) + [ABOUT_UNPAIRED] * (False in kinds))


def list_needs(comparison: Comparison) -> list[int]:
    """None between two runs, where more launches would only measure the drift more closely."""
    rows = [] if comparison.is_of_two_runs else comparison.rows
    effects = (row.effect for row in rows if row.verdict == "inconclusive")
    return sorted(effect.launches_needed for effect in effects if effect and effect.launches_needed)


def _say_how_to_launch(comparison: Comparison, wanted: int) -> str:
    if comparison.is_from_study:
        return f"repeat matchbench run with --launches {wanted} and the same --out"
    effects = (row.effect for row in comparison.rows if row.verdict == "inconclusive")
    more = max(wanted - min(effect.launches for effect in effects if effect), 1)
    kind = f"{' or '.join(comparison.logs_of)} log" if comparison.logs_of else "result file"
    return (
        f"collect {more} more {kind}{'s' * (more > 1)} on each side that has fewer, one for each "
        "launch and with the sides in turn, and compare the two folders"
    )


def advise_launches(comparison: Comparison) -> str:
    needs = list_needs(comparison)
    if comparison.is_of_two_runs and any(row.verdict == "inconclusive" for row in comparison.rows):
        return (
            "These are two separate runs, so more launches cannot settle them. Run both sides in "
            "one study, such as upgrade, or give five runs or more to matchbench history."
        )
    if not needs:
        return ""
    if any(row.effect and row.effect.stops_early for row in comparison.rows):
        return (
            f"Inconclusive figures: {len(needs)}. Repeat matchbench run with the same --out, and a "
            "new budget is spent on them alone."
        )
    half, most = needs[(len(needs) - 1) // 2], needs[-1]
    if half >= MOST_LAUNCHES_ADVISED:
        return "The inconclusive effects lie too near the tolerance for more launches to settle."
    text = f"About {half} launches should settle {'them' if half == most else 'half of them'}"
    if half < most < MOST_LAUNCHES_ADVISED:
        text += f", and {most} all"
    return f"Inconclusive figures: {len(needs)}. {text}: {_say_how_to_launch(comparison, half)}."


def describe_move(name: str, before: float, after: float, unit: str, change: float | None) -> str:
    """`change` is in percent."""
    verb = "rose" if (after - before if change is None else change) > 0 else "fell"
    amount = "" if change is None else f" by {abs(change):.{0 if abs(change) >= 10 else 1}f}%"
    values = f"from {format_number(before, 3)} to {format_number(after, 3)} {unit}".strip()
    return f"{name} {verb}{amount}, {values}"


def describe_shift(row: Row) -> str:
    assert row.effect is not None and row.metric is not None and row.medians is not None
    for text in _describe_slow_launches(row.effect):
        return f"{row.name} is {text} ({row.metric.source})"
    change = to_change(row.effect, row.effect.interval.estimate) if row.effect.relative else None
    return f"{describe_move(row.name, *row.medians, row.metric.unit, change)} ({row.metric.source})"


def name_some(texts: Sequence[str], most: int = MOST_NAMED) -> str:
    rest = f"; and {len(texts) - most} more" if len(texts) > most else ""
    return "; ".join(texts[:most]) + rest


def count_verdicts(comparison: Comparison) -> str:
    counts = Counter(row.verdict for row in comparison.rows)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "nothing"
    tally += f", {len(comparison.losses)} unread" if comparison.losses else ""
    libraries = [text.partition(", ")[0] for text in comparison.differences.get("mpi_library", ())]
    a, b = (
        f"'{name}', {library}" if len(set(libraries)) == 2 else f"'{name}'"
        for name, library in zip(comparison.names, libraries or ["", ""], strict=True)
    )
    return f"{b} (B) against {a} (A), with a tolerance of {100 * comparison.tolerance:g}%: {tally}."


def _list_some(title: str, texts: list[str]) -> list[str]:
    rest = [f"{len(texts) - MOST_LISTED} more"] if len(texts) > MOST_LISTED else []
    return [f"{title}: {text}." for text in texts[:MOST_LISTED] + rest]


def describe_environments(comparison: Comparison) -> str:
    """The line above the differences, or in their place."""
    if not comparison.knows_environments:
        unknown = (
            "The MPI, hosts and variables were not recorded on both sides, so they may differ."
        )
        return unknown + (" What is known to differ:" if comparison.differences else "")
    compared = "the MPI's version, the hosts and the variables"
    if comparison.settings is None:
        compared += ". The settings in effect were not recorded on both sides, so they may differ"
    else:
        compared = f"the settings in effect, the builds of the libraries, {compared}"
    found = (
        "What differs, the likely causes first:"
        if comparison.differences
        else "No difference was found there."
    )
    return f"Compared: {compared}. {found}"


def list_differences(comparison: Comparison) -> list[list[str]]:
    """Each one's name, and its value on each side with whatever set that."""
    sources = {each.name: each.sources for each in comparison.settings or []}
    return [
        [
            name,
            *(
                f"{value} (from {source})" if source else value
                for value, source in zip(sides, sources.get(name, ("", "")), strict=True)
            ),
        ]
        for name, sides in comparison.differences.items()
    ]


def list_remarks(comparison: Comparison) -> list[str]:
    """What neither the table nor the answer says."""
    lines = _list_some("Unread", comparison.losses)
    lines += _list_some("Far from the other launches of its side", comparison.outliers)
    undecided = (row.effect for row in comparison.rows if row.verdict == "inconclusive")
    if count := sum(effect.too_coarse for effect in undecided if effect):
        lines.append(
            f"Figures that are printed with too few digits for this tolerance: {count}. More "
            "launches will not settle them; a wider --tolerance or more digits will."
        )
    if count := sum(row.verdict == "not-comparable" for row in comparison.rows):
        lines.append(
            f"Figures that are not comparable, because {UNLIKE_METHODS}: {count}. Measure both "
            "sides with one version of matchbench."
        )
    if shown := list(dict.fromkeys(row.point_name for row in comparison.shown_only)):
        lines.append(f"Shown, but no part of the verdict: {name_some(shown)}.")
    return lines


def format_table(comparison: Comparison, most_rows: int | None = None) -> str:
    rows = comparison.all_rows
    table = [HEADINGS, *map(list_cells, rows[:most_rows])]
    widths = [max(len(row[column]) for row in table) for column in range(len(HEADINGS) - 1)]
    lines = [count_verdicts(comparison)]
    lines += ["  ".join([*map(str.ljust, row, widths), row[-1]]) for row in table]
    if len(table) <= len(rows):
        lines.append(f"and {len(rows) + 1 - len(table)} more, which the report shows")
    lines += ["", *filter(None, [describe_method(comparison)]), *list_remarks(comparison)]
    lines.append(describe_environments(comparison))
    differences = list_differences(comparison)
    lines += [f"  {name}: {a}  ->  {b}" for name, a, b in differences[:MOST_DIFFERENCES]]
    if len(differences) > MOST_DIFFERENCES:
        lines.append(f"  and {len(differences) - MOST_DIFFERENCES} more, which the report shows")
    return "\n".join(lines)
