"""Turns a finished launch into its records, checks them, and puts them into the folder."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tqdm import tqdm

from matchbench.errors import InputError, UnsupportedError, say
from matchbench.files import require_room
from matchbench.running import outcomes
from matchbench.running.continuity import Continuity
from matchbench.running.folder import ResultFolder
from matchbench.running.inspection import Inspector
from matchbench.running.job import Job
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Slot
from matchbench.schedulers.interface import find_allocation
from matchbench.stacks.processes import Outcome

ROOM_FOR_A_LAUNCH = 64 << 10


def interject(message: str) -> None:
    with tqdm.external_write_mode():
        say(message)


@dataclass
class Keeper:
    job: Job
    folder: ResultFolder
    inspector: Inspector
    warnings: list[str]  # for every record
    on_kept: Callable[[Slot], None]

    def __post_init__(self) -> None:
        self._continuity = Continuity(self.folder)

    def _rule_out_other_causes(self, outcome: Outcome) -> None:
        """Of a launch that went wrong, before its point is blamed."""
        if outcome.status != 0:
            require_room(self.folder.path, ROOM_FOR_A_LAUNCH)
        if outcome.status and find_allocation().job:
            time.sleep(1)  # at its time limit a scheduler may reach the launch before us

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
            interject(f"{case['status']}: {point.label} under '{slot.variant}': {case['reason']}")
        elif not point.command and "shutdown_trouble" not in run:
            self.folder.log(slot).unlink(missing_ok=True)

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

    def keep_benchmark(self, slot: Slot, outcome: Outcome, turn_count: int = 0) -> None:
        self._rule_out_other_causes(outcome)
        try:
            records = self._read_benchmark(slot, outcome)
        except (InputError, UnsupportedError):
            self.folder.partial(slot).unlink(missing_ok=True)  # or the next run would adopt it
            raise
        self._keep(slot, records, turn_count, outcome.seconds)

    def keep_command(
        self, slot: Slot, outcome: Outcome, env: Mapping[str, str], warnings: list[str]
    ) -> None:
        self._rule_out_other_causes(outcome)
        point, library = self.job.find_point(slot), self.job.find_variant(slot).stack.version
        variants, log = self.job.study.variants, self.folder.log(slot)
        records = outcomes.record_command(point, variants, library, env, outcome, log)
        records[0]["warnings"] += warnings
        if records[1]["status"] == "ok":
            self._continuity.check(slot, records[0])
        self._keep(slot, records)

    def keep_without_figures(self, slot: Slot, status: str, reason: str) -> None:
        self._keep(slot, outcomes.record_without_launch(self.job.find_point(slot), status, reason))
