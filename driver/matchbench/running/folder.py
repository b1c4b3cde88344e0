"""A study's result folder: study.json, and for each variant a folder of launches."""

import hashlib
import json
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matchbench.errors import InputError
from matchbench.files import write_atomically
from matchbench.reading.folders import FORMAT, MANIFEST, read_manifest
from matchbench.running.study import Study


def name_folder(variant: str) -> str:
    """The variant's own name where that is safe in any shell, and otherwise one made from it."""
    safe = re.sub(r"[^A-Za-z0-9_+-]+", "_", variant)[:60].lstrip("-")
    if safe == variant and safe not in ("plots", "logs"):
        return safe
    return f"{safe}_{hashlib.sha256(variant.encode(errors='replace')).hexdigest()[:6]}"


@dataclass(frozen=True)
class Slot:
    """One launch's place in a study."""

    variant: str
    point: int
    round: int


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

    def make_room(self, slot: Slot) -> None:
        for path in (self.result(slot), self.partial(slot), self.log(slot)):
            path.parent.mkdir(parents=True, exist_ok=True)

    def keep(self, slot: Slot, records: list[dict[str, Any]]) -> None:
        write_atomically(self.result(slot), "".join(json.dumps(r) + "\n" for r in records))
        self.partial(slot).unlink(missing_ok=True)


def open_folder(path: Path, study: Study, fingerprint: str) -> ResultFolder:
    """Starts or continues the study there. The caller holds the folder's lock."""
    manifest = read_manifest(path)
    if manifest is None:
        strangers = [entry.name for entry in path.iterdir() if not entry.name.startswith(".")]
        if strangers:
            raise InputError(f"{path} holds {strangers[0]} but no study; give --out a new folder")
        manifest = {
            "format": FORMAT,
            "id": uuid.uuid4().hex,
            "name": study.name,
            "description": study.description,
            "variants": [variant.name for variant in study.variants],
            "fingerprint": fingerprint,
        }
        write_atomically(path / MANIFEST, json.dumps(manifest, indent=2) + "\n")
    elif manifest.get("fingerprint") != fingerprint:
        raise InputError(
            f"{path} holds a run with other points, variants, launcher or MPI libraries, and the "
            "two must not be mixed; give --out a new folder"
        )
    return ResultFolder(path, str(manifest["id"]))
