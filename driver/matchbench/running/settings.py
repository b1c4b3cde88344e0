"""Asks a running job for the settings in effect, however they were set."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from matchbench.errors import UnsupportedError
from matchbench.files import read_assignments
from matchbench.instruments.interface import list_instruments
from matchbench.rank_layout import Layout
from matchbench.reading.settings import (
    FROM_ARGUMENTS,
    Settings,
    is_word_for,
    name_setting,
    name_variable,
    read_table,
)
from matchbench.running.named_files import digest_file
from matchbench.stacks import pml, trial
from matchbench.stacks.launchers import Launcher
from matchbench.stacks.stack import Stack
from matchbench.tuning import select_tuning

MARK = "identify_setting\t"
PROVIDER = "libfabric provider"
LENGTH_OF_A_BUILD = 8


@dataclass(frozen=True)
class Inventory:
    """All that one launch showed of its libraries."""

    stack: Stack  # with that launch's environment
    settings: Settings
    known: set[str]  # the variables that the libraries said they read
    libraries: list[str]


def list_parameter_files(stack: Stack) -> list[Path]:
    paths = stack.family.list_parameter_files(stack.find_tool, stack.env)
    return paths + [
        path for each in list_instruments() for path in each.list_parameter_files(stack)
    ]


def _find_sources(stack: Stack, values: Mapping[str, str], words: Sequence[str]) -> dict[str, str]:
    """An option overrules a variable, and a variable a file."""
    sources, table = {}, read_table()
    for path in list_parameter_files(stack):
        # Lines after a [section] of ucx.conf may hold only for another processor.
        for name, value in takewhile(lambda line: line[0][0] != "[", read_assignments(path)):
            name = table.translate(name, dict(values))
            if name not in sources or value == values.get(name):
                sources[name] = str(path)
    for variable in select_tuning(stack.env):
        sources[table.translate(name_setting(variable), dict(values))] = f"the variable {variable}"
    sources |= dict.fromkeys((name_setting(w.partition("=")[0]) for w in words), FROM_ARGUMENTS)
    return {name: source for name, source in sources.items() if name in values}


def _name_library(path: str) -> str:
    return re.sub(r"\.so(\.\d+)*$", ".so", Path(path).name)


def _read_inventory(stack: Stack, output: str, extra: Sequence[str]) -> Inventory:
    rows = (line.partition(MARK)[2].split("\t", 2) for line in output.splitlines() if MARK in line)
    found: dict[str, dict[str, str]] = {
        kind: {} for kind in ("control", "fabric", "library", "fact")
    }
    for kind, name, value in (row for row in rows if len(row) == 3 and row[0] in found):
        found[kind][name] = value
    if found["fact"].pop("complete", None) is None:
        raise UnsupportedError("the job did not tell its settings")
    libraries, table = list(found["library"]), read_table()
    values = found["control"] | found["fabric"]
    known = set(map(name_variable, values))
    for instrument in list_instruments():
        own, its_names = instrument.read_settings(stack, libraries)
        values, known = values | own, known | its_names
    # What no library lists, such as OpenMP's variables, is in effect as it was given.
    given = {name_setting(name): value for name, value in select_tuning(stack.env).items()}
    values = {n: v for n, v in given.items() if table.translate(n, values) not in values} | values
    values |= {n: v for n, v in given.items() if is_word_for(v, values.get(n, ""))}
    values = {n: v for n, v in (values | found["fact"]).items() if not table.is_passing(n)}
    files = {_name_library(path): path for path in libraries}
    builds = {name: digest_file(Path(path))[-LENGTH_OF_A_BUILD:] for name, path in files.items()}
    preloads = list(map(_name_library, re.findall(r"[^\s:]+", stack.env.get("LD_PRELOAD", ""))))
    settings = Settings(values, builds, preloads, _find_sources(stack, values, extra), files)
    return Inventory(stack, settings, known, list(map(os.path.realpath, libraries)))


def take_inventory(
    launcher: Launcher, layout: Layout, env: Mapping[str, str], extra: list[str]
) -> Inventory | None:
    """None where the job cannot tell. Whatever is wrong with it then shows in its launches."""
    _, output = trial.launch_identifier(launcher, layout, env, extra, "settings")
    try:
        return _read_inventory(
            replace(launcher.stack, env={**env, **pml.read_settings(extra)}), output, extra
        )
    except UnsupportedError:
        return None


def take_inventory_alone(stack: Stack) -> Inventory | None:
    """From one process on this host, without a launcher."""
    try:
        return _read_inventory(stack, trial.run_identifier_alone(stack, "settings"), [])
    except UnsupportedError:
        return None
