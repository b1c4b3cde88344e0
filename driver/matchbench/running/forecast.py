"""What a run will do and how long it will take, said before it starts."""

import os
import random
import shlex
import statistics
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.analysis import intervals
from matchbench.analysis.effects import PASS_ALPHA
from matchbench.errors import say
from matchbench.running import turns
from matchbench.running.job import Batch, Group, Job
from matchbench.running.pairing import Slot
from matchbench.stacks.launchers import MPIRUN
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.site import Site
from matchbench.stacks.stopwatch import SuspendedError
from matchbench.units import format_duration

PILOT_SECONDS = 8  # after which no further launch is timed
SECONDS_FOR_A_BATCH = 1  # after which no further point of it is timed
LONGEST_TIMING_SECONDS = 5
ASSUMED_START_SECONDS = 1
NOWHERE = Path(os.devnull)


@dataclass(frozen=True)
class Forecast:
    seconds: float
    sentence: str


def warn_if_too_few_launches(job: Job) -> None:
    study, figures = job.study, job.count_figures(job.points)
    to_pass, to_alarm = (
        intervals.count_least_launches(alpha, True, study.stops_early)
        for alpha in (PASS_ALPHA, intervals.FALSE_ALARM_RATE / figures)
    )
    if len(job.variants) > 1 and study.launches < to_alarm:
        what = "give a verdict on" if study.launches < to_pass else "prove a change in any of"
        say(
            f"{study.launches} launch{'es' * (study.launches > 1)} cannot {what} {figures} "
            f"figures; a pass needs {to_pass} or more, and an alarm --launches {to_alarm} or more"
        )


def print_commands(job: Job, out: Path) -> None:
    study = job.study
    runnable = sum(
        not variant.points[place].unsupported for variant in job.variants for place in job.points
    )
    if study.stops_early:
        print("# each command below, until its point is decided, in a shuffled order")
    else:
        total = study.launches * runnable
        print(
            f"# {total} launches: each command below, {study.launches} times, in a shuffled order"
        )
    if any(job.find_launch_key(place) for place in job.points):
        print("# the variants take turns, so in each round one job serves a program's like points")
    for variant in job.variants:
        points = [variant.points[place] for place in job.points]
        probe = f", with the {variant.probe} probe" if variant.probe else ""
        print(f"# variant {variant.name!r} on {variant.stack.version}{probe}")
        for reason in dict.fromkeys(point.unsupported for point in points if point.unsupported):
            print(f"# unsupported: {reason}")
        for point in (point for point in points if not point.unsupported):
            words, _ = variant.spell_launch(job.site, point, study.seed, out / "LAUNCH.jsonl", {})
            settings = variant.spec.env
            if point.ranks:
                settings = variant.list_settings(point.lay_out(job.site), point.threads)
            variables = [f"{name}={value}" for name, value in settings.items()]
            print(shlex.join(["env", *variables, *words] if variables else words))


class _Pilot:
    """Times a random sample of one round, and keeps no result."""

    def __init__(self, job: Job, may_use_site: bool) -> None:
        self._job = job if may_use_site else replace(job, site=Site())
        self._may_use_site, self._mark = may_use_site, {MARK: uuid.uuid4().hex}
        self.starts: list[float] = []  # of jobs that take turns
        self.points: dict[int, float] = {}  # under all variants together
        self.was_cut = False

    def _may_launch(self, slot: Slot) -> bool:
        """Never an outside command, and before a run nothing that could queue or crowd a host."""
        point, launcher = self._job.find_point(slot), self._job.find_variant(slot).launcher
        if point.command or point.unsupported:
            return False
        if self._may_use_site or point.ranks == 0:
            return True
        return launcher.how == MPIRUN and not point.lay_out(self._job.site).is_oversubscribed

    def _time_apart(self, group: Group) -> None:
        job, seconds = self._job, 0.0
        for slot in group:
            words, env = job.find_variant(slot).spell_launch(
                job.site, job.find_point(slot), job.study.seed, NOWHERE, self._mark
            )
            outcome = run_launch(words, env, None, NOWHERE, LONGEST_TIMING_SECONDS)
            if outcome.status:
                return
            self.was_cut |= outcome.status is None
            seconds += outcome.seconds
        self.points[group[0].point] = seconds

    def _time_in_turns(self, groups: list[Group]) -> None:
        job, began = self._job, time.monotonic()
        invocations = {
            slot.variant: job.find_variant(slot).spell_live_job(
                job.site, job.find_point(slot), self._mark
            )
            for slot in groups[0]
        }
        with turns.start_jobs(invocations, LONGEST_TIMING_SECONDS) as jobs:
            start, seconds = time.monotonic() - began, 0.0
            for group in groups:
                arguments = {
                    s.variant: job.find_point(s).spell_arguments(1, NOWHERE) for s in group
                }
                failed = turns.take_turns(jobs, arguments, random.Random(1), LONGEST_TIMING_SECONDS)
                if failed is not None and jobs[failed].outcome.status is not None:
                    return
                self.points[group[0].point] = sum(live.seconds for live in jobs.values())
                if failed is not None:
                    self.was_cut = True
                    return
                seconds += self.points[group[0].point]
                if seconds > SECONDS_FOR_A_BATCH:
                    break
            endings = turns.finish(jobs, LONGEST_TIMING_SECONDS).values()
            self.starts.append(start + sum(ending.seconds for ending in endings))

    def run(self, batches: list[Batch]) -> None:
        deadline = time.monotonic() + PILOT_SECONDS
        for batch in batches:
            if time.monotonic() > deadline:
                break
            if not all(map(self._may_launch, batch.groups[0])):
                continue
            with suppress(turns.SharingError, SuspendedError):  # the run itself deals with those
                if batch.in_turns:
                    self._time_in_turns(batch.groups)
                else:
                    self._time_apart(batch.groups[0])

    def estimate(self, batch: Batch) -> float:
        """A point that was not timed counts as the mean of its batch, or failing that of all."""
        places = [group[0].point for group in batch.groups]
        timed = [self.points[place] for place in places if place in self.points]
        each = statistics.mean(timed or self.points.values())
        start = statistics.mean(self.starts or [ASSUMED_START_SECONDS]) if batch.in_turns else 0
        return start + each * len(places)


def make_forecast(job: Job, done: Collection[Slot], may_use_site: bool) -> Forecast:
    """Without `may_use_site`, only the MPI's own launcher is tried, and no other host is named."""
    study, schedule = job.study, job.schedule
    if study.budget is not None:
        end = "every point is decided" if study.stops_early else "its launches are done"
        budget = format_duration(study.budget)
        return Forecast(study.budget, f"This takes its budget of {budget}, or less if {end}.")
    rounds = study.launches * (1 - len(done) / schedule.count_launches())
    batches = job.form_batches(schedule.list_groups(0))
    pilot = _Pilot(job, may_use_site)
    pilot.run(batches)
    if not pilot.points:
        seconds = rounds * len(batches) * len(job.variants) * ASSUMED_START_SECONDS
        return Forecast(
            seconds,
            f"This takes more than {format_duration(seconds)}, if a launch starts in "
            f"{ASSUMED_START_SECONDS} s. No point could be timed here; --budget sets a limit.",
        )
    commands = [batch for batch in batches if job.find_point(batch.groups[0][0]).command]
    seconds = rounds * (sum(map(pilot.estimate, batches)) - sum(map(pilot.estimate, commands)))
    return Forecast(
        seconds,
        f"This takes {'more than' if pilot.was_cut else 'about'} {format_duration(seconds)}, "
        f"estimated by timing {len(pilot.points)} of {len(job.points)} points once"
        f"{'' if may_use_site else ' on this host'}"
        f"{', plus the time of its outside commands' if commands else ''}.",
    )
