"""The page of a study, and that of a gate: a study that sets one side against another."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from matchbench.analysis.card import list_caveats
from matchbench.analysis.comparison import Comparison
from matchbench.analysis.environments import list_loads, summarise_environment
from matchbench.analysis.intervals import has_two_humps
from matchbench.analysis.naming import Names
from matchbench.reading.folders import Results
from matchbench.reading.launches import Point, group_points
from matchbench.reporting import verdicts
from matchbench.reporting.answer import Answer, list_kinds, list_warnings
from matchbench.reporting.charts import Chart, list_charts
from matchbench.reporting.declared import DeclaredFigures
from matchbench.reporting.html import write_page, write_plots
from matchbench.reporting.plots import AnyChart
from matchbench.reporting.ratio_plot import MOST_LABELS, chart_all_ratios, chart_ratios
from matchbench.reporting.size_plot import chart_sizes

MOST_PLOTS = 24
MOST_CAUSES = 3


def _choose_charts(kinds: list[list[Chart]], most: int) -> list[Chart]:
    """Some of every kind, rather than all of the first."""
    in_turn = (chart for turn in itertools.zip_longest(*kinds) for chart in turn if chart)
    chosen = {id(chart) for chart in itertools.islice(in_turn, most)}
    return [chart for kind in kinds for chart in kind if id(chart) in chosen]


def _list_figures(variant: str, point: Point, names: Names) -> Iterator[list[str]]:
    if trouble := point.describe_trouble():
        yield [variant, names.name(point), "", "", "", trouble]
    for name, metric in point.list_metrics().items():
        if metric.main:
            values = np.array([value for _, value in point.list_values(name)])
            q1, median, q3 = map(verdicts.format_number, np.percentile(values, [25, 50, 75]))
            humps = ["two humps"] if has_two_humps(values) else []
            remark = "; ".join([metric.source, *humps, *list_caveats(point)])
            figure = f"{median} {metric.unit}"
            what = names.name(point, metric, name)
            yield [variant, what, figure, f"{q1} to {q3}", str(len(values)), remark]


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


def _chart_gate(comparison: Comparison) -> list[AnyChart]:
    by_size, rest = chart_sizes(comparison)
    parts = (rest[at : at + MOST_LABELS] for at in range(0, len(rest), MOST_LABELS))
    return [*by_size, *filter(None, (chart_ratios(comparison, part) for part in parts))]


def write_report(
    results: Results,
    comparisons: list[Comparison],
    answer: Answer,
    declared: DeclaredFigures,
    explanation: str,
    folder: Path,
    most_plots: int = MOST_PLOTS,
) -> Path:
    points = {name: group_points(launches) for name, launches in results.variants.items()}
    kinds = list_charts(points, comparisons)
    charts = _choose_charts(kinds, most_plots)
    is_gate = len(comparisons) == 1 and not results.figures
    plots = write_plots(
        folder,
        ratio_plots=_chart_gate(comparisons[0])[:most_plots]
        if is_gate
        else chart_all_ratios(comparisons),
        declared_plots=[*declared.charts, *declared.maps],
        plots=charts,
    )
    figures = []
    for variant, group in points.items():
        names = Names(group)
        figures += [row for point in group for row in _list_figures(variant, point, names)]
    environments = {name: summarise_environment(group) for name, group in results.variants.items()}
    return write_page(
        "gate.html" if is_gate else "study.html",
        folder,
        results.title,
        results=results,
        verdicts=verdicts,
        comparisons=comparisons,
        loads=list_loads(results.launches),
        warnings=list_warnings(results.launches) + results.notes,
        shutdowns=describe_shutdowns(results),
        answer=answer,
        explanation=explanation,
        declared=declared,
        **plots,
        plots_left_out=sum(map(len, kinds)) - len(charts),
        figures=figures,
        unavailable=_list_unavailable(points),
        environments=environments,
        environment_keys=sorted({key for summary in environments.values() for key in summary}),
    )
