"""A history's figures over its runs, with their levels and the changes marked."""

import math
import textwrap
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from matchbench.reporting.verdicts import printable
from matchbench.watching.history import History
from matchbench.watching.tracks import Track

COLUMNS, PANELS_OF_A_CHART = 3, 12
MOST_TICKS, TITLE_WIDTH, NAME_WIDTH = 6, 58, 16
LOSS, GAIN, PLAIN = "#c53030", "#2f855a", "#2b6cb0"


@dataclass(frozen=True)
class TimeChart:
    title: str
    caption: str
    names: list[str]  # of the runs
    tracks: list[Track]
    file_stem: str = "history"


def chart_history(history: History) -> list[TimeChart]:
    """Every figure, with the losses first, and then whatever else has changed."""
    order = ["regression", "inconclusive", "no-worse"]
    tracks = sorted(history.tracks, key=lambda t: (order.index(t.verdict), not t.changes))
    caption = (
        "Each dot is one run: the median of its launches. A dashed line marks where a new level "
        "begins, red for a loss and green for a gain. A cross is a run that stands out alone."
    )
    names = [run.name for run in history.runs]
    return [
        TimeChart("Figures over time", caption, names, tracks[at : at + PANELS_OF_A_CHART])
        for at in range(0, len(tracks), PANELS_OF_A_CHART)
    ]


def _draw_track(axes: Axes, track: Track, names: list[str]) -> None:
    values = {run: reading.value for run, reading in track.readings.items()}
    axes.plot(list(values), list(values.values()), "o-", color=PLAIN, ms=3, linewidth=0.6)
    axes.plot(track.lone_runs, [values[run] for run in track.lone_runs], "kx")
    edges = [min(values), *(change.first_run for change in track.changes), len(names)]
    for at, change in enumerate(track.changes):
        colour = LOSS if change.is_loss else GAIN
        axes.axvline(change.first_run - 0.5, color=colour, linestyle="--")
        lefts, rights = ([edge - 0.5 for edge in edges[at + k : at + k + 2]] for k in (0, 1))
        axes.hlines([change.before, change.after], lefts, rights, "#4a5568", linewidth=1)
    step = math.ceil(len(names) / MOST_TICKS)
    ticks = range((len(names) - 1) % step, len(names), step)
    axes.set_xticks(
        ticks, [printable(names[at][-NAME_WIDTH:]) for at in ticks], rotation=30, ha="right"
    )
    axes.set_xlim(-0.5, len(names) - 0.5)
    if min(values.values()) >= 0:
        axes.set_ylim(0, 1.15 * max(values.values()) or 1)
    title = textwrap.fill(track.latest.name, TITLE_WIDTH, max_lines=3)
    axes.set_title(title, fontsize=8, y=1, color=LOSS if track.verdict == "regression" else "black")
    axes.set_ylabel(f"{track.latest.unit} ({track.latest.source})".strip(), fontsize=7)
    axes.tick_params(labelsize=7)


def draw_history(chart: TimeChart) -> Figure:
    rows = math.ceil(len(chart.tracks) / COLUMNS)
    figure = Figure(figsize=(11.5, 2.6 * rows))
    margins = {"left": 0.06, "right": 0.99, "top": 1 - 0.2 / rows, "bottom": 0.24 / rows}
    grid = figure.add_gridspec(rows, COLUMNS, hspace=0.8, wspace=0.25, **margins)
    for at, track in enumerate(chart.tracks):
        _draw_track(figure.add_subplot(grid[divmod(at, COLUMNS)]), track, chart.names)
    return figure
