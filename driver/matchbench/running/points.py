"""From a study's grids to points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matchbench.errors import InputError, suggest
from matchbench.rank_layout import Layout
from matchbench.reading.descriptor import Descriptor
from matchbench.reading.launches import USUAL_POLICY, Policy
from matchbench.running.programs import CannotRunError, Program
from matchbench.running.study import Benchmark, Study, check_grid_size
from matchbench.running.study_file import PROBE_LEVELS, Command, Variant, name_for_variant
from matchbench.stacks.building import Suite, build_suite
from matchbench.stacks.site import Site
from matchbench.stacks.stack import Stack

WITHIN_HOST = "within_host"  # the one param that the driver adds


@dataclass(frozen=True)
class PlannedPoint:
    benchmark: str
    params: dict[str, Any]
    words: list[str]  # the arguments; of an outside command, the program too
    ranks: int  # 0 for a program that needs no launcher
    threaded: bool
    threads: int | None = None  # on the busiest rank, where that is known
    gated_metrics: int = 1
    program: Program | None = None
    command: Command | None = None
    openshmem: bool = False
    unsupported: str = ""  # why, where this stack lacks the program
    optional: bool = False
    can_take_turns: bool = False
    times_launch: bool = False  # from the launcher's start to its end, as a further metric
    policy: Policy = USUAL_POLICY

    @property
    def within_host(self) -> bool:
        return self.params.get(WITHIN_HOST) is True

    def spell_arguments(self, seed: int, results: Path) -> list[str]:
        return [f"--seed={seed}", *self.words, f"--json={results}"]

    def lay_out(self, site: Site) -> Layout:
        return site.lay_out(self.ranks, self.threaded, self.within_host)

    @property
    def descriptor(self) -> dict[str, Any]:
        return self.program.description.descriptor if self.program else {}

    @property
    def label(self) -> str:
        params = Descriptor.model_validate(self.descriptor).describe(self.params)
        return f"{self.benchmark} {params}".strip()


class Shelf:
    """The programs that one variant can run. Only those that the study names are built."""

    def __init__(self, study: Study, variant: Variant, stack: Stack) -> None:
        self._study, self._variant, self.stack = study, variant, stack
        self._programs: dict[str, Program] = {}
        self.suite: Suite | None = None
        names = [one.name for one in study.benchmarks if not one.is_own_program]
        if names:
            manifest = build_suite(stack).manifest
            known = [*manifest.programs, *manifest.left_out]
            for name in (name for name in names if name not in known):
                is_file = (study.path.parent / name).is_file()
                advice = (
                    f"; for your own program write ./{name}" if is_file else suggest(name, known)
                )
                raise InputError(f"{study.path}: unknown benchmark '{name}'{advice}")
            self.suite = build_suite(stack, (name for name in names if name in manifest.programs))

    def find_missing_library(self, name: str) -> str:
        """What that program needs and this stack lacks, or nothing."""
        return self.suite.manifest.left_out.get(name, "") if self.suite else ""

    def open(self, benchmark: Benchmark) -> Program:
        if benchmark.name not in self._programs:
            if self.suite is None or benchmark.is_own_program:
                path = Path(name_for_variant(benchmark.name, self._variant))
            else:
                path = self.suite.find_program(benchmark.name)
            self._programs[benchmark.name] = Program(self._study, path, self.stack.env)
        return self._programs[benchmark.name]


def _count_gated_metrics(program: Program, variant: Variant) -> int:
    level = PROBE_LEVELS.index("off" if variant.probe == "none" else variant.probe_level)
    metrics = program.description.metrics
    return sum(m.gated and PROBE_LEVELS.index(m.needs_probe) <= level for m in metrics)


def _expand(program: Program, benchmark: Benchmark, variant: Variant) -> list[PlannedPoint]:
    # Later arguments win, so the variant's come last, and one value of each replaces the grid's.
    words = program.spell(benchmark.options) + program.spell(variant.options, lists_allowed=False)
    gated_metrics = _count_gated_metrics(program, variant) + benchmark.times_launch
    return [
        PlannedPoint(
            benchmark=program.description.benchmark,
            params=case.params | ({WITHIN_HOST: True} if benchmark.within_host else {}),
            words=program.spell_case(benchmark.options | variant.options, case.params),
            ranks=case.needs.ranks,
            threaded=program.description.threaded,
            threads=case.needs.threads,
            gated_metrics=gated_metrics,
            program=program,
            openshmem=case.needs.runtime == "openshmem",
            optional=benchmark.optional,
            times_launch=benchmark.times_launch,
            policy=benchmark.policy,
            # Without a launcher a program starts so quickly that turns would gain nothing.
            can_take_turns=case.needs.ranks > 0 and not benchmark.runs_apart,
        )
        for case in program.plan(words, benchmark.ranks)
    ]


def explain_lack(benchmark: Benchmark, variant: Variant, shelf: Shelf) -> str:
    """Nothing, unless this variant cannot run it. Only an optional one may lack a call."""
    if library := shelf.find_missing_library(benchmark.name):
        return (
            f"{benchmark.name} is not built, because no {library} was found with "
            f"{shelf.stack.version}; matchbench doctor says how to get it"
        )
    try:
        if benchmark.optional:
            _expand(shelf.open(benchmark), benchmark, variant)
    except CannotRunError as error:
        return f"{benchmark.name} under '{variant.name}' ({error.reason})"
    return ""


def explain_variants_lack(study: Study, variant: Variant, shelf: Shelf) -> str:
    """Nothing, unless the variant may be left out, and its MPI lacks what its options ask for."""
    try:
        for benchmark in study.benchmarks if variant.if_supported else []:
            if not shelf.find_missing_library(benchmark.name) and not benchmark.optional:
                _expand(shelf.open(benchmark), benchmark, variant)
    except CannotRunError as error:
        return f"variant '{variant.name}' ({error.reason})"
    return ""


def _list_unsupported(
    benchmark: Benchmark, variant: Variant, reason: str, others: Sequence[Shelf]
) -> list[PlannedPoint]:
    """Another variant's program spans the grid, so that points match. Else one stands for all."""
    lender = next((other for other in others if not explain_lack(benchmark, variant, other)), None)
    if lender:
        points = _expand(lender.open(benchmark), benchmark, variant)
    else:
        points = [PlannedPoint(benchmark.name, {}, [], 0, False, policy=benchmark.policy)]
    return [replace(point, unsupported=reason, gated_metrics=0) for point in points]


def _plan_command(command: Command, variant: Variant) -> PlannedPoint:
    words = [name_for_variant(word, variant) for word in command.command]
    ranks, threaded = command.ranks, command.threaded
    return PlannedPoint(
        command.name, {}, words, ranks, threaded, command=command, policy=command.policy
    )


def list_points(
    study: Study, variant: Variant, shelf: Shelf, others: Sequence[Shelf]
) -> list[PlannedPoint]:
    points: dict[str, PlannedPoint] = {}
    for benchmark in study.benchmarks:
        if reason := explain_lack(benchmark, variant, shelf):
            found = _list_unsupported(benchmark, variant, reason, others)
        else:
            found = _expand(shelf.open(benchmark), benchmark, variant)
        for point in found:
            first = points.setdefault(repr([point.benchmark, point.params, point.ranks]), point)
            if first.program and point.program and first.program.path != point.program.path:
                raise InputError(
                    f"{study.path}: {first.program.path} and {point.program.path} both call "
                    f"themselves {point.benchmark}, so their results could not be told apart"
                )
        check_grid_size(study, len(points))
    return [*points.values(), *(_plan_command(one, variant) for one in study.commands)]
