"""Each variant made ready to run: its stack found, built and asked for its points."""

from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.errors import InputError, say
from matchbench.running.points import PlannedPoint, Shelf, list_points
from matchbench.running.study import Study
from matchbench.running.study_file import Variant
from matchbench.stacks import trial
from matchbench.stacks.building import Suite
from matchbench.stacks.launchers import Launcher, choose_launcher
from matchbench.stacks.layout import Layout
from matchbench.stacks.openshmem import OpenShmem, try_openshmem
from matchbench.stacks.site import Site
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack
from matchbench.stacks.witness import Rank


@dataclass(frozen=True)
class Arm:
    variant: Variant
    stack: Stack
    launcher: Launcher
    suite: Suite | None  # None where the study names none of its programs
    points: list[PlannedPoint]
    env: dict[str, str]  # the stack's, and later with the probe in it
    probe: str = ""  # the kind that is loaded
    why_no_probe: str = ""
    openshmem: OpenShmem | None = None  # once it has been tried

    def _prepare_environment(self, layout: Layout, threads: int | None) -> dict[str, str]:
        is_crowded = layout.ranks_per_host * (threads or 1) > layout.cpus_per_host
        defaults = {"OMP_WAIT_POLICY": "passive"} if layout.threaded and is_crowded else {}
        # The placement controls win over the shell, as options would. The variant wins over both.
        return defaults | self.env | self.launcher.list_controls(layout) | self.variant.env

    def spell_launch(
        self, site: Site, point: PlannedPoint, seed: int, results: Path, mark: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        words = point.words
        if point.program is not None:
            words = [str(point.program.path), f"--seed={seed}", *words, f"--json={results}"]
        if point.ranks == 0:
            return words, self.env | mark
        launcher = self.launcher
        if point.openshmem and self.openshmem:
            launcher = replace(launcher, program=self.openshmem.launcher, mca=self.openshmem.mca)
        layout = site.lay_out(point.ranks, point.threaded)
        env = self._prepare_environment(layout, point.threads) | mark
        return [*launcher.spell(layout, env, self.variant.launcher_args), *words], env

    def try_launch(self, layout: Layout, directory: str | None = None) -> list[Rank]:
        """Starts the witness as a point of that layout would be started."""
        env = self._prepare_environment(layout, None)
        return trial.try_launch(self.launcher, layout, env, self.variant.launcher_args, directory)


def _request_stack(variant: Variant) -> StackRequest:
    label = f"variant '{variant.name}'"
    return StackRequest(
        variant.mpicc, variant.mpirun, variant.modules, variant.setup, variant.env, label
    )


def prepare_arms(study: Study, launcher: str) -> list[Arm]:
    """Everything that can refuse the study does so here. The slow probe builds come later."""
    variants = study.variants
    stacks = [resolve_stack(_request_stack(variant)) for variant in variants]
    launchers = [
        choose_launcher(variant.launcher or launcher, stack)
        for variant, stack in zip(variants, stacks, strict=True)
    ]
    shelves = [Shelf(study, *pair) for pair in zip(variants, stacks, strict=True)]
    arms = [
        Arm(
            variant=variant,
            stack=shelf.stack,
            launcher=its_launcher,
            suite=shelf.suite,
            points=list_points(study, variant, shelf, shelves),
            env=shelf.stack.env,
        )
        for variant, shelf, its_launcher in zip(variants, shelves, launchers, strict=True)
    ]
    if len({len(arm.points) for arm in arms}) > 1:
        raise InputError(f"{study.path}: a variant's options replace a list of a benchmark's grid")
    for notice in study.notices:
        say(notice)
    for arm in arms:
        for reason in dict.fromkeys(point.unsupported for point in arm.points if point.unsupported):
            say(f"unsupported under '{arm.variant.name}': {reason}")
    return arms


def fit_openshmem(arm: Arm) -> Arm:
    """Apart from prepare_arms, because it is the job's host that counts and not the login node."""
    if not any(point.openshmem and not point.unsupported for point in arm.points):
        return arm
    found = try_openshmem(replace(arm.stack, env=arm.env), arm.variant.launcher_args)
    if found.problem:
        say(f"variant '{arm.variant.name}': OpenSHMEM failed its trial: {found.problem}")
    elif found.crashes:
        say(f"variant '{arm.variant.name}': OpenSHMEM {found.describe_exit()}")
    return replace(arm, openshmem=found)
