"""The settings that were in effect under a variant, which its study stores once."""

import functools
import re
import tomllib
from dataclasses import dataclass, field

from matchbench.files import find_suite, read_text
from matchbench.reading.documents import build
from matchbench.tuning import is_never_recorded

OPEN_MPI_PREFIX = "OMPI_MCA_"
FROM_ARGUMENTS = "the launcher's arguments"
SYNONYMS = {"true": "1", "y": "1", "yes": "1", "on": "1"}
SYNONYMS |= {"false": "0", "n": "0", "no": "0", "off": "0"}


@dataclass(frozen=True)
class Settings:
    values: dict[str, str]  # by the library's own names
    builds: dict[str, str]  # of each library that was loaded, by its name
    preloads: list[str]  # the names of those that were preloaded
    sources: dict[str, str] = field(default_factory=dict)  # the variable or file that set each
    files: dict[str, str] = field(default_factory=dict)  # where each library lies


@dataclass(frozen=True)
class Prefix:
    start: str
    part: str = ""
    infix: str = ""


@dataclass(frozen=True)
class Knob:
    tries: list[dict[str, str]]
    points: str = ""


@dataclass(frozen=True)
class Table:
    """data/settings.toml explains these."""

    passing: str
    unsafe: str
    renames: list[tuple[str, str]]
    prefix: list[Prefix]
    knob: list[Knob]

    def is_passing(self, name: str) -> bool:
        return is_never_recorded(name_variable(name)) or bool(
            re.fullmatch(self.passing, name, re.VERBOSE)
        )

    def is_unsafe(self, name: str) -> bool:
        return bool(re.fullmatch(self.unsafe, name, re.VERBOSE))

    def translate(self, name: str, known: dict[str, str]) -> str:
        """The name under which that library has the setting, or else the same one."""
        pairs = [*self.renames, *((new, old) for old, new in self.renames)]
        others = (name.replace(old, new, 1) for old, new in pairs if name.startswith(old))
        return next((each for each in (name, *others) if each in known), name)


@functools.cache
def read_table() -> Table:
    path = find_suite() / "data/settings.toml"
    return build(Table, tomllib.loads(read_text(path)), path)


def name_variable(setting: str) -> str:
    """Only Open MPI's own names are in lower case, and lack their prefix."""
    return OPEN_MPI_PREFIX + setting if setting[:1].islower() else setting


def is_word_for(word: str, number: str) -> bool:
    """MPICH tells a choice by its number, but takes only its word."""
    return number.isdecimal() and word.isidentifier() and word.lower() not in SYNONYMS


def name_setting(variable: str) -> str:
    return variable.removeprefix(OPEN_MPI_PREFIX)
