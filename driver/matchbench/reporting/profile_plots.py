"""A profile's account as one bar, and its queues over time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from matchbench.advising.account_text import TITLES
from matchbench.advising.subject import Subject
from matchbench.profiling import accounts
from matchbench.profiling.backlog import Backlog

MOMENTS = 200
LEAST_LABELLED_SHARE = 0.04
COLOURS = {
    accounts.OUTSIDE: "#cbd5e0",
    accounts.MATCHING: "#e56b6b",
    accounts.LOCKS: "#f0a04b",
    accounts.WAITING: "#7fb3e0",
    accounts.MOVING: "#7cc7a0",
    accounts.OTHER: "#b3a2d9",
}


@dataclass(frozen=True)
class AccountChart:
    title: str
    caption: str
    shares: dict[str, float]  # of the parts that are known
    file_stem: str = "account"


@dataclass(frozen=True)
class QueueChart:
    title: str
    caption: str
    edges: list[float]  # of the spans of time, in seconds
    lines: dict[str, list[float]]  # the most entries in each span
    file_stem: str = "queues over time"


def chart_account(subject: Subject) -> list[AccountChart]:
    if subject.activity is None or subject.accounts is None:
        return []
    parts, worst = subject.accounts.parts, subject.worst
    shares = {name: float(parts[name].shares[worst]) for name in TITLES if name in parts}
    unknown = ", ".join(title for name, title in TITLES.items() if name not in parts)
    title = f"Where the time of rank {subject.activity.processes[worst].rank} went (measured)"
    caption = "The rank that lost most to matching and locks, or else to MPI as a whole."
    return [AccountChart(title, caption + f" Unavailable: {unknown}." * bool(unknown), shares)]


def chart_queues(backlog: Backlog | None) -> list[QueueChart]:
    """Of the rank with the longest of each."""
    if backlog is None or backlog.timelines is None:
        return []
    seconds = backlog.timelines.seconds
    edges, lines = np.linspace(0, seconds.max(initial=0), MOMENTS + 1), {}
    for queue, peaks in backlog.queues.items():
        events, levels = backlog.follow(peaks.worst, queue)
        ends, held = np.searchsorted(seconds[events], edges, side="right"), np.r_[0, levels]
        heights = [float(held[start : end + 1].max()) for start, end in pairwise(ends)]
        lines[f"{queue}, rank {backlog.processes[peaks.worst].rank}"] = heights
    caption = "The longest that each queue was at each time. In a long run, peaks may be missed."
    chart = QueueChart("Queues over time", caption, edges.tolist(), lines)
    return [chart] if any(map(any, lines.values())) else []


def draw_account(chart: AccountChart) -> Figure:
    figure = Figure(figsize=(11.5, 1.7))
    axes = figure.add_axes((0.02, 0.4, 0.96, 0.4))
    left = 0.0
    for name, share in chart.shares.items():
        axes.barh(0, share, 1, left, color=COLOURS[name], label=f"{TITLES[name]} {share:.1%}")
        if share >= LEAST_LABELLED_SHARE:
            axes.text(left + share / 2, 0, f"{share:.0%}", ha="center", va="center", fontsize=11)
        left += share
    axes.set(xlim=(0, 1), ylim=(-0.5, 0.5), yticks=[], title=chart.title)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="lower center", ncols=len(chart.shares), frameon=False)
    return figure


def draw_queues(chart: QueueChart) -> Figure:
    figure = Figure(figsize=(11.5, 3), layout="constrained")
    axes = figure.add_subplot(title=chart.title)
    for label, heights in chart.lines.items():
        axes.stairs(heights, chart.edges, label=label, linewidth=1.5)
    axes.set(xlabel="seconds since MPI's start", ylabel="entries (estimated)")
    axes.grid(alpha=0.25)
    axes.legend()
    return figure
