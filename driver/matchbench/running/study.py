"""A study: its file with the paths resolved, in its full or its quick form."""

import json
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matchbench.errors import InputError, suggest
from matchbench.files import list_bundled, read_text
from matchbench.reading.figures import DeclaredFigure
from matchbench.reading.launches import USUAL_POLICY, Policy
from matchbench.running.study_file import (
    APART,
    BenchmarkTable,
    Command,
    Options,
    Variant,
    check_study_file,
)

MAX_POINTS = 10_000
MAX_LAUNCHES = 10_000
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class Benchmark:
    name: str  # of one of the suite's programs, or the path of another
    ranks: int  # 0 for as many as each case needs
    options: Options
    within_host: bool = False
    optional: bool = False
    runs_apart: bool = False
    times_launch: bool = False
    policy: Policy = USUAL_POLICY
    by_structure: dict[str, Options] = field(default_factory=dict)

    @property
    def is_own_program(self) -> bool:
        return "/" in self.name


@dataclass(frozen=True)
class Study:
    path: Path
    name: str
    description: str
    launches: int
    budget: float | None  # in seconds
    seed: int
    timeout: float
    variants: list[Variant]
    benchmarks: list[Benchmark]
    commands: list[Command]
    left_out: list[str]  # parts of the file, each with the reason
    is_quick: bool = False
    spreads_threads: bool = False
    provider: str = ""  # of libfabric, without which its variants would not differ
    pairing: str = ""  # where the study says how its launches are started
    departures: str = ""
    structure: str = ""  # of the posted queue, once `by_structure` has been applied
    figures: tuple[DeclaredFigure, ...] = ()
    # All that the file has, whether or not they run this time.
    named_variants: tuple[str, ...] = ()
    named_programs: tuple[str, ...] = ()

    @property
    def stops_early(self) -> bool:
        return self.budget is not None and len(self.variants) > 1


def _locate(name: str) -> Path:
    bundled = list_bundled()
    if Path(name).is_file():
        return Path(name).resolve()
    if name.lower() in bundled:
        return bundled[name.lower()]
    raise InputError(f"'{name}' is not a file or one of the bundled studies: {', '.join(bundled)}")


def _parse(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a study file holds at most 1 MiB")
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _borrow_points(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """With the benchmarks and commands of the study that `points_of` names, before its own."""
    keys = {key.lower(): key for key in data}
    name = data.get(keys.get("points_of", ""))
    if not name or not isinstance(name, str):
        return data
    lender = list_bundled().get(name.lower())
    if lender is None:
        raise InputError(
            f"{path}: 'points_of' must name a bundled study{suggest(name, list_bundled())}"
        )
    merged, lent = dict(data), _borrow_points(_parse(lender), lender)
    for kind in ("benchmark", "command"):
        own = merged.pop(keys.get(kind, kind), [])
        merged[kind] = lent.get(kind, []) + (own if isinstance(own, list) else [own])
    used = json.dumps([lent.get("benchmark"), lent.get("command")])
    defaults = {n: v for n, v in lent.get("parameters", {}).items() if f"{{{n}}}" in used}
    own = merged.pop(keys.get("parameters", "parameters"), {})
    return merged | {"parameters": defaults | own if isinstance(own, dict) else own}


def _resolve(name: str, home: Path) -> str:
    """A name without a slash is a program's, and is looked up later."""
    return str(home / Path(name).expanduser()) if "/" in name else name


def _complete_variant(variant: Variant, env: dict[str, str], home: Path, mpicc: str) -> Variant:
    return variant.model_copy(
        update={
            "mpicc": _resolve(variant.mpicc, home) or _resolve(mpicc, Path.cwd()),
            "mpirun": _resolve(variant.mpirun, home),
            "setup": str(home / Path(variant.setup).expanduser()) if variant.setup else "",
            "env": env | variant.env,
        }
    )


def _list_benchmarks(table: BenchmarkTable, quick: bool, home: Path) -> list[Benchmark]:
    options, rank_counts = table.options, table.ranks
    if quick:
        if table.quick is None:
            return []
        options, rank_counts = options | table.quick, table.quick_ranks or rank_counts
    name, runs_apart = _resolve(table.name, home), table.pairing == APART or table.time_launch
    policy = Policy(tolerance=table.tolerance, gates=table.gates)
    return [
        Benchmark(
            name,
            ranks,
            options,
            within_host,
            table.optional,
            runs_apart,
            table.time_launch,
            policy,
            table.by_structure,
        )
        for within_host in ([False, True] if table.also_within_host else [False])
        for ranks in rank_counts
    ]


def _check_whole(study: Study) -> None:
    for kind, names in [
        ("variant", [variant.name for variant in study.variants]),
        ("command", [command.name for command in study.commands]),
    ]:
        if len(set(names)) < len(names) or "" in names:
            raise InputError(f"{study.path}: every {kind} needs a name of its own")
    if not study.benchmarks and not study.commands:
        raise InputError(f"{study.path}: there is no [[benchmark]] and no [[command]] to run")
    if study.launches > MAX_LAUNCHES:
        raise InputError(f"{study.path}: {study.launches} launches; the limit is {MAX_LAUNCHES:,}")
    grids = (benchmark.options.values() for benchmark in study.benchmarks)
    check_grid_size(study, sum(math.prod(map(len, grid)) for grid in grids))


def check_grid_size(study: Study, points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(
            f"{study.path}: the grid has {points:,} points; the limit is {MAX_POINTS:,}"
        )


def load_study(
    name: str,
    quick: bool,
    settings: Mapping[str, str],
    launches: int | None,
    mpicc: str = "",
    budget: float | None = None,
) -> Study:
    """`mpicc` is for the variants that name none."""
    path = _locate(name)
    file = check_study_file(path, _borrow_points(_parse(path), path), settings, quick)
    # A bundled study's relative paths come from --set, so they start where the user is.
    home = Path.cwd() if path in list_bundled().values() else path.parent
    unnamed = [one for one in file.variant if one.optional and not (one.mpicc or one.setup)]
    variants = [one for one in file.variant if one not in unnamed] or [Variant(name="default")]
    named = [command for command in file.command if command.command[0]]
    too_long = [command for command in named if quick and not command.quick]
    if launches is None and budget is None:  # a number of launches alone means exactly that many
        budget = file.quick_budget if quick else file.budget
    if launches is None and budget is not None and len(variants) > 1:
        launches = MAX_LAUNCHES
    study = Study(
        path=path,
        name=path.stem if file.name is None else file.name,
        description=file.description,
        launches=launches or (file.quick_launches if quick else file.launches),
        budget=budget,
        seed=file.seed,
        timeout=file.timeout,
        variants=[_complete_variant(variant, file.env, home, mpicc) for variant in variants],
        benchmarks=[
            one for table in file.benchmark for one in _list_benchmarks(table, quick, home)
        ],
        commands=[
            command.model_copy(update={"directory": str(home / command.directory)})
            for command in named
            if command not in too_long
        ],
        left_out=[
            f"{command.name}, whose program has not been named with --set"
            for command in file.command
            if command not in named
        ]
        + [f"{command.name}, which has no quick form" for command in too_long]
        + [f"{variant.name}, whose MPI has not been named with --set" for variant in unnamed],
        is_quick=quick,
        spreads_threads=file.spread_threads,
        provider=file.provider,
        pairing=file.pairing,
        departures=file.departures,
        figures=tuple(file.figure),
        named_variants=tuple(variant.name for variant in [*file.variant, *variants]),
        named_programs=tuple(
            [Path(table.name).name for table in file.benchmark] + [c.name for c in file.command]
        ),
    )
    _check_whole(study)
    return study
