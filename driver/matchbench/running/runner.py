"""Runs a study round by round, stops when it is decided, and resumes where it was stopped."""

import math
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import FrameType

from matchbench.files import locked
from matchbench.reading.folders import read_manifest
from matchbench.running.definition import define_job
from matchbench.running.early_stopping import EarlyStopping
from matchbench.running.folder import ResultFolder, find_done, open_folder
from matchbench.running.inspection import Inspector
from matchbench.running.job import Job
from matchbench.running.launching import Filler
from matchbench.running.pairing import Slot, open_progress_bar
from matchbench.stacks.load import describe_busy_host
from matchbench.stacks.processes import end_marked_processes
from matchbench.stacks.stopping import StoppedError, stop_on_signals

LOCK_PATIENCE = 8
BUDGET_BAR = "{percentage:3.0f}%|{bar}| of the budget [{elapsed}{postfix}]"


class Runner:
    def __init__(self, job: Job, folder: ResultFolder, tolerance: float) -> None:
        self._job, self._budget = job, job.study.budget or math.inf
        self._done = find_done(folder.path, job.schedule)
        self._early_stopping = (
            EarlyStopping(job, folder, tolerance) if job.study.stops_early else None
        )
        self._winding_down = False
        self._started = time.monotonic()
        if self._early_stopping:
            for slot in self._done:
                self._early_stopping.take_note(slot)
            self._bar = open_progress_bar(self._budget, bar_format=BUDGET_BAR)
        else:
            total = job.schedule.count_launches()
            self._bar = open_progress_bar(total, initial=len(self._done), unit="launch")

    def wind_down(self, _number: int, _frame: FrameType | None) -> None:
        self._winding_down = True

    def _find_time_spent(self) -> float:
        return min(time.monotonic() - self._started, self._budget)

    def should_stop(self) -> bool:
        return self._winding_down or self._find_time_spent() >= self._budget

    def take_note(self, slot: Slot) -> None:
        self._done.add(slot)
        if self._early_stopping:
            self._early_stopping.take_note(slot)
        self._bar.update(self._find_time_spent() - self._bar.n if self._early_stopping else 1)

    def _list_open(self) -> list[int]:
        if self._early_stopping is None:
            return self._job.points
        points = self._early_stopping.list_open()
        self._bar.set_postfix_str(f"{len(points)} of {len(self._job.points)} points open", False)
        return points

    def _run_rounds(self, filler: Filler) -> bool:
        """Whether nothing is left to do."""
        points, judged = self._list_open(), len(self._done)
        for number in range(self._job.study.launches):
            if len(self._done) > judged:  # a resumed run passes many rounds that are already done
                points, judged = self._list_open(), len(self._done)
            if not points:
                break
            groups = replace(self._job.schedule, points=points).list_groups(number)
            undone = ([slot for slot in group if slot not in self._done] for group in groups)
            for batch in self._job.form_batches(filter(None, undone)):
                filler.fill(batch)
                if not self._done.issuperset(batch.groups[-1]):
                    return not self._list_open()
        return True

    def run(self, filler: Filler) -> None:
        with self._bar:
            is_finished = self._run_rounds(filler)
        if not is_finished and self._winding_down:
            raise StoppedError(signal.SIGUSR1)
        if not is_finished:
            unmeasured = len(set(self._job.points) - {slot.point for slot in self._done})
            gap = f", and {unmeasured} of the points have had no launch" if unmeasured else ""
            print(f"The budget is spent{gap}. The same command goes on from here.", file=sys.stderr)


def _end_orphans(out: Path) -> None:
    """Open MPI's launcher can hang for ever if its driver is killed while the job starts."""
    if manifest := read_manifest(out):
        end_marked_processes(manifest["id"])


def run_study(
    job: Job,
    out: Path,
    allows_any_placement: bool,
    tolerance: float,
    afterwards: Callable[[Filler], None],
) -> None:
    """`afterwards` runs once the timed launches are over, while the folder is still locked."""
    with locked(out, LOCK_PATIENCE, lambda: _end_orphans(out)) as lock:
        folder = open_folder(out.resolve(), job, define_job(job.variants, job.site))
        stop_on_signals()
        end_marked_processes(folder.study_id)
        warnings = describe_busy_host()
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        runner = Runner(job, folder, tolerance)
        signal.signal(signal.SIGUSR1, runner.wind_down)
        inspector = Inspector(job.site, allows_any_placement)
        filler = Filler(
            job, folder, inspector, lock, warnings, runner.take_note, runner.should_stop
        )
        runner.run(filler)
        afterwards(filler)
