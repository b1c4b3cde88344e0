"""From a study's grids to points. Each point gets launches of its own, so a hang costs only one."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from matchbench.errors import InputError, suggest
from matchbench.running.stack import Stack
from matchbench.running.study import Benchmark, Command, Study, Variant, check_grid_size
from matchbench.running.tables import Options

OWN_OPTIONS = {"json", "plan", "help", "version", "describe"}
DEFAULT_RANKS = 2
LEVELS = ["off", "depth", "time"]
# Built only where that library is found. Elsewhere these names are not mistakes.
OPTIONAL_PROGRAMS = dict.fromkeys(["shmem_bw", "shmem_latency", "shmem_msgrate"], "OpenSHMEM")
OPTIONAL_PROGRAMS["mini_cholesky"] = "LAPACK"


@dataclass(frozen=True)
class Point:
    benchmark: str
    params: dict[str, Any]
    words: list[str]  # the arguments; of an outside command, the program too
    ranks: int  # 0 for a program that needs no launcher
    threaded: bool
    threads: int = 1  # on the busiest rank, where that is known
    gated_metrics: int = 1
    command: Command | None = field(default=None)
    openshmem: bool = False
    unsupported: str = ""  # why, where this stack lacks the program


@dataclass(frozen=True)
class Suite:
    """The executables that were built for one stack."""

    folder: Path
    stack: Stack

    def lacks(self, name: str) -> bool:
        return name in OPTIONAL_PROGRAMS and not (self.folder / name).exists()


class Program:
    """One executable, as it describes itself."""

    def __init__(self, study: Study, name: str, suite: Suite) -> None:
        folder, env = suite.folder, suite.stack.env
        known = sorted({path.name for path in folder.iterdir()} | {*OPTIONAL_PROGRAMS})
        if name not in known:
            raise InputError(f"{study.path}: unknown benchmark '{name}'{suggest(name, known)}")
        self._study, self._name, self._path, self._env = study, name, folder / name, env
        self.description: dict[str, Any] = json.loads(self._ask(["--describe"]))
        self._options = {
            option["name"].replace("_", "-"): option
            for option in self.description["options"]
            if option["name"] not in OWN_OPTIONS
        }

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._study.path}: {self._name} {problem}")

    def _ask(self, words: list[str]) -> str:
        # Inside a job step these would make the program think that it is one rank of many.
        env = {name: value for name, value in self._env.items() if name != "SLURM_PROCID"}
        done = subprocess.run(
            [self._path, *words], env=env, capture_output=True, text=True, errors="replace"
        )
        if done.returncode != 0:
            raise InputError(f"{self._study.path}: {done.stderr.strip()}")
        return done.stdout

    def spell(self, options: Options, lists_allowed: bool = True) -> list[str]:
        words = []
        for key, values in options.items():
            where = f"{self._study.path}: option '{key}' of {self._name}"
            if key not in self._options:
                raise InputError(f"{where} is unknown{suggest(key, self._options)}")
            option = self._options[key]
            if len(values) > 1 and not (lists_allowed and option["param"]):
                raise InputError(f"{where} takes one value here, not a list")
            if option["type"] == "shape" and not option["own_syntax"] and len(values) > 1:
                values = [value.replace(",", "x") for value in values]
            words.append(f"--{option['name']}={','.join(values)}")
        return words

    def plan(self, words: list[str]) -> list[dict[str, Any]]:
        lines = self._ask([*words, "--plan", "--json=-"]).splitlines()
        check_grid_size(self._study, len(lines) - 2)
        return [json.loads(line) for line in lines[1:-1]]

    def spell_case(self, options: Options, params: Mapping[str, Any]) -> list[str]:
        """The arguments that run exactly one of the cases which those options span."""
        fixed = {
            key: values
            for key, values in options.items()
            if not self._options[key]["param"] and not self._options[key]["alias"]
        }
        for key, option in self._options.items():
            value = params.get(option["param"])
            if value is not None:
                fixed[key] = [("on" if value else "off") if isinstance(value, bool) else str(value)]
        return self.spell(fixed)


def _fit_peers(params: dict[str, Any], ranks: int, options: Options) -> dict[str, Any]:
    """A plan cannot know the ranks, so its default may be more peers than there are other nodes."""
    if "peers" not in params or "peers" in options:
        return params
    others = ranks // params.get("ranks_per_node", 1) - 1
    return params | {"peers": min(params["peers"], max(others, 1))}


def _count_threads(params: Mapping[str, Any], facts: Mapping[str, Any]) -> int:
    if "sender_threads" not in facts and isinstance(params.get("threads"), int):
        return int(params["threads"])
    return int(max(facts.get("sender_threads", 1), facts.get("receiver_threads", 1)))


def _expand(program: Program, benchmark: Benchmark, variant: Variant) -> list[Point]:
    description = program.description
    # Later arguments win, so the variant's come last, and one value of each replaces the grid's.
    overrides = program.spell(variant.options, lists_allowed=False)
    options = benchmark.options | variant.options
    probe_levels = (
        ["off"] if variant.probe == "none" else LEVELS[: LEVELS.index(variant.probe_level) + 1]
    )
    gated = [
        metric
        for metric in description["metrics"]
        if metric["main"] and metric["unit"] != "ratio" and metric["needs_probe"] in probe_levels
    ]
    points = []
    for case in program.plan(program.spell(benchmark.options) + overrides):
        facts = case["facts"]
        ranks = benchmark.ranks or facts.get("ranks", DEFAULT_RANKS)
        if ranks != facts.get("ranks", ranks):
            raise program.error(f"needs {facts['ranks']} ranks here, not {ranks}")
        params = _fit_peers(case["params"], ranks, options)
        params |= {"ranks": ranks} if facts.get("any_ranks") else {}
        openshmem = facts.get("runtime") == "openshmem"
        points.append(
            Point(
                benchmark=benchmark.name,
                params=params,
                words=program.spell_case(options, params),
                ranks=ranks if description["uses_mpi"] or openshmem else 0,
                threaded=description["threaded"],
                threads=_count_threads(params, facts),
                gated_metrics=len(gated),
                openshmem=openshmem,
            )
        )
    return points


def _list_unsupported(
    study: Study, benchmark: Benchmark, variant: Variant, suite: Suite, others: Sequence[Suite]
) -> list[Point]:
    """Another variant's program spans the grid, so that points match. Else one stands for all."""
    reason = (
        f"{benchmark.name} is not built, because no {OPTIONAL_PROGRAMS[benchmark.name]} was found "
        f"with {suite.stack.version}; matchbench doctor says how to get it"
    )
    lender = next((other for other in others if not other.lacks(benchmark.name)), None)
    if lender is None:
        points = [Point(benchmark.name, {}, [], DEFAULT_RANKS, threaded=True)]
    else:
        points = _expand(Program(study, benchmark.name, lender), benchmark, variant)
    return [replace(point, unsupported=reason, gated_metrics=0) for point in points]


def list_points(
    study: Study, variant: Variant, suite: Suite, others: Sequence[Suite]
) -> list[Point]:
    points: dict[str, Point] = {}
    for benchmark in study.benchmarks:
        if suite.lacks(benchmark.name):
            found = _list_unsupported(study, benchmark, variant, suite, others)
        else:
            found = _expand(Program(study, benchmark.name, suite), benchmark, variant)
        for point in found:
            points.setdefault(repr([point.benchmark, point.params, point.ranks]), point)
        check_grid_size(study, len(points))
    return [*points.values()] + [
        Point(command.name, {}, command.words, command.ranks, command.threaded, command=command)
        for command in study.commands
    ]
