"""Finds variables that carry a loaded library's prefix, and that the library does not read."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matchbench.instruments.interface import PARAMETER_PREFIX
from matchbench.reading.settings import Prefix, name_setting, name_variable, read_table
from matchbench.running.settings import Inventory
from matchbench.tuning import select_tuning

# Two names that are so alike differ by a slip of the hand, even in the name of their plugin.
ALL_BUT_THE_SAME = 0.95
# The files that may name a variable.
READERS = ("libmpi", "libopen_mpi", "libopen-", "libuc", "libfabric")


@dataclass(frozen=True)
class UnknownName:
    variable: str
    nearest: str

    def __str__(self) -> str:
        return (
            f"{self.variable} does nothing, because its library has no such setting; did you "
            f"mean {self.nearest}?"
        )


def _list_hidden_names(inventory: Inventory, prefix: Prefix) -> set[str]:
    """MPI_T leaves out synonyms, idle plugins, and variables that are read by name alone."""
    stack = inventory.stack
    names = set(map(name_variable, stack.family.list_parameters(stack.find_tool, stack.env)))
    pattern = re.escape(prefix.start).encode() + rb"[A-Za-z0-9_]+"
    for path in (path for path in inventory.libraries if Path(path).name.startswith(READERS)):
        names |= {name.decode() for name in re.findall(pattern, Path(path).read_bytes())}
    return {name for name in names if name.startswith(prefix.start)}


def _judge(variable: str, prefix: Prefix, known: set[str]) -> UnknownName | None:
    renamed = read_table().translate(
        name_setting(variable), dict.fromkeys(map(name_setting, known), "")
    )
    if name_variable(renamed) in known or re.sub(prefix.infix, "", variable) in known:
        return None
    (nearest,) = difflib.get_close_matches(variable, sorted(known), n=1, cutoff=0)
    part = re.match(prefix.part, variable) if prefix.part else None
    is_part_absent = part and not any(name.startswith(part[0]) for name in known)
    is_slip = difflib.SequenceMatcher(None, variable, nearest).ratio() >= ALL_BUT_THE_SAME
    return UnknownName(variable, nearest) if is_slip or not is_part_absent else None


def find_unknown_names(inventory: Inventory | None) -> Iterator[UnknownName]:
    """It says nothing of a library, or a plugin of one, that cannot be asked."""
    if inventory is None:
        return
    table = read_table()
    variables = [
        variable
        for variable in sorted(select_tuning(inventory.stack.env).keys() - inventory.known)
        if not variable.startswith(PARAMETER_PREFIX)
        and not table.is_passing(name_setting(variable))
    ]
    for prefix in table.prefix:
        known = {name for name in inventory.known if name.startswith(prefix.start)}
        suspects = [variable for variable in variables if variable.startswith(prefix.start)]
        if known and suspects:
            known |= _list_hidden_names(inventory, prefix)
            yield from filter(None, (_judge(variable, prefix, known) for variable in suspects))
