"""Finds where figures moved to a new level, from one value for each run.

ruptures proposes the places, generously. A place stays only if the levels on its two sides differ
by more than the spread between runs explains. A few runs say little about one figure's spread, so
the figures lend each other theirs, as far as their spreads are alike and independent.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from ruptures import KernelCPD
from scipy.special import digamma, polygamma, stdtr

from matchbench.analysis.intervals import FALSE_ALARM_RATE, Values, find_robust_deviation

LEAST_RUNS = 5  # with fewer, next to nothing is left to measure the spread by
# A place is proposed if it explains so many variances, and as many more for each e-fold of runs.
PROPOSING_PENALTY = 2
LONE_DEVIATIONS = 5  # by which a single run stands out from both its neighbours
RUNS_FOR_A_LONE_ONE = 10  # more of them than one in so many are the figure's usual noise
LEAST_FIGURES_FOR_A_DRIFT = 3  # so that their median can outvote one
PLAUSIBLE_VARIANCES = 9  # a date that fits worse than the best by less may be the true one
# The places are tested one by one but were chosen together, which flatters them.
ALARM_RATE = 0.5 * FALSE_ALARM_RATE


@dataclass(frozen=True)
class Series:
    """One figure, on a scale on which changes add up: logarithms, wherever it has them."""

    runs: NDArray[np.intp]  # the number of each run that has it
    values: Values
    least_change: float  # below which nothing matters
    least_spread: float = 0  # that the scatter of the launches alone gives to a run's value


@dataclass
class Levels:
    """A series without its lone runs, divided into stretches of one level each."""

    series: Series
    lone_runs: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)  # of all but the first, as places in it
    spread: float = 0  # between the runs of one stretch, as a standard deviation

    @property
    def stretches(self) -> list[Values]:
        return np.split(self.series.values, self.starts)

    @property
    def freedom(self) -> int:
        return len(self.series.values) - len(self.starts) - 1

    def find_residuals(self) -> Values:
        return np.concatenate([stretch - stretch.mean() for stretch in self.stretches])


def _guess_spread(series: Series) -> float:
    """From the steps between neighbours, of which a change spoils only one."""
    steps = np.diff(series.values)
    spread = find_robust_deviation(np.concatenate([steps, -steps])) / math.sqrt(2)
    return max(spread, series.least_spread, series.least_change / 10)


def _set_lone_runs_aside(series: Series, spread: float) -> Levels:
    """One bad day is no change, and would hide every later one if it counted as noise."""
    steps = np.diff(series.values)
    is_turn = steps[:-1] * steps[1:] < 0
    heights = np.minimum(abs(steps[:-1]), abs(steps[1:])) * is_turn
    lone = 1 + np.flatnonzero(heights > max(LONE_DEVIATIONS * spread, 4 * series.least_change))
    if len(lone) > math.ceil(len(series.values) / RUNS_FOR_A_LONE_ONE):
        return Levels(series)
    rest = replace(series, runs=np.delete(series.runs, lone), values=np.delete(series.values, lone))
    return Levels(rest, series.runs[lone].tolist())


def _fit(levels: Levels, **how: float) -> None:
    """`how` is a number of changes or a penalty for each, as ruptures takes them."""
    values = levels.series.values
    ends = KernelCPD("linear", min_size=1).fit(values - values.mean()).predict(**how)
    levels.starts = [int(end) for end in ends[:-1]]


def _propose(series: Series) -> Levels:
    spread = _guess_spread(series)
    levels = _set_lone_runs_aside(series, spread)
    count = len(levels.series.values)
    _fit(levels, pen=PROPOSING_PENALTY * (1 + math.log(count)) * spread**2)
    most = max(count // 3, 1)  # so that most of the runs are left to measure the spread
    if not 1 <= len(levels.starts) <= most:
        _fit(levels, n_bkps=most if levels.starts else 1)
    return levels


def _count_independent(residuals: Values, freedom: float) -> float:
    """How many figures these are worth, given that they drift together. One row for each."""
    count = len(residuals)
    rows = residuals / np.linalg.norm(residuals, axis=1, keepdims=True)
    squared = (np.sum((rows.T @ rows) ** 2) - count) / (count * (count - 1))  # mean of r squared
    by_chance = 1 / max(freedom, 2)
    beyond_chance = max(squared - by_chance, 0) / (1 - by_chance)
    return float(count / (1 + (count - 1) * beyond_chance))


def _find_usual_variance(every: Sequence[Levels]) -> tuple[float, float]:
    """With the degrees of freedom that it is worth to each figure.

    That is an empirical Bayes estimate: the more the figures' variances differ beyond what chance
    explains, the less one of them says about another.
    """
    residuals = np.zeros((len(every), 1 + max(each.series.runs[-1] for each in every)))
    for row, each in zip(residuals, every, strict=True):
        row[each.series.runs] = each.find_residuals()
    squares = np.sum(residuals**2, axis=1)
    varies = squares > 1e-18
    if np.count_nonzero(varies) < 2:
        return 0, 0
    halves = np.array([each.freedom / 2 for each in every])[varies]
    logs = np.log(squares[varies] / 2) - digamma(halves)
    excess = float(np.var(logs, ddof=1) - np.mean(polygamma(1, halves)))
    freedom = 2 * float(np.median(halves))
    available = freedom * (_count_independent(residuals[varies], freedom) - 1)
    return math.exp(np.mean(logs)), min(2 / excess if excess > 0 else math.inf, available)


def _weigh_starts(levels: Levels, usual: float, lent: float) -> list[float]:
    """For each start, the chance that noise alone makes such a step anywhere in the series."""
    freedom = levels.freedom + lent
    variance = (float(np.sum(levels.find_residuals() ** 2)) + lent * usual) / freedom
    levels.spread = max(math.sqrt(variance), levels.series.least_spread, 1e-9)
    count = len(levels.series.values)
    # A stretch in the middle could have had any two ends.
    places = count - 1 if len(levels.starts) == 1 else math.comb(count - 1, 2)
    chances = []
    for before, after in itertools.pairwise(levels.stretches):
        step = abs(after.mean() - before.mean())
        score = step / (levels.spread * math.sqrt(1 / len(before) + 1 / len(after)))
        chance = 2 * float(stdtr(freedom, -score)) * places
        chances.append(chance if step > levels.series.least_change else math.inf)
    return chances


def _count_dates(every: Sequence[Levels]) -> Counter[int]:
    return Counter(int(each.series.runs[start]) for each in every for start in each.starts)


def _drop_weakest(every: Sequence[Levels]) -> bool:
    """At most one start of each figure. Whether any was dropped.

    Figures that change in one run vouch for each other, as in Benjamini and Hochberg's rule.
    """
    usual, lent = _find_usual_variance(every)
    dates, has_dropped = _count_dates(every), False
    for levels in every:
        runs = levels.series.runs[levels.starts]
        bars = [ALARM_RATE * dates[run] / len(every) for run in runs]
        chances = _weigh_starts(levels, usual, lent)
        if any(chance > bar for chance, bar in zip(chances, bars, strict=True)):
            has_dropped = True
            if len(levels.starts) > 1:
                _fit(levels, n_bkps=len(levels.starts) - 1)
            else:
                levels.starts = []
    return has_dropped


def _share_dates(every: Sequence[Levels]) -> None:
    """Where the runs leave a change's date open, it takes the one that most figures have."""
    dates = _count_dates(every)
    for levels in every:
        runs, values = levels.series.runs.tolist(), levels.series.values
        for number, start in enumerate(levels.starts):
            bounds = [0, *levels.starts, len(values)]
            first, end = bounds[number], bounds[number + 2]
            misfits = {
                at: values[first:at].var() * (at - first) + values[at:end].var() * (end - at)
                for at in range(first + 1, end)
                if at == start or dates[runs[at]] > dates[runs[start]]
            }
            limit = misfits[start] + PLAUSIBLE_VARIANCES * levels.spread**2
            plausible = (at for at, misfit in misfits.items() if misfit <= limit)
            levels.starts[number] = max(plausible, key=lambda at: dates[runs[at]])


def _divide(all_series: Sequence[Series]) -> list[Levels]:
    every = [_propose(series) for series in all_series]
    while every and _drop_weakest(every):
        pass
    return every


def _take_out_shared_drift(every: Sequence[Levels]) -> list[Series]:
    by_run = defaultdict(list)
    for levels in every:
        for run, residual in zip(levels.series.runs, levels.find_residuals(), strict=True):
            by_run[run].append(residual)
    drift = {run: np.median(residuals) for run, residuals in by_run.items()}
    all_series = (levels.series for levels in every)
    return [replace(s, values=s.values - [drift[run] for run in s.runs]) for s in all_series]


def _find_departures(unchanged: Sequence[Levels]) -> None:
    """Where all figures drift together, a step of one alone stands out from the others."""
    without_drift = _take_out_shared_drift(unchanged)
    left = np.median([series.values.var() for series in without_drift])
    if left > np.median([levels.series.values.var() for levels in unchanged]) / 2:
        return  # most of their spread is their own
    for levels, apart in zip(unchanged, _divide(without_drift), strict=True):
        starts = np.searchsorted(levels.series.runs, apart.series.runs[apart.starts]).tolist()
        own, relative = (
            np.diff([stretch.mean() for stretch in each.stretches])
            for each in (replace(levels, starts=starts), apart)
        )
        if starts and np.all(own * np.sign(relative) > levels.series.least_change):
            levels.starts, levels.spread = starts, apart.spread


def find_levels(all_series: Sequence[Series]) -> list[Levels]:
    """Each series needs LEAST_RUNS values. All of them together share one rate of false alarms."""
    every = _divide(all_series)
    unchanged = [levels for levels in every if not levels.starts]
    if len(unchanged) >= LEAST_FIGURES_FOR_A_DRIFT:
        _find_departures(unchanged)
    _share_dates(every)
    return every
