"""Checks each launch against what was intended, before its result is kept."""

from dataclasses import dataclass, field
from typing import Any

from matchbench.errors import UnsupportedError
from matchbench.running.arms import Arm
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Slot
from matchbench.running.points import PlannedPoint
from matchbench.stacks import trial
from matchbench.stacks.launchers import places_ranks
from matchbench.stacks.layout import Layout
from matchbench.stacks.placement import Observation, find_mismatch
from matchbench.stacks.site import Site
from matchbench.stacks.trial import TRIAL_RANKS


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
    allows_any_placement: bool
    _started: set[str] = field(default_factory=set)  # the variants that are known to launch
    _command_warnings: dict[tuple[str, int], list[str]] = field(default_factory=dict)

    def _judge_placement(self, arm: Arm, point: PlannedPoint, seen: Observation) -> list[str]:
        """Returns the warnings for its record."""
        layout = point.lay_out(self.site)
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
        """An outside program cannot say where it ran, so identify_mpi goes first in its place."""
        key, point = (slot.variant, slot.point), arm.points[slot.point]
        if key not in self._command_warnings:
            layout = point.lay_out(self.site)
            ranks = arm.try_launch(layout, point.command.directory if point.command else None)
            if ranks:
                warnings = self._judge_placement(arm, point, trial.observe(ranks))
            else:
                warnings = ["the placement is unknown: the launcher hid the trial's output"]
            self._command_warnings[key] = warnings
        return self._command_warnings[key]

    def check_benchmark(self, arm: Arm, point: PlannedPoint, run: Record) -> list[str]:
        """Returns the warnings for its record."""
        if point.ranks == 0:
            return []
        _check_library(arm, point, run["environment"])
        warnings = self._judge_placement(arm, point, Observation.of(run["environment"]))
        self._started.add(arm.variant.name)
        return warnings
