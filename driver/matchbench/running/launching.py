"""Fills a study's slots, by separate launches or by turns."""

import random
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from matchbench.errors import InputError, UnsupportedError
from matchbench.files import naming
from matchbench.running import outcomes, turns
from matchbench.running.budget import Budget
from matchbench.running.folder import ResultFolder
from matchbench.running.job import Batch, Group, Job
from matchbench.running.keeping import Keeper, interject
from matchbench.running.named_files import list_named_files, take_stamps
from matchbench.running.pairing import Slot
from matchbench.running.turns import FailedStartError, Invocation, LiveJob, SharingError
from matchbench.stacks.processes import MARK, Outcome, run_launch
from matchbench.stacks.site import LostHostsError
from matchbench.stacks.stopwatch import SuspendedError
from matchbench.stacks.trial import FailedTrialError

LONGEST_START_SECONDS = 120  # after which a launcher is taken to be waiting for the other jobs
TRIES_TO_START_TOGETHER = 3
# A point that takes this many times as long as it has before is stuck, and not merely slow.
STUCK_FACTOR = 3
SUCCESS = Outcome(0, 0)
SUSPENDED = "the driver was suspended, so the point in progress is measured again"


class OutOfTimeError(Exception):
    """The budget had no more room for a point, which is no failure of that point."""

    def __init__(self, slot: Slot, allowed: float) -> None:
        self.slot, self.allowed = slot, allowed


@dataclass
class Filler:
    job: Job
    folder: ResultFolder
    keeper: Keeper
    lock: int
    budget: Budget
    should_stop: Callable[[], bool]  # asked between points
    needs_launches: Callable[[int], bool]  # whether the point at that place does
    set_aside: set[int] = field(default_factory=set)  # the points that are too slow for this run
    _longest: dict[int, float] = field(default_factory=dict)  # each point's longest round so far

    def __post_init__(self) -> None:
        self._mark = {MARK: self.folder.study_id}

    def _discard(self, group: Group) -> None:
        for slot in group:
            self.folder.partial(slot).unlink(missing_ok=True)

    def _note_duration(self, group: Group, seconds: float) -> None:
        if len(group) == len(self.job.variants):
            place = group[0].point
            self._longest[place] = max(seconds, self._longest.get(place, 0))

    def _raise_if_out_of_time(self, slot: Slot, outcome: Outcome, allowed: float) -> None:
        """Otherwise the launch has failed in its own right."""
        is_cut = outcome.status is None and outcome.seconds < self.job.study.timeout
        if is_cut and allowed < STUCK_FACTOR * self._longest.get(slot.point, allowed):
            raise OutOfTimeError(slot, allowed)

    def _launch(self, slot: Slot, limit: float) -> tuple[Outcome, dict[str, str]]:
        """Also returns the environment that it ran in."""
        job, folder, point = self.job, self.folder, self.job.find_point(slot)
        words, env = job.find_variant(slot).spell_launch(
            job.site, point, job.study.seed + slot.round, folder.partial(slot), self._mark
        )
        cwd = point.command.directory if point.command else None
        before = take_stamps(list_named_files(point.words, cwd)) if cwd else {}
        is_whole = False
        try:
            while True:
                folder.clear_partial(slot)
                outcome = run_launch(words, env, cwd, folder.log(slot), limit, self.lock)
                if not outcome.was_suspended:
                    is_whole = outcome.status == 0
                    return outcome, env
                interject(SUSPENDED)
        finally:
            if cwd:
                after = take_stamps(list_named_files(point.words, cwd))
                folder.note_outputs(slot, before, after, is_whole)

    def _fill_slot(self, slot: Slot, allowed: float, spent: float) -> float:
        """By a launch of its own. Returns the seconds that it took."""
        variant, point = self.job.find_variant(slot), self.job.find_point(slot)
        self.folder.make_room(slot)
        if point.unsupported:
            self.keeper.keep_without_figures(slot, "unsupported", point.unsupported)
            return 0
        written = outcomes.read_partial(self.folder.partial(slot))
        if outcomes.is_complete(written) and not point.times_launch:
            self.keeper.keep_benchmark(slot, SUCCESS)  # it finished as an earlier driver was killed
            return 0
        try:
            warnings = self.keeper.inspector.check_command(variant, slot) if point.command else []
        except FailedTrialError as error:
            self.job.site.require_hosts()
            self.keeper.keep_without_figures(slot, "failed", f"a start failed: {error.cause}")
            return 0
        outcome, env = self._launch(slot, min(self.job.study.timeout, allowed - spent))
        if outcome.status != 0:
            self.job.site.require_hosts()
        self._raise_if_out_of_time(slot, outcome, allowed)
        if point.command:
            self.keeper.keep_command(slot, outcome, env, warnings)
        else:
            self.keeper.keep_benchmark(slot, outcome)
        return outcome.seconds if outcome.status == 0 else 0

    def _fill_first_apart(self, waiting: list[Group]) -> None:
        """If a host is lost meanwhile, the slots that are still empty stay in the list."""
        group, allowed, spent = waiting[0], self.budget.allow_point(), 0.0
        for at, slot in enumerate(group):
            waiting[0] = group[at:]
            spent += self._fill_slot(slot, allowed, spent)
        del waiting[0]
        if spent:
            self._note_duration(group, spent)

    def _take_turns(self, jobs: Mapping[str, LiveJob], group: Group) -> str | None:
        """The variant that failed, if one did."""
        study, arguments, allowed = self.job.study, {}, self.budget.allow_point()
        for slot in group:
            self.folder.clear_partial(slot)
            arguments[slot.variant] = self.job.find_point(slot).spell_arguments(
                study.seed + slot.round, self.folder.partial(slot)
            )
        shuffler = random.Random(f"{study.seed}/{group[0].round}/{group[0].point}")
        failed = turns.take_turns(jobs, arguments, shuffler, study.timeout, allowed)
        if failed is None:
            self._note_duration(group, sum(job.seconds for job in jobs.values()))
            return None
        self.job.site.require_hosts()
        if jobs[failed].outcome.status is None:
            slowest = max(group, key=lambda slot: jobs[slot.variant].seconds)
            self._raise_if_out_of_time(slowest, jobs[slowest.variant].outcome, allowed)
            return slowest.variant  # the time may have run out in the other's turn
        return failed

    def _keep_turns(self, slot: Slot, job: LiveJob, outcome: Outcome) -> None:
        if outcome is not SUCCESS:
            with naming(self.folder.log(slot)):
                self.folder.log(slot).write_bytes(job.said)
        self.keeper.keep_benchmark(slot, outcome, job.turns)

    def _keep_failure(self, group: Group, variant: str, job: LiveJob, outcome: Outcome) -> Group:
        """Returns the other variants' slots."""
        (slot,) = (slot for slot in group if slot.variant == variant)
        self.folder.make_room(slot)
        self._keep_turns(slot, job, outcome)
        return [other for other in group if other != slot]

    def _spell_jobs(self, group: Group) -> dict[str, Invocation]:
        job = self.job
        return {
            slot.variant: job.find_variant(slot).spell_live_job(
                job.site, job.find_point(slot), self._mark
            )
            for slot in group
        }

    @property
    def _start_limit(self) -> float:
        least = LONGEST_START_SECONDS / 4  # a start can be slow however small the budget is
        return min(self.job.study.timeout, LONGEST_START_SECONDS, max(self.budget.share, least))

    def _serve(self, waiting: list[Group], key: Hashable) -> Group:
        """Starts one job of each variant, and takes groups off the list as they are measured.

        A failure ends all the jobs. It then returns the other variants' slots of that point.
        """
        with turns.start_jobs(self._spell_jobs(waiting[0]), self._start_limit, self.lock) as jobs:
            self.job.sharing.known[key] = True
            while True:
                failed = self._take_turns(jobs, waiting[0])
                if failed is not None:
                    job = jobs[failed]
                    return self._keep_failure(waiting.pop(0), failed, job, job.outcome)
                # Trouble at shut-down goes into the record of the last point.
                is_last = len(waiting) == 1 or self.should_stop()
                endings = turns.finish(jobs, self._start_limit) if is_last else {}
                if any(ending.status != 0 for ending in endings.values()):
                    self.job.site.require_hosts()
                group = waiting.pop(0)
                try:
                    for slot in group:
                        outcome = endings.get(slot.variant, SUCCESS)
                        self._keep_turns(slot, jobs[slot.variant], outcome)
                except (InputError, UnsupportedError):
                    self._discard(group)
                    raise
                if is_last:
                    return []

    def _is_own_failure(self, error: FailedStartError, group: Group, key: Hashable) -> bool:
        """Whether the stack is to blame for a failed start, and not the other jobs beside it."""
        if error.is_crash or self.job.sharing.known.get(key):
            return True
        # A job that ended well got no input, and would again. Each try after a hang may hang too.
        tries = {0: 0, None: 1}.get(error.outcome.status, TRIES_TO_START_TOGETHER)
        for _ in range(tries):
            invocations = self._spell_jobs(group)
            with (
                suppress(SharingError, SuspendedError),
                turns.start_jobs(invocations, self._start_limit, self.lock) as jobs,
            ):
                turns.finish(jobs, self._start_limit)
                return True
        return False

    def _fill_in_turns(self, waiting: list[Group], key: Hashable) -> None:
        why_apart = ""
        try:
            rest = self._serve(waiting, key)
        except SharingError as error:
            self.job.site.require_hosts()
            rest = waiting.pop(0)
            self._discard(rest)
            if isinstance(error, FailedStartError) and self._is_own_failure(error, rest, key):
                rest = self._keep_failure(rest, error.variant, error.job, error.outcome)
            else:
                self.job.sharing.known[key] = False
                what = f"{self.job.find_point(rest[0]).benchmark} runs"
                if isinstance(error, FailedStartError):
                    self.job.sharing.has_failed_to_start = True
                    what = "whatever has not yet taken turns runs"
                why_apart = f"{what} in separate launches, which are noisier: {error}"
                self.keeper.warnings.append(why_apart)
        self._discard(rest)
        if rest:
            waiting.insert(0, rest)
            self._fill_first_apart(waiting)
        if why_apart:  # only now, because a stack that cannot launch at all has its own message
            interject(why_apart)

    def _cut_short(self, error: OutOfTimeError) -> None:
        slot, label = error.slot, self.job.find_point(error.slot).label
        self._discard([Slot(each.name, slot.point, slot.round) for each in self.job.variants])
        if error.allowed < self.budget.share:
            interject(f"the budget ran out during {label}, which is cut short")
            return
        note = self.budget.describe_cut(label, slot.variant)
        interject(f"going on without {note}")
        self.set_aside.add(slot.point)
        self.folder.note_cut(slot.point, note)

    def _go_on_without(self, error: LostHostsError) -> None:
        """A point keeps its layout, because on fewer hosts it would be another measurement."""
        interject(f"{error}, so the launch in progress is not kept, and the other hosts go on")
        for place in self.job.points:
            points = [variant.points[place] for variant in self.job.variants]
            needed = max(
                (p.lay_out(self.job.site).hosts_used for p in points if p.ranks), default=0
            )
            if needed > len(self.job.site.survivors) and place not in self.set_aside:
                self.set_aside.add(place)
                if self.needs_launches(place):
                    note = f"{points[0].label}, which needs {needed} hosts, after {error}"
                    interject(f"going on without {note}")
                    self.folder.note_cut(place, note)

    def fill(self, batch: Batch) -> None:
        waiting, key = list(batch.groups), self.job.find_launch_key(batch.groups[0][0].point)
        while waiting := [group for group in waiting if group[0].point not in self.set_aside]:
            if self.should_stop():
                break
            is_whole = len(waiting[0]) == len(self.job.variants)
            try:
                if batch.in_turns and is_whole and self.job.sharing.is_worth_trying(key):
                    self._fill_in_turns(waiting, key)
                else:
                    self._fill_first_apart(waiting)
            except SuspendedError:
                self._discard(waiting[0])
                interject(SUSPENDED)
            except LostHostsError as error:
                self._discard(waiting[0])
                self._go_on_without(error)
            except OutOfTimeError as error:
                self._cut_short(error)
                waiting = [group for group in waiting if group[0].point != error.slot.point]
