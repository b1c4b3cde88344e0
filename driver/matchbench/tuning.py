"""Which variables tune an MPI job, as data/tuning-variables.txt lists them."""

import functools
from collections.abc import Mapping

from matchbench.files import read_data_lines


@functools.cache
def _read_lines(sign: str) -> tuple[str, ...]:
    """Those that start with that sign, or with none."""
    lines = read_data_lines("tuning-variables.txt")
    return tuple(
        line.removeprefix(sign) for line in lines if (line[0] if line[0] in "!*" else "") == sign
    )


def is_never_recorded(name: str) -> bool:
    """A secret, or a launcher's note on one job."""
    return f"{name}=".startswith(_read_lines("!")) or name.upper().endswith(_read_lines("*"))


def select_tuning(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if name.startswith(_read_lines("")) and not is_never_recorded(name)
    }
