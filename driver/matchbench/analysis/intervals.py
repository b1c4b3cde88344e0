"""Distribution-free intervals for a shift between two sets of launches."""

import functools
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

FALSE_ALARM_RATE = 0.05  # of a whole comparison, shared among its figures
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


def count_least_pairs(comparisons: int) -> int:
    return math.ceil(math.log2(2 * max(comparisons, 1) / FALSE_ALARM_RATE))


def count_least_unpaired(comparisons: int) -> int:
    """On each side."""
    count = 1
    while 2 / math.comb(2 * count, count) > FALSE_ALARM_RATE / comparisons:
        count += 1
    return count


def normal_quantile(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


def _robust_deviation(values: Values) -> float:
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


@functools.cache
def _find_sign_rank(count: int, alpha: float) -> int:
    """The largest k whose kth smallest and kth largest values hold the median at that level."""
    steps = np.arange(count)
    log_ways = np.concatenate([[0.0], np.cumsum(np.log(count - steps) - np.log(steps + 1))])
    tails = np.cumsum(np.exp(log_ways - count * math.log(2)))
    return int(np.searchsorted(2 * tails, alpha * (1 + 1e-9), side="right"))


def paired_interval(differences: Values, alpha: float) -> Interval:
    """The median, with the exact order-statistic interval."""
    ordered = np.sort(differences)
    rank = _find_sign_rank(len(ordered), alpha)
    low, high = (ordered[rank - 1], ordered[-rank]) if rank else (-math.inf, math.inf)
    spread = math.sqrt(math.pi / 2) * _robust_deviation(ordered)
    return Interval(float(np.median(ordered)), float(low), float(high), spread)


@functools.cache
def _find_rank_sum_rank(left: int, right: int, alpha: float) -> int:
    """The same for the Mann-Whitney statistic, from its distribution where that is small enough."""
    pairs = left * right
    if pairs > LARGEST_EXACT_RANK_SUM:
        deviation = math.sqrt(pairs * (left + right + 1) / 12)
        return max(math.floor(pairs / 2 - normal_quantile(alpha) * deviation), 0)
    # The coefficients of the Gaussian binomial count the orders that give each value.
    ways = [1] + [0] * (pairs // 2)
    for i in range(1, min(left, right) + 1):
        for u in range(len(ways) - 1, max(left, right) + i - 1, -1):
            ways[u] -= ways[u - max(left, right) - i]
        for u in range(i, len(ways)):
            ways[u] += ways[u - i]
    allowed, rank = alpha / 2 * math.comb(left + right, left), 0
    while rank < len(ways) and ways[rank] <= allowed:
        allowed -= ways[rank]
        rank += 1
    return rank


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
        _robust_deviation(before), _robust_deviation(after)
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
