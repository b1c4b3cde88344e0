"""Decides which figures a set of results deserves. Drawing is in plots.py."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from matchbench.analysis.card import CardShare, find_card_share
from matchbench.analysis.comparison import Comparison
from matchbench.reading.descriptor import Descriptor, Params
from matchbench.reading.launches import Point

MOST_LINES = 8
# The parts of a curve's identity that are not params. Labels show only their values.
NAMES = ["interface", "variant", "benchmark"]
LINEAR_SHAPE = re.compile(r"1x1x(?!1$)\d+")
HISTOGRAM_UNITS = {"depth": "entries examined", "time": "nanoseconds"}  # by their names' last word
Members = list[tuple[str, Point]]  # each point with the name of its variant


@dataclass(frozen=True)
class Mark:
    x: Any
    y: float
    low: float
    high: float
    position: float  # orders the x axis
    card: CardShare | None = None  # where hardware matching was requested or seen


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    caption: str
    lines: dict[str, list[Mark]]
    reference: tuple[str, list[Mark]] | None = None
    steps: bool = False  # of a histogram
    bars: bool = False  # in place of lines, where x has no order
    higher_is_better: bool = False
    dashed: frozenset[str] = frozenset()  # of the lines
    file_stem: str = ""  # where it is not the title
    context: str = ""  # what all its lines share
    counts_bytes: bool = False  # along x
    y_range: tuple[float, float] | None = None  # that it shares with charts like it


@dataclass
class Curve:
    identity: Params
    descriptor: Descriptor
    marks: list[Mark] = field(default_factory=list)
    ideal: list[Mark] = field(default_factory=list)


def _read_fact(point: Point, name: str) -> float:
    value = point.runs[0][1].facts.get(name)
    return float(value) if isinstance(value, int | float) else 0.0


def _find_position(point: Point, axis: str) -> float:
    value = point.params[axis]
    if isinstance(value, int | float):
        return float(value)
    return _read_fact(point, point.descriptor.traits(axis).order_by)


def _identify(variant: str, point: Point, axis: str) -> Params:
    """All that tells this point's curve from the others."""
    descriptor = point.descriptor
    identity = {"variant": variant, "benchmark": point.benchmark}
    if curve := next((case.curve for _, case in point.good_runs), ""):
        identity["benchmark"] = descriptor.family or point.benchmark
        identity["interface"] = ", ".join(filter(None, [curve, point.threading_limit]))
    for name, value in point.params.items():
        if name != axis and not (curve and descriptor.traits(name).in_curve_name):
            identity[name] = value
    if descriptor.traits(axis).order_by and LINEAR_SHAPE.fullmatch(str(point.params[axis])):
        identity["shapes"] = "linear"  # a line of threads is no step between two cubes
    return identity


def _spell(name: str, value: object) -> str:
    if name in NAMES:
        return str(value)
    return name if value is True else f"{name}={'off' if value is False else value}"


def _label(identity: Params, names: Iterable[str]) -> str:
    shown = [(name, identity[name]) for name in names if identity.get(name, "") != ""]
    return " ".join(itertools.starmap(_spell, shown))


def _list_varying(curves: list[Curve]) -> list[str]:
    names = list({name: None for curve in curves for name in curve.identity})
    return [name for name in names if len({str(c.identity.get(name)) for c in curves}) > 1]


def _list_labels(curves: list[Curve], varying: list[str]) -> list[str]:
    """Where that still tells them apart, without plain values and those that repeat a variant."""

    def shorten(curve: Curve) -> str:
        told = curve.descriptor.drop_plain(curve.identity)
        repeats = [k for k, v in told.items() if k not in NAMES and v == told["variant"]]
        return _label(told, [name for name in varying if name not in repeats])

    short = list(map(shorten, curves))
    if all(short) and len(set(short)) == len(curves):
        return short
    return [_label(curve.identity, varying) for curve in curves]


def _list_apart(curves: list[Curve], axis: str) -> list[str]:
    """The params whose values never share a figure on this axis."""
    declared = (item for curve in curves for item in curve.descriptor.params.items())
    return sorted({name for name, traits in declared if traits.apart_on in (axis, "*")})


def _rank_for_splitting(name: str, curves: list[Curve]) -> int:
    """The lowest is split off first. What a figure exists to compare comes last."""
    if name in NAMES:
        return 2 + len(NAMES) - NAMES.index(name)
    traits = [curve.descriptor.traits(name) for curve in curves]
    if not any(each.alongside for each in traits):
        return 0
    return 2 if any(each.is_treatment for each in traits) else 1


def _split(curves: list[Curve], always_apart: list[str]) -> Iterator[list[Curve]]:
    """Into groups that each fit one figure."""
    varying = _list_varying(curves)
    forced = [name for name in varying if name in always_apart]
    if not varying or (len(curves) <= MOST_LINES and not forced):
        yield curves
        return
    divider = forced[0] if forced else min(varying, key=lambda n: _rank_for_splitting(n, curves))
    groups = defaultdict(list)
    for curve in curves:
        groups[str(curve.identity.get(divider))].append(curve)
    for group in groups.values():
        yield from _split(group, always_apart)


def _share_an_ideal(curves: list[Curve]) -> bool:
    ideals = {(str(mark.x), mark.y) for curve in curves for mark in curve.ideal}
    return len(ideals) == len(dict(ideals))


def name_axis(descriptor: Descriptor, axis: str) -> str:
    words = descriptor.traits(axis).title or axis
    return f"{words}, bytes" if axis == "size" else words


def _make_charts(
    curves: Iterable[Curve],
    axis: str,
    make: Callable[[str, dict[str, list[Mark]], Curve], Chart],
    apart: Sequence[str] | None,
) -> Iterator[Chart]:
    """Curves that differ in a param of `apart` get charts of their own. None asks the programs."""
    drawable = [curve for curve in curves if len(curve.marks) > 1]
    if not drawable:
        return
    always_named = apart or []
    apart = _list_apart(drawable, axis) if apart is None else apart
    for group in _split(drawable, [*apart, "shapes"]):
        varying = _list_varying(group)
        shared = {k: v for k, v in group[0].identity.items() if k not in varying}
        names = _label(shared, ["variant", "benchmark", "interface"])
        told = group[0].descriptor.drop_plain(shared)
        context = _label(
            shared, [k for k in shared if k not in NAMES and (k in told or k in always_named)]
        )
        labelled = dict(zip((t or names for t in _list_labels(group, varying)), group, strict=True))
        lines = {label: curve.marks for label, curve in labelled.items()}
        context = f"{names} {context}".strip()
        chart = make(context, lines, max(group, key=lambda c: len(c.marks)))
        chart = replace(
            chart,
            x_label=name_axis(group[0].descriptor, axis),
            counts_bytes=axis == "size",
            context=context,
            reference=chart.reference if _share_an_ideal(group) else None,
        )
        if "interface" in group[0].identity:
            # A plot's file has no caption, and these figures would look alike without it.
            subject = _label(shared, [*apart, "interface"])
            title, stem = (f"{text}\n{subject}".strip() for text in (chart.title, chart.file_stem))
            chart = replace(chart, title=title, file_stem=stem if chart.file_stem else "")
        dashed = (label for label, curve in labelled.items() if curve.descriptor.baseline)
        yield replace(chart, dashed=frozenset(dashed))


def chart_metric(
    points: Members, name: str, axis: str, apart: Sequence[str] | None = None
) -> Iterator[Chart]:
    """An axis names one source, so measured and simulated values never share a figure."""
    by_source: dict[str, Members] = defaultdict(list)
    for variant, point in points:
        if metric := point.list_metrics().get(name):
            by_source[metric.source].append((variant, point))
    for group in by_source.values():
        yield from _chart_one_source(group, name, axis, apart)


def _chart_one_source(
    points: Members, name: str, axis: str, apart: Sequence[str] | None
) -> Iterator[Chart]:
    curves: dict[str, Curve] = {}
    metric = points[0][1].list_metrics()[name]
    # Such as one partition for each thread. It would make every point a curve of its own.
    followers = [
        param
        for param in points[0][1].params
        if all(point.params.get(param) == point.params.get(axis) for _, point in points)
    ]
    for variant, point in points:
        values = [value for _, value in point.list_values(name)]
        if values and axis in point.params:
            identity = _identify(variant, point, axis)
            identity = {k: v for k, v in identity.items() if k not in followers or k in NAMES}
            curve = curves.setdefault(repr(identity), Curve(identity, point.descriptor))
            q1, median, q3 = map(float, np.percentile(values, [25, 50, 75]))
            x, position = point.params[axis], _find_position(point, axis)
            ideal = _read_fact(point, metric.ideal_fact)
            curve.marks.append(Mark(x, median, q1, q3, position, find_card_share(point)))
            curve.ideal.append(Mark(x, ideal, ideal, ideal, position))

    def make(context: str, lines: dict[str, list[Mark]], longest: Curve) -> Chart:
        ideal = (f"ideal: the number of {metric.ideal_fact}", longest.ideal)
        words, _, _unit = name_axis(longest.descriptor, axis).partition(",")
        against = f"against {words}"
        return Chart(
            title=f"{metric.title or name} {against}",
            file_stem=f"{name} {against}",
            x_label=axis,
            y_label=f"{metric.title or name}, {metric.unit} ({metric.source})",
            caption=f"{context}. Median and quartiles of the launches.",
            lines=lines,
            higher_is_better=metric.better == "higher",
            reference=ideal if metric.ideal_fact else None,
        )

    return _make_charts(curves.values(), axis, make, apart)


def chart_speedup(
    comparisons: list[Comparison], axis: str, apart: Sequence[str] | None = None
) -> Iterator[Chart]:
    curves: dict[str, Curve] = {}
    sources = set()
    for comparison in comparisons:
        for row in comparison.all_rows:
            effect, point = row.effect, row.point
            if not (effect and effect.relative and row.metric and axis in point.params):
                continue
            if row.metric.needs_probe == "depth":
                continue  # fewer entries examined are no speed-up
            identity = _identify(comparison.names[1], point, axis)
            identity["metric"] = row.metric_name
            sign = 1 if effect.higher_is_better else -1
            ends = [sign * end for end in (effect.interval.low, effect.interval.high)]
            low, high = sorted(math.exp(e) if math.isfinite(e) else effect.speedup for e in ends)
            position = _find_position(point, axis)
            mark = Mark(point.params[axis], effect.speedup, low, high, position, row.cards[1])
            curves.setdefault(repr(identity), Curve(identity, point.descriptor)).marks.append(mark)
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

    return _make_charts(curves.values(), axis, make, apart)


def _add_up_histogram(point: Point, name: str) -> Counter[int]:
    totals: Counter[int] = Counter()
    for _, case in point.good_runs:
        if histogram := case.histograms.get(name):
            totals.update(dict(zip(histogram.lower_edges, histogram.counts, strict=False)))
    return Counter({edge: count for edge, count in totals.items() if count > 0})


def chart_histograms(points: Members, name: str) -> list[Chart]:
    """One for each workload, under every variant and program. The longest searches come first."""
    workloads: dict[str, list[tuple[str, Point, Counter[int]]]] = defaultdict(list)
    for variant, point in points:
        if counts := _add_up_histogram(point, name):
            workload = point.descriptor.describe(point.descriptor.drop_treatments(point.params))
            workloads[workload].append((variant, point, counts))

    def find_longest_mean(workload: str) -> float:
        histograms = (counts for *_, counts in workloads[workload])
        return max(sum(edge * n for edge, n in each.items()) / each.total() for each in histograms)

    def make(workload: str) -> Chart:
        lines = {}
        for variant, point, counts in workloads[workload][:MOST_LINES]:
            shares = [(edge, 100 * n / counts.total()) for edge, n in sorted(counts.items())]
            treatments = point.descriptor.describe_treatments(point.params)
            label = f"{variant} {point.benchmark} {treatments}".strip()
            lines[label] = [Mark(edge, share, share, share, edge) for edge, share in shares]
        unit = HISTOGRAM_UNITS[name.rpartition("_")[2]]
        return Chart(
            title=f"{unit} in each search of the {name.partition('_')[0]} queue",
            file_stem=f"{name} histogram",
            context=f"{workloads[workload][0][1].benchmark} {workload}",
            x_label=f"{unit}, from this to the next bin",
            y_label="searches, % (measured)",
            caption=f"{workload}.",
            lines=lines,
            steps=True,
        )

    return list(map(make, sorted(workloads, key=find_longest_mean, reverse=True)))


def _chart_longest_searches(points: Members, name: str) -> list[Chart]:
    return [
        replace(chart, caption=f"{chart.caption} The point with the longest searches.")
        for chart in chart_histograms(points, name)[:1]
        if any(mark.x > 1 for line in chart.lines.values() for mark in line)
    ]


def _list_axes(points: Iterable[Point]) -> list[str]:
    declared = (item for point in points for item in point.descriptor.params.items())
    return list(dict.fromkeys(name for name, traits in declared if traits.axis))


def share_scale(charts: list[Chart]) -> list[Chart]:
    def list_ends(chart: Chart) -> list[float]:
        lines = [*chart.lines.values(), chart.reference[1] if chart.reference else []]
        return [end for line in lines for mark in line for end in (mark.y, mark.high)]

    ends: dict[str, list[float]] = defaultdict(list)
    for chart in charts:
        ends[chart.y_label] += list_ends(chart)
    return [replace(c, y_range=(min(ends[c.y_label]), max(ends[c.y_label]))) for c in charts]


def tell_apart(kinds: list[list[Chart]]) -> list[list[Chart]]:
    """A plot's file has no caption, so namesakes say in their titles how they differ."""
    namesakes = defaultdict(list)
    for chart in itertools.chain(*kinds):
        namesakes[chart.title].append(set(chart.context.split()))
    shared = {title: set.intersection(*words) for title, words in namesakes.items()}

    def complete(chart: Chart) -> Chart:
        own = " ".join(word for word in chart.context.split() if word not in shared[chart.title])
        title = (" " if "\n" in chart.title else "\n").join([chart.title, own]).strip()
        return replace(chart, title=title, file_stem=chart.file_stem or chart.title)

    return [list(map(complete, kind)) for kind in kinds]


def list_charts(points: dict[str, list[Point]], comparisons: list[Comparison]) -> list[list[Chart]]:
    """One list for each kind of figure, so that a page with a limit can take some of each."""
    families: dict[str, Members] = defaultdict(list)
    for variant, group in points.items():
        for point in group:
            families[point.descriptor.family or point.benchmark].append((variant, point))
    compared = (row.point for comparison in comparisons for row in comparison.all_rows)
    kinds = [list(chart_speedup(comparisons, axis)) for axis in _list_axes(compared)]
    for members in families.values():
        recorded = (item for _, point in members for item in point.list_metrics().items())
        metrics = dict.fromkeys(name for name, metric in recorded if metric.plotted)
        axes = _list_axes(point for _, point in members)
        kinds += [list(chart_metric(members, name, axis)) for axis in axes for name in metrics]
        for outcome, measure in itertools.product(
            ["posted_hit", "unexpected_hit"], HISTOGRAM_UNITS
        ):
            kinds.append(_chart_longest_searches(members, f"{outcome}_{measure}"))
    return tell_apart([share_scale(kind) for kind in kinds if kind])
