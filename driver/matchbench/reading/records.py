"""Reads JSON Lines records. A bad line costs only itself."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import Field, ValidationError

from matchbench.reading import old_records
from matchbench.reading.descriptor import Descriptor
from matchbench.reading.launches import Case, Launch, Record
from matchbench.reading.lines import Line
from matchbench.reading.notes import Note, TakeNote
from matchbench.schema import name_wrong_field
from matchbench.tuning import is_never_recorded

SCHEMA = 1


class Versioned(Record):
    """All that a later schema is sure to share with this one."""

    number: int = Field(alias="schema")


class Place(Record):
    """Where the driver ran a launch."""

    study: str
    variant: str
    round: int
    turns: int = 0
    stops_early: bool = False
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)


class Run(Record):
    benchmark: str
    descriptor: Descriptor | None = None
    started: Any = ""
    settings: dict[str, Any] = Field(default_factory=dict)
    environment: dict[str, Any] = Field(default_factory=dict)
    warnings: list[Any] = Field(default_factory=list)
    shutdown_trouble: str = ""
    launch: Place | None = None


def _read_run(run: Run, origin: str) -> Launch:
    # Older records may hold a secret, also in a warning that it differs between ranks.
    warnings = [
        t for t in map(str, run.warnings) if not is_never_recorded(t.partition(" differs ")[0])
    ]
    if isinstance(variables := run.environment.get("variables"), dict):
        run.environment["variables"] = {
            n: v for n, v in variables.items() if not is_never_recorded(n)
        }
    trouble = run.shutdown_trouble
    descriptor = run.descriptor
    if descriptor is None:
        trouble = trouble or old_records.find_shutdown_trouble(warnings)
        descriptor = old_records.infer_descriptor(run.benchmark)
    return Launch(
        origin=origin,
        benchmark=run.benchmark,
        descriptor=descriptor,
        environment=run.environment,
        # The trouble has a section of its own, so the warning that repeats it is dropped.
        warnings=[text for text in warnings if not (trouble and text.endswith(trouble))],
        started=str(run.started),
        variant=run.launch.variant if run.launch else None,
        pair=(run.launch.study, run.launch.round) if run.launch else None,
        turns=run.launch.turns if run.launch else 0,
        stops_early=run.launch.stops_early if run.launch else False,
        seconds=run.launch.seconds if run.launch else None,
        shutdown_trouble=trouble,
    )


def _explain(error: ValidationError) -> str:
    if "samples" in error.errors()[0]["loc"]:
        return "a metric's samples are not all numbers"
    return f"'{name_wrong_field(error)}' is missing or of the wrong type"


class _Reader:
    def __init__(self, name: str, note: TakeNote) -> None:
        self.launches: list[Launch] = []
        self._name, self._note = name, note
        self._open: Launch | None = None
        self._skipping = False  # the cases of a run that could not be read
        self._is_old = False

    def close(self) -> None:
        if self._open is not None:
            self._open.stop = "the run has no end record"
            text = f"{self._open.origin}: {self._open.stop}; its finished cases are used"
            self._note(Note(text, loses_result=False))  # the stop says that
        self._open = None

    def _end_run(self, status: object) -> None:
        launch, self._open = self._open, None
        if launch is None:
            return
        launch.is_whole = True
        if status in ("failed", "timeout") and all(case.status == "ok" for case in launch.cases):
            launch.is_whole, launch.stop = False, f"the run ended with the status {status}"

    def _note_shutdown(self, reason: str) -> None:
        """A job's log may hold standard error too, and only that tells of a crash after the end."""
        if self.launches and not self._skipping:
            last = self.launches[-1]
            if any(case.status == "ok" for case in last.cases):
                last.shutdown_trouble = last.shutdown_trouble or reason.strip()

    def read_remark(self, line: str) -> None:
        if self._is_old and old_records.SHUTDOWN_CRASH in line:
            self._note_shutdown(line)

    def _begin_run(self, record: dict[str, Any], number: int) -> None:
        self.close()
        self._skipping = True
        if (version := Versioned.model_validate(record).number) > SCHEMA:
            raise ValueError(f"schema {version} is newer than this matchbench reads ({SCHEMA})")
        run = Run.model_validate(record | {"launch": record.get("launch") or None})
        if run.settings.get("plan"):
            text = f"{self._name}:{number}: left out, because it is a plan, which measures nothing"
            self._note(Note(text, loses_result=False))
            return
        self._open = _read_run(run, f"{self._name}:{number}")
        self._skipping, self._is_old = False, run.descriptor is None
        self.launches.append(self._open)

    def _add_case(self, record: dict[str, Any]) -> None:
        if self._open is None:
            raise ValueError("the case belongs to no run")
        if str(record.get("status")).lower() != "ok":
            record["metrics"] = {}  # nobody should use the figures of a failure
        if self._is_old:
            old_records.complete_case(self._open.benchmark, record)
        case = Case.model_validate(record)
        self._open.cases.append(case)
        self._open.warnings.extend(map(str, case.warnings))

    def read(self, record: dict[str, Any], number: int) -> None:
        kind = str(record.get("record")).lower()
        if kind == "run":
            self._begin_run(record, number)
        elif kind == "end":
            self._end_run(record.get("status"))
        elif kind == "case" and not self._skipping:
            self._add_case(record)
        elif kind == "shutdown":
            self._note_shutdown(str(record.get("reason") or "the library crashed"))
        elif not isinstance(record.get("record"), str):
            raise ValueError("'record' is missing or of the wrong type")


def read_records(lines: Sequence[Line], name: str, note: TakeNote) -> list[Launch]:
    """Lines that are not JSON objects, such as a launcher's, are passed over."""
    reader = _Reader(name, note)
    for line in lines:
        where = f"{name}:{line.number}"
        if not line.text.startswith("{"):
            reader.read_remark(line.text)
            if '"record"' in line.text:
                note(Note(f"{where}: other text runs into this record, so it is left out"))
            continue
        try:
            reader.read(json.loads(line.text), line.number)
        except (json.JSONDecodeError, RecursionError):
            damage = "the last line is cut off" if line is lines[-1] else "not valid JSON"
            note(Note(f"{where}: {damage}, so it is left out"))
        except ValidationError as error:
            note(Note(f"{where}: left out, because {_explain(error)}"))
        except (ValueError, OverflowError) as error:
            note(Note(f"{where}: left out, because {error}"))
    reader.close()
    return reader.launches
