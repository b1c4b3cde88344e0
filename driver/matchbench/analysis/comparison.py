"""Compares two sets of launches, point by point. No point is dropped."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from matchbench.analysis.card import CardShare, find_card_share, list_caveats
from matchbench.analysis.effects import Effect, find_effect
from matchbench.analysis.intervals import Values, has_two_humps
from matchbench.reading.launches import Launch, Metric, Point, group_points
from matchbench.reading.osu import TWINS

# Worst first, each with the exit status that it leads to.
VERDICTS = {
    "broken": 1,
    "regression": 1,
    "failed": 3,
    "missing": 3,
    "inconclusive": 3,
    "unavailable": 0,
    "unsupported": 0,
    "equivalent": 0,
    "improvement": 0,
}
# The first two differ in every launch. The rest only put numbers to the CPU sets.
NOISY_ENVIRONMENT = {"probe_clock_floor_ns", "host_load", "cores", "host_cpus", "host_cores"}


@dataclass(frozen=True)
class Row:
    point: Point
    verdict: str
    metric_name: str = ""
    metric: Metric | None = None
    medians: tuple[float, float] | None = None
    effect: Effect | None = None
    notes: list[str] = field(default_factory=list)
    cards: tuple[CardShare | None, CardShare | None] = (None, None)  # in A and in B


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    tolerance: float
    rows: list[Row]
    differences: dict[str, tuple[str, str]]

    @property
    def status(self) -> int:
        statuses = {VERDICTS[row.verdict] for row in self.rows}
        nothing_compared = not any(row.effect for row in self.rows)
        return 1 if 1 in statuses else 3 if 3 in statuses or nothing_compared else 0

    @property
    def verdict(self) -> str:
        return {0: "no regression", 1: "regression", 3: "inconclusive"}[self.status]


def _make_loose_key(point: Point) -> str:
    """Points that differ only in their treatments, or as twins do, share this key."""
    workload = point.descriptor.drop_treatments(point.params)
    return point.descriptor.make_key(TWINS.get(point.benchmark, point.benchmark), workload)


def _absorb_crashes(points: list[Point]) -> list[Point]:
    """A launch that died early never learned its engine, but belongs with those that did."""
    namesakes = defaultdict(list)
    for point in points:
        namesakes[_make_loose_key(point)].append(point)
    kept = []
    for point in points:
        others = [other for other in namesakes[_make_loose_key(point)] if other.good_runs]
        if not point.good_runs and "engine" not in point.params and len(others) == 1:
            others[0].runs.extend(point.runs)
        else:
            kept.append(point)
    return kept


def match_points(a: list[Point], b: list[Point]) -> list[tuple[Point | None, Point | None]]:
    """By all params first, and then without the treatments where that leaves no choice."""
    pairs: list[tuple[Point | None, Point | None]] = []
    for key_of in (lambda point: point.key, _make_loose_key):
        groups: dict[str, tuple[list[Point], list[Point]]] = defaultdict(lambda: ([], []))
        for side, points in enumerate((a, b)):
            for point in points:
                groups[key_of(point)][side].append(point)
        a, b = [], []
        for left, right in groups.values():
            if len(left) == len(right) == 1:
                pairs.append((left[0], right[0]))
            else:
                a.extend(left)
                b.extend(right)
    return pairs + [(point, None) for point in a] + [(None, point) for point in b]


def _line_up(a: Point, b: Point, metric: str) -> tuple[Values, Values, bool]:
    """Launches of the same round of one study are pairs. Anything else is unpaired."""
    left, right = a.list_values(metric), b.list_values(metric)
    by_round = [{launch.pair: value for launch, value in side} for side in (left, right)]
    shared = [pair for pair in by_round[0] if pair is not None and pair in by_round[1]]
    if shared and [len(rounds) for rounds in by_round] == [len(left), len(right)]:
        before, after = (np.array([rounds[pair] for pair in shared]) for rounds in by_round)
        return before, after, True
    return np.array([value for _, value in left]), np.array([value for _, value in right]), False


def _judge_trouble(a: Point | None, b: Point | None) -> Row | None:
    point = a or b
    assert point is not None
    if a is None or b is None:
        return Row(point, "missing", notes=[f"only in {'A' if a else 'B'}"])
    troubles = zip("AB", (a.describe_trouble(), b.describe_trouble()), strict=True)
    notes = [f"{side}: {trouble}" for side, trouble in troubles if trouble]
    if not notes:
        return None
    statuses = [{case.status for _, case in side.runs} for side in (a, b)]
    if statuses[0] == statuses[1] == {"unsupported"}:
        return Row(point, "unsupported", notes=notes)
    if statuses[0] == {"ok"} and not statuses[1] & {"ok", "unsupported"}:
        return Row(point, "broken", notes=notes)
    return Row(point, "missing" if {"unsupported"} in statuses else "failed", notes=notes)


def _list_one_sided_metrics(a: Point, b: Point) -> Iterator[Row]:
    for side, having, lacking in (("B", a, b), ("A", b, a)):
        present = lacking.list_metrics()
        for name, metric in having.list_metrics().items():
            if metric.gated and name not in present and lacking.good_runs:
                why = lacking.good_runs[0][1].unavailable.get(name, "not recorded")
                yield Row(a, "unavailable", name, metric, notes=[f"{side}: {why}"])


def _compare_metric(a: Point, b: Point, name: str, tolerance: float, comparisons: int) -> Row:
    metric, other = a.list_metrics()[name], b.list_metrics()[name]
    before, after, paired = _line_up(a, b, name)
    effect = find_effect(before, after, paired, metric.better == "higher", tolerance, comparisons)
    sides = zip("AB", (before, after), strict=True)
    notes = [f"{side} has two humps" for side, values in sides if has_two_humps(values)]
    notes += [f"B is {other.source}"] if other.source != metric.source else []
    for side, point in zip("AB", (a, b), strict=True):
        notes += [f"{side}: {caveat}" for caveat in list_caveats(point)]
    medians = float(np.median(before)), float(np.median(after))
    shared = {key: value for key, value in a.params.items() if b.params.get(key) == value}
    cards = find_card_share(a), find_card_share(b)
    point = replace(a, params=shared)
    return Row(point, effect.verdict, name, metric, medians, effect, notes, cards)


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if path in NOISY_ENVIRONMENT:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flatten(inner, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list):
        yield path, ", ".join(sorted(set(map(str, value))))
    elif value is not None:
        yield path, value if isinstance(value, str) else json.dumps(value)


def summarise_environment(launches: Sequence[Launch]) -> dict[str, str]:
    """Every value that each key had in some launch."""
    seen: dict[str, set[str]] = defaultdict(set)
    for launch in launches:
        for key, value in flatten(launch.environment):
            seen[key].add(value)
        for case in launch.cases:
            for key, value in case.params.items():
                if launch.descriptor.traits(key).is_treatment:
                    seen[key].add(str(value))
    return {key: " | ".join(sorted(values)) for key, values in sorted(seen.items())}


def _list_differences(a: Sequence[Launch], b: Sequence[Launch]) -> dict[str, tuple[str, str]]:
    left, right = summarise_environment(a), summarise_environment(b)
    return {
        key: (left.get(key, "(unset)"), right.get(key, "(unset)"))
        for key in sorted(left.keys() | right.keys())
        if left.get(key) != right.get(key)
    }


def compare(
    a: Sequence[Launch], b: Sequence[Launch], names: tuple[str, str], tolerance: float
) -> Comparison:
    pairs = match_points(_absorb_crashes(group_points(a)), _absorb_crashes(group_points(b)))
    rows = [row for left, right in pairs if (row := _judge_trouble(left, right))]
    figures = []
    for left, right in pairs:
        if left and right:
            rows += _list_one_sided_metrics(left, right)
            shared = right.list_metrics()
            gated = (name for name, metric in left.list_metrics().items() if metric.gated)
            figures += [(left, right, name) for name in gated if name in shared]
    rows += [_compare_metric(*figure, tolerance, len(figures)) for figure in figures]
    order = list(VERDICTS)
    rows.sort(key=lambda row: (order.index(row.verdict), -row.effect.harm if row.effect else 0))
    return Comparison(names, tolerance, rows, _list_differences(a, b))


def compare_variants(variants: dict[str, list[Launch]], tolerance: float) -> list[Comparison]:
    """Each of the others against the first."""
    (baseline, launches), *others = variants.items()
    return [compare(launches, group, (baseline, name), tolerance) for name, group in others]
