"""Each variant made ready to run: its stack found, built and asked for its points."""

import hashlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError, say
from matchbench.running.building import build_suite, load_probe
from matchbench.running.launchers import Site, prepare_launch
from matchbench.running.openshmem import OpenShmem, try_openshmem
from matchbench.running.points import Point, Suite, list_points
from matchbench.running.stack import Stack, resolve_stack
from matchbench.running.study import Study, Variant

# An outside command would ignore these in silence, and its times would carry the wrong label.
NEEDS_PROBE = {"OMPI_MCA_pml_ob1_match_engine": "ob1", "MATCHBENCH_UCX_ONE_BUCKET": "ucx"}


@dataclass(frozen=True)
class Arm:
    variant: Variant
    stack: Stack
    programs: Path
    env: dict[str, str]
    points: list[Point]
    openshmem: OpenShmem | None = None  # once it has been tried

    def spell_launch(
        self, site: Site, point: Point, seed: int, results: Path, mark: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        openshmem = self.openshmem if point.openshmem else None
        launcher, env = prepare_launch(site, self.stack, point, self.env | mark, openshmem)
        words = [*launcher, *self.variant.launcher_args] if launcher else []
        if point.command:
            return [*words, *point.words], env
        program = str(self.programs / point.benchmark)
        return [*words, program, f"--seed={seed}", *point.words, f"--json={results}"], env


def _load_environment(variant: Variant, stack: Stack) -> dict[str, str]:
    needed = {kind: name for name, kind in NEEDS_PROBE.items() if name in variant.env}
    for kind, name in needed.items():
        if kind != variant.probe and not variant.setup:
            raise InputError(
                f"variant '{variant.name}' sets {name}, which needs probe = \"{kind}\""
            )
    if variant.probe == "none":
        return stack.env
    try:
        level = {"OMPI_MCA_pml_ob1_match_probe": variant.probe_level}
        return load_probe(stack, variant.probe) | level | variant.env
    except UnsupportedError as error:
        if needed:
            raise UnsupportedError(f"variant '{variant.name}' needs its probe: {error}") from None
        say(f"variant '{variant.name}' runs without a probe, so depth is unavailable: {error}")
        return stack.env


def prepare_arms(study: Study) -> list[Arm]:
    """Everything that can refuse the study does so here, and the slow probe builds come last."""
    stacks = [resolve_stack(variant) for variant in study.variants]
    suites = [Suite(build_suite(stack) if study.benchmarks else Path(), stack) for stack in stacks]
    checked = [
        (variant, suite.stack, suite.folder, list_points(study, variant, suite, suites))
        for variant, suite in zip(study.variants, suites, strict=True)
    ]
    if len({len(points) for *_, points in checked}) > 1:
        raise InputError(f"{study.path}: a variant's options replace a list of a benchmark's grid")
    for notice in study.notices:
        say(notice)
    for variant, *_, points in checked:
        for reason in dict.fromkeys(point.unsupported for point in points if point.unsupported):
            say(f"unsupported under '{variant.name}': {reason}")
    return [
        Arm(variant, stack, programs, _load_environment(variant, stack), points)
        for variant, stack, programs, points in checked
    ]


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


def take_fingerprint(study: Study, arms: list[Arm], site: Site) -> str:
    """Everything that decides the results, apart from how many launches there are."""
    parts = [
        [
            asdict(arm.variant),
            arm.stack.identity,
            [(p.benchmark, p.words, p.ranks) for p in arm.points],
        ]
        for arm in arms
    ]
    return hashlib.sha256(ascii([study.seed, site.launcher, parts]).encode()).hexdigest()
