"""A folder of runs: each of its subfolders holds what was measured at one time."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from matchbench.errors import InputError
from matchbench.reading.manifest import MANIFEST, read_manifest

PLOTS = "plots"  # which a report writes beside the runs
# A month, and perhaps its day, anywhere in a name.
DATES = (
    re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.](0?[1-9]|1[0-2])(?:[-_.]([0-3]?\d))?(?!\d)"),
    re.compile(r"(?<!\d)((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)?(?!\d)"),
)
# Such a date may begin with its day or its month, and what follows the year is no month.
YEAR_LAST = re.compile(r"(?<!\d)\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d(?!\d)")


def find_date(name: str) -> str:
    """As in 2026-05 or 2026-05-01, or empty."""
    found = next(filter(None, (date.search(name) for date in DATES)), None)
    if not found or YEAR_LAST.search(name):
        return ""
    return "-".join(part.zfill(2) for part in found.groups() if part)


def are_numbered(names: Sequence[str]) -> bool:
    """Whether they differ in one number and nothing else, which then gives their order."""
    parts = [order_by_name(name) for name in names]
    varying = [each for each in zip(*parts, strict=False) if len(set(each)) > 1]
    is_alike = len(set(map(len, parts))) == 1 and len(varying) <= 1
    return is_alike and all(isinstance(each[0], int) for each in varying)


def order_by_name(name: str) -> list[int | str]:
    """So that run9 comes before run10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _list_subfolders(path: Path) -> list[Path]:
    folders = (entry for entry in path.iterdir() if entry.is_dir() and entry.name != PLOTS)
    visible = (folder for folder in folders if not folder.name.startswith("."))
    return sorted(visible, key=lambda folder: order_by_name(folder.name))


def list_runs(path: Path) -> list[Path]:
    """In the order of their names."""
    if not path.is_dir():
        raise InputError(f"{path}: no such folder")
    if (path / MANIFEST).is_file():
        raise InputError(f"{path} is one run; name the folder that has a subfolder for each run")
    if not (runs := _list_subfolders(path)):
        raise InputError(f"{path} has no subfolders; put each run into one of its own")
    return runs


def _count_studies(path: Path) -> Counter[object]:
    """In its subfolders, by their names."""
    names: Counter[object] = Counter()
    for folder in _list_subfolders(path):
        with suppress(InputError, OSError):  # whoever reads that folder will say so
            if manifest := read_manifest(folder):
                names[manifest.get("name")] += 1
    return names


def holds_runs(path: Path) -> bool:
    """Whether its subfolders repeat one study, or are named after different days."""
    if not path.is_dir() or (path / MANIFEST).is_file():
        return False
    days = {find_date(folder.name) for folder in _list_subfolders(path)} - {""}
    return len(days) > 1 or max(_count_studies(path).values(), default=0) > 1


def has_numbered_subfolders(path: Path) -> bool:
    """Those may be launches of one run, or runs of different times. Nothing says which."""
    if not path.is_dir() or (path / MANIFEST).is_file():
        return False
    names = [folder.name for folder in _list_subfolders(path)]
    return len(names) > 1 and are_numbered(names)
