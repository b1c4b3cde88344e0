"""A gate's ratios against the message size, in one panel for each benchmark."""

import math
from collections import defaultdict
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from matchbench.analysis.comparison import Comparison
from matchbench.analysis.naming import SIZE
from matchbench.analysis.rows import Row
from matchbench.reporting.ratio_plot import PASSING, STYLES, Bar, make_bar, mark_ratios
from matchbench.units import format_size

COLUMNS, PANELS_OF_A_CHART, MOST_TICKS = 3, 24, 7
LINE_STYLES = ["-", "--", ":", "-."]
Line = dict[int, Bar]  # by size


@dataclass(frozen=True)
class SizeChart:
    title: str
    caption: str
    tolerance: float
    panels: dict[str, dict[str, Line]]  # by what they show, and then by the other params
    file_stem: str = "ratio against size"


def chart_sizes(comparison: Comparison) -> tuple[list[SizeChart], list[Row]]:
    """Also gives the rows that are on no line, because they have only one size or none."""
    lines: dict[tuple[str, str], dict[int, tuple[Row, Bar]]] = defaultdict(dict)
    for row in comparison.all_rows:  # the worst first, and so are the panels
        size, bar = row.point.params.get(SIZE), make_bar(row)
        if bar and row.metric and type(size) is int:
            subject = row.names.name_subject(row.point, row.metric, row.metric_name)
            others = (
                words for name, words in row.names.list_params(row.point).items() if name != SIZE
            )
            lines[f"{subject} ({row.metric.source})", ", ".join(others)][size] = row, bar
    panels: dict[str, dict[str, Line]] = defaultdict(dict)
    drawn = set()
    for (subject, label), line in lines.items():
        if len(line) > 1 and len(panels[subject]) < len(LINE_STYLES):
            panels[subject][label] = {size: line[size][1] for size in sorted(line)}
            drawn |= {id(row) for row, _ in line.values()}
    a, b = comparison.names
    caption = (
        f"How many times as slow '{b}' is as '{a}', so higher is worse. The grey band is the "
        "tolerance, and the bars are intervals."
    )
    items = list(panels.items())
    charts = [
        SizeChart(
            f"{b} against {a}",
            caption,
            comparison.tolerance,
            dict(items[at : at + PANELS_OF_A_CHART]),
        )
        for at in range(0, len(items), PANELS_OF_A_CHART)
    ]
    return charts, [row for row in comparison.all_rows if id(row) not in drawn]


def _draw_panel(axes: Axes, lines: dict[str, Line], tolerance: float) -> None:
    sizes = sorted({size for line in lines.values() for size in line})
    axes.axhspan(1 / (1 + tolerance), 1 + tolerance, color="#dfe5ec")
    axes.axhline(1, color="black", linewidth=0.6)
    for style, (label, line) in zip(LINE_STYLES, sorted(lines.items()), strict=False):
        xs, bars = [sizes.index(size) for size in line], list(line.values())
        axes.plot(
            xs,
            [bar.ratio for bar in bars],
            style,
            color="#718096",
            lw=1,
            label=f" {label or 'plain'}",
        )
        colours = [STYLES.get(bar.verdict, PASSING)[0] for bar in bars]
        axes.vlines(xs, [bar.low for bar in bars], [bar.high for bar in bars], colours, lw=1)
        for verdict in {bar.verdict for bar in bars}:
            colour, marker = STYLES.get(verdict, PASSING)
            marks = [
                (x, bar.ratio) for x, bar in zip(xs, bars, strict=True) if bar.verdict == verdict
            ]
            axes.plot(*zip(*marks, strict=True), marker, color=colour, ms=4.5)
    # A wide interval is cut off, or it would flatten the ratios.
    ratios = [bar.ratio for line in lines.values() for bar in line.values()]
    margin = 1 + 2 * tolerance
    low, high = min(*ratios, 1 / margin) / margin, max(*ratios, margin) * margin
    axes.set(yscale="log", ylim=(low, high), xlim=(-0.5, len(sizes) - 0.5))
    mark_ratios(axes.yaxis, low, high)
    ticks = range(0, len(sizes), math.ceil(len(sizes) / MOST_TICKS))
    axes.set_xticks(ticks, [format_size(sizes[at]) for at in ticks])
    axes.tick_params(labelsize=8)
    if len(lines) > 1 or "" not in lines:
        axes.legend(fontsize=7, framealpha=0.6)


def draw_sizes(chart: SizeChart) -> Figure:
    columns = min(len(chart.panels), COLUMNS)
    rows = math.ceil(len(chart.panels) / columns)
    height = 0.6 + (2.2 if columns > 1 else 3) * rows
    figure = Figure(figsize=(11.5 if columns > 1 else 8, height))
    margins = {"left": 0.07, "right": 0.98, "top": 1 - 0.3 / height, "bottom": 0.65 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.4, wspace=0.18, **margins)
    verdicts = set()
    for at, (subject, lines) in enumerate(chart.panels.items()):
        axes = figure.add_subplot(grid[divmod(at, columns)])
        _draw_panel(axes, lines, chart.tolerance)
        axes.set_title(subject, fontsize=9, y=1)
        verdicts |= {bar.verdict for line in lines.values() for bar in line.values()}
    styles = {name: STYLES[name] for name in STYLES if name in verdicts} | {"passes": PASSING}
    keys = [Line2D([], [], color=c, marker=m, ls="", label=name) for name, (c, m) in styles.items()]
    figure.legend(handles=keys, loc="lower center", ncols=len(keys), fontsize=8, frameon=False)
    figure.supylabel(f"times as slow: {chart.title}"[:60], fontsize=8, x=0.005)
    return figure
