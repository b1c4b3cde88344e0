"""What went wrong on one side or both: at a point, with a metric, or as a job ended."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from matchbench.analysis import intervals
from matchbench.analysis.rows import Row
from matchbench.reading.launches import Launch, Metric, Point

SHUTDOWN_ALPHA = 0.01
SUSPECT_FACTOR = 2  # trouble that is so much more frequent under B cannot pass, even if unproven


def judge_trouble(a: Point | None, b: Point | None) -> Row | None:
    point = a or b
    assert point is not None
    if a is None or b is None:
        return Row(point, "missing", notes=[f"only in {'A' if a else 'B'}"])
    troubles = zip("AB", (a.describe_trouble(), b.describe_trouble()), strict=True)
    notes = [f"{side}: {trouble}" for side, trouble in troubles if trouble]
    if not notes and b.threading_limit and not a.threading_limit and a.benchmark == b.benchmark:
        notes = [f"B: its calls were {b.threading_limit}"]
        return Row(point, "broken", notes=notes, loss="lets threads call it at once in")
    if not notes:
        return None
    statuses = [{case.status for _, case in side.runs} for side in (a, b)]
    if statuses[0] == statuses[1] == {"unsupported"}:
        return Row(point, "unsupported", notes=notes)
    if statuses[0] == {"ok"} and "ok" not in statuses[1]:
        return Row(point, "broken", notes=notes)
    return Row(point, "missing" if {"unsupported"} in statuses else "failed", notes=notes)


def is_stand_in(metric: Metric, wanted: Metric) -> bool:
    """Such as depth that is simulated on one side, and measured on the other."""
    return metric.source != wanted.source and not metric.gated


def _explain_lack(name: str, wanted: Metric, point: Point) -> str:
    """Nothing where every good launch of the point has that metric."""
    for _, case in point.good_runs:
        if name not in case.metrics:
            return str(case.unavailable.get(name, "not recorded"))
        if is_stand_in(case.metrics[name], wanted):
            return f"only {case.metrics[name].source}"
    return ""


def list_lacking_metrics(a: Point, b: Point) -> Iterator[Row]:
    """A twin need not have the same ones, and a log's columns depend on its suite's version."""
    for side, having, lacking in (("B", a, b), ("A", b, a)):
        for name, metric in having.list_metrics().items():
            why = _explain_lack(name, metric, lacking) if metric.gated else ""
            if why and not _explain_lack(name, metric, having):
                is_lost = side == "B" and a.benchmark == b.benchmark and not b.runs[0][0].log_of
                verdict = "broken" if is_lost else "unavailable"
                notes = [f"{side}: {why}"]
                yield Row(a, verdict, name, metric, notes=notes, loss=f"gives {name} for")


def describe_shutdowns(side: str, launches: Sequence[Launch]) -> list[str]:
    troubles = [launch.shutdown_trouble for launch in launches if launch.shutdown_trouble]
    count = f"{len(troubles)} of {len(launches)}"
    if any(launch.turns for launch in launches):  # a job serves many points, and marks its last
        return [f"{len(troubles)} of the jobs of {side} ({troubles[0]})"] if troubles else []
    return [f"{count} launches of {side} ({troubles[0]})"] if troubles else []


def _list_endings(launches: Sequence[Launch]) -> dict[str, list[str]]:
    """For each program and each of its rounds: what went wrong at shut-down, or nothing."""
    endings: dict[str, dict[object, str]] = defaultdict(dict)
    for launch in launches:
        rounds, number = endings[launch.benchmark], launch.pair or launch
        rounds[number] = rounds.get(number) or launch.shutdown_trouble
    return {benchmark: list(rounds.values()) for benchmark, rounds in endings.items()}


def judge_shutdowns(a: Sequence[Launch], b: Sequence[Launch]) -> Iterator[Row]:
    """A row for each program that crashes or hangs at its end under B, and not so under A."""
    before, descriptors = _list_endings(a), {launch.benchmark: launch.descriptor for launch in b}
    for benchmark, endings in _list_endings(b).items():
        troubles = list(filter(None, endings))
        if not troubles:
            continue
        in_a, in_b = (
            [bool(each) for each in side] for side in (before.get(benchmark, []), endings)
        )
        is_always = all(in_b) and not any(in_a)
        is_proven = intervals.is_more_often(in_b, in_a, SHUTDOWN_ALPHA)
        if is_proven or not any(in_a) or fmean(in_b) > SUSPECT_FACTOR * fmean(in_a):
            note = f"B: shut-down failed in {len(troubles)} of {len(endings)} rounds: {troubles[0]}"
            verdict = "broken" if is_always or is_proven else "failed"
            point = Point(benchmark, {}, descriptors[benchmark])
            yield Row(point, verdict, notes=[note], loss="shuts down cleanly after")
