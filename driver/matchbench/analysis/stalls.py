"""The time that a program's trials lose to stalls, which their medians hide.

One point sees too few stalls to judge, so each round of a program counts as one launch. That
would thin out stalls that keep to a few sizes, so a point that has them regularly is judged too.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from matchbench.analysis.effects import Figure, find_effect
from matchbench.analysis.intervals import Values
from matchbench.analysis.matching import Match
from matchbench.analysis.rows import VERDICTS, Row
from matchbench.reading.launches import Case, Metric, Point

NAME = "stall_factor"
TITLE = "time with the slow trials"
SLOW_FACTOR = 1.5  # a trial is slow if it takes more than this many times its launch's median
MOST_WIDENING = 3
LEAST_TRIALS = 5  # with fewer, a slow one moves the median itself
Rounds = dict[Hashable, list[Metric]]  # each with the timings of its points
Pool = list[tuple[Point, Point]]


def _count_trials(timings: Sequence[Metric]) -> int:
    return sum(len(metric.samples) for metric in timings)


def _find_lost_time(metric: Metric) -> float:
    """What the slow trials took beyond the median, in units of that median."""
    median, samples = metric.median, metric.samples
    if metric.better == "lower":
        return sum(sample / median - 1 for sample in samples if sample > SLOW_FACTOR * median)
    return sum(median / sample - 1 for sample in samples if SLOW_FACTOR * sample < median)


def find_stall_factor(timings: Sequence[Metric]) -> float:
    """Their time over what it would be without stalls, with each trial in units of its median."""
    return 1 + sum(map(_find_lost_time, timings)) / _count_trials(timings)


def widen_tolerance(tolerance: float, before: Values) -> float:
    """Where A itself loses more than the tolerance, rounds scatter too much to resolve less."""
    return float(np.clip(np.median(before) - 1, tolerance, MOST_WIDENING * tolerance))


def _find_timing(case: Case) -> Metric | None:
    """Its first gated metric that is timed trial by trial."""
    for metric in case.metrics.values():
        is_timed = metric.gated and metric.needs_probe == "off" and not metric.floor
        if is_timed and len(metric.samples) >= LEAST_TRIALS and min(metric.samples) > 0:
            return metric
    return None


def _gather(points: Sequence[Point]) -> Rounds:
    rounds: Rounds = defaultdict(list)
    for launch, case in (run for point in points for run in point.good_runs):
        if metric := _find_timing(case):
            rounds[launch.pair or launch].append(metric)
    return rounds


def _list_factors(rounds: Rounds) -> dict[Hashable, float]:
    """Once most points are decided, a round has too few trials left to show a stall."""
    most = max(map(_count_trials, rounds.values()), default=0)
    return {
        number: find_stall_factor(timings)
        for number, timings in rounds.items()
        if 2 * _count_trials(timings) > most
    }


def make_pools(matches: Sequence[Match]) -> list[Pool]:
    """The points that have trials on both sides, by their program and their tolerance."""
    pools = defaultdict(list)
    for a, b in matches:
        if a and b and all(any(_find_timing(case) for _, case in p.good_runs) for p in (a, b)):
            pools[a.benchmark, a.policy.tolerance].append((a, b))
    return list(pools.values())


def _judge_pool(pool: Pool, tolerance: float, comparisons: int) -> Row:
    left, right = (_list_factors(_gather(side)) for side in zip(*pool, strict=True))
    shared = [number for number in left if number in right]
    before, after = (np.array([side[n] for n in shared or side]) for side in (left, right))
    point = pool[0][0]
    stops_early = bool(shared) and any(launch.stops_early for launch, _ in point.runs)
    figure = Figure(before, after, bool(shared), False, stops_early)
    effect = find_effect(figure, widen_tolerance(tolerance, before), comparisons)
    source = next(filter(None, (_find_timing(case) for _, case in point.good_runs))).source
    metric = Metric(samples=after.tolist(), better="lower", source=source, title=TITLE)
    medians = float(np.median(before)), float(np.median(after))
    notes = [f"1 means no trial over {SLOW_FACTOR} times its median"]
    if effect.tolerance > tolerance:
        notes.append(f"A has slow trials too, so {100 * effect.tolerance:.2g}% more is tolerated")
    if len(pool) > 1:
        point = Point(point.benchmark, {}, point.descriptor)
        notes.insert(0, f"over its {len(pool)} points")
    return Row(point, effect.verdict, NAME, metric, medians, effect, notes)


def _stalls_regularly(point: Point, tolerance: float) -> bool:
    return float(np.median(list(_list_factors(_gather([point])).values()))) > 1 + tolerance


def judge_stalls(matches: Sequence[Match], tolerance: float, comparisons: int) -> Iterator[Row]:
    """A row for each pool that had a slow trial under B, and for each point that it would hide."""
    for pool in make_pools(matches):
        own = pool[0][0].policy.choose_tolerance(tolerance)
        row = _judge_pool(pool, own, comparisons)
        if row.metric and max(row.metric.samples) > 1:
            yield row
        if len(pool) > 1 and VERDICTS[row.verdict] == 0:
            suspects = (pair for pair in pool if _stalls_regularly(pair[1], own))
            rows = (_judge_pool([pair], own, comparisons * len(pool)) for pair in suspects)
            yield from (
                r for r in rows if r.effect and r.effect.harm > math.log1p(r.effect.tolerance)
            )
