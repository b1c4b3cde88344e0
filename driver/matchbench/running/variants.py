"""Each variant made ready to run: its stack found, built and asked for its points."""

from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError, say
from matchbench.rank_layout import Layout
from matchbench.running.figures import check_figures
from matchbench.running.libraries import require_own_libraries
from matchbench.running.points import (
    PlannedPoint,
    Shelf,
    explain_lack,
    explain_variants_lack,
    list_points,
)
from matchbench.running.settings import PROVIDER, Inventory, take_inventory
from matchbench.running.study import Study
from matchbench.running.study_file import Variant
from matchbench.running.turns import TAKE_TURNS, Invocation
from matchbench.running.unknown_names import find_unknown_names
from matchbench.schedulers.interface import list_sharing_variables
from matchbench.stacks import trial
from matchbench.stacks.building import Suite
from matchbench.stacks.identity import Rank, name_start
from matchbench.stacks.launchers import Launcher, choose_launcher
from matchbench.stacks.openshmem import OpenShmem, try_openshmem
from matchbench.stacks.site import Site
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack


@dataclass(frozen=True)
class PreparedVariant:
    spec: Variant  # as the study file gives it
    stack: Stack
    launcher: Launcher
    suite: Suite | None  # None where the study names none of its programs
    points: list[PlannedPoint]
    env: dict[str, str]  # the stack's, and later with the probe in it
    spreads_threads: bool = False
    probe: str = ""  # the kind that is loaded
    why_no_probe: str = ""
    openshmem: OpenShmem | None = None  # once it has been tried

    @property
    def name(self) -> str:
        return self.spec.name

    def list_settings(self, layout: Layout, threads: int | None) -> dict[str, str]:
        """What a launch gets beyond the stack's environment."""
        defaults = {"OMP_WAIT_POLICY": "passive"} if layout.is_crowded_by(threads) else {}
        # Ranks that share a host would all put their main thread on its first CPU.
        if self.spreads_threads and layout.threaded and layout.ranks_per_host == 1:
            defaults["OMP_PROC_BIND"] = "spread"
        # The placement controls win over the shell, as options would. The variant wins over both.
        unset = {name: value for name, value in defaults.items() if name not in self.env}
        return unset | self.launcher.list_controls(layout) | self.spec.env

    def _spell_launcher(
        self, site: Site, point: PlannedPoint, mark: dict[str, str], extra: list[str]
    ) -> Invocation:
        if point.ranks == 0:
            return [], self.env | mark
        launcher = self.launcher
        if point.openshmem and self.openshmem:
            launcher = replace(launcher, program=self.openshmem.launcher, mca=self.openshmem.mca)
        layout = point.lay_out(site)
        env = self.env | self.list_settings(layout, point.threads) | mark
        return launcher.spell(layout, env, [*extra, *self.spec.launcher_args]), env

    def spell_launch(
        self, site: Site, point: PlannedPoint, seed: int, results: Path, mark: dict[str, str]
    ) -> Invocation:
        launcher, env = self._spell_launcher(site, point, mark, [])
        if point.program is None:
            return [*launcher, *point.words], env
        return [*launcher, str(point.program.path), *point.spell_arguments(seed, results)], env

    def spell_live_job(self, site: Site, point: PlannedPoint, mark: dict[str, str]) -> Invocation:
        """One that takes turns, and can serve every point that is launched as this one is."""
        assert point.program is not None
        scheduler = self.launcher.scheduler
        extra = list(scheduler.input_options) if scheduler else []
        launcher, env = self._spell_launcher(site, point, mark, extra)
        words = [*launcher, str(point.program.path), *point.words, f"--{TAKE_TURNS}"]
        return words, env | list_sharing_variables(point.lay_out(site), env)

    def try_launch(self, layout: Layout, directory: str | None = None) -> list[Rank]:
        """Starts identify_mpi as a point of that layout would be started."""
        env = self.env | self.list_settings(layout, None)
        return trial.try_launch(self.launcher, layout, env, self.spec.launcher_args, directory)

    def starts(self, layout: Layout, limit: float) -> bool:
        """Whether one such launch succeeds within so many seconds."""
        env, extra = self.env | self.list_settings(layout, None), self.spec.launcher_args
        argument = name_start(layout.threaded)
        outcome, _ = trial.launch_identifier(
            self.launcher, layout, env, extra, argument, None, limit
        )
        return outcome.status == 0


def take_inventories(variants: list[PreparedVariant], site: Site) -> dict[str, Inventory]:
    """Of those variants whose jobs tell their settings."""
    layout, found = site.lay_out(trial.TRIAL_RANKS, threaded=False), {}
    for variant in (each for each in variants if any(point.ranks for point in each.points)):
        env = variant.env | variant.list_settings(layout, None)
        if inventory := take_inventory(variant.launcher, layout, env, variant.spec.launcher_args):
            found[variant.name] = inventory
    return found


def require_provider(
    provider: str, variants: list[PreparedVariant], inventories: dict[str, Inventory]
) -> None:
    for variant in variants if provider else []:
        inventory = inventories.get(variant.name)
        opened = inventory.settings.values.get(PROVIDER, "") if inventory else ""
        if provider not in opened.split(";"):
            raise UnsupportedError(
                f"this study needs libfabric's {provider} provider, but under variant "
                f"'{variant.name}' {variant.stack.version} was seen to open {opened or 'none'}"
            )


def _differs_only_by(names: set[str], variant: PreparedVariant, baseline: PreparedVariant) -> bool:
    def describe(each: PreparedVariant) -> tuple[object, ...]:
        env = {name: value for name, value in each.env.items() if name not in names and name != "_"}
        return each.stack.mpicc, env, each.spec.model_dump(exclude={"name", "env", "setup"})

    has_other_value = any(variant.env.get(name) != baseline.env.get(name) for name in names)
    has_same_programs = [p.words for p in variant.points] == [p.words for p in baseline.points]
    return has_other_value and has_same_programs and describe(variant) == describe(baseline)


def check_names(variants: list[PreparedVariant], inventories: dict[str, Inventory]) -> None:
    """Warns of variables that do nothing, and refuses a variant that has no other difference."""
    unknown = {each.name: list(find_unknown_names(inventories.get(each.name))) for each in variants}
    baseline = variants[0]
    for variant in variants[1:]:
        own = unknown[variant.name] + unknown[baseline.name]
        differing = [
            each
            for each in own
            if variant.env.get(each.variable) != baseline.env.get(each.variable)
        ]
        if _differs_only_by({each.variable for each in own}, variant, baseline):
            raise InputError(
                f"variant '{variant.name}' would run just as '{baseline.name}' does: {differing[0]}"
            )
    for text in dict.fromkeys(str(each) for own in unknown.values() for each in own):
        say(f"warning: {text}")


def _request_stack(spec: Variant) -> StackRequest:
    label = f"variant '{spec.name}'"
    return StackRequest(spec.mpicc, spec.mpirun, spec.modules, spec.setup, spec.env, label)


def _drop_optional(study: Study, baseline: Shelf) -> Study:
    """Without the optional benchmarks that the baseline cannot run. Another's lack is a loss."""
    kept, left_out = [], list(study.left_out)
    for benchmark in study.benchmarks:
        if benchmark.optional and (reason := explain_lack(benchmark, study.variants[0], baseline)):
            left_out.append(reason)
        else:
            kept.append(benchmark)
    if not kept and not study.commands:
        raise UnsupportedError(f"{study.path}: nothing is left to run without {left_out[-1]}")
    return replace(study, benchmarks=kept, left_out=list(dict.fromkeys(left_out)))


def _drop_unsupported_variants(study: Study, shelves: list[Shelf]) -> tuple[Study, list[Shelf]]:
    """The baseline always stays, or every ratio would change its meaning."""
    specs, kept, left_out = study.variants[:1], shelves[:1], list(study.left_out)
    for spec, shelf in zip(study.variants[1:], shelves[1:], strict=True):
        if reason := explain_variants_lack(study, spec, shelf):
            left_out.append(reason)
        else:
            specs.append(spec)
            kept.append(shelf)
    return replace(study, variants=specs, left_out=left_out), kept


def prepare_variants(study: Study, launcher: str) -> tuple[Study, list[PreparedVariant]]:
    """Everything that can refuse the study does so here. The slow probe builds come later."""
    stacks = [resolve_stack(_request_stack(spec)) for spec in study.variants]
    launchers = {
        spec.name: choose_launcher(spec.launcher or launcher, stack)
        for spec, stack in zip(study.variants, stacks, strict=True)
    }
    require_own_libraries(study, stacks)
    shelves = [Shelf(study, *pair) for pair in zip(study.variants, stacks, strict=True)]
    study, shelves = _drop_unsupported_variants(study, shelves)
    study = _drop_optional(study, shelves[0])
    variants = [
        PreparedVariant(
            spec=spec,
            stack=shelf.stack,
            launcher=launchers[spec.name],
            suite=shelf.suite,
            points=list_points(study, spec, shelf, shelves),
            env=shelf.stack.env,
            spreads_threads=study.spreads_threads,
        )
        for spec, shelf in zip(study.variants, shelves, strict=True)
    ]
    if len({len(variant.points) for variant in variants}) > 1:
        raise InputError(f"{study.path}: a variant's options replace a list of a benchmark's grid")
    check_figures(study, variants[0].points)
    for variant in variants:
        for reason in dict.fromkeys(
            point.unsupported for point in variant.points if point.unsupported
        ):
            say(f"unsupported under '{variant.name}': {reason}")
    return study, variants


def fit_openshmem(variant: PreparedVariant) -> PreparedVariant:
    """Apart from prepare_variants, because the job's host counts and not the login node."""
    if not any(point.openshmem and not point.unsupported for point in variant.points):
        return variant
    found = try_openshmem(replace(variant.stack, env=variant.env), variant.spec.launcher_args)
    if found.problem:
        say(f"variant '{variant.name}': OpenSHMEM failed its trial: {found.problem}")
    elif found.crashes:
        say(f"variant '{variant.name}': OpenSHMEM {found.describe_exit()}")
    return replace(variant, openshmem=found)
