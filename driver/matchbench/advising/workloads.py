"""The training runs, which data/advice/workloads.toml lists and explains."""

import functools
import tomllib
from dataclasses import dataclass

from matchbench.files import find_suite, read_text
from matchbench.reading.documents import build


@dataclass(frozen=True)
class Grid:
    program: str
    size: str
    depth: str


@dataclass(frozen=True)
class Workloads:
    applications: list[str]
    grid: Grid
    quick: list[str]
    full: list[str]


@functools.cache
def load_workloads() -> Workloads:
    path = find_suite() / "data/advice/workloads.toml"
    return build(Workloads, tomllib.loads(read_text(path)), path)
