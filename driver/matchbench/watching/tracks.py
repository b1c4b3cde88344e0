"""Each figure of the latest run through all the runs, with its changes and its verdict."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from matchbench.analysis.stalls import MOST_WIDENING
from matchbench.watching.changes import LEAST_RUNS, Levels, Series, find_levels
from matchbench.watching.digests import Digest, Outcome, Reading

UNMENDED_ERRORS = 4  # standard errors, by which a recovery must fall short to leave a loss


@dataclass(frozen=True)
class Change:
    first_run: int
    before: float  # the levels, in the figure's unit
    after: float
    is_loss: bool

    @property
    def share(self) -> float | None:
        return self.after / self.before - 1 if self.before > 0 else None


@dataclass
class Track:
    outcome: Outcome  # in the latest run
    metric: str
    readings: dict[int, Reading]  # by run
    tolerance: float
    changes: list[Change] = field(default_factory=list)
    lone_runs: list[int] = field(default_factory=list)  # that stand out, and count for nothing
    loss: Change | None = None  # that has not been mended, from before it to today's level
    level: float | None = None  # against which the latest run is judged
    spread: float | None = None  # between runs, as a share
    verdict: str = "inconclusive"

    @property
    def latest(self) -> Reading:
        return self.readings[max(self.readings)]

    @property
    def gates(self) -> bool:
        return self.outcome.policy.gates

    @property
    def runs_needed(self) -> int:
        return max(LEAST_RUNS - len(self.readings), 0)

    @property
    def shift(self) -> float | None:
        """Of the latest run from its level, as a share."""
        return self.latest.value / self.level - 1 if self.level and self.level > 0 else None


class _Scale:
    """Logarithms, or shares of the usual size where a figure is not always positive."""

    def __init__(self, track: Track) -> None:
        values = [reading.value for reading in track.readings.values()]
        self._is_logarithmic = min(values) > 0
        self.size = abs(statistics.median(values)) or max(map(abs, values)) or 1
        self._sign = -1 if track.latest.higher_is_better else 1

    def to_harm(self, value: float) -> float:
        """On which more is always worse."""
        return self._sign * (math.log(value) if self._is_logarithmic else value / self.size)

    def to_value(self, harm: float) -> float:
        signed = self._sign * harm or 0.0  # never a negative zero
        return math.exp(signed) if self._is_logarithmic else signed * self.size


def _make_series(track: Track) -> Series:
    scale, readings = _Scale(track), track.readings.values()
    # The lowest size that two runs in a row kept to, because one low run would inflate the floor.
    sizes = itertools.pairwise(abs(reading.value) for reading in readings)
    least = min(filter(None, map(max, sizes)), default=scale.size)
    floor, digit = track.latest.floor / least, max(each.resolution for each in readings) / least
    return Series(
        runs=np.array(list(track.readings)),
        values=np.array([scale.to_harm(reading.value) for reading in readings]),
        least_change=math.log1p(max(track.tolerance, floor) + digit),
        least_spread=statistics.median(r.error / (abs(r.value) or scale.size) for r in readings),
    )


def _is_one_more_lone_run(track: Track, levels: Levels) -> bool:
    """Whether the latest run alone has changed, by no more than single runs have before."""
    if not levels.starts or len(levels.stretches[-1]) > 1:
        return False
    scale, level = _Scale(track), levels.stretches[-2].mean()
    heights = [scale.to_harm(track.readings[run].value) - level for run in levels.lone_runs]
    return any(height / (levels.series.values[-1] - level) > 0.5 for height in heights)


def _find_first_run(track: Track, levels: Levels, change: int) -> int:
    """A lone run just before a change is its beginning, if it is nearer to the new level."""
    first = int(levels.series.runs[levels.starts[change]])
    before, after = (stretch.mean() for stretch in levels.stretches[change : change + 2])
    previous = max(run for run in track.readings if run < first)
    harm = _Scale(track).to_harm(track.readings[previous].value)
    is_nearer = abs(harm - after) < abs(harm - before)
    return previous if previous in levels.lone_runs and is_nearer else first


def _find_unmended(changes: Sequence[Change], levels: Levels) -> int | None:
    """The last change if it is a loss, or else a loss that later gains won back only in part."""
    if changes and changes[-1].is_loss:
        return len(changes) - 1
    now = levels.stretches[len(changes)]
    for at, before in enumerate(levels.stretches[: len(changes)]):
        error = levels.spread * math.sqrt(1 / len(before) + 1 / len(now))
        bar = max(levels.series.least_change, UNMENDED_ERRORS * error)
        if changes[at].is_loss and now.mean() - before.mean() > bar:
            return at
    return None


def _judge(track: Track, levels: Levels) -> None:
    series, scale = levels.series, _Scale(track)
    is_doubtful = _is_one_more_lone_run(track, levels)
    starts = levels.starts[:-1] if is_doubtful else levels.starts
    stretches = np.split(series.values, starts)
    means = [float(stretch.mean()) for stretch in levels.stretches]
    track.changes = [
        Change(
            first_run=_find_first_run(track, levels, at),
            before=scale.to_value(means[at]),
            after=scale.to_value(means[at + 1]),
            is_loss=means[at + 1] > means[at],
        )
        for at, start in enumerate(starts)
    ]
    track.lone_runs, track.spread = levels.lone_runs, math.expm1(levels.spread)
    latest, earlier = series.values[-1], stretches[-1][:-1]
    if (unmended := _find_unmended(track.changes, levels)) is not None:
        level = means[unmended]
        track.loss = replace(track.changes[unmended], after=track.changes[-1].after)
        track.verdict = "regression" if latest - level > series.least_change else "inconclusive"
    else:
        # Noise excuses only so much. The level is that of the older half, in case the newer half
        # has moved by less than can be proven.
        level = float(np.median(earlier[: (len(earlier) + 1) // 2 + 1])) if len(earlier) else latest
        level = min([level, *(means[at] for at, c in enumerate(track.changes) if c.is_loss)])
        most = max(math.log1p(MOST_WIDENING * track.tolerance), series.least_change)
        track.verdict = "inconclusive" if latest - level > most else "no-worse"
    track.level = scale.to_value(level)


def _list_readings(runs: Sequence[Digest], key: str, metric: str) -> dict[int, Reading]:
    """Those that were measured in the way of the latest."""
    latest = runs[-1].outcomes[key]
    wanted = latest.readings[metric]
    outcomes = ((number, run.outcomes.get(key)) for number, run in enumerate(runs))
    return {
        number: reading
        for number, outcome in outcomes
        if outcome and outcome.method == latest.method
        if (reading := outcome.readings.get(metric))
        if (reading.source, reading.unit) == (wanted.source, wanted.unit)
    }


def follow_figures(runs: Sequence[Digest], tolerance: float) -> list[Track]:
    tracks = [
        Track(
            outcome,
            name,
            _list_readings(runs, key, name),
            outcome.policy.choose_tolerance(tolerance),
        )
        for key, outcome in runs[-1].outcomes.items()
        for name in outcome.readings
    ]
    judged = [track for track in tracks if not track.runs_needed]
    for track, levels in zip(judged, find_levels(list(map(_make_series, judged))), strict=True):
        _judge(track, levels)
    return tracks
