"""Launches that lie far from the others of their side. They are named, and never dropped."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from matchbench.analysis.intervals import find_robust_deviation
from matchbench.analysis.naming import Names
from matchbench.reading.launches import Launch, Point

LEAST_LAUNCHES = 4
LEAST_FACTOR, LEAST_DEVIATIONS = 1.5, 5


def _list_far(point: Point, name: str) -> dict[Launch, float]:
    """Each with its value over the median of all."""
    values = point.list_values(name)
    if len(values) < LEAST_LAUNCHES or min(value for _, value in values) <= 0:
        return {}
    logs = np.log([value for _, value in values])
    if np.ptp(logs) < math.log(LEAST_FACTOR):
        return {}
    limit = max(math.log(LEAST_FACTOR), LEAST_DEVIATIONS * find_robust_deviation(logs))
    shifts = zip(values, logs - np.median(logs), strict=True)
    return {launch: math.exp(shift) for (launch, _), shift in shifts if abs(shift) > limit}


def _name_hosts(launch: Launch) -> str:
    hosts = launch.environment.get("hosts")
    if isinstance(hosts, list) and hosts:
        return f"on {', '.join(dict.fromkeys(map(str, hosts)))}"
    return "whose hosts are not recorded"


def describe_outliers(figures: Sequence[tuple[Point, Point, str]], names: Names) -> list[str]:
    """The farthest first. Where both launches of a pair lie far, it was the machine that moved."""
    found: dict[Launch, list[tuple[float, str]]] = defaultdict(list)
    for a, b, name in figures:
        sides = _list_far(a, name), _list_far(b, name)
        for own, other in (sides, sides[::-1]):
            shared = {launch.pair for launch in other} - {None}
            for launch, factor in own.items():
                if launch.pair not in shared:
                    figure = names.name(a, a.list_metrics()[name], name)
                    where = f"{figure} is {factor:.2g} times their median"
                    found[launch].append((abs(math.log(factor)), where))
    return [
        f"{launch.origin}, {_name_hosts(launch)}: {max(each)[1]}"
        + f", and {len(each) - 1} more figures are far" * (len(each) > 1)
        for launch, each in sorted(found.items(), key=lambda item: max(item[1]), reverse=True)
    ]
