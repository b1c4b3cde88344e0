"""Judges the latest of many runs by those before it, and dates each lasting change."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matchbench.analysis.answers import agree
from matchbench.analysis.environments import list_differences
from matchbench.analysis.rows import OUTCOMES, VERDICTS, find_worst_status
from matchbench.errors import InputError
from matchbench.reading.descriptor import Descriptor
from matchbench.reading.launches import Launch
from matchbench.reading.manifest import MANIFEST, read_manifest
from matchbench.reading.runs import are_numbered, find_date, list_runs, order_by_name
from matchbench.watching.changes import LEAST_RUNS
from matchbench.watching.digests import Digest, Outcome, Reading, load_digests
from matchbench.watching.tracks import Track, follow_figures

LEAST_LAUNCHES = 3  # of a figure in the latest run, unless it always has fewer
Differences = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Trouble:
    """Something other than a figure that keeps the latest run from passing."""

    outcome: Outcome
    verdict: str
    first_run: int  # since which it has been so
    text: str
    figure: str = ""  # the name of the one that it concerns, if not the whole point

    @property
    def name(self) -> str:
        return self.figure or self.outcome.name


@dataclass(frozen=True)
class History:
    title: str
    runs: list[Digest]  # the oldest first
    is_by_date: bool
    tolerance: float
    tracks: list[Track]
    troubles: list[Trouble]
    gaps: list[str]  # what may be missing from the latest run
    left_out: list[str]  # what the verdict does not cover, and need not
    differences: dict[int, Differences] = field(default_factory=dict)  # by the run that has them

    @property
    def runs_needed(self) -> int:
        """Beyond those that it has, until every figure of the latest run can be judged."""
        needs = (track.runs_needed for track in self.tracks if track.gates)
        return max([LEAST_RUNS - len(self.runs), 0, *needs])

    @property
    def status(self) -> int:
        verdicts = [track.verdict for track in self.tracks if track.gates]
        verdicts += [trouble.verdict for trouble in self.troubles]
        if self.gaps or self.runs_needed or not verdicts:
            verdicts.append("inconclusive")
        return find_worst_status({VERDICTS[verdict] for verdict in verdicts})

    @property
    def verdict(self) -> str:
        return OUTCOMES[self.status]


def _find_streak(flags: Sequence[bool]) -> int:
    """Where the true ones at the end begin."""
    return len(flags) - sum(1 for _ in itertools.takewhile(bool, reversed(flags)))


def _judge_answer(outcomes: list[Outcome | None]) -> Trouble | None:
    latest = outcomes[-1]
    if latest is None or not latest.answers:
        return None
    first = next(each.answers[0] for each in outcomes if each and each.answers)
    tolerance = latest.policy.check_tolerance
    others = [
        next((a for a in each.answers if not agree(first, a, tolerance)), None) if each else None
        for each in outcomes
    ]
    since = _find_streak([other is not None for other in others])
    verdict = (
        "wrong-answer" if any(each and each.answers for each in outcomes[:since]) else "unverified"
    )
    text = f"answers {others[-1]}, where the first run answered {first}"
    return Trouble(latest, verdict, since, text) if others[-1] is not None else None


def _judge_point(outcomes: list[Outcome | None]) -> Trouble | None:
    """From what became of it in each run."""
    latest, recent = outcomes[-1], [each for each in outcomes[-LEAST_RUNS:-1] if each]
    if latest is None:
        since = _find_streak([each is None for each in outcomes])
        is_missed = recent and any(each and not each.is_unsupported for each in outcomes)
        return Trouble(recent[-1], "missing", since, "was not measured") if is_missed else None
    if not latest.has_worked:
        since = _find_streak([not (each and each.has_worked) for each in outcomes])
        if since > 0:
            return Trouble(latest, "broken", since, f"no longer works: {latest.trouble}")
    if latest.trouble and not latest.is_unsupported:
        since = _find_streak([bool(each and each.trouble) for each in outcomes])
        return _judge_answer(outcomes) or Trouble(
            latest, "failed", since, f"fails: {latest.trouble}"
        )
    lacking = [name for each in recent for name in each.readings if name not in latest.readings]
    if lacking:
        since = _find_streak([not (each and lacking[0] in each.readings) for each in outcomes])
        return _judge_answer(outcomes) or Trouble(latest, "missing", since, f"lacks {lacking[0]}")
    return _judge_answer(outcomes)


def _list_troubles(runs: Sequence[Digest]) -> Iterator[Trouble]:
    for key in dict.fromkeys(key for run in runs[-LEAST_RUNS:] for key in run.outcomes):
        trouble = _judge_point([run.outcomes.get(key) for run in runs])
        if trouble and trouble.outcome.policy.gates:
            yield trouble


def _judge_slow_launches(track: Track) -> Trouble | None:
    """A median hides them. They count if the older half of the runs had under half as many."""
    older = list(track.readings.values())[: len(track.readings) // 2]
    usual = sum(len(each.slow_launches) for each in older) / sum(each.launches for each in older)

    def has_many(reading: Reading) -> bool:
        slow, count = reading.slow_launches, reading.launches
        is_costly = sum(factor - 1 for factor in slow) / count > track.tolerance
        return is_costly and len(slow) > max(1, 2 * usual * count)

    if not has_many(latest := track.latest):
        return None
    since = list(track.readings)[_find_streak(list(map(has_many, track.readings.values())))]
    text = (
        f"is about {statistics.median(latest.slow_launches):.3g} times worse in "
        f"{len(latest.slow_launches)} of {latest.launches} launches ({latest.source})"
    )
    return Trouble(track.outcome, "inconclusive", since, text, latest.name)


def _list_thin_figures(tracks: Sequence[Track]) -> list[str]:
    """Those that an interrupted run has too few launches of."""
    thin = [
        track
        for track in tracks
        if track.latest.launches
        < min(LEAST_LAUNCHES, statistics.median(each.launches for each in track.readings.values()))
    ]
    rest = f" and {len(thin) - 1} more figures" * (len(thin) > 1)
    return [f"more launches of {each.latest.name}{rest} in the latest run" for each in thin[:1]]


def _list_left_out(runs: Sequence[Digest]) -> list[str]:
    latest, recent = runs[-1], {key for run in runs[-LEAST_RUNS:] for key in run.outcomes}
    dropped = {key for run in runs for key, o in run.outcomes.items() if o.params} - recent
    unsupported = [each.name for each in latest.outcomes.values() if each.is_unsupported]
    texts = [*latest.left_out, *(f"{label}, which is unsupported" for label in unsupported)]
    points = f"{len(dropped)} point{'s' * (len(dropped) > 1)}"
    return texts + [f"{points} that only earlier runs have"] * bool(dropped)


def _recall_conditions(path: Path, run: Digest) -> list[Launch]:
    """A stand-in for the run's launches, which has only their conditions."""
    settings = (read_manifest(path / run.name) or {}).get("settings", {})
    launch = Launch(run.name, "", Descriptor(), dict(run.environment))
    launch.log_of = "" if run.is_recorded else "another suite"
    launch.in_effect = settings.get(run.variants[-1])
    return [launch]


def _find_differences(
    path: Path, runs: Sequence[Digest], firsts: set[int]
) -> dict[int, Differences]:
    """Without what differs between most runs anyway, such as the hosts that a job is given."""
    moves: dict[str, set[int]] = defaultdict(set)
    for number, (before, after) in enumerate(itertools.pairwise(runs), 1):
        for key, _ in before.environment.items() ^ after.environment.items():
            moves[key].add(number)
    found = {}
    for first in firsts - {0}:
        counts = Counter({key: len(numbers - {first}) for key, numbers in moves.items()})
        sides = (_recall_conditions(path, run) for run in runs[first - 1 : first + 1])
        differences = list_differences(*sides).items()
        found[first] = {k: v for k, v in differences if counts[k] <= (len(runs) - 2) / 2}
    return found


def _may_be_later(path: Path, empty: Digest, latest: Digest) -> bool:
    """A folder without results has no date of its own."""
    manifests = [path / run.name / MANIFEST for run in (empty, latest)]
    if all(each.is_file() for each in manifests):
        return manifests[0].stat().st_mtime >= manifests[1].stat().st_mtime
    if date := find_date(empty.name):
        return date >= (find_date(latest.name) or latest.started)[: len(date)]
    names = [empty.name, latest.name]
    return not are_numbered(names) or max(names, key=order_by_name) == empty.name


def _put_in_order(path: Path, runs: list[Digest]) -> bool:
    """Whether that is by date. They come in the order of their names."""
    for run in runs:
        run.started = run.started or find_date(run.name)
    undated = [run.name for run in runs if not run.started]
    if not undated:
        runs.sort(key=lambda run: run.started)
    elif not are_numbered([run.name for run in runs]):
        raise InputError(
            f"{path}: the order of the runs is unknown, because {undated[0]} records no date; "
            "put its date into its name, with the year first, as in 2026-05-01"
        )
    return not undated


def judge_history(path: Path, tolerance: float, only: Sequence[str] = ()) -> History:
    digests = load_digests(list_runs(path), only)
    runs = [digest for digest in digests if not digest.problem]
    if not runs:
        raise InputError(digests[-1].problem)
    is_by_date = _put_in_order(path, runs)
    gaps, left_out = list(runs[-1].gaps), _list_left_out(runs)
    for empty in (digest for digest in digests if digest.problem):
        if _may_be_later(path, empty, runs[-1]):
            gaps.append(f"{empty.name}, which may be the latest run: {empty.problem}")
        else:
            left_out.append(f"{empty.name}, which has no results")
    tracks, troubles = follow_figures(runs, tolerance), list(_list_troubles(runs))
    judged = [track for track in tracks if track.gates and not track.runs_needed]
    troubles += filter(None, map(_judge_slow_launches, judged))
    gaps += _list_thin_figures(judged)
    firsts = {change.first_run for track in tracks for change in track.changes}
    firsts |= {trouble.first_run for trouble in troubles}
    firsts |= {len(runs) - 1} if any(track.verdict == "inconclusive" for track in tracks) else set()
    differences = _find_differences(path, runs, firsts)
    title = path.resolve().name
    return History(
        title, runs, is_by_date, tolerance, tracks, troubles, gaps, left_out, differences
    )
