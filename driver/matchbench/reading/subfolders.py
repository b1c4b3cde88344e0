"""Keeps runs in different subfolders apart, because no log says what else differs between them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from matchbench.reading.launches import Launch, group_points

SUBFOLDER = "subfolder"  # the param that tells them apart
# A name that only counts repeats: run3, a job's number, or a date and time.
REPEAT = re.compile(
    r"(?:run|rep|repeat|repetition|trial|launch|job|slurm)[-_. ]?\d+|\d{5,}|"
    r"\d{4}-?\d\d-?\d\d(?:[-T_ ]?\d[-\d:._+]*Z?)?",
    re.IGNORECASE,
)
# A name that gives the size of a job, such as nodes-16 or 64ranks.
UNIT = r"(?:n|np|ppn|nodes?|ranks?|procs?|tasks?|threads?|cores?)"
SIZE = re.compile(rf"(?<![a-z]){UNIT}[-_=]?\d|\d[-_]?{UNIT}(?![a-z])", re.IGNORECASE)

Parts = tuple[str, ...]


def _drop_repeats(parts: Parts) -> Parts:
    return tuple(part for part in parts if not REPEAT.fullmatch(part))


def _name_places(places: set[Parts]) -> dict[Parts, str]:
    """Without the parts that all share, such as an MPI's name, which the other side's lack."""
    shared = {part for part in set.intersection(*map(set, places)) if not SIZE.search(part)}
    names = {parts: "/".join(part for part in parts if part not in shared) for parts in places}
    is_clear = len(set(names.values())) == len(places)
    return names if is_clear else {parts: "/".join(parts) for parts in places}


def _keep_apart(folders: dict[Launch, Parts]) -> None:
    """For the launches of one program under one variant."""
    points = group_points(folders) if len(set(folders.values())) > 1 else []
    counts = [Counter(folders[launch] for launch, _ in point.runs) for point in points]
    if all(count == 1 for each in counts for count in each.values()):
        # With one launch in each, folders that are named as repeats stand for files.
        folders = {launch: _drop_repeats(parts) for launch, parts in folders.items()}
        counts = [Counter(map(_drop_repeats, each)) for each in counts]
    names = _name_places(set(folders.values()))
    needs_param = any(len(each) > 1 for each in counts) or any(map(SIZE.search, names.values()))
    for launch, parts in folders.items():
        launch.subfolder = "/".join(parts)
        if needs_param:
            own = {SUBFOLDER: names[parts] or "."}
            launch.settings = launch.settings | own
            for case in launch.cases:
                case.params = case.params | own


def keep_subfolders_apart(root: Path, found: Iterable[tuple[Path, Sequence[Launch]]]) -> None:
    """A subfolder becomes a param where a point was run in several, or its name gives a size."""
    programs: dict[tuple[str | None, str], dict[Launch, Parts]] = defaultdict(dict)
    for file, launches in found:
        parts = file.relative_to(root).parent.parts
        for launch in launches:
            own = tuple(part for part in parts if part != launch.variant)
            programs[launch.variant, launch.benchmark][launch] = own
    for folders in programs.values():
        _keep_apart(folders)
