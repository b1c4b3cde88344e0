"""Checks each launch against what was intended, before its result is kept."""

from dataclasses import dataclass, field
from typing import Any

from matchbench.errors import UnsupportedError
from matchbench.rank_layout import Layout
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Slot
from matchbench.running.points import PlannedPoint
from matchbench.running.variants import PreparedVariant
from matchbench.stacks import trial
from matchbench.stacks.launchers import places_ranks
from matchbench.stacks.placement import Observation, find_mismatch
from matchbench.stacks.site import Site
from matchbench.stacks.trial import TRIAL_RANKS, FailedTrialError

TRIES_TO_START = 5  # a stack that starts at least now and then is judged, and not refused


def _is_placed_by_user(variant: PreparedVariant, layout: Layout) -> bool:
    has_option = places_ranks(variant.spec.launcher_args)
    return has_option or bool(
        variant.launcher.list_controls(layout).keys() & variant.spec.env.keys()
    )


def _check_library(
    variant: PreparedVariant, point: PlannedPoint, environment: dict[str, Any]
) -> None:
    """A compute node's search path may lead to another MPI than this host's."""
    seen = " ".join(str(environment.get("mpi_library") or "").split())
    if seen and not " ".join(variant.stack.library.description.split()).startswith(seen):
        raise UnsupportedError(
            f"variant '{variant.name}' is {variant.stack.version}, but {point.benchmark} ran on "
            f"{seen[:80]}; check the modules and LD_LIBRARY_PATH of each host"
        )


def _try_patiently(variant: PreparedVariant, layout: Layout, directory: str | None = None) -> None:
    """Raises UnsupportedError where the stack never starts."""
    for _ in range(TRIES_TO_START):
        try:
            variant.try_launch(layout, directory)
            return
        except FailedTrialError as error:
            message = str(error)
    raise UnsupportedError(message)


@dataclass
class Inspector:
    """A check that fails raises, which stops the study. Nothing of that launch is kept."""

    site: Site
    allows_any_placement: bool
    _started: set[str] = field(default_factory=set)  # the variants that are known to launch
    _command_warnings: dict[tuple[str, int], list[str]] = field(default_factory=dict)

    def _judge_placement(
        self, variant: PreparedVariant, point: PlannedPoint, seen: Observation
    ) -> list[str]:
        """Returns the warnings for its record."""
        layout = point.lay_out(self.site)
        if len(seen.hosts) != layout.ranks:
            self.require_working_launcher(variant, point)
            raise UnsupportedError(
                f"{variant.launcher.name} gave {point.benchmark} {len(seen.hosts)} ranks, not "
                f"{layout.ranks}; check --launcher and the launcher_args of '{variant.name}'"
            )
        mismatch = find_mismatch(layout, point.threads, variant.launcher, seen)
        if not mismatch:
            return []
        if self.allows_any_placement or _is_placed_by_user(variant, layout):
            return [f"the placement was not the driver's: {mismatch}"]
        raise UnsupportedError(
            f"wrong placement under variant '{variant.name}', so the study stops and that "
            f"launch is not kept: {mismatch}. Look for a setting of this site that overrules "
            f"{variant.launcher.name} (--dry-run prints the command), or accept it with "
            "--any-placement"
        )

    def require_working_launcher(self, variant: PreparedVariant, point: PlannedPoint) -> None:
        """After a launch that left no record: was that the point's fault, or the stack's?"""
        if variant.name in self._started or not point.ranks:
            return
        _try_patiently(variant, self.site.lay_out(min(point.ranks, TRIAL_RANKS), point.threaded))
        self._started.add(variant.name)

    def check_command(self, variant: PreparedVariant, slot: Slot) -> list[str]:
        """An outside program cannot say where it ran, so identify_mpi goes first in its place.

        Raises FailedTrialError where that did not start, though the stack can.
        """
        key, point = (slot.variant, slot.point), variant.points[slot.point]
        if key not in self._command_warnings:
            layout = point.lay_out(self.site)
            directory = point.command.directory if point.command else None
            try:
                ranks = variant.try_launch(layout, directory)
            except FailedTrialError:
                _try_patiently(variant, layout, directory)
                raise
            if ranks:
                warnings = self._judge_placement(variant, point, trial.observe(ranks))
            else:
                warnings = ["the placement is unknown: the launcher hid the trial's output"]
            self._command_warnings[key] = warnings
        return self._command_warnings[key]

    def check_benchmark(
        self, variant: PreparedVariant, point: PlannedPoint, run: Record
    ) -> list[str]:
        """Returns the warnings for its record."""
        if point.ranks == 0:
            return []
        _check_library(variant, point, run["environment"])
        warnings = self._judge_placement(variant, point, Observation.of(run["environment"]))
        self._started.add(variant.name)
        return warnings
