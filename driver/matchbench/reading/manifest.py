"""A study's study.json: its points, how each is judged, and which of them lack launches."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from matchbench.errors import InputError
from matchbench.files import read_text
from matchbench.reading.documents import build
from matchbench.reading.figures import DeclaredFigure
from matchbench.reading.launches import Policy
from matchbench.reading.selection import select_points
from matchbench.reading.settings import Settings

FORMAT = 1
MANIFEST = "study.json"
CUT_SHORT = ".cut-short"  # a folder with a note for each point that a budget had no room for
MOST_NAMED = 3


class ListedPoint(BaseModel):
    place: int  # with which the names of its files begin
    benchmark: str
    params: dict[str, Any]
    label: str
    policy: Policy


def read_manifest(folder: Path) -> dict[str, Any] | None:
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        manifest = json.loads(read_text(path))
        if manifest["format"] > FORMAT:
            raise InputError(f"{path}: format {manifest['format']} is newer than this matchbench")
        lists = {"variants": manifest["variants"], "left_out": manifest.get("left_out", [])}
        lists["figures"] = map(DeclaredFigure.model_validate, manifest.get("figures", []))
        lists["points"] = map(ListedPoint.model_validate, manifest.get("points", []))
        settings = build(dict[str, Settings], manifest.get("settings", {}), path)
        read = {"id": str(manifest["id"]), "settings": settings}
        return dict(manifest) | read | {k: list(v) for k, v in lists.items()}
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged; without it the result files can still be read"
        ) from None


def find_place(file: Path) -> int | None:
    """Of the point that a study's result file is a launch of."""
    number = file.name.partition("-")[0]
    return int(number) if number.isdecimal() and file.suffix == ".jsonl" else None


@dataclass(frozen=True)
class Scope:
    """What a verdict on some results has to cover. Outside a study nothing is known of that."""

    points: dict[int, ListedPoint] = field(default_factory=dict)  # by place, those to be judged
    left_out: list[str] = field(default_factory=list)  # parts that it need not, with the reasons
    unmeasured: list[str] = field(default_factory=list)  # parts that it must, and cannot
    settings: dict[str, Settings] = field(default_factory=dict)  # in effect, by variant


def _list_unmeasured(folder: Path, points: Sequence[ListedPoint], total: object) -> list[str]:
    """Where a study lists no points, their number still shows that some are lacking."""
    begun = {find_place(file) for file in folder.glob("[!.]*/*.jsonl")}
    notes = {point.place: folder / CUT_SHORT / str(point.place) for point in points}
    cut = {place: read_text(note).strip() for place, note in notes.items() if note.exists()}
    lacking = [point.label for point in points if point.place not in begun | cut.keys()]
    if lacking:
        named = "; ".join(lacking[:MOST_NAMED]) + "; ..." * (len(lacking) > MOST_NAMED)
        gap = f"{len(lacking)} of the {len(points)} points, which had no launch ({named})"
        return [*cut.values(), gap]
    if not points and isinstance(total, int) and len(begun) < total:
        return [f"{total - len(begun)} of the {total} points, which had no launch"]
    return list(cut.values())


def find_scope(path: Path, only: Sequence[str]) -> Scope:
    """From a study's folder, or that of one of its variants."""
    folder = path if (path / MANIFEST).is_file() else path.resolve().parent
    try:
        manifest = read_manifest(folder)
    except InputError:  # the user did not name the parent, whose file may be anyone's
        manifest = None
    if manifest is None:
        return Scope()
    listed: list[ListedPoint] = manifest["points"]
    chosen = [listed[at] for at in select_points(listed, only)] if listed else []
    left_out = list(map(str, manifest["left_out"]))
    left_out += ["the points that --only does not select"] if only else []
    total = None if only or listed else manifest.get("point_count")
    left_out += _list_unmeasured(folder, [p for p in chosen if not p.policy.gates], None)
    unmeasured = _list_unmeasured(folder, [p for p in chosen if p.policy.gates], total)
    return Scope({p.place: p for p in chosen}, left_out, unmeasured, manifest["settings"])
