"""The page of a study, a comparison or a profile."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from matchbench.analysis.card import list_caveats
from matchbench.analysis.comparison import Comparison
from matchbench.analysis.environments import list_loads, summarise_environment
from matchbench.analysis.intervals import has_two_humps
from matchbench.reading.folders import Results
from matchbench.reading.launches import Point, group_points
from matchbench.reporting import verdicts
from matchbench.reporting.answer import list_kinds, list_warnings
from matchbench.reporting.charts import Chart, list_charts
from matchbench.reporting.declared import DeclaredFigures
from matchbench.reporting.html import write_page, write_plots
from matchbench.reporting.plots import AnyChart
from matchbench.reporting.profile_section import ProfileSection
from matchbench.reporting.ratio_plot import chart_all_ratios

MOST_PLOTS = 24
MOST_CAUSES = 3


def _choose_charts(kinds: list[list[Chart]], most: int) -> list[Chart]:
    """Some of every kind, rather than all of the first."""
    in_turn = (chart for turn in itertools.zip_longest(*kinds) for chart in turn if chart)
    chosen = {id(chart) for chart in itertools.islice(in_turn, most)}
    return [chart for kind in kinds for chart in kind if id(chart) in chosen]


def _list_figures(variant: str, point: Point) -> Iterator[list[str]]:
    if trouble := point.describe_trouble():
        yield [variant, point.label, "", "", "", "", trouble]
    for name, metric in point.list_metrics().items():
        if metric.main:
            values = np.array([value for _, value in point.list_values(name)])
            q1, median, q3 = map(verdicts.format_number, np.percentile(values, [25, 50, 75]))
            humps = ["two humps"] if has_two_humps(values) else []
            remark = "; ".join([metric.source, *humps, *list_caveats(point)])
            figure = f"{median} {metric.unit}"
            yield [variant, point.label, name, figure, f"{q1} to {q3}", str(len(values)), remark]


def _list_unavailable(points: dict[str, list[Point]]) -> list[str]:
    names: dict[str, set[str]] = {}
    for point in itertools.chain(*points.values()):
        for _, case in point.good_runs[:1]:
            for name, why in case.unavailable.items():
                names.setdefault(str(why), set()).add(name)
    return [f"{', '.join(sorted(metrics))}: {why}" for why, metrics in names.items()]


def describe_shutdowns(results: Results) -> list[str]:
    """A sentence and then the causes, or nothing where every measurement ended cleanly."""
    troubles = [launch.shutdown_trouble for launch in results.launches if launch.shutdown_trouble]
    summary = (
        f"{len(troubles)} of {len(results.launches)} launches finished measuring, and then crashed "
        "or hung at shut-down. They are not failed measurements, and their results are used."
    )
    return [summary, *list_kinds(troubles)[:MOST_CAUSES]] if troubles else []


def write_report(
    results: Results,
    comparisons: list[Comparison],
    answer: list[str],
    offload: list[str],
    declared: DeclaredFigures,
    folder: Path,
    most_plots: int = MOST_PLOTS,
    section: ProfileSection | None = None,
) -> Path:
    points = {name: group_points(launches) for name, launches in results.variants.items()}
    kinds = list_charts(points, comparisons)
    charts = _choose_charts(kinds, most_plots)
    groups: dict[str, Sequence[AnyChart]] = {
        "profile_plots": section.charts if section else [],
        "ratio_plots": chart_all_ratios(comparisons),
        "declared_plots": [*declared.charts, *declared.maps],
        "plots": charts,
    }
    written = write_plots(list(itertools.chain(*groups.values())), folder)
    plots = {name: list(itertools.islice(written, len(group))) for name, group in groups.items()}
    environments = {name: summarise_environment(group) for name, group in results.variants.items()}
    return write_page(
        "report.html",
        folder,
        results.title,
        results=results,
        verdicts=verdicts,
        comparisons=comparisons,
        offload=offload,
        loads=list_loads(results.launches),
        warnings=list_warnings(results.launches) + results.notes,
        shutdowns=describe_shutdowns(results),
        profile=section,
        answer=answer,
        declared=declared,
        **plots,
        plots_left_out=sum(map(len, kinds)) - len(charts),
        figures=[row for v, group in points.items() for p in group for row in _list_figures(v, p)],
        unavailable=_list_unavailable(points),
        environments=environments,
        environment_keys=sorted({key for summary in environments.values() for key in summary}),
    )
