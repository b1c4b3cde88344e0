"""Decides which figures a set of results deserves. Drawing is in plots.py."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from matchbench.analysis.comparison import Comparison
from matchbench.reading.model import Params, Point, describe_params
from matchbench.reporting.interfaces import RMA, identify_twin, name_kernel

MOST_LINES = 8
# The params that the papers put on the x axis.
AXES = ["threads", "depth", "collisions", "messages", "size", "noise", "ranks"]
# Curves that differ in these belong in one figure. Other differences get a figure each, if need be.
NAMES = ["interface", "variant", "benchmark"]
ALONGSIDE = [*NAMES, "engine", "mode", "exchange", "aggregate", "collisions", "order"]
# These get no verdict, but a paper has a figure of them.
ALSO_PLOTTED = ["early_bird_fraction"]
# One-sided curves that differ in these never share a figure, which leaves room for both twins.
TWIN_SUBJECTS = ["op", "pattern", "size", "threads"]
HALO = "halo"


@dataclass(frozen=True)
class Mark:
    x: Any
    y: float
    low: float
    high: float
    position: float  # orders the x axis


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    caption: str
    lines: dict[str, list[Mark]]
    reference: tuple[str, list[Mark]] | None = None
    steps: bool = False
    dashed: frozenset[str] = frozenset()  # of the lines


@dataclass
class Curve:
    identity: Params
    marks: list[Mark] = field(default_factory=list)
    ideal: list[Mark] = field(default_factory=list)


def _family_of(point: Point) -> str:
    return HALO if point.benchmark.startswith("halo_") else name_kernel(point) or point.benchmark


def _count_messages(point: Point) -> float:
    messages = point.runs[0][1].facts.get("messages")
    return float(messages) if isinstance(messages, int) else 0.0


def _find_position(point: Point, axis: str) -> float:
    value = point.params[axis]
    return float(value) if isinstance(value, int | float) else _count_messages(point)


def _identify(variant: str, point: Point, axis: str) -> Params:
    identity = {"variant": variant, "benchmark": point.benchmark}
    identity |= identify_twin(point) if name_kernel(point) else point.params
    sides = str(identity.get("threads", "")).split("x")
    if axis == "threads" and len(sides) == 3 and sides[:2] == ["1", "1"] and sides[2] != "1":
        identity["shapes"] = "linear"  # the paper plots these apart from the cubes
    return {name: value for name, value in identity.items() if name != axis}


def _label(identity: Params, names: Iterable[str]) -> str:
    shown = [(name, identity[name]) for name in names if identity.get(name, "") != ""]
    return " ".join(str(value) if name in NAMES else f"{name}={value}" for name, value in shown)


def _list_varying(curves: list[Curve]) -> list[str]:
    names = list({name: None for curve in curves for name in curve.identity})
    return [name for name in names if len({str(c.identity.get(name)) for c in curves}) > 1]


def _split(curves: list[Curve], always_apart: list[str]) -> Iterator[list[Curve]]:
    varying = _list_varying(curves)
    forced = [name for name in varying if name in always_apart]
    if not varying or (len(curves) <= MOST_LINES and not forced):
        yield curves
        return
    by_preference = sorted(varying, key=lambda n: -ALONGSIDE.index(n) if n in ALONGSIDE else -99)
    groups = defaultdict(list)
    for curve in curves:
        groups[str(curve.identity.get((forced or by_preference)[0]))].append(curve)
    for group in groups.values():
        yield from _split(group, always_apart)


def _make_charts(
    curves: Iterable[Curve], axis: str, make: Callable[[str, dict[str, list[Mark]], Curve], Chart]
) -> Iterator[Chart]:
    drawable = [curve for curve in curves if len(curve.marks) > 1]
    apart = ["stencil", "shapes"] if axis == "threads" else []
    if any("interface" in curve.identity for curve in drawable):
        apart += TWIN_SUBJECTS
    for group in _split(drawable, apart) if drawable else []:
        varying = _list_varying(group)
        shared = {k: v for k, v in group[0].identity.items() if k not in varying}
        names = _label(shared, ["variant", "benchmark", "interface"])
        context = describe_params({k: v for k, v in shared.items() if k not in NAMES})
        lines = {_label(curve.identity, varying) or names: curve.marks for curve in group}
        chart = make(f"{names} {context}".strip(), lines, max(group, key=lambda c: len(c.marks)))
        if "interface" in group[0].identity:
            # A plot's file has no caption, and these figures would look alike without it.
            subject = _label(shared, [*TWIN_SUBJECTS, "interface"])
            dashed = frozenset(label for label in lines if RMA in label)
            chart = replace(chart, title=f"{chart.title}\n{subject}".strip(), dashed=dashed)
        yield chart


def _chart_metric(points: list[tuple[str, Point]], name: str, axis: str) -> Iterator[Chart]:
    curves: dict[str, Curve] = {}
    metric = next(metrics[name] for _, p in points if name in (metrics := p.list_metrics()))
    for variant, point in points:
        values = [value for _, value in point.list_values(name)]
        if values and axis in point.params:
            identity = _identify(variant, point, axis)
            curve = curves.setdefault(repr(identity), Curve(identity))
            q1, median, q3 = map(float, np.percentile(values, [25, 50, 75]))
            x, position, ideal = (
                point.params[axis],
                _find_position(point, axis),
                _count_messages(point),
            )
            curve.marks.append(Mark(x, median, q1, q3, position))
            curve.ideal.append(Mark(x, ideal, ideal, ideal, position))
    is_halo = _family_of(points[0][1]) == HALO
    has_ideal = name == "items_searched" and is_halo

    def make(context: str, lines: dict[str, list[Mark]], longest: Curve) -> Chart:
        return Chart(
            title=f"{name} against {'decomposition' if is_halo and axis == 'threads' else axis}",
            x_label=axis,
            y_label=f"{name}, {metric.unit} ({metric.source})",
            caption=f"{context}. Median and quartiles of the launches.",
            lines=lines,
            reference=("ideal: one item a message", longest.ideal) if has_ideal else None,
        )

    return _make_charts(curves.values(), axis, make)


def _chart_speedup(comparisons: list[Comparison], axis: str) -> Iterator[Chart]:
    curves: dict[str, Curve] = {}
    sources = set()
    for comparison in comparisons:
        for row in comparison.rows:
            effect, point = row.effect, row.point
            if not (effect and effect.relative and row.metric and axis in point.params):
                continue
            if row.metric.unit == "items":
                continue
            identity = _identify(comparison.names[1], point, axis)
            identity["metric"] = row.metric_name
            sign = 1 if effect.higher_is_better else -1
            ends = [sign * end for end in (effect.interval.low, effect.interval.high)]
            low, high = sorted(math.exp(e) if math.isfinite(e) else effect.speedup for e in ends)
            mark = Mark(point.params[axis], effect.speedup, low, high, _find_position(point, axis))
            curves.setdefault(repr(identity), Curve(identity)).marks.append(mark)
            sources.add(row.metric.source)

    def make(context: str, lines: dict[str, list[Mark]], longest: Curve) -> Chart:
        return Chart(
            title=f"speed-up against {axis}",
            x_label=axis,
            y_label=f"speed-up over {comparisons[0].names[0]} ({', '.join(sorted(sources))})",
            caption=f"{context}. Bars are intervals, where there are enough launches.",
            lines=lines,
            reference=("no change", [Mark(m.x, 1, 1, 1, m.position) for m in longest.marks]),
        )

    return _make_charts(curves.values(), axis, make)


def _add_up_histogram(point: Point, name: str) -> Counter[int]:
    totals: Counter[int] = Counter()
    for _, case in point.good_runs:
        histogram = case.histograms.get(name, {"lower_edges": [], "counts": []})
        totals.update(dict(zip(histogram["lower_edges"], histogram["counts"], strict=False)))
    return totals


def _chart_histogram(points: list[tuple[str, Point]], name: str, unit: str) -> Iterator[Chart]:
    """Of the points with the deepest or slowest searches, under every variant."""
    totals = [(variant, point, +_add_up_histogram(point, name)) for variant, point in points]
    totals = [entry for entry in totals if entry[2]]
    if not totals or max(max(counts) for *_, counts in totals) < 2:
        return

    def workload(point: Point) -> Params:
        return {key: value for key, value in point.params.items() if not key.startswith("engine")}

    _, deepest, _ = max(totals, key=lambda t: sum(e * n for e, n in t[2].items()) / t[2].total())
    alike = [entry for entry in totals if workload(entry[1]) == workload(deepest)][:MOST_LINES]
    lines = {}
    for variant, point, counts in alike:
        shares = [(edge, 100 * count / counts.total()) for edge, count in sorted(counts.items())]
        label = f"{variant} {point.benchmark} {point.params.get('engine', '')}".strip()
        lines[label] = [Mark(edge, share, share, share, edge) for edge, share in shares]
    yield Chart(
        title=f"{name} histogram",
        x_label=f"{unit}, from this to the next bin",
        y_label="searches, % (measured)",
        caption=f"{describe_params(workload(deepest))}. The point with the longest searches.",
        lines=lines,
        steps=True,
    )


def list_charts(points: dict[str, list[Point]], comparisons: list[Comparison]) -> list[list[Chart]]:
    """One list for each kind of figure, so that a page with a limit can take some of each."""
    families: dict[str, list[tuple[str, Point]]] = defaultdict(list)
    for variant, group in points.items():
        for point in group:
            families[_family_of(point)].append((variant, point))
    kinds = [list(_chart_speedup(comparisons, "size"))]
    for family, members in families.items():
        metrics = {
            name: None
            for _, p in members
            for name, m in p.list_metrics().items()
            if m.gated or name in ALSO_PLOTTED
        }
        by_threads = family == HALO or family.startswith("mini_") or name_kernel(members[0][1])
        axes = [axis for axis in AXES if axis != "threads" or by_threads]
        kinds += [list(_chart_metric(members, name, axis)) for axis in axes for name in metrics]
        for name in ("posted_hit", "unexpected_hit"):
            kinds.append(list(_chart_histogram(members, f"{name}_depth", "entries examined")))
            kinds.append(list(_chart_histogram(members, f"{name}_time", "nanoseconds")))
    return [kind for kind in kinds if kind]
