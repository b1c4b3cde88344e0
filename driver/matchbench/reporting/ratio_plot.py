"""The plot that opens a comparison: every figure's ratio and its interval."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from matchbench.analysis.comparison import Comparison
from matchbench.analysis.rows import Row

MOST_LABELS, LABEL_WIDTH, TITLE_WIDTH = 60, 90, 110
INCHES_FOR_A_ROW = 0.19
# Ratios beyond this are drawn at it, so that a wild interval does not squeeze the rest.
WIDEST = math.log(1e6)
STYLES = {"regression": ("#c53030", "D"), "improvement": ("#2f855a", "s")}
STYLES |= {"inconclusive": ("#b7791f", "X"), "failed": ("black", "v"), "missing": ("black", "^")}
PASSING = ("#4a5568", "o")


@dataclass(frozen=True)
class Bar:
    """B's cost over A's, so that more is worse whichever way the metric runs."""

    label: str
    verdict: str
    ratio: float
    low: float  # as the ratio, where there are too few launches for an interval
    high: float

    @property
    def has_interval(self) -> bool:
        return self.low < self.high


@dataclass(frozen=True)
class RatioChart:
    title: str
    x_label: str
    caption: str
    tolerance: float
    bars: list[Bar]
    file_stem: str = "ratios"
    x_range: tuple[float, ...] = ()  # that it shares with the other variants' plots


def make_bar(row: Row) -> Bar | None:
    if not (row.effect and row.effect.relative):
        return None
    interval, sign = row.effect.interval, -1 if row.effect.higher_is_better else 1
    ends = [
        sign * e if math.isfinite(e) else row.effect.harm for e in (interval.low, interval.high)
    ]
    logs = (max(-WIDEST, min(each, WIDEST)) for each in (row.effect.harm, *sorted(ends)))
    return Bar(row.name, row.verdict, *map(math.exp, logs))


def mark_ratios(axis: Axis, low: float, high: float) -> None:
    """On a logarithmic axis between those ends. One of the ticks is always 1."""
    locator = (
        MaxNLocator(5)
        if high < 5 * low
        else LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
    )
    room = math.log(high / low) / 12
    others = (
        t for t in locator.tick_values(low, high) if low <= t <= high and abs(math.log(t)) > room
    )
    axis.set_ticks(sorted([1, *others]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def chart_ratios(comparison: Comparison, rows: Sequence[Row]) -> RatioChart | None:
    bars = list(filter(None, map(make_bar, rows)))
    sources = {row.metric.source for row in rows if row.metric and row.effect}
    if not bars:
        return None
    a, b = comparison.names
    lacking = len(rows) - len(bars)
    caption = "Ratios, the worst on top. Bars are intervals; a hollow mark has none."
    return RatioChart(
        title=f"{b} against {a}",
        x_label=f"times as slow or costly; right is worse ({', '.join(sorted(sources))})",
        caption=caption
        + (f" Rows with no ratio, which only the table has: {lacking}." * (lacking > 0)),
        tolerance=comparison.tolerance,
        bars=sorted(bars, key=lambda bar: bar.ratio),
    )


def chart_all_ratios(comparisons: list[Comparison]) -> list[RatioChart]:
    charts = [chart for each in comparisons if (chart := chart_ratios(each, each.all_rows))]
    ends = [end for chart in charts for bar in chart.bars for end in (bar.low, bar.high)]
    return [replace(chart, x_range=(min(ends), max(ends))) for chart in charts]


def draw_ratios(chart: RatioChart) -> Figure:
    rows = min(len(chart.bars), MOST_LABELS)
    figure = Figure(figsize=(10, 1.5 + INCHES_FOR_A_ROW * rows), layout="constrained")
    axes = figure.add_subplot()
    band = 1 + chart.tolerance
    axes.axvspan(1 / band, band, color="#dfe5ec", label=f"tolerance, {100 * chart.tolerance:g}%")
    axes.axvline(1, color="black", linewidth=0.8)
    for verdict in dict.fromkeys(bar.verdict for bar in reversed(chart.bars)):
        places = [place for place, bar in enumerate(chart.bars) if bar.verdict == verdict]
        bars = [chart.bars[place] for place in places]
        colour, marker = STYLES.get(verdict, PASSING)
        axes.hlines(places, [b.low for b in bars], [b.high for b in bars], colour)
        fills = [colour if bar.has_interval else "white" for bar in bars]
        ratios = [bar.ratio for bar in bars]
        axes.scatter(ratios, places, 18, fills, marker=marker, edgecolors=colour, label=verdict)
    axes.update_datalim([(end, 0) for end in chart.x_range])
    axes.set_xscale("log")
    mark_ratios(axes.xaxis, *axes.get_xlim())
    named = chart.bars if len(chart.bars) <= MOST_LABELS else []
    labels = [textwrap.shorten(bar.label, LABEL_WIDTH) for bar in named]
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set(ylim=(-1, len(chart.bars)), xlabel=chart.x_label)
    axes.grid(alpha=0.25)
    figure.suptitle(textwrap.fill(chart.title, TITLE_WIDTH, max_lines=3))
    figure.legend(loc="outside lower center", ncols=6, fontsize=8, frameon=False)
    return figure
