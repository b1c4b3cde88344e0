"""What a single variant's points show, in sentences. They describe medians, and test nothing."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from matchbench.analysis.cost import list_core_hours
from matchbench.analysis.naming import Names
from matchbench.reading.launches import Metric, Point
from matchbench.reporting.charts import Chart
from matchbench.reporting.verdicts import format_number
from matchbench.units import format_size

MOST_CONTRASTS, MOST_FIGURES, MOST_LEADERS = 3, 2, 3


def _find_median(point: Point, name: str) -> float:
    """0 where the point lacks that metric."""
    values = [value for _, value in point.list_values(name)]
    return statistics.median(values) if values else 0


def _spell_range(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{float(f'{v:.3g}'):,g}" for v in (min(values), max(values))))


def _state_failures(points: Sequence[Point]) -> Iterator[str]:
    failed = [p for p in points if any(c.status not in ("ok", "unsupported") for _, c in p.runs)]
    if failed:
        first = f"{Names(points).name(failed[0])}: {failed[0].describe_trouble()}"
        yield f"Launches failed at {len(failed)} of {len(points)} points, first at {first}."


def _count_ranks(point: Point) -> int:
    ranks = point.good_runs[0][1].facts.get("ranks")
    return ranks if isinstance(ranks, int) else 0


def _pair_with_emulations(points: Sequence[Point]) -> list[tuple[Point, Point]]:
    """Two programs of a family that run one case, the first with fewer ranks than the second."""
    cases = defaultdict(list)
    for point in points:
        if point.descriptor.family and point.good_runs:
            emulated = point.good_runs[0][1].facts.get("emulates")
            params = point.params | (emulated if isinstance(emulated, dict) else {})
            cases[point.descriptor.make_key(point.descriptor.family, params)].append(point)
    pairs = (sorted(pair, key=_count_ranks) for pair in cases.values() if len(pair) == 2)
    return [(few, many) for few, many in pairs if _count_ranks(few) < _count_ranks(many)]


def _state_emulation_error(points: Sequence[Point]) -> Iterator[str]:
    """The halo paper's main result. Each error is a share of the real exchange's median."""
    pairs = _pair_with_emulations(points)
    for name, metric in pairs[0][0].list_metrics().items() if pairs else []:
        medians = [(_find_median(low, name), _find_median(true, name)) for low, true in pairs]
        errors = [abs(low - true) / true for low, true in medians if low and true]
        is_judged = metric.gated or metric.ideal_fact  # a simulated depth is never gated
        if errors and metric.main and is_judged and metric.needs_probe != "off":
            yield (
                f"{pairs[0][0].benchmark} predicts {pairs[0][1].benchmark}'s "
                f"{metric.title or name} with a mean absolute error of "
                f"{statistics.mean(errors):.1%}, over {len(errors)} points ({metric.source})."
            )


def _state_emulation_saving(points: Sequence[Point]) -> Iterator[str]:
    pairs = _pair_with_emulations(points)
    costs = ([list_core_hours(point) for point in pair] for pair in pairs)
    savings = [
        statistics.median(true) / statistics.median(low) for low, true in costs if low and true
    ]
    if savings:
        yield (
            f"{pairs[0][1].benchmark} takes {_spell_range(savings)} times the core-hours of "
            f"{pairs[0][0].benchmark} (measured)."
        )


def _state_deepest(points: Sequence[Point]) -> Iterator[str]:
    depths = [
        (_find_median(point, name) / ideal, point, metric)
        for point in points
        for name, metric in point.list_metrics().items()
        if isinstance(ideal := point.good_runs[0][1].facts.get(metric.ideal_fact), int) and ideal
    ]
    if depths:
        factor, point, metric = max(depths, key=lambda each: each[0])
        yield (
            f"At worst, the {metric.title or 'entries'} are {_spell_range([factor])} times the "
            f"ideal ({metric.source}), at {Names(points).name(point)}."
        )


def _choose_metric(point: Point) -> tuple[str, Metric] | None:
    """The first that is a speed, or else the first that is shown at all."""
    shown = [item for item in point.list_metrics().items() if item[1].main]
    return min(
        shown, key=lambda item: (item[1].needs_probe != "off", not item[1].gated), default=None
    )


def _state_contrasts(points: Sequence[Point]) -> Iterator[str]:
    """Between points that differ only in a param that the benchmark exists to compare."""
    firsts: dict[tuple[str, str], Point] = {}
    ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
    for point in points:
        chosen = _choose_metric(point)
        for name, value in point.params.items():
            traits = point.descriptor.traits(name)
            if chosen is None or not traits.alongside or traits.axis:
                continue
            rest = {key: each for key, each in point.params.items() if key != name}
            first = firsts.setdefault(
                (name, point.descriptor.make_key(point.benchmark, rest)), point
            )
            if first is not point and (base := _find_median(first, chosen[0])):
                subject = f"In {point.benchmark}, {name}={value} has"
                what = f"{chosen[1].title or chosen[0]} of {name}={first.params[name]}"
                ratio = _find_median(point, chosen[0]) / base
                ratios[subject, f"{what} ({chosen[1].source})"].append(ratio)
    for (subject, what), values in list(ratios.items())[:MOST_CONTRASTS]:
        yield f"{subject} {_spell_range(values)} times the {what}."


def _find_leaders(chart: Chart) -> list[tuple[str, str]]:
    """Each x at which two lines or more have a mark, with the label of the best."""
    rivals = defaultdict(list)
    for label, line in chart.lines.items():
        for mark in line:
            x = format_size(mark.x) if chart.counts_bytes else str(mark.x)
            rivals[mark.position, x].append((-mark.y if chart.higher_is_better else mark.y, label))
    ranked = [(x, sorted(marks)) for (_, x), marks in sorted(rivals.items()) if len(marks) > 1]
    return [(x, best[1] if best[0] < second[0] else "several") for x, (best, second, *_) in ranked]


def _state_leaders(charts: Sequence[Chart]) -> Iterator[str]:
    """Which line is best, and where. A figure of several plots is judged by its last."""
    raced = [(c, leaders) for c in charts if not c.steps and (leaders := _find_leaders(c))]
    by_figure = {chart.title.partition("\n")[0]: (chart, leaders) for chart, leaders in raced}
    for chart, leaders in list(by_figure.values())[:MOST_FIGURES]:
        spans = []
        for label, group in itertools.groupby(leaders, key=lambda leader: leader[1]):
            first, *rest = (x for x, _ in group)
            spans.append(f"{label} from {first} to {rest[-1]}" if rest else f"{label} at {first}")
        best = ", ".join(spans) if len(spans) <= MOST_LEADERS else "now one line and now another"
        yield f"In '{', '.join(chart.title.splitlines())}', the best median is that of {best}."


def _state_range(points: Sequence[Point]) -> Iterator[str]:
    """Of the benchmark with the most points."""
    counts = Counter(point.benchmark for point in points)
    point = max(filter(_choose_metric, points), key=lambda p: counts[p.benchmark], default=None)
    if point and (chosen := _choose_metric(point)):
        name, metric = chosen
        alike = [p for p in points if p.benchmark == point.benchmark and p.list_values(name)]
        medians = [_find_median(each, name) for each in alike]
        spread = f", over {len(alike)} points" * (len(alike) > 1)
        ends = " to ".join(dict.fromkeys(map(format_number, (min(medians), max(medians)))))
        yield (
            f"In {point.benchmark}, the {metric.title or name} is {ends} {metric.unit} "
            f"({metric.source}){spread}."
        )


def list_findings(points: Sequence[Point], figures: Sequence[Chart]) -> list[str]:
    of_depth = (_state_emulation_error, _state_emulation_saving, _state_deepest)
    found = [sentence for state in of_depth for sentence in state(points)]
    found = [*(found or _state_leaders(figures)), *_state_contrasts(points)]
    return [*_state_failures(points), *(found or _state_range(points))]
