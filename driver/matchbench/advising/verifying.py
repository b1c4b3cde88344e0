"""Measures the gain of an engine: the same command under two, in pairs of a random order."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matchbench.advising.advice import SWITCH, set_engine
from matchbench.advising.estimates import WORTHWHILE
from matchbench.analysis.effects import find_ratio
from matchbench.errors import DriverError
from matchbench.profiling.instrument import Instrument
from matchbench.profiling.profile import Profile
from matchbench.profiling.raw import read_processes
from matchbench.running.pairing import Schedule, Slot, run_paired
from matchbench.stacks.processes import MARK, run_launch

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
    profile: Profile,
    instrument: Instrument,
    engine: str,
    folder: Path,
    pairs: int,
    shows_progress: bool = True,
) -> Iterator[float]:
    """For each pair: the run time under `engine`, over that under the profile's."""
    engines = {"before": profile.engine_in_effect, "after": engine}

    def launch(slot: Slot) -> float:
        return _time_launch(profile, instrument, engines[slot.variant], folder)

    schedule = Schedule(list(engines), pairs)
    for seconds in run_paired(schedule, launch, shows_progress=shows_progress and os.isatty(2)):
        yield seconds["after"] / seconds["before"]


def find_gain(ratios: Sequence[float]) -> Gain:
    ratio = find_ratio(ratios)
    return Gain(1 - ratio.estimate, 1 - ratio.high, 1 - ratio.low, len(ratios))


def is_worthwhile(ratios: Sequence[float]) -> bool | None:
    """As in compare, the whole interval must lie on one side. None where it does not."""
    side = find_ratio(ratios).compare_with(1 - WORTHWHILE)
    return None if side == 0 else side < 0


def judge(verdict: str, ratios: Sequence[float]) -> str:
    helps = is_worthwhile(ratios)
    if helps is None:
        return "inconclusive"
    return "agrees" if helps == (verdict == SWITCH) else "disagrees"
