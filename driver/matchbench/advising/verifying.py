"""Measures the gain of an engine: the same command under two, in pairs of a random order."""

import math
import random
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from matchbench.advising.advice import SWITCH, set_engine
from matchbench.advising.estimates import WORTHWHILE
from matchbench.analysis.intervals import FALSE_ALARM_RATE, paired_interval
from matchbench.errors import DriverError
from matchbench.profiling.instrument import Instrument
from matchbench.profiling.model import Profile
from matchbench.profiling.raw import read_processes
from matchbench.running.processes import MARK, run_launch

LEAST_SECONDS, SLOWEST_FACTOR = 600, 10
AGREEMENT_STATUS = {"agrees": 0, "disagrees": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Gain:
    """The share of the run time that was saved, with its 95% interval."""

    estimate: float
    low: float
    high: float
    pairs: int


def run_quietly(
    words: Sequence[str], env: Mapping[str, str], cwd: str, log: Path, limit: float
) -> int:
    outcome = run_launch(words, {**env, MARK: uuid.uuid4().hex}, cwd, log, limit)
    if outcome.status != 0:
        end = "passed its time limit" if outcome.status is None else f"exited {outcome.status}"
        raise DriverError(f"a launch {end}; see {log}")
    return 0


def _time_launch(profile: Profile, instrument: Instrument, engine: str, folder: Path) -> float:
    """From MPI's start to its end, so that the launcher's start-up does not dilute the gain."""
    clocks = folder.resolve() / "clocks"
    shutil.rmtree(clocks, ignore_errors=True)
    clocks.mkdir(parents=True)
    words = set_engine(profile.command, profile.engine_in_effect, engine)
    limit = max(
        LEAST_SECONDS, SLOWEST_FACTOR * sum(p.seconds for p in profile.processes if not p.rank)
    )
    prepared = instrument.prepare(words, clocks, engine, counts=False)
    run_quietly(*prepared, profile.directory, folder / f"{engine}.log", limit)
    seconds = sum(p.seconds for p in read_processes(clocks) if p.rank == 0 and p.finished)
    shutil.rmtree(clocks)
    if seconds == 0:
        raise DriverError(f"the probe did not time the launch; see {folder / engine}.log")
    return seconds


def measure_ratios(
    profile: Profile, instrument: Instrument, engine: str, folder: Path
) -> Iterator[float]:
    """Without end: one pair's run time under `engine`, over that under the profile's."""
    engines = [profile.engine_in_effect, engine]
    shuffler = random.Random(1)
    while True:
        seconds = [0.0, 0.0]
        for side in shuffler.sample([0, 1], 2):
            seconds[side] = _time_launch(profile, instrument, engines[side], folder)
        yield seconds[1] / seconds[0]


def find_gain(ratios: Sequence[float]) -> Gain:
    interval = paired_interval(np.log(np.array(ratios)), FALSE_ALARM_RATE)
    ends = (interval.estimate, interval.high, interval.low)
    estimate, low, high = (1 - math.exp(end) for end in ends)
    return Gain(estimate, low, high, len(ratios))


def judge(verdict: str, gain: Gain) -> str:
    """A gain must be real and probably worthwhile. Its absence needs the interval below 5%."""
    if gain.low > 0 and gain.estimate >= WORTHWHILE:
        helps = True
    elif gain.high < WORTHWHILE:
        helps = False
    else:
        return "inconclusive"
    return "agrees" if helps == (verdict == SWITCH) else "disagrees"
