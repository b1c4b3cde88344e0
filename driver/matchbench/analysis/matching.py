"""Finds, for each point of one side, the same point of the other."""

from collections import defaultdict
from collections.abc import Sequence

from matchbench.reading.launches import Launch, Point, group_points
from matchbench.reading.osu import TWINS
from matchbench.reading.subfolders import SUBFOLDER

Match = tuple[Point | None, Point | None]


def _make_loose_key(point: Point) -> str:
    """Points that differ only in their treatments, or as twins do, share this key."""
    workload = point.descriptor.drop_treatments(point.params)
    return point.descriptor.make_key(TWINS.get(point.benchmark, point.benchmark), workload)


def _make_folder_key(point: Point) -> str:
    """For sides of which only one has several subfolders, and so names them in its params."""
    params = point.params | {SUBFOLDER: point.runs[0][0].subfolder}
    return point.descriptor.make_key(point.benchmark, params)


def list_points(launches: Sequence[Launch]) -> list[Point]:
    """A launch that died early never learned its engine, but belongs with those that did."""
    points, namesakes = group_points(launches), defaultdict(list)
    for point in points:
        namesakes[_make_loose_key(point)].append(point)
    kept = []
    for point in points:
        others = [other for other in namesakes[_make_loose_key(point)] if other.good_runs]
        if not point.good_runs and "engine" not in point.params and len(others) == 1:
            others[0].runs.extend(point.runs)
        else:
            kept.append(point)
    return kept


def _match_points(a: list[Point], b: list[Point]) -> list[Match]:
    """By all params first, and then without the treatments where that leaves no choice."""
    pairs: list[Match] = []
    for key_of in (lambda point: point.key, _make_folder_key, _make_loose_key):
        groups: dict[str, tuple[list[Point], list[Point]]] = defaultdict(lambda: ([], []))
        for side, points in enumerate((a, b)):
            for point in points:
                groups[key_of(point)][side].append(point)
        a, b = [], []
        for left, right in groups.values():
            if len(left) == len(right) == 1:
                pairs.append((left[0], right[0]))
            else:
                a.extend(left)
                b.extend(right)
    return pairs + [(point, None) for point in a] + [(None, point) for point in b]


def match_launches(a: Sequence[Launch], b: Sequence[Launch]) -> list[Match]:
    return _match_points(list_points(a), list_points(b))
