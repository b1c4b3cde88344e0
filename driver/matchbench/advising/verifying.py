"""Measures the gain of a remedy: the same command with and without, in pairs of a random order."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.advising.findings import SWITCH, WORTHWHILE, Remedy
from matchbench.advising.recipes import apply_variables, set_engine
from matchbench.advising.remedies import ENGINE
from matchbench.analysis.effects import find_ratio
from matchbench.errors import DriverError
from matchbench.files import read_text
from matchbench.instruments.interface import (
    ENGINE_VARIABLE,
    find_probe_with_every_engine,
    require_probe,
)
from matchbench.profiling.conditions import read_job_conditions, recreate_stack
from matchbench.profiling.profile import Profile
from matchbench.profiling.raw import read_processes
from matchbench.profiling.setups import Setup, find_stack, use_probe, use_tracer
from matchbench.running.pairing import Schedule, Slot, run_paired
from matchbench.stacks import pml
from matchbench.stacks.processes import MARK, run_launch

LEAST_SECONDS, SLOWEST_FACTOR = 600, 10
FOLDER = "verify"  # in the profile's
OUTCOME = "outcome.md"  # of the latest verification, for the report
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


@dataclass(frozen=True)
class Way:
    """One way of running the profile's command."""

    name: str
    words: list[str]
    setup: Setup
    engine: str


def _time_launch(profile: Profile, way: Way, folder: Path) -> float:
    """From MPI's start to its end, so that the launcher's start-up does not dilute the gain."""
    clocks, log = folder.resolve() / "clocks", folder / f"{way.name}.log"
    shutil.rmtree(clocks, ignore_errors=True)
    clocks.mkdir(parents=True)
    limit = max(
        LEAST_SECONDS, SLOWEST_FACTOR * sum(p.seconds for p in profile.processes if not p.rank)
    )
    prepared = way.setup.prepare(way.words, clocks, way.engine, counts=False)
    run_quietly(*prepared, profile.directory, log, limit)
    processes = read_processes(clocks)
    shutil.rmtree(clocks)
    seconds = sum(p.seconds for p in processes if p.rank == 0 and p.finished)
    if seconds == 0:
        raise DriverError(f"the launch was not timed; see {log}")
    # A script can hide the status of a job that died, and the time would then look like a gain.
    finished = sum(p.finished for p in processes)
    expected = max(sum(p.finished for p in profile.processes), len(processes))
    if finished < expected:
        raise DriverError(f"only {finished} of {expected} processes finished; see {log}")
    return seconds


def _compare(
    profile: Profile, before: Way, after: Way, folder: Path, pairs: int, shows_progress: bool
) -> Iterator[float]:
    ways = {"before": before, "after": after}

    def launch(slot: Slot) -> float:
        return _time_launch(profile, ways[slot.variant], folder)

    schedule = Schedule(list(ways), pairs)
    for seconds in run_paired(schedule, launch, shows_progress=shows_progress and os.isatty(2)):
        yield seconds["after"] / seconds["before"]


def measure_ratios(
    profile: Profile,
    setup: Setup,
    engine: str,
    folder: Path,
    pairs: int,
    shows_progress: bool = True,
) -> Iterator[float]:
    """For each pair: the run time under `engine`, over that under the profile's."""
    old = profile.engine_in_effect
    before, after = (
        Way(name, set_engine(profile.command, old, name), setup, name) for name in (old, engine)
    )
    return _compare(profile, before, after, folder, pairs, shows_progress)


def measure_remedy(
    profile: Profile, profile_folder: Path, remedy: Remedy, folder: Path, pairs: int
) -> list[float]:
    """The same, for a remedy that is an engine or another PML."""
    if remedy.name == ENGINE:
        stack = find_stack([], profile.mpicc)
        stack = replace(
            stack, env=stack.env | read_job_conditions(profile, profile_folder).transport
        )
        setup = use_probe(require_probe(profile.pml), profile.command, stack)
        engine = remedy.variables[ENGINE_VARIABLE]
        return list(measure_ratios(profile, setup, engine, folder, pairs))
    # Only the tracer can time both PMLs alike.
    stack = recreate_stack(profile, profile_folder)
    timer = use_tracer(stack, "two PMLs are compared")
    words = apply_variables(profile.command, profile.engine_in_effect, remedy.variables)
    env = stack.env
    if ENGINE_VARIABLE in remedy.variables:
        env = use_probe(find_probe_with_every_engine(), words, stack).env
    old_env, new_env = stack.env | {pml.VARIABLE: profile.pml}, env | remedy.variables
    before = Way(profile.pml, profile.command, replace(timer, env=old_env), "")
    after = Way(new_env[pml.VARIABLE], words, replace(timer, env=new_env), "")
    return list(_compare(profile, before, after, folder, pairs, shows_progress=True))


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


def recall_outcome(profile_folder: Path) -> str:
    """Of the latest verification, or nothing."""
    kept = profile_folder / FOLDER / OUTCOME
    return read_text(kept).strip() if kept.is_file() else ""
