"""Finds the results in a file or a folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matchbench.errors import InputError, say
from matchbench.reading.documents import pause_garbage_collection
from matchbench.reading.figures import DeclaredFigure
from matchbench.reading.launches import Launch, group_points, group_variants
from matchbench.reading.log_files import UnreadableError, find_plain_name, read_log_file
from matchbench.reading.logs import read_log
from matchbench.reading.manifest import MANIFEST, find_place, find_scope, read_manifest
from matchbench.reading.notes import Note
from matchbench.reading.selection import select_points
from matchbench.reading.stops import mark_unreached
from matchbench.reading.subfolders import keep_subfolders_apart

MOST_NOTES_SHOWN = 10  # of each file
# What our own commands put beside results.
OWN_NAMES = {MANIFEST, "profile.json", "report.html", "code-map.json", "thread-rates.json"}
OWN_ENDINGS = {".png", ".svg", ".copied", ".marks"}
OWN_ENDINGS |= {".counts", ".trace", ".calls", ".settings", ".times", ".stack"}
# These may quote a title or an error, so only rows show that one is a log.
DOCUMENT_ENDINGS = {".html", ".csv", ".xml", ".toml", ".sbatch", ".md"}
BUILD_OUTPUT = re.compile(r"(?<![a-z])(?:build|c?make|config(?:ure)?|compile|install)(?![a-z])")


@dataclass(frozen=True)
class Results:
    title: str
    description: str
    variants: dict[str, list[Launch]]  # the baseline first; "" for launches outside a study
    notes: list[str]
    left_out: list[str] = field(default_factory=list)  # the parts of the study that did not run
    unmeasured: list[str] = field(default_factory=list)  # those that should have, and did not
    is_quick: bool = False
    departures: str = ""  # from the paper that the study follows
    figures: list[DeclaredFigure] = field(default_factory=list)

    @property
    def launches(self) -> list[Launch]:
        return [launch for group in self.variants.values() for launch in group]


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
        if (file.is_file() or file.is_symlink())
        and file.name not in OWN_NAMES
        and file.suffix.lower() not in OWN_ENDINGS
        and not any(part.startswith(".") for part in file.parts[depth:])
    ]


@dataclass
class _File:
    path: Path
    launches: list[Launch]
    notes: list[Note]
    is_empty: bool

    @property
    def is_log(self) -> bool:
        return any(launch.cases or not self.is_document for launch in self.launches)

    @property
    def is_document(self) -> bool:
        return find_plain_name(self.path).suffix in DOCUMENT_ENDINGS

    @property
    def kind(self) -> str:
        """Without digits, because batch systems end names with the job's number."""
        name = find_plain_name(self.path)
        return re.sub(r"\d", "", name.name if BUILD_OUTPUT.search(name.name) else name.suffix)


def _read_file(path: Path) -> _File:
    if not path.is_file():
        problem = "a link to a folder is not followed" if path.is_dir() else "the link is broken"
        return _File(path, [], [Note(f"{path}: {problem}", not path.is_dir())], is_empty=False)
    try:
        text = read_log_file(path)
    except UnreadableError as error:
        return _File(path, [], [Note(f"{path}: the file {error}")], is_empty=False)
    if text is None:
        return _File(path, [], [], is_empty=False)
    notes: list[Note] = []
    found = read_log(text, str(path), notes.append)
    launches = [launch for launch in found if launch.cases or not launch.is_whole]
    for launch in launches:
        if launch.log_of and not launch.cases:  # the comparison counts it as failed
            notes.append(Note(f"{launch.origin}: {launch.benchmark} gave no rows", False))
    return _File(path, launches, notes, not text.strip())


def _name_files_without_results(files: list[_File]) -> None:
    """Such a file is a lost launch if others of its kind have results. Otherwise it is a stray."""
    kinds = {file.kind for file in files if file.is_log}
    for file in files:
        if file.is_document and file.kind not in kinds and len(files) > 1:
            file.launches, file.notes = [], []
        elif not file.launches and not file.notes:
            problem = "holds no matchbench records (use --json), and no OSU, IMB or SMB output"
            text = f"{file.path}: the file {'is empty' if file.is_empty else problem}"
            is_lost = file.kind in kinds and (file.is_empty or not file.is_document)
            file.notes.append(Note(text, is_lost))


def _hand_over_losses(files: list[_File], baseline: list[Launch]) -> None:
    """A launch from the same folder carries them into its comparison, or else the baseline does."""
    neighbours = {file.path.parent: file.launches[0] for file in files if file.launches}
    for file in files:
        carrier = file.launches[0] if file.launches else neighbours.get(file.path.parent)
        (carrier or baseline[0]).skipped += [note.text for note in file.notes if note.loses_result]


def _say_notes(file: _File) -> None:
    for note in file.notes[:MOST_NOTES_SHOWN]:
        say(note.text)
    if len(file.notes) > MOST_NOTES_SHOWN:
        say(f"{file.path}: {len(file.notes) - MOST_NOTES_SHOWN} more such problems")


def _keep_selected(launches: list[Launch], only: Sequence[str]) -> None:
    """For results whose points no study lists. A launch without cases may have been of any."""
    points = group_points(launches)
    wanted = {points[at].key for at in select_points(points, only)} if points else set()
    for launch in launches:
        make_key = launch.descriptor.make_key
        launch.cases = [c for c in launch.cases if make_key(launch.benchmark, c.params) in wanted]


def load_results(path: Path, needs_cases: bool = True, only: Sequence[str] = ()) -> Results:
    """Says what it had to leave out, and refuses only where nothing is left.

    A side of a comparison needs no cases: that all its launches died early is a result.
    """
    manifest, scope = read_manifest(path) or {}, find_scope(path, only)
    paths = _list_files(path, is_study=bool(manifest))
    if only and scope.points:
        wanted = {None, *scope.points}
        paths = [file for file in paths if find_place(file) in wanted]
    with pause_garbage_collection():
        files = [_read_file(file) for file in paths]
    for file in files:
        if (place := find_place(file.path)) is not None and place in scope.points:
            for launch in file.launches:
                launch.policy = scope.points[place].policy
    _name_files_without_results(files)
    notes = [note.text for file in files for note in file.notes]
    launches = [launch for file in files for launch in file.launches]
    for launch in launches:
        launch.in_effect = scope.settings.get(launch.variant or "")
    if not any(launch.cases or not needs_cases for launch in launches):
        raise InputError(f"no results in {path}" + (f": {notes[0]}" if notes else ""))
    for file in files:
        _say_notes(file)
    if path.is_dir() and not manifest:
        keep_subfolders_apart(path, ((file.path, file.launches) for file in files))
    mark_unreached(launches)
    if only and not scope.points:
        _keep_selected(launches, only)
    names = list(map(str, manifest.get("variants", [])))
    variants = group_variants(launches, names)
    baseline = next(iter(variants.values()))
    _hand_over_losses(files, baseline)
    baseline[0].skipped += [f"'{name}' has no results" for name in names if name not in variants]
    return Results(
        title=str(manifest.get("name", path.resolve().name)),
        description=str(manifest.get("description", "")),
        variants=variants,
        notes=notes,
        left_out=scope.left_out,
        unmeasured=scope.unmeasured,
        is_quick=manifest.get("quick") is True,
        departures=str(manifest.get("departures", "")),
        figures=manifest.get("figures", []),
    )
