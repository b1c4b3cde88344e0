"""Draws charts as PNG and SVG."""

import io
import multiprocessing
import os
import textwrap
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from matchbench.reporting.charts import Chart, Mark
from matchbench.reporting.gain_map import GainMap, draw_gains
from matchbench.reporting.history_plot import TimeChart, draw_history
from matchbench.reporting.profile_plots import AccountChart, QueueChart, draw_account, draw_queues
from matchbench.reporting.ratio_plot import RatioChart, draw_ratios
from matchbench.reporting.size_plot import SizeChart, draw_sizes
from matchbench.units import format_size

MOST_TICKS = 12
LABEL_WIDTH, TITLE_WIDTH, MOST_TITLE_LINES = 60, 66, 4
FORMATS = ["png", "svg"]
CHARTS_FOR_A_WORKER, MOST_WORKERS = 4, 4
MARKERS = "osD^vPX*"
AnyChart = Chart | RatioChart | GainMap | TimeChart | SizeChart | AccountChart | QueueChart


def _list_ticks(chart: Chart) -> list[str]:
    """Grids double or are named, so evenly spaced ticks suit every one, zero included."""
    marks = [mark for line in chart.lines.values() for mark in line]
    if chart.steps:
        edges = [int(mark.x) for mark in marks]
        doubled = [0, *(2**power for power in range(max(edges).bit_length()))]
        return [str(edge) for edge in sorted({*doubled, *edges}) if edge >= min(*edges, 1)]
    return list({str(mark.x): None for mark in sorted(marks, key=lambda mark: mark.position)})


def _arrange(marks: list[Mark], places: dict[str, int]) -> tuple[list[int], list[Mark]]:
    ordered = sorted(marks, key=lambda mark: places[str(mark.x)])
    return [places[str(mark.x)] for mark in ordered], ordered


def _draw_lines(axes: Axes, chart: Chart, places: dict[str, int]) -> None:
    for number, (label, line) in enumerate(chart.lines.items()):
        style = "--" if label in chart.dashed else "-"
        # A leading underscore would hide it.
        label = " " + textwrap.fill(label, LABEL_WIDTH, max_lines=3, subsequent_indent="   ")
        xs, marks = _arrange(line, places)
        heights = [mark.y for mark in marks]
        errors = [[max(m.y - m.low, 0) for m in marks], [max(m.high - m.y, 0) for m in marks]]
        if chart.steps or chart.bars:
            width = 0.8 / len(chart.lines)
            lefts = [x - 0.4 + number * width for x in xs]
            shown = errors if chart.bars else None
            axes.bar(lefts, heights, width, align="edge", yerr=shown, capsize=3, label=label)
        else:
            marker = MARKERS[number % len(MARKERS)]
            axes.errorbar(
                xs, heights, errors, label=label, marker=marker, ls=style, ms=4, capsize=2
            )
    if chart.reference:
        xs, marks = _arrange(chart.reference[1], places)
        axes.plot(xs, [mark.y for mark in marks], "k--", linewidth=1, label=chart.reference[0])


def _ring_doubtful_marks(axes: Axes, chart: Chart, places: dict[str, int]) -> None:
    """Those that asked for hardware matching, and are not known to have had it."""
    marks = [mark for line in chart.lines.values() for mark in line]
    kinds = [
        ("o", "ran in software", [m for m in marks if m.card and m.card.in_software]),
        ("s", "card's share unknown", [m for m in marks if m.card and m.card.value is None]),
    ]
    for shape, label, chosen in kinds:
        if chosen:
            xs, ordered = _arrange(chosen, places)
            axes.plot(xs, [m.y for m in ordered], f"k{shape}", ms=10, mfc="none", label=label)


def _scale_y(axes: Axes, chart: Chart) -> None:
    lines = [*chart.lines.values(), chart.reference[1] if chart.reference else []]
    heights = chart.y_range or [mark.y for line in lines for mark in line]
    is_wide = min(heights) > 0 and max(heights) > 20 * min(heights)
    if is_wide and not (chart.steps or chart.bars):
        axes.set_yscale("log")
        axes.set_ylim(min(heights) / 1.5, max(heights) * 1.5)
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if max(heights) < 1000 * min(heights) else (1,))
        )
        axes.yaxis.set_minor_locator(NullLocator())
    elif min(heights) >= 0:
        axes.set_ylim(0, 1.08 * max(heights) or 1)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _open_figure(title: str) -> tuple[Figure, Axes]:
    lines = [line for part in title.splitlines() for line in textwrap.wrap(part, TITLE_WIDTH)]
    lines = lines[:MOST_TITLE_LINES]
    figure = Figure(figsize=(6.4, 4.2))
    axes = figure.add_axes((0.17, 0.2, 0.8, 0.76 - 0.04 * len(lines)))
    axes.set_title("\n".join(lines), y=1)  # a fixed place saves measuring the axes
    return figure, axes


def _draw_curves(axes: Axes, chart: Chart) -> None:
    ticks = _list_ticks(chart)
    places = {tick: place for place, tick in enumerate(ticks)}
    _draw_lines(axes, chart, places)
    _ring_doubtful_marks(axes, chart, places)
    _scale_y(axes, chart)
    shown = range(0, len(ticks), -(-len(ticks) // MOST_TICKS))
    is_size = chart.counts_bytes and all(tick.isdecimal() for tick in ticks)
    labels = [format_size(int(ticks[place])) if is_size else ticks[place] for place in shown]
    axes.set_xticks(shown, labels, rotation=35, ha="right")
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid(alpha=0.25)
    axes.legend(fontsize=8, framealpha=0.6)


def _draw_figure(chart: AnyChart) -> Figure:
    if isinstance(chart, RatioChart):
        return draw_ratios(chart)
    if isinstance(chart, TimeChart):
        return draw_history(chart)
    if isinstance(chart, SizeChart):
        return draw_sizes(chart)
    if isinstance(chart, AccountChart):
        return draw_account(chart)
    if isinstance(chart, QueueChart):
        return draw_queues(chart)
    figure, axes = _open_figure(chart.title)
    if isinstance(chart, GainMap):
        figure.colorbar(draw_gains(axes, chart), label=chart.gain_label)
    else:
        _draw_curves(axes, chart)
    return figure


def draw(chart: AnyChart) -> dict[str, bytes]:
    """The image in each format."""
    # A name with dollar signs is text, and a glyph that the font lacks is no reason to warn.
    settings = {"text.parse_math": False, "font.size": 9, "svg.fonttype": "none"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        figure = _draw_figure(chart)
        images = {suffix: io.BytesIO() for suffix in FORMATS}
        for suffix, image in images.items():
            figure.savefig(image, format=suffix, dpi=110)
    return {suffix: image.getvalue() for suffix, image in images.items()}


def draw_all(charts: Sequence[AnyChart]) -> list[dict[str, bytes]]:
    """Side by side, because drawing is half of a large report's time."""
    workers = min(len(charts) // CHARTS_FOR_A_WORKER, len(os.sched_getaffinity(0)), MOST_WORKERS)
    if workers < 2:
        return list(map(draw, charts))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(draw, charts))
