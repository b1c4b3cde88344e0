"""Compares two sets of launches, point by point. No point is dropped."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from matchbench.analysis.card import CardShare, find_card_share, list_caveats
from matchbench.analysis.effects import Effect, find_effect
from matchbench.analysis.environments import is_on_one_host, is_recorded, list_differences
from matchbench.analysis.intervals import has_two_humps
from matchbench.analysis.pairs import line_up
from matchbench.reading.launches import Launch, Metric, Point, group_points
from matchbench.reading.osu import TWINS

# Failures and then the worst first, each with the exit status that it leads to.
VERDICTS = {
    "broken": 1,
    "failed": 3,
    "regression": 1,
    "missing": 3,
    "not-comparable": 3,
    "inconclusive": 3,
    "unavailable": 0,
    "unsupported": 0,
    "no-worse": 0,
    "equivalent": 0,
    "improvement": 0,
}
OUTCOMES = {0: "no regression", 1: "regression", 3: "inconclusive"}
FAILURES = ("broken", "failed")
TOO_COARSE = "printed with too few digits"
COARSE_STEP = 0.01  # of a figure; beyond it, another column of the same measurement may be better
UNLIKE_METHODS = "A and B were timed by different methods"
Match = tuple[Point | None, Point | None]


def find_worst_status(statuses: Collection[int]) -> int:
    return 1 if 1 in statuses else 3 if 3 in statuses else 0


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
    on_one_host: bool
    losses: list[str]  # results that could not be read, or may be missing
    shutdowns: list[str]  # of each side, where launches went wrong after their last measurement
    knows_environments: bool
    logs_of: list[str]  # the other suites that printed some of the launches
    is_from_study: bool

    @property
    def status(self) -> int:
        statuses = {VERDICTS[row.verdict] for row in self.rows}
        if self.losses or not any(row.effect for row in self.rows):  # or nothing was compared
            statuses.add(VERDICTS["inconclusive"])
        return find_worst_status(statuses)

    @property
    def verdict(self) -> str:
        return OUTCOMES[self.status]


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


def match_points(a: list[Point], b: list[Point]) -> list[Match]:
    """By all params first, and then without the treatments where that leaves no choice."""
    pairs: list[Match] = []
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


def _is_stand_in(metric: Metric, wanted: Metric) -> bool:
    """Such as depth that is simulated on one side, and measured on the other."""
    return metric.source != wanted.source and not metric.gated


def _list_one_sided_metrics(a: Point, b: Point) -> Iterator[Row]:
    for side, having, lacking in (("B", a, b), ("A", b, a)):
        present = lacking.list_metrics()
        for name, metric in having.list_metrics().items():
            if metric.gated and name not in present and lacking.good_runs:
                why = lacking.good_runs[0][1].unavailable.get(name, "not recorded")
                yield Row(a, "unavailable", name, metric, notes=[f"{side}: {why}"])
            elif metric.gated and name in present and _is_stand_in(present[name], metric):
                why = f"only {present[name].source}"
                yield Row(a, "unavailable", name, metric, notes=[f"{side}: {why}"])


def _compare_metric(a: Point, b: Point, name: str, tolerance: float, comparisons: int) -> Row:
    metric, other = a.list_metrics()[name], b.list_metrics()[name]
    if a.benchmark == b.benchmark and a.methods != b.methods:
        return Row(a, "not-comparable", name, metric, notes=[UNLIKE_METHODS])
    effect = find_effect(line_up(a, b, name), tolerance, comparisons)
    before, after = (np.array([value for _, value in side.list_values(name)]) for side in (a, b))
    sides = zip("AB", (before, after), strict=True)
    notes = [f"{side} has two humps" for side, values in sides if has_two_humps(values)]
    notes += [f"B is {other.source}"] if other.source != metric.source else []
    notes += [TOO_COARSE] if effect.too_coarse else []
    for side, point in zip("AB", (a, b), strict=True):
        notes += [f"{side}: {caveat}" for caveat in list_caveats(point)]
    medians = float(np.median(before)), float(np.median(after))
    shared = {key: value for key, value in a.params.items() if b.params.get(key) == value}
    cards = find_card_share(a), find_card_share(b)
    point = replace(a, params=shared)
    return Row(point, effect.verdict, name, metric, medians, effect, notes, cards)


def _match_launches(a: Sequence[Launch], b: Sequence[Launch]) -> list[Match]:
    return match_points(_absorb_crashes(group_points(a)), _absorb_crashes(group_points(b)))


def _find_step(points: Sequence[Point], name: str) -> float:
    """The coarsest printed digit of that metric, as a share of its value."""
    metrics = [case.metrics.get(name) for point in points for _, case in point.good_runs]
    return max(
        metric.resolution / abs(metric.median) if metric and metric.median else math.inf
        for metric in metrics
    )


def _choose_column(left: Point, right: Point, name: str) -> str:
    finer = left.list_metrics()[name].finer or right.list_metrics()[name].finer
    step = _find_step([left, right], name) if finer else 0
    return finer if step > COARSE_STEP and _find_step([left, right], finer) < step else name


def _list_figures(matches: list[Match]) -> list[tuple[Point, Point, str]]:
    figures = []
    for left, right in matches:
        if left and right:
            shared = right.list_metrics()
            figures += [
                (left, right, _choose_column(left, right, name))
                for name, metric in left.list_metrics().items()
                if metric.gated and name in shared and not _is_stand_in(shared[name], metric)
            ]
    return figures


def _judge_match(match: Match, tolerance: float, comparisons: int) -> list[Row]:
    """The launches that survived can prove a regression, but never that a point is sound."""
    trouble, (left, right) = _judge_trouble(*match), match
    rows = [_compare_metric(*figure, tolerance, comparisons) for figure in _list_figures([match])]
    if trouble:
        rows = [
            row
            if row.verdict == "regression"
            else replace(row, verdict=trouble.verdict, notes=trouble.notes + row.notes)
            for row in rows
        ]
        rows += [trouble] if all(row.verdict == "regression" for row in rows) else []
    return rows + (list(_list_one_sided_metrics(left, right)) if left and right else [])


def _judge(matches: list[Match], tolerance: float, comparisons: int) -> list[Row]:
    rows = [row for match in matches for row in _judge_match(match, tolerance, comparisons)]
    order = list(VERDICTS)
    rows.sort(key=lambda row: (order.index(row.verdict), -row.effect.harm if row.effect else 0))
    return rows


def judge_part(
    a: Sequence[Launch], b: Sequence[Launch], tolerance: float, comparisons: int
) -> list[Row]:
    """The rows that these launches will have in a comparison of that many figures."""
    return _judge(_match_launches(a, b), tolerance, comparisons)


def _describe_shutdowns(side: str, launches: Sequence[Launch]) -> list[str]:
    troubles = [launch.shutdown_trouble for launch in launches if launch.shutdown_trouble]
    count = f"{len(troubles)} of {len(launches)}"
    if any(launch.turns for launch in launches):  # a job serves many points, and marks its last
        return [f"{len(troubles)} of the jobs of {side} ({troubles[0]})"] if troubles else []
    return [f"{count} launches of {side} ({troubles[0]})"] if troubles else []


def compare_sides(sides: Sequence[tuple[str, list[Launch]]], tolerance: float) -> list[Comparison]:
    """Each of the others against the first. One alarm fails all, so all figures share the error."""
    (baseline, a), *others = sides
    matches = [_match_launches(a, b) for _, b in others]
    comparisons = sum(len(_list_figures(each)) for each in matches)
    return [
        Comparison(
            names=(baseline, name),
            tolerance=tolerance,
            rows=_judge(each, tolerance, comparisons),
            differences=list_differences(a, b),
            on_one_host=is_on_one_host([*a, *b]),
            losses=[loss for launch in [*a, *b] for loss in launch.list_losses()],
            shutdowns=_describe_shutdowns("A", a) + _describe_shutdowns("B", b),
            knows_environments=is_recorded(a) and is_recorded(b),
            logs_of=sorted({launch.log_of for launch in [*a, *b]} - {""}),
            is_from_study=all(launch.pair for launch in [*a, *b]),
        )
        for (name, b), each in zip(others, matches, strict=True)
    ]


def compare_variants(variants: dict[str, list[Launch]], tolerance: float) -> list[Comparison]:
    return compare_sides(list(variants.items()), tolerance)
