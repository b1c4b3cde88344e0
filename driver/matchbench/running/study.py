"""Study files. docs/studies.md describes the format."""

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matchbench.errors import InputError, suggest
from matchbench.files import find_suite, read_text
from matchbench.running.tables import Options, Table

FORMAT = 1
MAX_POINTS = 10_000
MAX_LAUNCHES = 10_000
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class Variant:
    name: str = "default"
    mpicc: str = "mpicc"
    mpirun: str = ""
    modules: list[str] = field(default_factory=list)
    setup: str = ""
    probe: str = "none"
    probe_level: str = "depth"
    env: dict[str, str] = field(default_factory=dict)
    launcher_args: list[str] = field(default_factory=list)
    options: Options = field(default_factory=dict)


@dataclass(frozen=True)
class Benchmark:
    name: str
    ranks: int
    options: Options


@dataclass(frozen=True)
class Command:
    name: str
    words: list[str]
    ranks: int
    threaded: bool
    directory: str
    figure: str
    unit: str
    better: str


@dataclass(frozen=True)
class Study:
    path: Path
    name: str
    description: str
    launches: int
    seed: int
    timeout: float
    variants: list[Variant]
    benchmarks: list[Benchmark]
    commands: list[Command]
    notices: list[str]


def list_bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((find_suite() / "studies").glob("*.toml"))}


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


def _read_variant(table: Table, shared_env: Mapping[str, str], home: Path) -> Variant:
    def beside_study(name: str) -> str:
        return str(home / Path(name).expanduser()) if "/" in name else name

    setup = table.text("setup", "")
    variant = Variant(
        name=table.text("name"),
        mpicc=beside_study(table.text("mpicc", "mpicc")),
        mpirun=beside_study(table.text("mpirun", "")),
        modules=table.words("modules"),
        setup=str(home / Path(setup).expanduser()) if setup else "",
        probe=table.choice("probe", ["none", "ob1", "ucx"]),
        probe_level=table.choice("probe_level", ["depth", "off", "time"]),
        env={**shared_env, **table.variables("env")},
        launcher_args=table.words("launcher_args"),
        options=table.options("options"),
    )
    table.finish()
    return variant


def _read_benchmark(table: Table, quick: bool) -> list[Benchmark]:
    name, ranks, options = table.text("name"), table.counts("ranks", [0]), table.options("options")
    quick_ranks = table.counts("quick_ranks", ranks)
    in_quick = table.peek("quick") is not False
    quick_options = table.options("quick") if in_quick else table.skip("quick")
    table.finish()
    if quick and not in_quick:
        return []
    chosen = options | quick_options if quick else options
    return [Benchmark(name, count, chosen) for count in (quick_ranks if quick else ranks)]


def _read_command(table: Table, home: Path) -> Command:
    command = Command(
        name=table.text("name"),
        words=table.words("command"),
        ranks=table.count("ranks", 2),
        threaded=table.flag("threaded"),
        directory=str(home / table.text("directory", ".")),
        figure=table.text("figure", ""),
        unit=table.text("unit", ""),
        better=table.choice("better", ["lower", "higher"]),
    )
    table.finish()
    if not command.words:
        raise table.error("'command' is missing")
    try:
        if command.figure and re.compile(command.figure).groups != 1:
            raise table.error("'figure' needs exactly one group, round the number")
    except re.error as error:
        raise table.error(f"'figure' is not a regular expression: {error}") from None
    return command


def _read_parameters(path: Path, data: dict[str, Any], given: Mapping[str, str]) -> dict[str, str]:
    parameters = Table(path, "the top level", data, {}).variables("parameters")
    for name in given.keys() - parameters.keys():
        raise InputError(f"--set: {path} has no parameter '{name}'{suggest(name, parameters)}")
    return parameters | dict(given)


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


def load_study(name: str, quick: bool, settings: Mapping[str, str], launches: int | None) -> Study:
    path = _locate(name)
    data = _parse(path)
    top = Table(path, "the top level", data, _read_parameters(path, data, settings))
    top.skip("parameters")
    if top.count("format", FORMAT) > FORMAT:
        raise top.error(f"this matchbench reads study format {FORMAT}; upgrade it")
    # A bundled study's relative paths come from --set, so they start where the user is.
    home = Path.cwd() if path in list_bundled().values() else path.parent
    env = top.variables("env")
    full_launches, quick_launches = top.count("launches", 20), top.count("quick_launches", 3)
    benchmarks = [one for table in top.tables("benchmark") for one in _read_benchmark(table, quick)]
    commands = [_read_command(table, home) for table in top.tables("command")]
    study = Study(
        path=path,
        name=top.text("name", path.stem),
        description=top.text("description", ""),
        launches=launches or (quick_launches if quick else full_launches),
        seed=top.count("seed", 1, least=0),
        timeout=top.seconds("timeout", 600),
        variants=[_read_variant(table, env, home) for table in top.tables("variant")]
        or [Variant(env=env)],
        benchmarks=benchmarks,
        commands=[command for command in commands if command.words[0]],
        notices=[
            f"leaving out {command.name}, whose program has not been named with --set"
            for command in commands
            if not command.words[0]
        ],
    )
    top.finish()
    _check_whole(study)
    return study
