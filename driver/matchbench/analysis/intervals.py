"""Distribution-free intervals for a shift between two sets of launches.

SciPy is imported where it is used, because that takes up to a second.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FALSE_ALARM_RATE = 0.05  # of a whole comparison, shared among its figures
FALSE_PASS_RATE = 0.05  # of each figure, and so of the whole, which passes only if all do
# The bets of the confidence sequence: a chance that a pair lies on one side of a value that is not
# the median, and the weight of that bet. Most is on clear cases, so five like pairs can pass.
BETS = {0.99: 0.45, 0.9: 0.3, 0.75: 0.15, 0.6: 0.07, 0.53: 0.03}
ROUNDING_ROOM = 1 + 1e-9  # so that a tail which equals the level exactly counts as within it
LARGEST_EXACT_RANK_SUM = 10_000
LARGEST_TABLE_OF_DIFFERENCES = 250_000

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Interval:
    """Without enough launches the ends are infinite."""

    estimate: float
    low: float
    high: float
    spread: float  # the estimate's standard error, times the root of the launches

    def compare_with(self, threshold: float) -> int:
        """1 if all of it lies above, -1 if all below, and 0 where it cannot tell."""
        if self.low > threshold:
            return 1
        return -1 if self.high < threshold else 0


def count_least_launches(alpha: float, paired: bool, stops_early: bool = False) -> int:
    """On each side, for an interval at that level to have ends."""
    for count in itertools.count(1):
        if paired:
            has_ends = _find_rank(count, alpha, stops_early) > 0
        else:
            has_ends = 2 / math.comb(2 * count, count) <= alpha * ROUNDING_ROOM
        if has_ends:
            break
    return count


def count_least_pairs(comparisons: int) -> int:
    return math.ceil(math.log2(2 * max(comparisons, 1) / FALSE_ALARM_RATE))


def normal_quantile(alpha: float) -> float:
    from scipy.special import ndtri

    return float(ndtri(1 - alpha / 2))


def find_robust_deviation(values: Values) -> float:
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


@functools.cache
def _find_sign_rank(count: int, alpha: float) -> int:
    """The largest k whose kth smallest and kth largest values hold the median at that level."""
    from scipy.special import bdtr  # the binomial distribution function

    tails = bdtr(np.arange(count + 1), count, 0.5)
    return int(np.count_nonzero(2 * tails <= alpha * ROUNDING_ROOM))


@functools.cache
def _find_sequence_rank(count: int, alpha: float) -> int:
    """The same, but the level holds at all counts together, so a run may stop whenever it likes.

    Bet on each pair lying above some value. If that value is the median, the game is fair, and by
    Ville's inequality the stake ever grows 1/a times only with chance a. So the values at which it
    has grown so much are ruled out. The stake depends only on how many pairs lay below.
    """
    below = np.arange(count + 1)
    log_stakes = [
        math.log(weight) + (count - below) * math.log(2 * chance) + below * math.log(2 - 2 * chance)
        for chance, weight in BETS.items()
    ]
    return int(np.count_nonzero(np.logaddexp.reduce(log_stakes) >= math.log(2 / alpha)))


def _find_rank(count: int, alpha: float, stops_early: bool) -> int:
    return (_find_sequence_rank if stops_early else _find_sign_rank)(count, alpha)


def is_more_often(ours: Sequence[bool], theirs: Sequence[bool], alpha: float) -> bool:
    """Whether an event came more often on our side than chance explains, by Fisher's test."""
    from scipy.stats import fisher_exact

    table = [[sum(side), len(side) - sum(side)] for side in (ours, theirs)]
    return float(fisher_exact(table, alternative="greater").pvalue) <= alpha


def has_most_pairs(ours: int, theirs: int, alpha: float, stops_early: bool) -> bool:
    """The sign test that the paired interval rests on."""
    return theirs < _find_rank(ours + theirs, alpha, stops_early)


def paired_interval(differences: Values, alpha: float, stops_early: bool = False) -> Interval:
    """The median, with an order-statistic interval."""
    ordered = np.sort(differences)
    rank = _find_rank(len(ordered), alpha, stops_early)
    low, high = (ordered[rank - 1], ordered[-rank]) if rank else (-math.inf, math.inf)
    spread = math.sqrt(math.pi / 2) * find_robust_deviation(ordered)
    return Interval(float(np.median(ordered)), float(low), float(high), spread)


def _find_rank_sum_tail(left: int, right: int, wins: int) -> float:
    """The chance that the left sample has at most that many wins in all pairs with the right."""
    from scipy.stats import mannwhitneyu

    # SciPy offers this distribution only through its test, so make samples with that many wins.
    # A left value of k - 0.5 beats k of the right values 0, 1, 2 and so on.
    beaten = np.full(left, wins // left)
    beaten[: wins % left] += 1
    test = mannwhitneyu(beaten - 0.5, np.arange(right), alternative="less", method="exact")
    return float(test.pvalue)


@functools.cache
def _find_rank_sum_rank(left: int, right: int, alpha: float) -> int:
    """The same for the Mann-Whitney statistic, from its distribution where that is small enough."""
    pairs = left * right
    if pairs > LARGEST_EXACT_RANK_SUM:
        deviation = math.sqrt(pairs * (left + right + 1) / 12)
        return max(math.floor(pairs / 2 - normal_quantile(alpha) * deviation), 0)
    tail = functools.partial(_find_rank_sum_tail, left, right)
    return bisect.bisect_right(range(pairs // 2 + 1), alpha / 2 * ROUNDING_ROOM, key=tail)


def _select_differences(before: Values, after: Values, ranks: list[int]) -> list[float]:
    """The differences after - before at those ranks, counted from 1. Both inputs are sorted."""
    if len(before) * len(after) <= LARGEST_TABLE_OF_DIFFERENCES:
        table = np.sort(np.subtract.outer(after, before), axis=None)
        return [float(table[rank - 1]) for rank in ranks]
    found = []
    for rank in ranks:
        low, high = after[0] - before[-1], after[-1] - before[0]
        for _ in range(50):
            middle = (low + high) / 2
            at_most = np.searchsorted(after, before + middle, side="right").sum()
            low, high = (low, middle) if at_most >= rank else (middle, high)
        found.append(float(high))
    return found


def unpaired_interval(before: Values, after: Values, alpha: float) -> Interval:
    """The Hodges-Lehmann shift, with the interval of the Mann-Whitney test."""
    pairs = len(before) * len(after)
    rank = _find_rank_sum_rank(len(before), len(after), alpha)
    ranks = [(pairs + 1) // 2, pairs // 2 + 1, max(rank, 1), pairs + 1 - max(rank, 1)]
    below, above, low, high = _select_differences(np.sort(before), np.sort(after), ranks)
    if rank == 0:
        low, high = -math.inf, math.inf
    spread = math.sqrt(math.pi / 3) * math.hypot(
        find_robust_deviation(before), find_robust_deviation(after)
    )
    return Interval((below + above) / 2, low, high, spread)


def has_two_humps(values: Values) -> bool:
    """Whether the launches fall into a fast group and a slow one, far apart for their widths."""
    least = max(2, round(0.1 * len(values)))
    if len(values) < 8 or values.min() <= 0:
        return False
    logs = np.sort(np.log(values))
    split = least + int(np.argmax(np.diff(logs)[least - 1 : len(logs) - least]))
    gap = logs[split] - logs[split - 1]
    return bool(gap > math.log(1.2) and gap > 4 * max(logs[:split].std(), logs[split:].std() / 2))
