"""Reads JSON Lines records. A bad line costs only itself."""

import json
import math
import statistics
from collections.abc import Callable
from typing import Any, TypeVar

from matchbench.reading.model import SHUTDOWN_CRASH, SHUTDOWN_WARNING, Case, Launch, Metric

SCHEMA = 1
T = TypeVar("T")


def _make_whole(value: Any) -> Any:
    """Some tools rewrite 8 as 8.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _get(record: dict[str, Any], key: str, kind: type[T], default: T | None = None) -> T:
    value = _make_whole(record.get(key))
    value = default if value is None else value
    if not isinstance(value, kind):
        raise ValueError(f"'{key}' is missing or of the wrong type")
    return value


def _read_metric(record: dict[str, Any]) -> Metric:
    samples = _get(record, "samples", list)
    if (
        not samples
        or not set(map(type, samples)) <= {int, float}
        or not math.isfinite(sum(samples))
    ):
        raise ValueError("a metric's samples are not all numbers")
    better = _get(record, "better", str).lower()
    if better not in ("lower", "higher"):
        raise ValueError("'better' is neither lower nor higher")
    unit, source = _get(record, "unit", str, ""), _get(record, "source", str)
    main = _get(record, "main", bool, True)
    return Metric(unit, better, source, main, samples, float(statistics.median(samples)))


def _is_histogram(value: object) -> bool:
    columns = (
        [value.get(key) for key in ("lower_edges", "counts")] if isinstance(value, dict) else []
    )
    return bool(columns) and all(
        isinstance(column, list) and all(type(item) is int for item in column) for column in columns
    )


def _read_case(record: dict[str, Any]) -> Case:
    status = _get(record, "status", str).lower()
    metrics = _get(record, "metrics", dict, {}) if status == "ok" else {}
    histograms = _get(record, "histograms", dict, {})
    return Case(
        params={name: _make_whole(v) for name, v in _get(record, "params", dict).items()},
        status=status,
        reason=_get(record, "reason", str, ""),
        metrics={name: _read_metric(_get(metrics, name, dict)) for name in metrics},
        facts=_get(record, "facts", dict, {}),
        histograms={name: value for name, value in histograms.items() if _is_histogram(value)},
        unavailable=_get(record, "unavailable", dict, {}),
    )


def _read_run(record: dict[str, Any], origin: str) -> Launch:
    schema = _get(record, "schema", int)
    if schema > SCHEMA:
        raise ValueError(f"schema {schema} is newer than this matchbench reads ({SCHEMA})")
    if _get(record, "settings", dict, {}).get("plan"):
        raise ValueError("it is a plan, which measures nothing")
    place = _get(record, "launch", dict, {})
    return Launch(
        origin=origin,
        benchmark=_get(record, "benchmark", str),
        environment=_get(record, "environment", dict, {}),
        warnings=[str(text) for text in _get(record, "warnings", list, [])],
        variant=_get(place, "variant", str) if place else None,
        pair=(_get(place, "study", str), _get(place, "round", int)) if place else None,
    )


class _Reader:
    def __init__(self, name: str, note: Callable[[str], None]) -> None:
        self.launches: list[Launch] = []
        self._name, self._note = name, note
        self._open: Launch | None = None
        self._skipping = False

    def close(self) -> None:
        if self._open is not None:
            self._note(
                f"{self._open.origin}: the run has no end record; its finished cases are used"
            )
        self._open = None

    def read_remark(self, line: str) -> None:
        """A job's log may hold standard error too, and only that tells of a crash after the end."""
        if SHUTDOWN_CRASH in line and self.launches and not self._skipping:
            last = self.launches[-1]
            if any(case.status == "ok" for case in last.cases):
                last.warnings.append(SHUTDOWN_WARNING + line.strip())

    def read(self, record: dict[str, Any], number: int) -> None:
        kind = _get(record, "record", str).lower()
        if kind == "run":
            self.close()
            self._skipping = True
            self._open = _read_run(record, f"{self._name}:{number}")
            self._skipping = False
            self.launches.append(self._open)
        elif kind == "end":
            self._open = None
        elif kind == "case" and not self._skipping:
            if self._open is None:
                raise ValueError("the case belongs to no run")
            case = _read_case(record)
            self._open.cases.append(case)
            self._open.warnings.extend(map(str, _get(record, "warnings", list, [])))


def read_records(text: str, name: str, note: Callable[[str], None]) -> list[Launch]:
    """Lines that are not JSON objects, such as a launcher's, are passed over."""
    reader = _Reader(name, note)
    lines = text.rstrip().split("\n")
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith("{"):
            reader.read_remark(line)
            continue
        try:
            reader.read(json.loads(line.strip()), number)
        except (json.JSONDecodeError, RecursionError):
            damage = "the last line is cut off" if number == len(lines) else "not valid JSON"
            note(f"{name}:{number}: {damage}, so it is left out")
        except (ValueError, OverflowError) as error:
            note(f"{name}:{number}: left out, because {error}")
    reader.close()
    return reader.launches
