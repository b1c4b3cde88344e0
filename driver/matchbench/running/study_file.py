"""The schema of a study file. docs/studies.md describes it."""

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


class Table(BaseModel, frozen=True):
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
    name: Text
    mpicc: Text = ""
    mpirun: Text = ""
    launcher: Annotated[Text, AfterValidator(check_launcher)] = ""
    modules: Annotated[list[Word], BeforeValidator(_split_modules)] = []
    setup: Text = ""
    probe: Annotated[Text, AfterValidator(str.lower)] = "none"
    probe_level: Annotated[str, _one_of(PROBE_LEVELS)] = "depth"
    env: Variables = {}
    launcher_args: list[Word] = []
    options: Grid = {}
    optional: StrictBool = False
    if_supported: StrictBool = False  # left out where its MPI lacks what its options ask for


def name_for_variant(word: str, spec: Variant) -> str:
    """A program is linked to one MPI, so each variant may have a build of its own."""
    return word.replace("{variant}", spec.name)


class BenchmarkTable(Table, frozen=True):
    name: Text
    ranks: Counts = [0]  # as many as each case needs
    quick_ranks: Counts | None = None
    also_within_host: StrictBool = False
    optional: StrictBool = False
    pairing: Annotated[str, _one_of([TURNS, APART])] = TURNS
    time_launch: StrictBool = False
    tolerance: Tolerance = None
    gates: StrictBool = True
    options: Grid = {}
    # Further options, for the structure that the first variant's posted queue turns out to have.
    by_structure: dict[Annotated[str, _one_of(list(get_args(Structure)))], Grid] = {}
    # false, which leaves the benchmark out, becomes None.
    quick: Annotated[Grid | None, BeforeValidator(lambda v: None if v is False else v)] = {}


class Command(Table, frozen=True):
    name: Text
    command: Annotated[list[Word], Field(min_length=1), BeforeValidator(_split_command)]
    ranks: Count = 2
    threaded: StrictBool = False
    directory: Text = "."
    figure: Annotated[Text, AfterValidator(_check_figure)] = ""
    unit: Text = ""
    better: Annotated[str, _one_of(["lower", "higher"])] = "lower"
    check: Annotated[Text, AfterValidator(_check_answer_pattern)] = ""
    # The rest are no part of what a launch measures.
    quick: StrictBool = Field(True, exclude=True)
    check_tolerance: Annotated[float, BeforeValidator(_parse_percent)] = Field(
        USUAL_POLICY.check_tolerance, exclude=True
    )
    tolerance: Tolerance = Field(None, exclude=True)
    gates: StrictBool = Field(True, exclude=True)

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
    format: Count = FORMAT
    parameters: Variables = {}
    quick_parameters: Variables = {}
    name: Text | None = None
    description: Text = ""
    departures: Text = ""
    launches: Count = 20
    quick_launches: Count = 3
    budget: Budget = None
    quick_budget: Budget = None
    seed: Annotated[int, _count_from(0)] = 1
    timeout: Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)] = 600
    env: Variables = {}
    spread_threads: StrictBool = False
    provider: Text = ""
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
