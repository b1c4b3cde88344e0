"""The points that --only selects, and that suit the site."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from matchbench.errors import InputError, UnsupportedError
from matchbench.running.points import PlannedPoint
from matchbench.stacks.site import Site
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
    # Of the label, because it leaves out the params that say nothing, such as depth=0.
    values = (text.rpartition("=")[2] for text in point.label.lower().split()[1:])
    return any(fnmatchcase(value, word) for value in values)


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


def _describe_shortage(point: PlannedPoint, site: Site) -> str:
    """Nothing, unless the point may be left out and has too few CPUs there."""
    if point.ranks == 0:
        return ""
    layout, where = point.lay_out(site), " within a host" if point.within_host else ""
    if layout.is_oversubscribed and (point.optional or point.within_host):
        return f"{point.benchmark} on {point.ranks} ranks{where}"
    if point.optional and layout.is_crowded_by(point.threads):
        return f"{point.benchmark} with {point.threads} threads{where}"
    return ""


def fit_to_site(
    points: Sequence[PlannedPoint], places: list[int], site: Site
) -> tuple[list[int], list[str]]:
    """Those of the places that are worth running there, and what is left out."""
    kept, shortages = [], []
    for place in places:
        point = points[place]
        if point.within_host and site.count_hosts() == 1:
            continue  # its twin runs within that host already
        if shortage := _describe_shortage(point, site):
            shortages.append(shortage)
            continue
        kept.append(place)
    if not kept:
        raise UnsupportedError("each of those points needs more hosts or CPUs than there are")
    names = ", ".join(dict.fromkeys(shortages))
    return kept, [f"what needs more CPUs ({names})"] if names else []
