"""Lines up the launches of two sides of one point, as the values that are judged."""

import numpy as np

from matchbench.analysis.effects import Figure
from matchbench.analysis.intervals import Values
from matchbench.reading.launches import Launch, Metric, Point

Measured = tuple[Launch, Metric]


def _list_measured(point: Point, name: str) -> list[Measured]:
    return [(run, case.metrics[name]) for run, case in point.good_runs if name in case.metrics]


def _list_roundings(measured: list[Measured]) -> Values:
    return np.array([metric.resolution / 2 for _, metric in measured])


def _list_turns(launch: Launch, metric: Metric) -> Values:
    """The median of each. The trials are divided among them as the harness divides them."""
    samples = np.array(metric.samples, dtype=float)
    if launch.turns >= len(samples):
        return samples
    ends = len(samples) * np.arange(1, launch.turns) // launch.turns
    return np.array([np.median(part) for part in np.split(samples, ends)])


def took_turns(a: Measured, b: Measured) -> bool:
    """Whether their trials alternated, for two launches of one round."""
    (first, before), (second, after) = a, b
    return 2 <= first.turns == second.turns and len(before.samples) == len(after.samples)


def find_paired_value(a: Measured, b: Measured) -> float:
    """B's value, as it would be at A's median: each turn of B is set against the same turn of A."""
    before, after = a[1], b[1]
    if not took_turns(a, b):
        return after.median
    left, right = _list_turns(*a), _list_turns(*b)
    if min(left.min(), right.min()) <= 0:
        return before.median + float(np.median(right - left))
    return before.median * float(np.exp(np.median(np.log(right / left))))


def line_up(a: Point, b: Point, name: str) -> Figure:
    """Launches of the same round of one study are pairs. Anything else is unpaired."""
    left, right = _list_measured(a, name), _list_measured(b, name)
    higher_is_better = left[0][1].better == "higher"
    by_round = [
        {launch.pair: (launch, metric) for launch, metric in side} for side in (left, right)
    ]
    shared = [pair for pair in by_round[0] if pair is not None and pair in by_round[1]]
    if not shared or [len(rounds) for rounds in by_round] != [len(left), len(right)]:
        before, after = (np.array([metric.median for _, metric in side]) for side in (left, right))
        roundings = _list_roundings(left), _list_roundings(right)
        return Figure(before, after, False, higher_is_better, False, *roundings)
    pairs = [(by_round[0][pair], by_round[1][pair]) for pair in shared]
    return Figure(
        before=np.array([metric.median for (_, metric), _ in pairs]),
        after=np.array([find_paired_value(*pair) for pair in pairs]),
        paired=True,
        higher_is_better=higher_is_better,
        stops_early=any(launch.stops_early for launch, _ in left + right),
        before_rounding=_list_roundings([first for first, _ in pairs]),
        after_rounding=_list_roundings([second for _, second in pairs]),
    )
