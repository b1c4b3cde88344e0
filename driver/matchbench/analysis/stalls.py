"""The time that a program's trials lose to stalls, which their medians hide.

One point sees too few stalls to judge, so each round of a program counts as one launch. That
would thin out stalls that keep to a few sizes, so a point that has them regularly is judged too.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from matchbench.analysis.effects import Figure, find_effect
from matchbench.analysis.intervals import Values
from matchbench.analysis.matching import Match
from matchbench.analysis.pairs import Measured, took_turns
from matchbench.analysis.rows import VERDICTS, Row
from matchbench.reading.launches import Case, Metric, Point

NAME = "stall_factor"
TITLE = "time with the slow trials"
SLOW_FACTOR = 1.5  # a trial is slow if it takes more than this many times its launch's median
LEAST_TRIALS = 5  # with fewer, a slow one moves the median itself
MOST_WIDENING = 4
Pool = list[tuple[Point, Point]]
Factors = dict[Hashable, float]  # for each round


def find_lost_time(own: Values, other: Values | None = None) -> float:
    """What the slow trials took beyond the usual time, in units of that time.

    `other` has the trials with which these took turns. What slowed those too at about the same
    moment was the machine, and is no stall.
    """
    usual = np.full(len(own), np.median(own))
    if other is not None:
        scaled = np.pad(other * np.median(own / other), 1, mode="edge")
        usual = np.max([usual, scaled[:-2], scaled[1:-1], scaled[2:]], axis=0)
    ratios = own / usual
    return float(np.sum(ratios[ratios > SLOW_FACTOR] - 1))


def widen_tolerance(tolerance: float, before: Values) -> float:
    """Rounds scatter by about as much as A itself loses, so it takes twice that to show."""
    return float(np.clip(2 * (np.median(before) - 1), tolerance, MOST_WIDENING * tolerance))


def _find_timing(case: Case) -> Metric | None:
    """Its first gated metric that is timed trial by trial."""
    for metric in case.metrics.values():
        is_timed = metric.gated and metric.needs_probe == "off" and not metric.floor
        if is_timed and len(metric.samples) >= LEAST_TRIALS and min(metric.samples) > 0:
            return metric
    return None


def _list_timings(point: Point) -> dict[Hashable, Measured]:
    timings = ((launch, _find_timing(case)) for launch, case in point.good_runs)
    return {launch.pair or launch: (launch, metric) for launch, metric in timings if metric}


def _list_times(metric: Metric) -> Values:
    samples = np.array(metric.samples, dtype=float)
    return samples if metric.better == "lower" else 1 / samples


def _has_slow_trial(metric: Metric) -> bool:
    if metric.better == "lower":
        return max(metric.samples) > SLOW_FACTOR * metric.median
    return SLOW_FACTOR * min(metric.samples) < metric.median


def _list_factors(pool: Pool) -> Factors:
    """The time of the first side's trials, over what it would be without its stalls."""
    lost: Factors = defaultdict(float)
    trials: Counter[Hashable] = Counter()
    for point, other_point in pool:
        others = _list_timings(other_point)
        for number, own in _list_timings(point).items():
            trials[number] += len(own[1].samples)
            if _has_slow_trial(own[1]):
                other = others.get(number)
                beside = _list_times(other[1]) if other and took_turns(own, other) else None
                lost[number] += find_lost_time(_list_times(own[1]), beside)
    # Once most points are decided, a round has too few trials left to show a stall.
    most = max(trials.values())
    return {
        number: 1 + lost[number] / count for number, count in trials.items() if 2 * count > most
    }


def list_own_factors(points: Sequence[Point]) -> list[float]:
    """For each round of one program's points, where there is no other side to set them against."""
    pool = [(p, replace(p, runs=[])) for p in points if _list_timings(p)]
    return list(_list_factors(pool).values()) if pool else []


def make_pools(matches: Sequence[Match]) -> list[Pool]:
    """The points that have trials on both sides, by their program and their tolerance."""
    pools = defaultdict(list)
    for a, b in matches:
        if a and b and all(any(_find_timing(case) for _, case in p.good_runs) for p in (a, b)):
            pools[a.benchmark, a.policy.tolerance].append((a, b))
    return list(pools.values())


def judge_pool(pool: Pool, tolerance: float, comparisons: int) -> Row:
    left, right = _list_factors(pool), _list_factors([(b, a) for a, b in pool])
    shared = [number for number in left if number in right]
    before, after = (np.array([side[n] for n in shared or side]) for side in (left, right))
    point = pool[0][0]
    stops_early = bool(shared) and any(launch.stops_early for launch, _ in point.runs)
    figure = Figure(before, after, bool(shared), False, stops_early)
    effect = find_effect(figure, widen_tolerance(tolerance, before), comparisons)
    source = next(filter(None, (_find_timing(case) for _, case in point.good_runs))).source
    metric = Metric(samples=after.tolist(), better="lower", source=source, title=TITLE)
    medians = float(np.median(before)), float(np.median(after))
    notes = ["1 means no stalls"]
    if effect.tolerance > tolerance:
        notes.append(f"A has slow trials too, so {100 * effect.tolerance:.2g}% more is tolerated")
    if len(pool) > 1:
        point = Point(point.benchmark, {}, point.descriptor)
        notes.insert(0, f"over its {len(pool)} points")
    return Row(point, effect.verdict, NAME, metric, medians, effect, notes)


def _stalls_regularly(a: Point, b: Point, tolerance: float) -> bool:
    return float(np.median(list(_list_factors([(b, a)]).values()))) > 1 + tolerance


def judge_stalls(matches: Sequence[Match], tolerance: float, comparisons: int) -> Iterator[Row]:
    """A row for each pool that had a slow trial under B, and for each point that it would hide."""
    for pool in make_pools(matches):
        own = pool[0][0].policy.choose_tolerance(tolerance)
        row = judge_pool(pool, own, comparisons)
        if row.metric and max(row.metric.samples) > 1:
            yield row
        if len(pool) > 1 and VERDICTS[row.verdict] == 0:
            suspects = (pair for pair in pool if _stalls_regularly(*pair, own))
            rows = (judge_pool([pair], own, comparisons * len(pool)) for pair in suspects)
            yield from (
                r for r in rows if r.effect and r.effect.harm > math.log1p(r.effect.tolerance)
            )
