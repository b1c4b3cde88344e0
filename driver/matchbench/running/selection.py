"""The points that --only selects."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from matchbench.errors import InputError
from matchbench.running.points import PlannedPoint
from matchbench.units import parse_size


def _spell(value: object) -> list[str]:
    if isinstance(value, bool):
        return ["on", "true"] if value else ["off", "false"]
    return [str(value).lower()]


def _matches_word(point: PlannedPoint, word: str) -> bool:
    name, equals, wanted = word.partition("=")
    if equals:
        with suppress(ValueError):
            wanted = str(parse_size(wanted))
        values = (v for key, v in point.params.items() if fnmatchcase(key, name.replace("-", "_")))
        return any(fnmatchcase(text, wanted) for value in values for text in _spell(value))
    if fnmatchcase(point.benchmark.lower(), f"*{word}*") and not word.isdecimal():
        return True
    texts = [key if value is True else str(value).lower() for key, value in point.params.items()]
    return any(fnmatchcase(text, word) for text in texts)


def _matches(point: PlannedPoint, pattern: str) -> bool:
    return all(_matches_word(point, word) for word in pattern.lower().split())


def select_points(points: Sequence[PlannedPoint], patterns: Sequence[str]) -> list[int]:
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
