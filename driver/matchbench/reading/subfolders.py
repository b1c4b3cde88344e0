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

Parts = tuple[str, ...]


def _drop_repeats(parts: Parts) -> Parts:
    return tuple(part for part in parts if not REPEAT.fullmatch(part))


def _keep_apart(folders: dict[Launch, Parts]) -> None:
    """For the launches of one program under one variant."""
    counts = [Counter(folders[run] for run, _ in point.runs) for point in group_points(folders)]
    if all(count == 1 for each in counts for count in each.values()):
        # With one launch in each, folders that are named as repeats stand for files.
        folders = {launch: _drop_repeats(parts) for launch, parts in folders.items()}
        counts = [Counter(map(_drop_repeats, each)) for each in counts]
    places = set(folders.values())
    shared = set.intersection(*map(set, places))
    names = {parts: "/".join(part for part in parts if part not in shared) for parts in places}
    if len(set(names.values())) < len(places):
        names = {parts: "/".join(parts) for parts in places}
    would_be_pooled = any(len(each) > 1 for each in counts)
    for launch, parts in folders.items():
        launch.subfolder = "/".join(parts)
        if would_be_pooled:
            own = {SUBFOLDER: names[parts] or "."}
            launch.settings = launch.settings | own
            for case in launch.cases:
                case.params = case.params | own


def keep_subfolders_apart(root: Path, found: Iterable[tuple[Path, Sequence[Launch]]]) -> None:
    """Where a point was run in several, the part of their paths that differs becomes a param."""
    programs: dict[tuple[str | None, str], dict[Launch, Parts]] = defaultdict(dict)
    for file, launches in found:
        for launch in launches:
            programs[launch.variant, launch.benchmark][launch] = file.relative_to(root).parent.parts
    for folders in programs.values():
        if len(places := set(folders.values())) > 1:
            _keep_apart(folders)
        else:
            name = "/".join(places.pop())
            for launch in folders:
                launch.subfolder = name
