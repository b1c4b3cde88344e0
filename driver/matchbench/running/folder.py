"""A study's result folder: study.json, and for each variant a folder of launches."""

import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from matchbench.errors import InputError
from matchbench.files import write_atomically
from matchbench.reading.manifest import CUT_SHORT, FORMAT, MANIFEST, ListedPoint, read_manifest
from matchbench.reading.settings import Settings
from matchbench.running.definition import (
    Definition,
    define_settings,
    define_study,
    drop_files,
    find_change,
)
from matchbench.running.job import Job
from matchbench.running.named_files import Stamps
from matchbench.running.outcomes import Record, read_success
from matchbench.running.pairing import Schedule, Slot
from matchbench.running.study_file import APART

ROUNDS_LOOKED_BACK = FILES_LOOKED_AT = 20
# The files that a command names and has been seen to write, for each point and variant.
OUTPUTS, CREATED = ".outputs.json", "created"
RESULT_NAME = re.compile(r"(\d+)-(\d+)\.jsonl")


def name_folder(variant: str) -> str:
    """The variant's own name where that is safe in any shell, and otherwise one made from it."""
    safe = re.sub(r"[^A-Za-z0-9_+-]+", "_", variant)[:60].lstrip("-")
    if safe == variant and safe not in ("plots", "logs"):
        return safe
    return f"{safe}_{hashlib.sha256(variant.encode(errors='replace')).hexdigest()[:6]}"


def _list_filled(path: Path, variant: str) -> list[Slot]:
    names = (file.name for file in (path / name_folder(variant)).glob("*.jsonl"))
    found = filter(None, map(RESULT_NAME.fullmatch, sorted(names)))
    return [Slot(variant, int(name[1]), int(name[2])) for name in found]


def find_done(path: Path, schedule: Schedule) -> set[Slot]:
    points = set(schedule.points)
    filled = (slot for variant in schedule.variants for slot in _list_filled(path, variant))
    return {slot for slot in filled if slot.point in points and slot.round < schedule.rounds}


def _read_outputs(folder: Path) -> dict[str, list[str]]:
    path = folder / OUTPUTS
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    study_id: str

    def _name(self, slot: Slot) -> str:
        return f"{name_folder(slot.variant)}/{slot.point:04d}-{slot.round:04d}"

    def result(self, slot: Slot) -> Path:
        """Exists only once the launch is over, whatever its outcome."""
        return self.path / f"{self._name(slot)}.jsonl"

    def partial(self, slot: Slot) -> Path:
        return self.path / ".partial" / f"{self._name(slot)}.jsonl"

    def log(self, slot: Slot) -> Path:
        return self.path / "logs" / f"{self._name(slot)}.log"

    def find_earlier_success(self, slot: Slot) -> Record | None:
        """The run record of that point's latest good launch, among the last few rounds."""
        for number in reversed(range(max(slot.round - ROUNDS_LOOKED_BACK, 0), slot.round)):
            if found := read_success(self.result(replace(slot, round=number))):
                return found[0]
        return None

    def find_any_success(self, variant: str) -> Record | None:
        """The run record of one good launch of a benchmark, among the first few of that variant."""
        for path in islice((self.path / name_folder(variant)).glob("*.jsonl"), FILES_LOOKED_AT):
            found = read_success(path)
            if found and "cpu_sets" in found[0].get("environment", {}):
                return found[0]
        return None

    def make_room(self, slot: Slot) -> None:
        for path in (self.result(slot), self.partial(slot), self.log(slot)):
            path.parent.mkdir(parents=True, exist_ok=True)

    def clear_partial(self, slot: Slot) -> None:
        """Leaves an empty file for the launch to fill.

        NFS remembers for up to a minute that a name was absent, so this host might not see a file
        that rank 0 made on another.
        """
        self.make_room(slot)
        self.partial(slot).write_bytes(b"")

    def note_outputs(self, slot: Slot, before: Stamps, after: Stamps, is_whole: bool) -> None:
        """A change in an output does not keep the study from resuming.

        An input can be edited during one launch, so only what every whole launch writes is one.
        """
        known, key = _read_outputs(self.path), f"{slot.point}/{slot.variant}"
        written = {str(path) for path, _ in before.items() ^ after.items()}
        created = {str(path) for path in after.keys() - before.keys()}
        noted = known | {CREATED: sorted(created.union(known.get(CREATED, [])))}
        if is_whole:
            noted[key] = sorted(written.intersection(known.get(key, written)))
            noted.pop(f"{key}/stopped", None)
        elif key not in known:
            noted[f"{key}/stopped"] = sorted(written)
        if noted != known:
            write_atomically(self.path / OUTPUTS, json.dumps(noted))

    def note_cut(self, place: int, note: str) -> None:
        """It keeps the study from passing, until a later run has tried that point again."""
        (self.path / CUT_SHORT).mkdir(exist_ok=True)
        write_atomically(self.path / CUT_SHORT / str(place), note)

    def forget_cuts(self, places: list[int]) -> None:
        for note in (self.path / CUT_SHORT).glob("*"):
            if note.name in map(str, places):
                note.unlink()

    def keep(self, slot: Slot, records: list[Record]) -> None:
        write_atomically(self.result(slot), "".join(json.dumps(r) + "\n" for r in records))
        self.partial(slot).unlink(missing_ok=True)


def refuse_mixing(path: Path, change: str) -> InputError:
    return InputError(
        f"{path} holds another run, and the two must not be mixed: {change}; undo that, or give "
        "--out a new folder"
    )


def find_change_since(
    path: Path, plan: Job, job: Definition | None, settings: Mapping[str, Settings]
) -> str:
    """The first difference from what that folder's results were measured under, or nothing."""
    manifest = read_manifest(path) or {}
    if "definition" not in manifest:
        raise InputError(
            f"{path} does not say what its launches depend on, so it cannot be resumed. compare "
            "and report still read it; give --out a new folder"
        )
    change = find_change(manifest["definition"], define_study(plan.study, plan.variants))
    if not change and job is not None:
        outputs = {Path(name) for names in _read_outputs(path).values() for name in names}
        change = find_change(*(drop_files(each, outputs) for each in (manifest["job"], job)))
    both = manifest["settings"].keys() & settings.keys()
    sides = (
        {name: each[name] for name in sorted(both)} for each in (manifest["settings"], settings)
    )
    return change or find_change(*map(define_settings, sides))


def _start_manifest(path: Path) -> dict[str, Any]:
    strangers = [entry.name for entry in path.iterdir() if not entry.name.startswith(".")]
    if strangers:
        raise InputError(f"{path} holds {strangers[0]} but no study; give --out a new folder")
    return {"format": FORMAT, "id": uuid.uuid4().hex}


def _has_results(path: Path) -> bool:
    """A launch that finished as the driver died counts too."""
    partials = path.glob(".partial/*/*.jsonl")
    return any(path.glob("*/*.jsonl")) or any(file.stat().st_size for file in partials)


def find_pairing(path: Path) -> str:
    """That of the results in a folder, or nothing where it has none."""
    manifest = read_manifest(path)
    return str(manifest.get("pairing", APART)) if manifest and _has_results(path) else ""


def find_structure(path: Path) -> str:
    """That for which a folder's results were measured, or nothing where it has none."""
    manifest = read_manifest(path)
    return str(manifest.get("structure", "")) if manifest and _has_results(path) else ""


def _list_points(plan: Job) -> list[dict[str, Any]]:
    points = ((place, plan.variants[0].points[place]) for place in plan.all_points)
    return [
        ListedPoint(
            place=place, benchmark=p.benchmark, params=p.params, label=p.label, policy=p.policy
        ).model_dump(exclude_defaults=True)
        for place, p in points
    ]


def open_folder(
    path: Path, plan: Job, job: Definition | None, settings: Mapping[str, Settings]
) -> ResultFolder:
    """Starts or continues the study there. The caller holds the folder's lock.

    `job` is None on a login node. A folder's first result fixes what it is for.
    """
    study, variants = plan.study, plan.variants
    manifest = read_manifest(path) or _start_manifest(path)
    if not _has_results(path):
        manifest = {
            "format": FORMAT,
            "id": manifest["id"],
            "name": study.name,
            "description": study.description,
            "variants": [variant.name for variant in study.variants],
            "pairing": plan.pairing,
            "left_out": study.left_out,
            "quick": study.is_quick,
            "departures": study.departures,
            "structure": study.structure,
            "definition": define_study(study, variants),
            "job": job or {},
        }
    elif change := find_change_since(path, plan, job, settings):
        raise refuse_mixing(path, change)
    elif (pairing := find_pairing(path)) != plan.pairing:
        raise refuse_mixing(path, f"--pairing was '{pairing}' and is now '{plan.pairing}'")
    # How results are judged and drawn is no part of what was measured, so it may change.
    kept = {**settings, **manifest.get("settings", {})}
    manifest["settings"] = {name: asdict(each) for name, each in kept.items()}
    manifest["origin"] = plan.origin
    manifest["figures"] = [figure.model_dump() for figure in study.figures]
    if job is not None or "points" not in manifest:  # only the job knows which points suit it
        manifest["points"] = _list_points(plan)
    else:
        manifest["points"] = [point.model_dump() for point in manifest["points"]]
    write_atomically(path / MANIFEST, json.dumps(manifest, indent=2) + "\n")
    return ResultFolder(path, str(manifest["id"]))
