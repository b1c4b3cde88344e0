"""Compares two sets of launches, point by point. No point is dropped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from matchbench.analysis import failures, stalls
from matchbench.analysis.answers import judge_answers
from matchbench.analysis.card import find_card_share, list_caveats
from matchbench.analysis.effects import find_effect
from matchbench.analysis.environments import (
    compare_settings,
    is_on_one_host,
    is_recorded,
    list_differences,
)
from matchbench.analysis.intervals import has_two_humps
from matchbench.analysis.matching import Match, match_launches
from matchbench.analysis.naming import Names
from matchbench.analysis.outliers import describe_outliers
from matchbench.analysis.pairs import line_up
from matchbench.analysis.rows import OUTCOMES, VERDICTS, Row, find_worst_status
from matchbench.analysis.settings import Difference
from matchbench.reading.launches import Launch, Point

TOO_COARSE = "printed with too few digits"
COARSE_STEP = 0.01  # of a figure; beyond it, another column of the same measurement may be better
UNLIKE_METHODS = "A and B were timed by different methods"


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
    is_of_two_runs: bool  # one side was measured after the other, so drift may lie between them
    shown_only: list[Row] = field(default_factory=list)  # of the points that do not gate
    unmeasured: list[str] = field(default_factory=list)  # parts of the study that lack launches
    outliers: list[str] = field(default_factory=list)
    settings: list[Difference] | None = None  # those that differ; None where they are unknown

    @property
    def all_rows(self) -> list[Row]:
        """The applications first, because the benchmarks only stand in for them."""
        rows = self.rows + self.shown_only
        return sorted(rows, key=lambda row: not row.point.policy.is_application)

    @property
    def status(self) -> int:
        statuses = {VERDICTS[row.verdict] for row in self.rows}
        has_compared = any(row.effect or row.verdict == "works" for row in self.rows)
        if self.losses or self.unmeasured or not has_compared:
            statuses.add(VERDICTS["inconclusive"])
        return find_worst_status(statuses)

    @property
    def verdict(self) -> str:
        return OUTCOMES[self.status]


def _compare_metric(a: Point, b: Point, name: str, tolerance: float, comparisons: int) -> Row:
    metric, other = a.list_metrics()[name], b.list_metrics()[name]
    if a.benchmark == b.benchmark and a.methods != b.methods:
        return Row(a, "not-comparable", name, metric, notes=[UNLIKE_METHODS])
    before, after = (np.array([value for _, value in side.list_values(name)]) for side in (a, b))
    medians = float(np.median(before)), float(np.median(after))
    own = a.policy.choose_tolerance(tolerance)
    floor = metric.floor / abs(medians[0]) if medians[0] else 0
    effect = find_effect(line_up(a, b, name), max(own, floor), comparisons)
    sides = zip("AB", (before, after), strict=True)
    notes = [f"{side} has two humps" for side, values in sides if has_two_humps(values)]
    notes += [f"B is {other.source}"] if other.source != metric.source else []
    notes += [f"its own tolerance is {100 * own:g}%"] if own != tolerance else []
    notes += [f"up to {metric.floor:g} {metric.unit} more is tolerated"] if floor > own else []
    notes += [TOO_COARSE] if effect.too_coarse else []
    for side, point in zip("AB", (a, b), strict=True):
        notes += [f"{side}: {caveat}" for caveat in list_caveats(point)]
    shared = {key: value for key, value in a.params.items() if b.params.get(key) == value}
    cards = find_card_share(a), find_card_share(b)
    point = replace(a, params=shared)
    return Row(point, effect.verdict, name, metric, medians, effect, notes, cards)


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
                if metric.gated
                and name in shared
                and not failures.is_stand_in(shared[name], metric)
            ]
    return figures


def _judge_match(match: Match, tolerance: float, comparisons: int) -> list[Row]:
    """The launches that survived can prove a regression, but never that a point is sound."""
    trouble, (left, right) = failures.judge_trouble(*match), match
    rows = [_compare_metric(*figure, tolerance, comparisons) for figure in _list_figures([match])]
    if left and right and (discord := judge_answers(left, right)):
        # Other work was done, so a shorter time is no gain. A longer one is still a loss.
        rows = [discord, *(row for row in rows if row.verdict == "regression")]
        return rows + ([trouble] if trouble else [])
    if trouble:
        rows = [
            row
            if row.verdict == "regression"
            else replace(
                row, verdict=trouble.verdict, notes=trouble.notes + row.notes, loss=trouble.loss
            )
            for row in rows
        ]
        rows += [trouble] if all(row.verdict == "regression" for row in rows) else []
    if left and right:
        rows += failures.list_lacking_metrics(left, right)
        if not rows and all(case.verified for _, case in right.good_runs):
            rows.append(Row(left, "works"))
    return rows


def _sort_and_name(rows: list[Row], names: Names) -> list[Row]:
    order = list(VERDICTS)
    return sorted(
        (replace(row, names=names) for row in rows),
        key=lambda row: (order.index(row.verdict), -row.effect.harm if row.effect else 0),
    )


def _gates(match: Match) -> bool:
    return all(point.policy.gates for point in match if point)


def judge_points(matches: Sequence[Match], tolerance: float, comparisons: int) -> list[Row]:
    """The rows that these points have in a comparison of that many figures."""
    return [row for match in matches for row in _judge_match(match, tolerance, comparisons)]


def _are_two_runs(a: Sequence[Launch], b: Sequence[Launch]) -> bool:
    """As far as the launches tell. Without a study or dates, they may have alternated."""
    studies = [{launch.pair[0] for launch in side if launch.pair} for side in (a, b)]
    if all(studies):
        return studies[0].isdisjoint(studies[1])
    first, second = sorted(sorted(launch.started for launch in side) for side in (a, b))
    return min(len(first), len(second)) > 1 and bool(first[0]) and first[-1] < second[0]


def _compare(
    sides: Sequence[tuple[str, list[Launch]]],
    matches: list[Match],
    tolerance: float,
    comparisons: int,
) -> Comparison:
    (baseline, a), (name, b) = sides
    gating = list(filter(_gates, matches))
    rows = judge_points(gating, tolerance, comparisons)
    rows += stalls.judge_stalls(gating, tolerance, comparisons)
    rows += failures.judge_shutdowns(
        *([one for one in side if one.policy.gates] for side in (a, b))
    )
    others = [match for match in matches if not _gates(match)]
    names = Names(point for left, right in matches if (point := left or right))
    return Comparison(
        names=(baseline, name),
        tolerance=tolerance,
        rows=_sort_and_name(rows, names),
        differences=list_differences(a, b),
        on_one_host=is_on_one_host([*a, *b]),
        losses=[loss for launch in [*a, *b] for loss in launch.list_losses()],
        shutdowns=failures.describe_shutdowns("A", a) + failures.describe_shutdowns("B", b),
        knows_environments=is_recorded(a) and is_recorded(b),
        logs_of=sorted({launch.log_of for launch in [*a, *b]} - {""}),
        is_from_study=all(launch.pair for launch in [*a, *b]),
        is_of_two_runs=_are_two_runs(a, b),
        shown_only=_sort_and_name(judge_points(others, tolerance, comparisons), names),
        settings=compare_settings(a, b),
        outliers=describe_outliers(_list_figures(matches), names),
    )


def compare_sides(
    sides: Sequence[tuple[str, list[Launch]]], tolerance: float, unmeasured: Sequence[str] = ()
) -> list[Comparison]:
    """Each of the others against the first. One alarm fails all, so all figures share the error."""
    baseline, *others = sides
    matches = [match_launches(baseline[1], b) for _, b in others]
    figures = sum(len(_list_figures(each)) + len(stalls.make_pools(each)) for each in matches)
    return [
        replace(_compare([baseline, side], each, tolerance, figures), unmeasured=list(unmeasured))
        for side, each in zip(others, matches, strict=True)
    ]


def compare_variants(
    variants: dict[str, list[Launch]], tolerance: float, unmeasured: Sequence[str] = ()
) -> list[Comparison]:
    return compare_sides(list(variants.items()), tolerance, unmeasured)
