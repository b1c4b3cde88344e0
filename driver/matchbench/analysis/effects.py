"""The effect on one figure, and its verdict. Every paired measurement is judged by this rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matchbench.analysis import intervals
from matchbench.analysis.intervals import Interval, Values

MOST_LAUNCHES_ADVISED = 10_000


@dataclass(frozen=True)
class Effect:
    """B against A. The interval is of ln(B/A), or of B - A where a value is not positive."""

    interval: Interval
    relative: bool
    higher_is_better: bool
    paired: bool
    launches: int
    verdict: str
    launches_needed: int | None

    @property
    def harm(self) -> float:
        return -self.interval.estimate if self.higher_is_better else self.interval.estimate

    @property
    def speedup(self) -> float:
        return math.exp(-self.harm)


def _judge(interval: Interval, margin: float, higher_is_better: bool) -> str:
    if interval.compare_with(margin) > 0:
        return "improvement" if higher_is_better else "regression"
    if interval.compare_with(-margin) < 0:
        return "regression" if higher_is_better else "improvement"
    return "equivalent" if -margin <= interval.low and interval.high <= margin else "inconclusive"


def _estimate_launches(interval: Interval, margin: float, alpha: float, have: int) -> int:
    """Until the interval is narrower than the estimate's distance from the nearest margin."""
    room = abs(abs(interval.estimate) - margin)
    width = intervals.normal_quantile(alpha) * interval.spread
    if width >= room * math.sqrt(MOST_LAUNCHES_ADVISED):
        return MOST_LAUNCHES_ADVISED if width > 0 else 2 * have
    return max(math.ceil((width / room) ** 2), math.ceil(1.5 * have))


def find_effect(
    before: Values,
    after: Values,
    paired: bool,
    higher_is_better: bool,
    tolerance: float,
    comparisons: int,
) -> Effect:
    relative = bool(min(before.min(), after.min()) > 0)
    margin = math.log1p(tolerance) if relative else tolerance * abs(float(np.median(before)))
    if relative:
        before, after = np.log(before), np.log(after)
    alpha = intervals.FALSE_ALARM_RATE / comparisons
    if paired:
        interval = intervals.paired_interval(after - before, alpha)
        least = intervals.count_least_pairs(comparisons)
    else:
        interval = intervals.unpaired_interval(before, after, alpha)
        least = intervals.count_least_unpaired(comparisons)
    launches = min(len(before), len(after))
    verdict = _judge(interval, margin, higher_is_better)
    needed = None
    if verdict == "inconclusive":
        needed = max(least, _estimate_launches(interval, margin, alpha, launches))
    return Effect(interval, relative, higher_is_better, paired, launches, verdict, needed)


def find_ratio(ratios: Sequence[float]) -> Interval:
    """The ratio of one figure that stands alone, from its ratio in each pair."""
    logs = intervals.paired_interval(np.log(np.array(ratios)), intervals.FALSE_ALARM_RATE)
    return Interval(math.exp(logs.estimate), math.exp(logs.low), math.exp(logs.high), logs.spread)
