"""The schema of a study file. Its docstrings become docs/reference/study-keys.md."""

import math
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from matchbench.errors import InputError, suggest
from matchbench.instruments.interface import Structure
from matchbench.reading.figures import DeclaredFigure
from matchbench.reading.launches import USUAL_POLICY, Policy
from matchbench.stacks.launchers import check_launcher
from matchbench.units import parse_duration

FORMAT = 1
TURNS, APART = "turns", "apart"
PROBE_LEVELS = ["off", "depth", "time"]  # each counts all that those before it do
# By the type of pydantic's error, in the words of TOML.
PROBLEMS = {
    "missing": "is missing",
    "too_short": "is missing",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "list_type": "must be a list",
    "dict_type": "must be a table",
    "float_type": "must be a number of seconds",
    "greater_than": "must be more than 0 seconds",
}
Options = dict[str, list[str]]


def _fill_in(text: str, info: ValidationInfo) -> str:
    """The study's {parameters}. Any other name in braces stays as it is."""
    if "\0" in text:
        raise ValueError("cannot hold a NUL character")
    parameters = info.context or {}
    return re.sub(r"\{(\w+)\}", lambda found: parameters.get(found[1], found[0]), text)


def _spell_word(value: object, info: ValidationInfo) -> str:
    """A scalar as it would be typed."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if not isinstance(value, str | int | float):
        raise ValueError("must hold text, numbers or booleans")
    return _fill_in(str(value), info)


def _spell_variable(value: object, info: ValidationInfo) -> str:
    return _spell_word(int(value) if isinstance(value, bool) else value, info)


def _one_of(choices: list[str]) -> BeforeValidator:
    def parse(value: object, info: ValidationInfo) -> str:
        word = _spell_word(value, info).lower()
        if word not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}{suggest(word, choices)}")
        return word

    return BeforeValidator(parse)


def _count_from(least: int) -> BeforeValidator:
    def parse(value: object, info: ValidationInfo) -> int:
        text = _fill_in(value, info) if isinstance(value, str) else str(value)
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
            raise ValueError(f"must be a whole number of at least {least}")
        return int(text)

    return BeforeValidator(parse)


def _make_list(value: object) -> object:
    """One value stands for a list of one."""
    if value == []:
        raise ValueError("is an empty list")
    return value if isinstance(value, list) else [value]


def _make_table_list(value: object, info: ValidationInfo) -> object:
    tables = value if isinstance(value, list) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"must be written as [[{info.field_name}]]")
    return tables


def _split_command(value: object, info: ValidationInfo) -> object:
    """One text is split as a shell would split it, so that --set can give a whole command."""
    return shlex.split(_fill_in(value, info)) or [""] if isinstance(value, str) else value


def _parse_budget(value: object, info: ValidationInfo) -> float:
    return parse_duration(_spell_word(value, info))


def _parse_percent(value: object, info: ValidationInfo) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(_spell_word(value, info).removesuffix("%"))) < math.inf:
            return number
    raise ValueError("must be a percentage, such as 10")


def _parse_tolerance(value: object, info: ValidationInfo) -> float:
    if percent := _parse_percent(value, info):
        return percent
    raise ValueError("must be above 0")


def _split_modules(value: object, info: ValidationInfo) -> object:
    """One text may hold several, so that --set can give them all."""
    return _fill_in(value, info).replace(",", " ").split() if isinstance(value, str) else value


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("is not a variable name")
    return name


def _spell_option_name(name: str) -> str:
    return name.lower().replace("_", "-")


def _spell_param_names(grid: Options) -> Options:
    return {name.replace("-", "_"): values for name, values in grid.items()}


def _count_groups(pattern: str) -> int:
    try:
        return re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None


def _check_figure(pattern: str) -> str:
    if pattern and _count_groups(pattern) != 1:
        raise ValueError("needs exactly one group, round the number")
    return pattern


def _check_answer_pattern(pattern: str) -> str:
    if _count_groups(pattern) > 1:
        raise ValueError("can have only one group, round the answer")
    return pattern


Text = Annotated[str, AfterValidator(_fill_in)]
Word = Annotated[str, BeforeValidator(_spell_word)]
Count = Annotated[int, _count_from(1)]
Budget = Annotated[float | None, BeforeValidator(_parse_budget)]
Tolerance = Annotated[float | None, BeforeValidator(_parse_tolerance)]
Counts = Annotated[list[Count], BeforeValidator(_make_list)]
Variables = dict[
    Annotated[str, AfterValidator(_check_variable_name)],
    Annotated[str, BeforeValidator(_spell_variable)],
]
Grid = dict[
    Annotated[str, AfterValidator(_spell_option_name)],
    Annotated[list[Word], BeforeValidator(_make_list)],
]


class Table(BaseModel, frozen=True, use_attribute_docstrings=True):
    """Keys are read without regard to letter case, and an unknown one is a typo."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        lowered = {key.lower(): value for key, value in data.items()}
        if len(lowered) < len(data):
            raise ValueError("two keys differ only in letter case")
        for key in lowered:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'{suggest(key, cls.model_fields)}")
        return lowered


class Variant(Table, frozen=True):
    """One side of a study. The first is the baseline."""

    name: Text
    """Its name in every output."""
    mpicc: Text = ""
    """Its MPI. The default is `--mpicc`."""
    mpirun: Text = ""
    """Its launcher, if not the one beside `mpicc`."""
    launcher: Annotated[Text, AfterValidator(check_launcher)] = ""
    """As `--launcher`, which it overrules."""
    modules: Annotated[list[Word], BeforeValidator(_split_modules)] = []
    """Modules to load, as a list or one text."""
    setup: Text = ""
    """A script to source after the modules."""
    probe: Annotated[Text, AfterValidator(str.lower)] = "none"
    """`none`, `auto`, `ob1` or `ucx`. `auto` takes the probe of the PML that is in use, and so
    never changes the transport. The other two select their PML. Where the probe cannot be built,
    the variant runs without it and says so, unless its variables need it."""
    probe_level: Annotated[str, _one_of(PROBE_LEVELS)] = "depth"
    """What the probe counts: `off`, `depth` or `time`."""
    env: Variables = {}
    """Variables for every rank."""
    launcher_args: list[Word] = []
    """Further arguments for the launcher."""
    options: Grid = {}
    """Benchmark options with one value each, such as `engine`."""
    optional: StrictBool = False
    """Leaves the variant out, with a notice, where `mpicc` and `setup` are both empty."""
    if_supported: StrictBool = False
    """Leaves the variant out, with a notice, where its MPI lacks what its `options` ask for."""


def name_for_variant(word: str, spec: Variant) -> str:
    """A program is linked to one MPI, so each variant may have a build of its own."""
    return word.replace("{variant}", spec.name)


class BenchmarkTable(Table, frozen=True):
    """A benchmark, and the points at which it runs."""

    name: Text
    """One of the suite's programs, or the path of your own. `{variant}` in a path stands for the
    variant's name."""
    ranks: Counts = [0]
    """A number or a list. 0 means as many as each point needs, or else 2."""
    quick_ranks: Counts | None = None
    """Replaces `ranks` under `--quick`."""
    also_within_host: StrictBool = False
    """On several hosts, also runs each point with all ranks on the first."""
    optional: StrictBool = False
    """Leaves it out, with a notice, where the first variant lacks its calls, or its ranks or
    threads outnumber the CPUs."""
    pairing: Annotated[str, _one_of([TURNS, APART])] = TURNS
    """`apart` gives it separate launches."""
    time_launch: StrictBool = False
    """Launches it separately, and gates the launch's whole wall time as `launch_time_s`."""
    tolerance: Tolerance = None
    """Its tolerance in percent, in place of `--tolerance`."""
    gates: StrictBool = True
    """`false` shows its rows, and keeps them out of the verdict."""
    options: Grid = {}
    """Long options without their dashes. Lists and ranges span a grid, of at most 10,000 points in
    a study."""
    by_structure: dict[Annotated[str, _one_of(list(get_args(Structure)))], Grid] = {}
    """Further options for each structure that the first variant's posted queue may turn out to
    have, such as `{ per-peer-list = { comm = "per-neighbour" } }`. The report names the choice."""
    quick: Annotated[Grid | None, BeforeValidator(lambda v: None if v is False else v)] = {}
    """Options that replace those under `--quick`, or `false` to leave it out there."""


class Command(Table, frozen=True):
    """An outside program, such as your application."""

    name: Text
    """Its name in every output."""
    command: Annotated[list[Word], Field(min_length=1), BeforeValidator(_split_command)]
    """A list of words, or one text with a shell's quoting. No shell reads it. `{variant}` stands
    for the variant's name, and an empty program leaves it out."""
    ranks: Count = 2
    """Its number of ranks."""
    threaded: StrictBool = False
    """Whether its ranks get CPUs for threads."""
    directory: Text = "."
    """Where it runs, starting from the study file's folder."""
    figure: Annotated[Text, AfterValidator(_check_figure)] = ""
    """A regular expression with one group, whose last match in the output is compared. Without it
    the wall time is compared, which includes the launcher's start. A figure that is not finite
    fails the launch."""
    unit: Text = ""
    """The unit of that figure."""
    better: Annotated[str, _one_of(["lower", "higher"])] = "lower"
    """Whether `lower` or `higher` is better."""
    check: Annotated[Text, AfterValidator(_check_answer_pattern)] = ""
    """A regular expression that the output must match. Its group, if it has one, is the answer on
    which the variants must agree. Without it, their outputs must have the same lines apart from
    numbers and order."""
    # The rest are no part of what a launch measures.
    quick: StrictBool = Field(True, exclude=True)
    """`false` leaves it out under `--quick`."""
    check_tolerance: Annotated[float, BeforeValidator(_parse_percent)] = Field(
        USUAL_POLICY.check_tolerance, exclude=True
    )
    """The percent by which a numeric answer may differ."""
    tolerance: Tolerance = Field(None, exclude=True)
    """Its tolerance in percent, in place of `--tolerance`."""
    gates: StrictBool = Field(True, exclude=True)
    """`false` shows its rows, and keeps them out of the verdict."""

    @property
    def policy(self) -> Policy:
        return Policy(
            tolerance=self.tolerance,
            check_tolerance=self.check_tolerance,
            gates=self.gates,
            is_application=True,
        )


class Figure(Table, DeclaredFigure, frozen=True):
    """With the keys of every other table: any letter case, and a typo gets a suggestion."""

    where: Annotated[Grid, AfterValidator(_spell_param_names)] = {}


class Preamble(BaseModel):
    """What must be known before the rest can be read."""

    format: Count = FORMAT
    parameters: Variables = {}
    quick_parameters: Variables = {}


class StudyFile(Table, frozen=True):
    """A TOML file. Relative paths start at the file, or for a bundled study where you are."""

    format: Count = FORMAT
    """The version of this format."""
    parameters: Variables = {}
    """Defaults for `--set`. In any text, `{name}` stands for the value."""
    quick_parameters: Variables = {}
    """Those defaults under `--quick`."""
    name: Text | None = None
    """The report's title. The default is the file's name."""
    description: Text = ""
    """A sentence for the report."""
    departures: Text = ""
    """How the study differs from the paper that it follows."""
    launches: Count = 20
    """Of each point under each variant, at most 10,000."""
    quick_launches: Count = 3
    """Replaces `launches` under `--quick`."""
    budget: Budget = None
    """A time limit such as `"15m"`. With several variants it replaces `launches`."""
    quick_budget: Budget = None
    """Replaces `budget` under `--quick`."""
    seed: Annotated[int, _count_from(0)] = 1
    """Of the order of launches. A benchmark's own seed is this plus the round's number."""
    timeout: Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)] = 600
    """The seconds that one launch of one point may take."""
    env: Variables = {}
    """Variables for every variant."""
    spread_threads: StrictBool = False
    """Sets `OMP_PROC_BIND=spread` where each rank has a host, unless it is already set."""
    provider: Text = ""
    """The libfabric provider that every variant must open, or the study is refused."""
    pairing: Annotated[str, _one_of([TURNS, APART])] = ""
    """`turns` or `apart`, as `--pairing`, which overrules it."""
    points_of: str = ""
    """A bundled study whose benchmarks and commands run too, with the parameters that they use."""
    variant: Annotated[list[Variant], BeforeValidator(_make_table_list)] = []
    benchmark: Annotated[list[BenchmarkTable], BeforeValidator(_make_table_list)] = []
    command: Annotated[list[Command], BeforeValidator(_make_table_list)] = []
    figure: Annotated[list[Figure], BeforeValidator(_make_table_list)] = []


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    path, place = list(first["loc"]), "the top level"
    if len(path) > 1 and isinstance(path[1], int):
        place, path = f"[[{path[0]}]] number {path[1] + 1}", path[2:]
    keys = [part for part in path if isinstance(part, str) and part != "[key]"]
    if first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    else:
        problem = PROBLEMS.get(first["type"], f"is wrong: {first['msg']}")
    return f"in {place}: '{keys[-1]}' {problem}" if keys else f"in {place}: {problem}"


Schema = TypeVar("Schema", bound=BaseModel)


def _validate(schema: type[Schema], data: object, path: Path, values: Mapping[str, str]) -> Schema:
    try:
        return schema.model_validate(data, context=values)
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from None


def check_study_file(
    path: Path, data: dict[str, Any], settings: Mapping[str, str], quick: bool
) -> StudyFile:
    """`settings` are the values of --set."""
    preamble = _validate(Preamble, {key.lower(): value for key, value in data.items()}, path, {})
    if preamble.format > FORMAT:
        raise InputError(f"{path}: this matchbench reads study format {FORMAT}; upgrade it")
    for source, values in [("--set", settings), ("quick_parameters", preamble.quick_parameters)]:
        for name in values.keys() - preamble.parameters.keys():
            advice = suggest(name, preamble.parameters)
            raise InputError(f"{source}: {path} has no parameter '{name}'{advice}")
    defaults = preamble.parameters | (preamble.quick_parameters if quick else {})
    return _validate(StudyFile, data, path, defaults | dict(settings))
