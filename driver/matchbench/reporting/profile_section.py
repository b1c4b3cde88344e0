"""The report's section on a profile."""

import shlex
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from matchbench.profiling.backlog import Backlog
from matchbench.profiling.profile import OUTCOMES, Profile, add_histograms, add_searches
from matchbench.profiling.summary import Table, describe, list_tables
from matchbench.reporting.charts import Chart, Mark

MOST_ROWS = 20
MOMENTS = 60


@dataclass(frozen=True)
class ProfileSection:
    command: str
    answer: list[str]
    advice: str  # the rest of it
    sentences: list[str]
    tables: list[Table]
    charts: list[Chart]


def _chart(title: str, unit: str, counted: str, histograms: dict[str, list[int]]) -> list[Chart]:
    lines = {
        label: [
            Mark(edge, share, share, share, edge)
            for place, count in enumerate(counts)
            if count
            for edge, share in [(2**place // 2, 100 * count / sum(counts))]
        ]
        for label, counts in histograms.items()
        if any(counts)
    }
    axes = (f"{unit}, from this to the next bin", f"{counted}, % (measured)")
    return [Chart(title, *axes, "All ranks and communicators.", lines, steps=True)] if lines else []


def _chart_queues(backlog: Backlog) -> list[Chart]:
    """Of the rank with the longest of each. A mark is the highest level since the one before."""
    followed = {
        queue: backlog.follow(peaks.worst, queue) for queue, peaks in backlog.queues.items()
    }
    if backlog.timelines is None or not any(levels.any() for _, levels in followed.values()):
        return []
    seconds = backlog.timelines.seconds
    edges, lines = np.linspace(0, seconds.max(), MOMENTS + 1), {}
    for queue, (events, levels) in followed.items():
        ends = np.searchsorted(seconds[events], edges, side="right")
        held = np.r_[0, levels]
        heights = [float(held[start : end + 1].max()) for start, end in pairwise(ends)]
        rank = backlog.processes[backlog.queues[queue].worst].rank
        lines[f"{queue}, rank {rank}"] = [
            Mark(f"{x:.3g}", y, y, y, x) for x, y in zip(edges[1:], heights, strict=True)
        ]
    caption = (
        "The longest that each queue was in each span. In a long run, later peaks may be missed."
    )
    return [
        Chart(
            "queues over time", "seconds since MPI's start", "entries (estimated)", caption, lines
        )
    ]


def make_section(
    profile: Profile,
    advice: list[str],
    proof: str,
    time_tables: list[Table],
    backlog: Backlog | None,
) -> ProfileSection:
    depths = {
        name.replace("_", " "): add_searches(profile.rows, [name]).depths for name in OUTCOMES
    }
    label = "arrivals" if profile.was_probed else "sends, through PMPI"
    sizes = {label: add_histograms(row.sizes for row in profile.rows)}
    charts = _chart("depth histogram", "entries examined", "searches", depths)
    charts += _chart("message size histogram", "bytes", "messages", sizes)
    charts += _chart_queues(backlog) if backlog else []
    tables = [*time_tables, *list_tables(profile, MOST_ROWS)]
    (verdict, *details), (conditions, *sentences) = advice, describe(profile)
    hosts = sorted({process.host for process in profile.processes})
    where = f"Hosts: {hosts[0]}" + f" and {len(hosts) - 1} more" * (len(hosts) > 1)
    answer = [*filter(None, [verdict, proof]), f"{conditions} {where}."]
    if profile.why_partial:
        answer.append(sentences.pop(0))
    command = shlex.join(profile.command)
    return ProfileSection(command, answer, "\n".join(details).strip(), sentences, tables, charts)
