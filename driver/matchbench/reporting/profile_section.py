"""The report's section on a profile."""

import shlex
from dataclasses import dataclass

from matchbench.profiling.profile import OUTCOMES, Profile, add_histograms, add_searches
from matchbench.profiling.summary import Table, describe, list_tables
from matchbench.reporting.charts import Chart, Mark

MOST_ROWS = 20


@dataclass(frozen=True)
class ProfileSection:
    command: str
    advice: str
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


def make_section(profile: Profile, advice: str) -> ProfileSection:
    depths = {name: add_searches(profile.rows, [name]).depths for name in OUTCOMES}
    label = "arrivals" if profile.source == "probe" else "sends, through PMPI"
    sizes = {label: add_histograms(row.sizes for row in profile.rows)}
    charts = _chart("depth histogram", "entries examined", "searches", depths)
    charts += _chart("message size histogram", "bytes", "messages", sizes)
    tables = list_tables(profile, MOST_ROWS)
    return ProfileSection(shlex.join(profile.command), advice, [*describe(profile)], tables, charts)
