"""The effect on one figure, and its verdict. Every paired measurement is judged by this rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from matchbench.analysis import intervals
from matchbench.analysis.intervals import Interval, Values

MOST_LAUNCHES_ADVISED = 10_000
PASS_ALPHA = 2 * intervals.FALSE_PASS_RATE  # of the interval of which a pass uses one end
PLAIN_ALPHA = 0.25  # three pairs that agree are enough for it
SLOW_LAUNCH_FACTOR = 2
# If one launch in four were slow, this many would show a second one in 98 runs of 100.
LAUNCHES_TO_CLEAR_A_LONE_ONE = 20


@dataclass(frozen=True)
class Figure:
    """One value for each launch of A and of B. Where they are paired, they are in one order."""

    before: Values
    after: Values
    paired: bool
    higher_is_better: bool
    stops_early: bool = False  # the number of pairs depended on what they showed
    # How far each true value can lie from one that was printed with few digits.
    before_rounding: Values | float = 0
    after_rounding: Values | float = 0


@dataclass(frozen=True)
class SlowLaunches:
    """Launches of B that cost far more than its others, where A has few or none such."""

    count: int
    factor: float  # by which they do, at their median
    is_proven: bool


@dataclass(frozen=True)
class Effect:
    """B against A. The interval is of ln(B/A), or of B - A where a value is not positive."""

    interval: Interval
    worst: float  # the one-sided bound on the bad side, on the same scale
    tolerance: float  # against which it was judged
    relative: bool
    higher_is_better: bool
    paired: bool
    stops_early: bool
    launches: int
    verdict: str
    # "regression" or "improvement", where the shift is large and plain, but not yet proven.
    likely: str
    launches_needed: int | None
    slow_launches: SlowLaunches | None = None  # that keep a good median from passing
    too_coarse: bool = False  # the printed digits cannot decide it, however many launches agree

    @property
    def harm(self) -> float:
        return -self.interval.estimate if self.higher_is_better else self.interval.estimate

    @property
    def is_settled(self) -> bool:
        """Whether a run with a budget may stop measuring it. A large gain is worth proving."""
        return self.verdict != "inconclusive" and self.likely != "improvement"

    @property
    def speedup(self) -> float:
        return math.exp(-self.harm)


def _name_shift(interval: Interval, margin: float, higher_is_better: bool) -> str:
    """Nothing, unless the whole interval lies beyond the margin."""
    if interval.compare_with(margin) > 0:
        return "improvement" if higher_is_better else "regression"
    if interval.compare_with(-margin) < 0:
        return "regression" if higher_is_better else "improvement"
    return ""


def _estimate_launches(interval: Interval, room: float, alpha: float, have: int) -> int:
    """Until the interval reaches less far than `room` from the estimate."""
    width = intervals.normal_quantile(alpha) * interval.spread
    if width >= room * math.sqrt(MOST_LAUNCHES_ADVISED):
        return MOST_LAUNCHES_ADVISED if width > 0 else 2 * have
    return max(math.ceil((width / room) ** 2), math.ceil(1.5 * have))


def _find_slow_launches(figure: Figure, tolerance: float, alpha: float) -> SlowLaunches | None:
    """None unless they cost more than the tolerance on average. The values must be positive."""
    sign = -1 if figure.higher_is_better else 1
    before, after = sign * np.log(figure.before), sign * np.log(figure.after)
    if figure.paired:  # a pair in which both were slow is the machine's doing
        of_b = after - before - np.median(after - before)
        of_a, gain = -of_b, float(np.median(before - after))
    else:
        of_a, of_b = before - np.median(before), after - np.median(after)
        gain = float(np.median(before) - np.median(after))
    slow_a, slow_b = (np.exp(logs[logs > math.log(SLOW_LAUNCH_FACTOR)]) for logs in (of_a, of_b))
    may_go_on = figure.stops_early and len(after) < LAUNCHES_TO_CLEAR_A_LONE_ONE
    if len(slow_b) <= 2 * len(slow_a) or (len(slow_b) == 1 and not may_go_on):
        return None
    loss = (slow_b - 1).sum() / len(after) - (slow_a - 1).sum() / len(before)
    if math.log1p(max(loss, 0)) - max(gain, 0) <= math.log1p(tolerance):
        return None
    counts = len(slow_b), len(slow_a)
    is_proven = figure.paired and intervals.has_most_pairs(*counts, alpha, figure.stops_early)
    return SlowLaunches(len(slow_b), float(np.median(slow_b)), is_proven)


def find_effect(figure: Figure, tolerance: float, comparisons: int) -> Effect:
    """An alarm shares its error with the other `comparisons`, and a pass does not."""
    before, after, paired = figure.before, figure.after, figure.paired
    is_rounded = bool(np.any(figure.before_rounding) or np.any(figure.after_rounding))
    least = min((before - figure.before_rounding).min(), (after - figure.after_rounding).min())
    relative = bool(least > 0)
    margin = math.log1p(tolerance) if relative else tolerance * abs(float(np.median(before)))

    def compare_at(side: int, alpha: float, stops_early: bool) -> Interval:
        """With every rounding error taken to that side, or as printed."""
        a, b = before - side * figure.before_rounding, after + side * figure.after_rounding
        a, b = (np.log(a), np.log(b)) if relative else (a, b)
        if paired:
            return intervals.paired_interval(b - a, alpha, stops_early)
        return intervals.unpaired_interval(a, b, alpha)

    def find_interval(alpha: float, stops_early: bool = figure.stops_early) -> Interval:
        printed = compare_at(0, alpha, stops_early)
        if not is_rounded:
            return printed
        lowest, highest = (compare_at(side, alpha, stops_early) for side in (-1, 1))
        return replace(printed, low=lowest.low, high=highest.high)

    alarm_alpha = intervals.FALSE_ALARM_RATE / comparisons
    interval, for_pass = find_interval(alarm_alpha), find_interval(PASS_ALPHA)
    bad_side, worst = (-1, for_pass.low) if figure.higher_is_better else (1, for_pass.high)
    verdict = _name_shift(interval, margin, figure.higher_is_better)
    likely, needed, launches, too_coarse = "", None, min(len(before), len(after)), False
    if not verdict and abs(interval.estimate) > 2 * margin:
        likely = _name_shift(find_interval(PLAIN_ALPHA, False), margin, figure.higher_is_better)
    if not verdict and -margin <= interval.low and interval.high <= margin:
        verdict = "equivalent"
    elif not verdict and bad_side * worst <= margin:
        verdict = "no-worse"
    elif not verdict:
        verdict = "inconclusive"
        rooms = [
            margin - bad_side * compare_at(side, alarm_alpha, False).estimate
            for side in ((-1, 1) if is_rounded else (0,))
        ]
        too_coarse, room = min(rooms) < 0 <= max(rooms), min(rooms, key=abs)
        alpha = PASS_ALPHA if room >= 0 else alarm_alpha
        fewest = intervals.count_least_launches(alpha, paired, figure.stops_early)
        estimated = _estimate_launches(interval, abs(room), alpha, launches)
        needed = None if too_coarse else max(fewest, estimated)
    slow_launches = None
    if relative and verdict != "regression":
        slow_launches = _find_slow_launches(figure, tolerance, alarm_alpha)
    if slow_launches:
        verdict = "regression" if slow_launches.is_proven else "inconclusive"
        likely, needed = "", None if slow_launches.is_proven else max(needed or 0, 2 * launches)
    return Effect(
        interval=interval,
        worst=worst,
        tolerance=tolerance,
        relative=relative,
        higher_is_better=figure.higher_is_better,
        paired=paired,
        stops_early=figure.stops_early,
        launches=launches,
        verdict=verdict,
        likely=likely,
        launches_needed=needed,
        slow_launches=slow_launches,
        too_coarse=too_coarse,
    )


def find_ratio(ratios: Sequence[float]) -> Interval:
    """The ratio of one figure that stands alone, from its ratio in each pair."""
    logs = intervals.paired_interval(np.log(np.array(ratios)), intervals.FALSE_ALARM_RATE)
    return Interval(math.exp(logs.estimate), math.exp(logs.low), math.exp(logs.high), logs.spread)
