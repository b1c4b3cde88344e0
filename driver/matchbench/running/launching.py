"""Fills a study's slots, by separate launches or by turns, and keeps each result."""

import random
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from tqdm import tqdm

from matchbench.errors import InputError, UnsupportedError, say
from matchbench.files import naming, require_room
from matchbench.running import outcomes, turns
from matchbench.running.continuity import Continuity
from matchbench.running.folder import ResultFolder
from matchbench.running.inspection import Inspector
from matchbench.running.job import Batch, Group, Job
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Slot
from matchbench.running.turns import CrashAtStartError, FailedStartError, LiveJob, SharingError
from matchbench.schedulers.interface import find_allocation
from matchbench.stacks.processes import MARK, Outcome, run_launch

ROOM_FOR_A_LAUNCH = 64 << 10
LONGEST_START_SECONDS = 120  # after which a launcher is taken to be waiting for the other jobs
SUCCESS = Outcome(0, 0)


def _interject(message: str) -> None:
    with tqdm.external_write_mode():
        say(message)


@dataclass
class Filler:
    job: Job
    folder: ResultFolder
    inspector: Inspector
    lock: int
    warnings: list[str]  # for every record
    on_kept: Callable[[Slot], None]
    should_stop: Callable[[], bool]  # asked between points
    _unsharable: set[Hashable] = field(default_factory=set)  # the keys of their launches

    def __post_init__(self) -> None:
        self._continuity, self._mark = Continuity(self.folder), {MARK: self.folder.study_id}

    def _rule_out_other_causes(self, outcome: Outcome) -> None:
        """Of a launch that went wrong, before its point is blamed."""
        if outcome.status != 0:
            require_room(self.folder.path, ROOM_FOR_A_LAUNCH)
        if outcome.status and find_allocation().job:
            time.sleep(1)  # at its time limit a scheduler may reach the launch before it reaches us

    def _launch(self, slot: Slot) -> tuple[Outcome, dict[str, str]]:
        """Also returns the environment that it ran in."""
        job, folder, point = self.job, self.folder, self.job.find_point(slot)
        words, env = job.find_variant(slot).spell_launch(
            job.site, point, job.study.seed + slot.round, folder.partial(slot), self._mark
        )
        cwd = point.command.directory if point.command else None
        outcome = run_launch(words, env, cwd, folder.log(slot), job.study.timeout, self.lock)
        self._rule_out_other_causes(outcome)
        return outcome, env

    def _read_benchmark(self, slot: Slot, outcome: Outcome) -> list[Record]:
        variant, point = self.job.find_variant(slot), self.job.find_point(slot)
        written = outcomes.read_partial(self.folder.partial(slot))
        if written:
            written[0]["warnings"] += self.inspector.check_benchmark(variant, point, written[0])
        else:
            self.inspector.require_working_launcher(variant, point)
        run, case, end = outcomes.record_benchmark(point, written, outcome, self.folder.log(slot))
        outcomes.explain_missing_depth(point, run, case, variant.why_no_probe)
        if case["status"] == "ok":
            self._continuity.check(slot, run)
        return [run, case, end]

    def _keep(
        self, slot: Slot, records: list[Record], turn_count: int = 0, seconds: float = 0
    ) -> None:
        run, case, _ = records
        run["warnings"] += self.warnings
        run["launch"] = {
            "study": self.folder.study_id,
            "variant": slot.variant,
            "round": slot.round,
            "job": find_allocation().job,
            "turns": turn_count,
            "stops_early": self.job.study.stops_early,
            "seconds": seconds if seconds and not turn_count else None,
        }
        self.folder.keep(slot, records)
        self.on_kept(slot)
        point = self.job.find_point(slot)
        if point.unsupported:
            return  # that was said once, before the first launch
        if case["status"] != "ok":
            _interject(f"{case['status']}: {point.label} under '{slot.variant}': {case['reason']}")
        elif not point.command and "shutdown_trouble" not in run:
            self.folder.log(slot).unlink(missing_ok=True)

    def _keep_benchmark(self, slot: Slot, outcome: Outcome, turn_count: int = 0) -> None:
        try:
            records = self._read_benchmark(slot, outcome)
        except (InputError, UnsupportedError):
            self.folder.partial(slot).unlink(missing_ok=True)  # or the next run would adopt it
            raise
        self._keep(slot, records, turn_count, outcome.seconds)

    def _fill_apart(self, slot: Slot) -> None:
        variant, point = self.job.find_variant(slot), self.job.find_point(slot)
        partial = self.folder.partial(slot)
        self.folder.make_room(slot)
        if point.unsupported:
            self._keep(slot, outcomes.record_unsupported(point))
        elif point.command:
            warnings = self.inspector.check_command(variant, slot)
            outcome, env = self._launch(slot)
            records = outcomes.record_command(
                point, point.command, variant.stack.version, env, outcome, self.folder.log(slot)
            )
            records[0]["warnings"] += warnings
            if records[1]["status"] == "ok":
                self._continuity.check(slot, records[0])
            self._keep(slot, records)
        elif outcomes.is_complete(outcomes.read_partial(partial)):
            self._keep_benchmark(slot, SUCCESS)  # it finished as an earlier driver was killed
        else:
            partial.unlink(missing_ok=True)
            self._keep_benchmark(slot, self._launch(slot)[0])

    def _discard(self, group: Group) -> None:
        for slot in group:
            self.folder.partial(slot).unlink(missing_ok=True)

    def _take_turns(self, jobs: Mapping[str, LiveJob], group: Group) -> str | None:
        study, arguments = self.job.study, {}
        self._discard(group)
        for slot in group:
            self.folder.make_room(slot)
            arguments[slot.variant] = self.job.find_point(slot).spell_arguments(
                study.seed + slot.round, self.folder.partial(slot)
            )
        shuffler = random.Random(f"{study.seed}/{group[0].round}/{group[0].point}")
        return turns.take_turns(jobs, arguments, shuffler, study.timeout)

    def _keep_turns(self, slot: Slot, job: LiveJob, outcome: Outcome) -> None:
        if outcome is not SUCCESS:
            self._rule_out_other_causes(outcome)
            with naming(self.folder.log(slot)):
                self.folder.log(slot).write_bytes(job.said)
        self._keep_benchmark(slot, outcome, job.turns)

    def _serve(self, waiting: list[Group]) -> Group:
        """Starts one job of each variant, and takes groups off the list as they are measured.

        A failure ends all the jobs. It then returns the other variants' slots of that point.
        """
        site, limit = self.job.site, self.job.study.timeout
        invocations = {
            slot.variant: self.job.find_variant(slot).spell_live_job(
                site, self.job.find_point(slot), self._mark
            )
            for slot in waiting[0]
        }
        with turns.start_jobs(invocations, min(limit, LONGEST_START_SECONDS), self.lock) as jobs:
            while True:
                failed = self._take_turns(jobs, waiting[0])
                group = waiting.pop(0)
                if failed is not None:
                    return self._keep_failure(group, failed, jobs[failed])
                # Trouble at shut-down goes into the record of the last point.
                is_last = not waiting or self.should_stop()
                endings = turns.finish(jobs, limit) if is_last else {}
                try:
                    for slot in group:
                        self._keep_turns(
                            slot, jobs[slot.variant], endings.get(slot.variant, SUCCESS)
                        )
                except (InputError, UnsupportedError):
                    self._discard(group)
                    raise
                if is_last:
                    return []

    def _serve_patiently(self, waiting: list[Group]) -> Group:
        try:
            return self._serve(waiting)
        except FailedStartError as error:
            self.warnings.append(f"jobs had to be started twice: {error}")
            return self._serve(waiting)

    def _keep_failure(self, group: Group, variant: str, job: LiveJob) -> Group:
        """Returns the other variants' slots."""
        (slot,) = (slot for slot in group if slot.variant == variant)
        self.folder.make_room(slot)
        self._keep_turns(slot, job, job.outcome)
        return [other for other in group if other != slot]

    def fill(self, batch: Batch) -> None:
        waiting, first = list(batch.groups), batch.groups[0][0]
        key = self.job.find_launch_key(first.point)
        while waiting and not self.should_stop():
            if not batch.in_turns or key in self._unsharable:
                for slot in waiting.pop(0):
                    self._fill_apart(slot)
                continue
            why_apart = ""
            try:
                rest = self._serve_patiently(waiting)
            except CrashAtStartError as crash:
                self._discard(waiting[0])
                rest = self._keep_failure(waiting.pop(0), crash.variant, crash.job)
            except SharingError as error:
                self._unsharable.add(key)
                name = self.job.find_point(first).benchmark
                why_apart = f"{name} runs in separate launches, which are noisier: {error}"
                self.warnings.append(why_apart)
                rest = waiting.pop(0)
            self._discard(rest)
            for slot in rest:
                self._fill_apart(slot)
            if why_apart:  # only now, because a stack that cannot launch at all has its own message
                _interject(why_apart)
