"""Makes the figures that a study declares, such as those of its paper."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from matchbench.analysis.comparison import Comparison
from matchbench.analysis.cost import with_core_hours
from matchbench.reading.figures import CORE_HOURS, VARIANT, DeclaredFigure
from matchbench.reading.folders import Results
from matchbench.reading.launches import Point, group_points
from matchbench.reporting import charts
from matchbench.reporting.charts import Chart, Members
from matchbench.reporting.gain_map import GainMap
from matchbench.reporting.verdicts import format_number

DECIDED = ("improvement", "regression", "equivalent")


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    headings: list[str]
    rows: list[list[str]]


@dataclass
class DeclaredFigures:
    charts: list[Chart] = field(default_factory=list)
    maps: list[GainMap] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    undrawn: list[str] = field(default_factory=list)  # the titles of those with too few points

    def count(self) -> int:
        return len(self.charts) + len(self.maps) + len(self.tables)


def _put_variant_in_params(variant: str, points: list[Point]) -> Iterator[Point]:
    """In place of the treatments, which would part these points from other variants' points."""
    treatments = [point.descriptor.describe_treatments(point.params) for point in points]
    for point, own in zip(points, treatments, strict=True):
        name = f"{variant} {own}" if len(set(treatments)) > 1 else variant
        yield replace(
            point, params=point.descriptor.drop_treatments(point.params) | {VARIANT: name}
        )


def _select_points(points: dict[str, list[Point]], figure: DeclaredFigure) -> Members:
    selected: Members = []
    for variant, group in points.items():
        chosen = [p for p in group if figure.selects(variant, p.benchmark, p.params)]
        if figure.x == VARIANT:
            selected += [("", point) for point in _put_variant_in_params(variant, chosen)]
        else:
            selected += [(variant, point) for point in chosen]
    return selected


def _select_rows(comparison: Comparison, figure: DeclaredFigure, metric: str) -> Comparison:
    rows = [
        row
        for row in comparison.all_rows
        if row.metric_name == metric
        and figure.selects(comparison.names[1], row.point.benchmark, row.point.params)
    ]
    return replace(comparison, rows=rows, shown_only=[])


def _describe_rest(point: Point, *axes: str) -> str:
    rest = {name: value for name, value in point.params.items() if name not in axes}
    return f"{point.benchmark} {point.descriptor.describe(rest)}".strip()


def _map_gains(comparison: Comparison, figure: DeclaredFigure) -> Iterator[GainMap]:
    """One for each set of points that differ only along the two axes."""
    grids = defaultdict(list)
    for row in comparison.rows:
        point = row.point
        x, y = (point.params.get(axis) for axis in (figure.x, figure.y))
        is_placed = isinstance(x, int | float) and isinstance(y, int | float)
        if is_placed and row.effect and row.effect.relative and row.metric:
            gain = 100 * (1 - 1 / row.effect.speedup)
            place = (point.params[figure.x], point.params[figure.y])
            grids[_describe_rest(point, figure.x, figure.y)].append((place, gain, row, row.metric))
    for context, cells in grids.items():
        (baseline, name), (_, _, first, metric) = comparison.names, cells[0]
        yield GainMap(
            title=f"{figure.title}\n{name} over {baseline}" + f", {context}" * (len(grids) > 1),
            x_label=charts.name_axis(first.point.descriptor, figure.x),
            y_label=charts.name_axis(first.point.descriptor, figure.y),
            gains={place: gain for place, gain, *_ in cells},
            gain_label=f"time saved, % ({metric.source})",
            caption=f"{context}: {metric.title or first.metric_name}. A gain in brackets is not "
            "proven.",
            undecided=frozenset(place for place, _, row, _ in cells if row.verdict not in DECIDED),
        )


def _tabulate(points: Members, figure: DeclaredFigure) -> Iterator[Table]:
    """A row for each value of x, and then what the first row saves over each of the others."""
    groups = defaultdict(list)
    for variant, point in points:
        if figure.x in point.params and all(map(point.list_values, figure.metric)):
            groups[f"{variant} {_describe_rest(point, figure.x)}".strip()].append(point)
    for context, group in groups.items():
        metrics = [group[0].list_metrics()[name] for name in figure.metric]
        medians = {
            str(point.params[figure.x]): [
                statistics.median(value for _, value in point.list_values(name))
                for name in figure.metric
            ]
            for point in group
        }
        rows = [[label, *map(format_number, values)] for label, values in medians.items()]
        (first, ours), *others = medians.items()
        for label, theirs in others:
            savings = (
                f"{round(100 * (1 - a / b))}%" if b and metric.better == "lower" else ""
                for a, b, metric in zip(ours, theirs, metrics, strict=True)
            )
            rows.append([f"{first} saves over {label}", *savings])
        headings = (
            f"{metric.title or name}, {metric.unit} ({metric.source})"
            for name, metric in zip(figure.metric, metrics, strict=True)
        )
        caption = f"{context}. Medians of the launches, whose differences are not tested."
        yield Table(figure.title, caption, [figure.x, *headings], rows)


def _chart(
    points: Members, comparisons: list[Comparison], figure: DeclaredFigure, metric: str
) -> list[Chart]:
    if figure.kind == "histogram":
        return charts.chart_histograms(points, metric)
    if figure.kind == "speed-up":
        chosen = [_select_rows(comparison, figure, metric) for comparison in comparisons]
        return list(charts.chart_speedup(chosen, figure.x, figure.apart))
    if metric == CORE_HOURS:
        points = [(variant, with_core_hours(point)) for variant, point in points]
    found = charts.chart_metric(points, metric, figure.x, figure.apart)
    return [replace(chart, bars=figure.kind == "bars") for chart in found]


def _list_charts(
    points: Members, comparisons: list[Comparison], figure: DeclaredFigure
) -> Iterator[Chart]:
    for metric in figure.metric:
        found = _chart(points, comparisons, figure, metric)
        recorded = (point.list_metrics().get(metric) for _, point in points)
        words = next((each.title for each in recorded if each and each.title), metric)
        title = figure.title + f", {words}" * (len(figure.metric) > 1)
        named = [replace(chart, title=title, file_stem="") for chart in found]
        yield from charts.tell_apart([charts.share_scale(named)])[0]


def make_declared_figures(results: Results, comparisons: list[Comparison]) -> DeclaredFigures:
    made = DeclaredFigures()
    variants = results.variants.items() if results.figures else []
    points = {name: group_points(launches) for name, launches in variants}
    for figure in results.figures:
        count = made.count()
        if figure.kind == "table":
            made.tables += _tabulate(_select_points(points, figure), figure)
        elif figure.kind == "map":
            for metric, comparison in itertools.product(figure.metric, comparisons):
                made.maps += _map_gains(_select_rows(comparison, figure, metric), figure)
        else:
            made.charts += _list_charts(_select_points(points, figure), comparisons, figure)
        if made.count() == count:
            made.undrawn.append(figure.title)
    return made
