"""Finds the results in a file or a folder."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matchbench.errors import InputError, say
from matchbench.files import read_text
from matchbench.reading.documents import pause_garbage_collection
from matchbench.reading.launches import Launch, group_variants
from matchbench.reading.osu import TITLE, read_osu
from matchbench.reading.records import read_records

FORMAT = 1
MANIFEST = "study.json"
MAX_FILE_BYTES = 1 << 30
MOST_NOTES_SHOWN = 10
NOT_RESULTS = {
    ".html",
    ".png",
    ".svg",
    ".csv",
    ".xml",
    ".toml",
    ".sbatch",
    ".md",
    ".counts",
    ".trace",
}


@dataclass(frozen=True)
class Results:
    title: str
    description: str
    variants: dict[str, list[Launch]]  # the baseline first; "" for launches outside a study
    notes: list[str]
    left_out: list[str] = field(default_factory=list)  # the parts of the study that did not run

    @property
    def launches(self) -> list[Launch]:
        return [launch for group in self.variants.values() for launch in group]


def read_manifest(folder: Path) -> dict[str, Any] | None:
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        manifest = json.loads(read_text(path))
        if manifest["format"] > FORMAT:
            raise InputError(f"{path}: format {manifest['format']} is newer than this matchbench")
        lists = {"variants": manifest["variants"], "left_out": manifest.get("left_out", [])}
        return {"id": str(manifest["id"])} | dict(manifest) | {k: list(v) for k, v in lists.items()}
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged; without it the result files can still be read"
        ) from None


def _list_files(path: Path, is_study: bool) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder")
    depth = len(path.parts)
    found = path.glob("*/*.jsonl") if is_study else path.rglob("*")
    return [
        file
        for file in sorted(found, key=lambda file: file.parts)
        if file.is_file()
        and file.name not in (MANIFEST, "profile.json")
        and file.suffix.lower() not in NOT_RESULTS
        and not any(part.startswith(".") for part in file.parts[depth:])
    ]


def _read_file(path: Path, notes: list[str]) -> list[Launch]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a result file holds at most 1 GiB")
    text = read_text(path)
    if re.search(r'^\s*\{.*"record"', text, re.MULTILINE):
        return read_records(text, str(path), notes.append)
    if TITLE.search(text):
        return read_osu(text, str(path), notes.append)
    problem = (
        "holds no matchbench records (use --json) and no OSU output" if text.strip() else "is empty"
    )
    notes.append(f"{path}: the file {problem}")
    return []


def list_left_out(path: Path) -> list[str]:
    """The parts of a study that did not run, from its folder or that of one of its variants."""
    try:
        manifest = read_manifest(path) or read_manifest(path.resolve().parent) or {}
    except InputError:  # the user did not name the parent, whose file may be anyone's
        return []
    return list(map(str, manifest.get("left_out", [])))


def load_results(path: Path) -> Results:
    """Says what it had to leave out, and refuses only where nothing is left."""
    manifest = read_manifest(path) or {}
    notes: list[str] = []
    files = _list_files(path, is_study=bool(manifest))
    with pause_garbage_collection():
        launches = [run for file in files for run in _read_file(file, notes) if run.cases]
    if not launches:
        raise InputError(f"no results in {path}" + (f": {notes[0]}" if notes else ""))
    for note in notes[:MOST_NOTES_SHOWN]:
        say(note)
    if len(notes) > MOST_NOTES_SHOWN:
        say(f"and {len(notes) - MOST_NOTES_SHOWN} more such problems")
    return Results(
        title=str(manifest.get("name", path.resolve().name)),
        description=str(manifest.get("description", "")),
        variants=group_variants(launches, map(str, manifest.get("variants", []))),
        notes=notes,
        left_out=list(map(str, manifest.get("left_out", []))),
    )
