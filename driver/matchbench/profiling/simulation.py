"""Replays a profile's call traces through a library's structures, with src/calls/replay_calls.c."""

import json
import subprocess
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from matchbench.errors import DriverError, InputError, UnsupportedError
from matchbench.profiling.profile import Process, Profile
from matchbench.profiling.structures import Matching

Site = tuple[str, str]  # its role, and PROGRAM+OFFSET


@dataclass(frozen=True)
class SimulatedRank:
    process: Process
    searches: int
    posted_entries: int
    unexpected_entries: int
    max_depth: int
    time_ns: float
    in_missed_probes_ns: float
    covered_ns: int  # of its run, before the first trace of its job stopped
    busiest_row: int
    marked: list[list[int]]  # for each of a benchmark's trials: posted entries and greatest depth

    @property
    def entries(self) -> int:
        return self.posted_entries + self.unexpected_entries


@dataclass(frozen=True)
class Simulation:
    ranks: list[SimulatedRank]  # in the order of the profile's processes
    sites: dict[Site, float]  # the nanoseconds that each is to blame for
    messages: int
    never_received: int
    found_too_soon: int


def list_jobs(profile: Profile) -> list[list[Process]]:
    """Each one's processes by rank. Without a sender's trace, its messages would go unseen."""
    jobs: dict[str, list[Process]] = {}
    for process in profile.processes:
        if process.calls:
            jobs.setdefault(process.calls.job, []).append(process)
    if not jobs:
        raise UnsupportedError("the profile has no call trace, which profile --trace records")
    missing = sum(max(job[0].ranks - len(job), 0) for job in jobs.values())
    if missing := missing or sum(not process.calls for process in profile.processes):
        raise UnsupportedError(f"{missing} of the ranks left no call trace")
    return list(jobs.values())


def _replay(replayer: Path, folder: Path, plan: dict[str, Any]) -> dict[str, Any]:
    done = subprocess.run(
        [replayer.absolute()],
        input=json.dumps(plan),
        cwd=folder,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        error = InputError if done.returncode == InputError.status else DriverError
        raise error(f"{folder}: {done.stderr.strip() or 'the replay was killed'}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def simulate(
    profile: Profile, folder: Path, replayer: Path, matching: Matching, change: str = ""
) -> Simulation:
    """`change` is one of MB_CHANGE_NAMES: what the programmer is supposed to have done."""
    ranks: dict[int, SimulatedRank] = {}
    sites: dict[Site, float] = {}
    totals: Counter[str] = Counter()
    for job in list_jobs(profile):
        traces = [process.calls.path for process in job if process.calls]
        result = _replay(replayer, folder, {"traces": traces, "change": change, **asdict(matching)})
        for process, figures in zip(job, result.pop("ranks"), strict=True):
            ranks[id(process)] = SimulatedRank(process, **figures)
        for site in result.pop("sites"):
            key = (site["role"], site["name"])
            sites[key] = sites.get(key, 0) + site["time_ns"]
        totals.update(result)
    return Simulation([ranks[id(process)] for process in profile.processes], sites, **totals)


@dataclass(frozen=True)
class Replays:
    """A profile as it ran, and a way to replay it otherwise."""

    profile: Profile
    folder: Path
    replayer: Path
    matching: Matching

    def simulate(self, matching: Matching, change: str) -> Simulation:
        return simulate(self.profile, self.folder, self.replayer, matching, change)

    @cached_property
    def as_it_ran(self) -> Simulation:
        return self.simulate(self.matching, "")
