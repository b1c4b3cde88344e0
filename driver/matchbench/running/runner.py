"""Runs a study round by round, stops when it is decided, and resumes where it was stopped."""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import FrameType

from matchbench.files import locked
from matchbench.reading.manifest import read_manifest
from matchbench.reading.settings import Settings
from matchbench.running.budget import LEAST_SECONDS, Budget
from matchbench.running.definition import define_job
from matchbench.running.early_stopping import EarlyStopping
from matchbench.running.folder import ResultFolder, find_done, open_folder
from matchbench.running.inspection import Inspector
from matchbench.running.job import Job
from matchbench.running.keeping import Keeper
from matchbench.running.launching import Filler
from matchbench.running.outcomes import read_success
from matchbench.running.pairing import Slot, open_progress_bar
from matchbench.running.variants import check_names, require_provider, take_inventories
from matchbench.stacks.load import describe_busy_host
from matchbench.stacks.processes import end_marked_processes
from matchbench.stacks.stopping import StoppedError, stop_on_signals

LOCK_PATIENCE = 8
BUDGET_BAR = "{percentage:3.0f}%|{bar}| of the budget [{elapsed}{postfix}]"
MOST_ROUNDS_OF_PURSUIT = 20  # an alarm needs about 13, unless the launches disagree


class Runner:
    def __init__(
        self, job: Job, folder: ResultFolder, tolerance: float, deadline: float | None = None
    ) -> None:
        """With a deadline, on the monotonic clock, it is one step of a search, and shows no bar."""
        self._job, self.budget, self._deadline = job, Budget(job.study.budget), deadline
        is_hidden, self._folder = deadline is not None, folder
        self._done = find_done(folder.path, job.schedule)
        self._early_stopping = (
            EarlyStopping(job, folder, tolerance) if job.study.stops_early else None
        )
        self._winding_down = False
        self._done_before = len(self._done)
        if self._early_stopping:
            for slot in self._done:
                self._early_stopping.take_note(slot)
            self._bar = open_progress_bar(
                self.budget.seconds, bar_format=BUDGET_BAR, disable=is_hidden
            )
        else:
            total = job.schedule.count_launches()
            self._bar = open_progress_bar(
                total, initial=len(self._done), unit="launch", disable=is_hidden
            )

    def wind_down(self, _number: int, _frame: FrameType | None) -> None:
        self._winding_down = True

    def should_stop(self) -> bool:
        """Even the smallest budget gets its first point, or repeated runs would never go on."""
        if self._deadline is not None and time.monotonic() >= self._deadline:
            return True
        has_had_a_try = len(self._done) > self._done_before or self.budget.spent >= LEAST_SECONDS
        return self._winding_down or (self.budget.spent >= self.budget.seconds and has_had_a_try)

    def take_note(self, slot: Slot) -> None:
        self._done.add(slot)
        is_a_try = self._deadline is not None and not self._early_stopping
        if is_a_try and read_success(self._folder.result(slot)) is None:
            # One failure rules it out, and each hang costs a whole time limit.
            self._done |= {replace(slot, round=later) for later in range(self._job.study.launches)}
        if self._early_stopping:
            self._early_stopping.take_note(slot)
        spent = min(self.budget.spent, self.budget.seconds)
        self._bar.update(spent - self._bar.n if self._early_stopping else 1)

    def needs_launches(self, place: int) -> bool:
        if self._early_stopping and place not in self._early_stopping.list_open():
            return False
        done = sum(slot.point == place for slot in self._done)
        return done < self._job.study.launches * len(self._job.variants)

    def _list_open(self, filler: Filler) -> list[int]:
        points = self._early_stopping.list_open() if self._early_stopping else self._job.points
        points = [place for place in points if place not in filler.set_aside]
        if self._early_stopping:
            total = len(self._job.points)
            self._bar.set_postfix_str(f"{len(points)} of {total} points open", False)
        return points

    def _run_round(self, filler: Filler, points: list[int], number: int) -> bool:
        """Whether it got through all those points."""
        groups = replace(self._job.schedule, points=points).list_groups(number)
        undone = ([slot for slot in group if slot not in self._done] for group in groups)
        for batch in self._job.form_batches(filter(None, undone)):
            filler.fill(batch)
            if self.should_stop() and not self._done.issuperset(batch.groups[-1]):
                return False
        return True

    def _pursue_suspects(self, filler: Filler, first: int) -> bool:
        """One alarm decides the verdict, so a likely one gets its rounds ahead of the others."""
        for number in range(first, min(MOST_ROUNDS_OF_PURSUIT, self._job.study.launches)):
            suspects = self._early_stopping.list_suspects() if self._early_stopping else []
            points = [place for place in suspects if place not in filler.set_aside]
            if not points:
                break
            if not self._run_round(filler, points, number):
                return False
        return True

    def _run_rounds(self, filler: Filler) -> bool:
        """Whether nothing is left to do."""
        for number in range(self._job.study.launches):
            points = self._list_open(filler)
            if not points:
                break
            is_whole = self._run_round(filler, points, number)
            if not is_whole or not self._pursue_suspects(filler, number + 1):
                return not self._list_open(filler)
        return True

    def run(self, filler: Filler) -> None:
        with self._bar:
            is_finished = self._run_rounds(filler)
        if not is_finished and self._winding_down:
            raise StoppedError(signal.SIGUSR1)
        if not is_finished and self._deadline is None:
            unmeasured = len(set(self._job.points) - {slot.point for slot in self._done})
            gap = f", and {unmeasured} of the points have had no launch" if unmeasured else ""
            print(f"The budget is spent{gap}. The same command goes on from here.", file=sys.stderr)


def _end_orphans(out: Path) -> None:
    """Open MPI's launcher can hang for ever if its driver is killed while the job starts."""
    if manifest := read_manifest(out):
        end_marked_processes(manifest["id"])


@contextmanager
def _open(
    job: Job,
    out: Path,
    allows_any_placement: bool,
    tolerance: float,
    settings: Mapping[str, Settings],
    deadline: float | None = None,
) -> Iterator[tuple[Runner, Filler]]:
    with locked(out, LOCK_PATIENCE, lambda: _end_orphans(out)) as lock:
        # The steps of a search are checked once, against their study.
        definition = define_job(job.variants, job.site) if deadline is None else {}
        folder = open_folder(out.resolve(), job, definition, settings)
        stop_on_signals()
        end_marked_processes(folder.study_id)
        warnings = describe_busy_host() if deadline is None else []
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        runner = Runner(job, folder, tolerance, deadline)
        signal.signal(signal.SIGUSR1, runner.wind_down)
        inspector = Inspector(job.site, allows_any_placement)
        keeper = Keeper(job, folder, inspector, warnings, runner.take_note)
        folder.forget_cuts(job.points)
        yield (
            runner,
            Filler(
                job, folder, keeper, lock, runner.budget, runner.should_stop, runner.needs_launches
            ),
        )


def run_study(
    job: Job,
    out: Path,
    allows_any_placement: bool,
    tolerance: float,
    afterwards: Callable[[Filler], None],
) -> None:
    """`afterwards` runs once the timed launches are over, while the folder is still locked."""
    inventories = take_inventories(job.variants, job.site)
    require_provider(job.study.provider, job.variants, inventories)
    check_names(job.variants, inventories)
    settings = {name: inventory.settings for name, inventory in inventories.items()}
    with _open(job, out, allows_any_placement, tolerance, settings) as (runner, filler):
        runner.run(filler)
        afterwards(filler)


def run_quietly(
    job: Job, out: Path, allows_any_placement: bool, tolerance: float, deadline: float
) -> None:
    """One step of a search, which stops at the deadline."""
    with _open(job, out, allows_any_placement, tolerance, {}, deadline) as (runner, filler):
        runner.run(filler)
