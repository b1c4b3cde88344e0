"""Checks each launch against what was intended, before its result is kept."""

from dataclasses import dataclass, field
from typing import Any

from matchbench.errors import UnsupportedError
from matchbench.running import old_folders
from matchbench.running.arms import Arm
from matchbench.running.definition import find_change
from matchbench.running.folder import ResultFolder, refuse_mixing
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Slot
from matchbench.running.points import PlannedPoint
from matchbench.stacks import trial
from matchbench.stacks.launchers import places_ranks
from matchbench.stacks.layout import Layout
from matchbench.stacks.placement import Observation, find_mismatch, parse_cpus
from matchbench.stacks.site import Site
from matchbench.stacks.trial import TRIAL_RANKS

# What only a running rank can see, and what must not change beneath a folder.
CONDITIONS = ["mpi_library", "pml", "ucx_version", "cpu_model", "compiler", "compiler_flags"]


def _is_placed_by_user(arm: Arm, layout: Layout) -> bool:
    has_option = places_ranks(arm.variant.launcher_args)
    return has_option or bool(arm.launcher.list_controls(layout).keys() & arm.variant.env.keys())


def _check_library(arm: Arm, point: PlannedPoint, environment: dict[str, Any]) -> None:
    """A compute node's search path may lead to another MPI than this host's."""
    seen = " ".join(str(environment.get("mpi_library") or "").split())
    if seen and not " ".join(arm.stack.library.description.split()).startswith(seen):
        raise UnsupportedError(
            f"variant '{arm.variant.name}' is {arm.stack.version}, but {point.benchmark} ran on "
            f"{seen[:80]}; check the modules and LD_LIBRARY_PATH of each host"
        )


@dataclass
class Inspector:
    """A check that fails raises, which stops the study. Nothing of that launch is kept."""

    site: Site
    folder: ResultFolder
    allows_any_placement: bool
    _started: set[str] = field(default_factory=set)  # the variants that are known to launch
    _references: dict[str, Record | None] = field(default_factory=dict)  # a run of each variant
    _command_warnings: dict[tuple[str, int], list[str]] = field(default_factory=dict)

    def _judge_placement(self, arm: Arm, point: PlannedPoint, seen: Observation) -> list[str]:
        """Returns the warnings for its record."""
        layout = self.site.lay_out(point.ranks, point.threaded)
        if len(seen.hosts) != layout.ranks:
            self.require_working_launcher(arm, point)
            raise UnsupportedError(
                f"{arm.launcher.name} gave {point.benchmark} {len(seen.hosts)} ranks, not "
                f"{layout.ranks}; check --launcher and the launcher_args of '{arm.variant.name}'"
            )
        mismatch = find_mismatch(layout, point.threads, arm.launcher, seen)
        if not mismatch:
            return []
        if self.allows_any_placement or _is_placed_by_user(arm, layout):
            return [f"the placement was not the driver's: {mismatch}"]
        raise UnsupportedError(
            f"wrong placement under variant '{arm.variant.name}', so the study stops and that "
            f"launch is not kept: {mismatch}. Look for a setting of this site that overrules "
            f"{arm.launcher.name} (--dry-run prints the command), or accept it with "
            "--any-placement"
        )

    def require_working_launcher(self, arm: Arm, point: PlannedPoint) -> None:
        """After a launch that left no record: was that the point's fault, or the stack's?"""
        if arm.variant.name not in self._started and point.ranks:
            arm.try_launch(self.site.lay_out(min(point.ranks, TRIAL_RANKS), point.threaded))
            self._started.add(arm.variant.name)

    def check_command(self, arm: Arm, slot: Slot) -> list[str]:
        """An outside program cannot say where it ran, so the witness goes first in its place."""
        key, point = (slot.variant, slot.point), arm.points[slot.point]
        if key not in self._command_warnings:
            layout = self.site.lay_out(point.ranks, point.threaded)
            ranks = arm.try_launch(layout, point.command.directory if point.command else None)
            if ranks:
                warnings = self._judge_placement(arm, point, trial.observe(ranks))
            else:
                warnings = ["the placement is unknown: the launcher hid the trial's output"]
            self._command_warnings[key] = warnings
        return self._command_warnings[key]

    def _find_changed_condition(self, old: dict[str, Any], new: dict[str, Any]) -> str:
        names = [name for name in CONDITIONS if name in old and name in new]
        before, after = ({name: str(seen[name]) for name in names} for seen in (old, new))
        for conditions, seen in ((before, old), (after, new)):
            counts = sorted({len(parse_cpus(cpus)) for cpus in seen.get("cpu_sets", [])})
            conditions["the number of CPUs of a rank"] = ", ".join(map(str, counts))
        if self.folder.is_old:
            if old_folders.was_unprimed_on_a_card(old):
                return "release 0.1.0 did not prime the card, so its launches measured other work"
            before |= old_folders.select_comparable_variables(old)
            after |= old_folders.select_comparable_variables(new)
        return find_change(before, after)

    def _compare_with_other_points(self, slot: Slot, new: dict[str, Any]) -> None:
        """For a point's first launch. Points of other sizes may use another transport."""
        if self._references.get(slot.variant) is None:
            self._references[slot.variant] = self.folder.find_any_success(slot.variant)
        old = (self._references[slot.variant] or {}).get("environment", {})
        names = ["mpi_library", "cpu_model"]
        if all(old.get(name) == new.get(name) for name in ("ranks", "thread_level")):
            names += ["pml", "ucx_version"]
        known = [name for name in names if old.get(name) and new.get(name)]
        before, after = ({name: str(seen[name]) for name in known} for seen in (old, new))
        if change := find_change(before, after):
            raise refuse_mixing(self.folder.path, f"under '{slot.variant}', {change}")

    def check_conditions(self, slot: Slot, run: Record, case: Record) -> None:
        """Compares a good launch with the latest good one of its point."""
        earlier = self.folder.find_earlier_success(slot) if case["status"] == "ok" else None
        if earlier is None:
            if case["status"] == "ok":
                self._compare_with_other_points(slot, run["environment"])
            return
        if change := self._find_changed_condition(
            earlier.get("environment", {}), run["environment"]
        ):
            raise refuse_mixing(self.folder.path, f"under '{slot.variant}', {change}")

    def check_benchmark(self, arm: Arm, point: PlannedPoint, run: Record) -> list[str]:
        """Returns the warnings for its record."""
        if point.ranks == 0:
            return []
        _check_library(arm, point, run["environment"])
        warnings = self._judge_placement(arm, point, Observation.of(run["environment"]))
        self._started.add(arm.variant.name)
        return warnings
