"""Reads when the processes' counts rose, by src/probe/pmpi/marks_format.h."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from matchbench.errors import InputError
from matchbench.profiling.activity import Activity, look_up, pair
from matchbench.profiling.layout import find_constant, find_dtype
from matchbench.profiling.times import Array

MOST_MARKS = 1_000_000  # beyond which each process's are thinned
SUFFIX = ".marks"


@dataclass(frozen=True)
class Steps:
    """Of many curves. At a step the count is surely `low`, and until the next at most `high`.

    Both are given as their rise since the step before.
    """

    curves: Array  # positions among those that were asked for, in order
    seconds: Array
    low: Array
    high: Array
    bytes: Array
    sites: Array  # positions in the activity


def _read_file(path: Path) -> Array:
    header_type, mark_type = find_dtype("mb_marks_header_t"), find_dtype("mb_mark_t")
    data = path.read_bytes() if path.exists() else b""
    if not any(data[: header_type.itemsize]):  # the disk had no room for it
        return np.zeros(0, mark_type)
    if len(data) >= header_type.itemsize:
        (header,) = np.frombuffer(data, header_type, 1)
        is_ours = header["magic"] == find_constant("MB_MARKS_MAGIC").encode()
        is_whole = len(data) >= header_type.itemsize + int(header["marks"]) * mark_type.itemsize
        if is_ours and is_whole and header["version"] == find_constant("MB_MARKS_VERSION"):
            return np.frombuffer(data, mark_type, int(header["marks"]), header_type.itemsize)
    raise InputError(f"{path} is cut off, or comes from a later matchbench")


def _read_marks(activity: Activity, owners: Array, numbers: Array) -> tuple[Array, Array]:
    """Of those curves, with the owner of each mark."""
    wanted: dict[int, list[int]] = {}
    for owner, number in zip(owners.tolist(), numbers.tolist(), strict=True):
        wanted.setdefault(owner, []).append(number)
    parts = []
    for owner, own in wanted.items():
        marks = _read_file(activity.times.paths[owner].with_suffix(SUFFIX))
        marks = marks[(marks["curve"] > 0) & np.isin(marks["curve"], own)]
        stride = 1 + len(marks) * len(wanted) // MOST_MARKS
        if stride > 1:  # a curve's first mark is what shows that it had not begun before
            marks = marks[np.lexsort((marks["count"], marks["curve"]))]
            marks = marks[(marks["count"] == 1) | (np.arange(len(marks)) % stride == 0)]
        parts.append(marks)
    return np.repeat(list(wanted), list(map(len, parts))), np.concatenate(parts)


def list_rises(values: Array, groups: Array) -> Array:
    """Each group lies together, and rises from zero."""
    is_first = np.diff(groups, prepend=-1) != 0
    return np.where(is_first, values, np.diff(values, prepend=0))


def read_steps(activity: Activity, owners: Array, curves: Array, total_bytes: Array) -> Steps:
    """`curves` are mb_curve_t's that are not zero. Each gets a step at its process's two ends."""
    mark_owners, marks = _read_marks(activity, owners, curves["number"])
    of_marks = look_up(pair(owners, curves["number"]), pair(mark_owners, marks["curve"]))
    # A job that is still running has gone on since its counts were read.
    is_counted = marks["count"] <= curves["count"][of_marks]
    marks, of_marks = marks[is_counted], of_marks[is_counted]

    headers, every = activity.times.headers[owners], np.arange(len(curves))
    zeros = np.zeros(len(curves), np.uint64)
    positions = np.concatenate([every, of_marks, every])
    counts = np.concatenate([zeros, marks["count"], curves["count"]]).astype(np.int64)
    order = np.lexsort((counts, positions))
    positions, counts = positions[order], counts[order]
    times = np.concatenate([headers["started_tick_ns"], marks["time_ns"], headers["alive_ns"]])
    sizes = np.concatenate([zeros, marks["bytes"], total_bytes])[order] / 1
    numbers = np.concatenate([zeros, marks["site"], zeros])[order]

    is_last = np.diff(positions, append=-1) != 0
    is_before_last = np.roll(is_last, -1)
    # The count before the next mark is one less than that mark's, but the end is no mark.
    highest = np.where(is_last, counts, np.maximum(np.roll(counts, -1) - ~is_before_last, counts))
    times = times[order].astype(np.int64)
    times = np.where(is_last, np.maximum(times, np.roll(times, 1)), times)
    numbers = np.where(is_last, np.roll(numbers, 1), numbers)
    return Steps(
        curves=positions,
        seconds=(times + activity.clock_offsets[owners[positions]]) / 1e9,
        low=list_rises(counts, positions),
        high=list_rises(highest, positions),
        bytes=list_rises(sizes, positions),
        sites=activity.find_sites(owners[positions], numbers),
    )
