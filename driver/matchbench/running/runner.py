"""Runs a study's launches, keeps their results, and resumes where an earlier run stopped."""

import os
import shlex
import signal
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from tqdm import tqdm

from matchbench.analysis.intervals import count_least_pairs
from matchbench.errors import InputError, UnsupportedError, say
from matchbench.files import locked, require_room
from matchbench.running import outcomes
from matchbench.running.arms import Arm
from matchbench.running.continuity import Continuity
from matchbench.running.definition import define_job
from matchbench.running.folder import ResultFolder, open_folder
from matchbench.running.inspection import Inspector
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Schedule, Slot, run_paired
from matchbench.running.study import Study
from matchbench.stacks.processes import MARK, Outcome, end_marked_processes, run_launch
from matchbench.stacks.site import Site
from matchbench.stacks.stopping import StoppedError, stop_on_signals

LOCK_PATIENCE = 8
ROOM_FOR_A_LAUNCH = 64 << 10


@dataclass(frozen=True)
class Job:
    """A study, ready to run here."""

    study: Study
    arms: list[Arm]
    points: list[int]  # the places of those that --only has selected
    site: Site

    @property
    def schedule(self) -> Schedule:
        names = [arm.variant.name for arm in self.arms]
        return Schedule(names, self.study.launches, self.points, self.study.seed)


def warn_if_too_few_launches(job: Job) -> None:
    comparisons = sum(job.arms[0].points[place].gated_metrics for place in job.points)
    least = count_least_pairs(comparisons)
    if len(job.arms) > 1 and job.study.launches < least:
        say(
            f"{job.study.launches} launches cannot give a verdict on {comparisons} figures; "
            f"that needs --launches {least} or more"
        )


def print_commands(job: Job, out: Path) -> None:
    study = job.study
    runnable = sum(not arm.points[place].unsupported for arm in job.arms for place in job.points)
    total = study.launches * runnable
    print(f"# {total} launches: each command below, {study.launches} times, in a shuffled order")
    for arm in job.arms:
        points = [arm.points[place] for place in job.points]
        probe = f", with the {arm.probe} probe" if arm.probe else ""
        print(f"# variant {arm.variant.name!r} on {arm.stack.version}{probe}")
        for reason in dict.fromkeys(point.unsupported for point in points if point.unsupported):
            print(f"# unsupported: {reason}")
        for point in (point for point in points if not point.unsupported):
            words, _ = arm.spell_launch(job.site, point, study.seed, out / "LAUNCH.jsonl", {})
            settings = arm.variant.env
            if point.ranks:
                layout = job.site.lay_out(point.ranks, point.threaded)
                settings = arm.launcher.list_controls(layout) | settings
            variables = [f"{name}={value}" for name, value in settings.items()]
            print(shlex.join(["env", *variables, *words] if variables else words))


@dataclass
class Runner:
    job: Job
    folder: ResultFolder
    inspector: Inspector
    continuity: Continuity
    lock: int
    winding_down: bool = False

    def _wind_down(self, _number: int, _frame: FrameType | None) -> None:
        self.winding_down = True

    def _start(self, arm: Arm, slot: Slot) -> tuple[Outcome, dict[str, str]]:
        """Also returns the environment that it ran in."""
        study, folder, point = self.job.study, self.folder, arm.points[slot.point]
        seed, mark = study.seed + slot.round, {MARK: folder.study_id}
        words, env = arm.spell_launch(self.job.site, point, seed, folder.partial(slot), mark)
        cwd = point.command.directory if point.command else None
        outcome = run_launch(words, env, cwd, folder.log(slot), study.timeout, self.lock)
        if outcome.status != 0:
            require_room(folder.path, ROOM_FOR_A_LAUNCH)  # a full disk is not the point's fault
        if outcome.status and "SLURM_JOB_ID" in os.environ:
            time.sleep(1)  # at its time limit Slurm may reach the launch before it reaches us
        return outcome, env

    def _run_benchmark(self, arm: Arm, slot: Slot) -> list[Record]:
        point, partial = arm.points[slot.point], self.folder.partial(slot)
        # A driver that was killed may have left a launch that did finish.
        written, outcome = outcomes.read_partial(partial), Outcome(0, 0)
        if not outcomes.is_complete(written):
            partial.unlink(missing_ok=True)
            outcome, _ = self._start(arm, slot)
            written = outcomes.read_partial(partial)
        if written:
            written[0]["warnings"] += self.inspector.check_benchmark(arm, point, written[0])
        else:
            self.inspector.require_working_launcher(arm, point)
        run, case, end = outcomes.record_benchmark(point, written, outcome, self.folder.log(slot))
        outcomes.explain_missing_depth(point, run, case, arm.why_no_probe)
        return [run, case, end]

    def _measure(self, arm: Arm, slot: Slot) -> list[Record]:
        point = arm.points[slot.point]
        if point.unsupported:
            return outcomes.record_unsupported(point)
        if point.command is None:
            return self._run_benchmark(arm, slot)
        warnings = self.inspector.check_command(arm, slot)
        outcome, env = self._start(arm, slot)
        run, case, end = outcomes.record_command(
            point, point.command, arm.stack.version, env, outcome, self.folder.log(slot)
        )
        run["warnings"] += warnings
        return [run, case, end]

    def _fill(self, slot: Slot) -> None:
        arm = next(arm for arm in self.job.arms if arm.variant.name == slot.variant)
        self.folder.make_room(slot)
        try:
            run, case, end = self._measure(arm, slot)
            if case["status"] == "ok":
                self.continuity.check(slot, run)
        except (InputError, UnsupportedError):
            self.folder.partial(slot).unlink(missing_ok=True)  # or the next run would adopt it
            raise
        run["launch"] = {
            "study": self.folder.study_id,
            "variant": slot.variant,
            "round": slot.round,
            "job": os.environ.get("SLURM_JOB_ID"),
        }
        self.folder.keep(slot, [run, case, end])
        point = arm.points[slot.point]
        if point.unsupported:
            return  # that was said once, before the first launch
        if case["status"] != "ok":
            with tqdm.external_write_mode():
                say(f"{case['status']}: {point.label} under '{slot.variant}': {case['reason']}")
        elif not point.command and "shutdown_trouble" not in run:
            self.folder.log(slot).unlink(missing_ok=True)

    def run(self) -> None:
        stop_on_signals()
        signal.signal(signal.SIGUSR1, self._wind_down)
        end_marked_processes(self.folder.study_id)
        schedule = self.job.schedule
        done = self.folder.find_done(schedule)
        left = schedule.count_launches() - len(done)
        with closing(run_paired(schedule, self._fill, done)) as groups:
            for group in groups:
                left -= len(group)
                if self.winding_down and left:
                    raise StoppedError(signal.SIGUSR1)


def run_study(job: Job, out: Path, allows_any_placement: bool) -> None:
    with locked(out, LOCK_PATIENCE) as lock:
        folder = open_folder(out.resolve(), job.study, job.arms, define_job(job.arms, job.site))
        Runner(
            job, folder, Inspector(job.site, allows_any_placement), Continuity(folder), lock
        ).run()
