"""The points that --only selects, whether they are planned or measured."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Protocol

from matchbench.errors import InputError
from matchbench.units import parse_size


class Labelled(Protocol):
    @property
    def benchmark(self) -> str: ...

    @property
    def params(self) -> Mapping[str, Any]: ...

    @property
    def label(self) -> str: ...


def _spell(value: object) -> list[str]:
    if isinstance(value, bool):
        return ["on", "true"] if value else ["off", "false"]
    return [str(value).lower()]


def _matches_word(point: Labelled, word: str) -> bool:
    name, equals, wanted = word.partition("=")
    if equals:
        with suppress(ValueError):
            wanted = str(parse_size(wanted))
        values = (v for key, v in point.params.items() if fnmatchcase(key, name.replace("-", "_")))
        return any(fnmatchcase(text, wanted) for value in values for text in _spell(value))
    if fnmatchcase(point.benchmark.lower(), f"*{word}*") and not word.isdecimal():
        return True
    # Of the label, because it leaves out the params that say nothing, such as depth=0.
    values = (text.rpartition("=")[2] for text in point.label.lower().split()[1:])
    return any(fnmatchcase(value, word) for value in values)


def _matches(point: Labelled, pattern: str) -> bool:
    return all(_matches_word(point, word) for word in pattern.lower().split())


def select_points(points: Sequence[Labelled], patterns: Sequence[str]) -> list[int]:
    """Their places in the study. A point must match every word of at least one pattern."""
    if not patterns:
        return list(range(len(points)))
    chosen = set()
    for pattern in patterns:
        found = {place for place, point in enumerate(points) if _matches(point, pattern)}
        if not found:
            raise InputError(
                f"--only: '{pattern}' matches none of the {len(points)} points; give words of a "
                f"label such as '{points[0].label}'"
            )
        chosen |= found
    return sorted(chosen)
