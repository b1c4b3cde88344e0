"""The records of a finished launch. Whatever happened to it, it gets a run, a case and an end."""

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from matchbench import __version__
from matchbench.files import read_text
from matchbench.reading.model import SHUTDOWN_CRASH, SHUTDOWN_WARNING
from matchbench.reading.records import SCHEMA
from matchbench.running.points import Point
from matchbench.running.processes import Outcome
from matchbench.running.study import Command

Record = dict[str, Any]
STATUS_NAMES = {None: "timeout", 124: "timeout", 77: "unsupported"}
RECORDED_VARIABLES = (
    "OMP_",
    "OMPI_MCA_",
    "UCX_",
    "MPIR_CVAR_",
    "SHMEM_",
    "SMA_",
    "MATCHBENCH_UCX_",
)


def read_partial(path: Path) -> list[Record]:
    """The whole lines that the benchmark wrote."""
    lines = read_text(path).split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def is_complete(records: list[Record]) -> bool:
    return bool(records) and records[-1]["record"] == "end"


def _make_run(point: Point, environment: Record) -> Record:
    return {
        "record": "run",
        "schema": SCHEMA,
        "benchmark": point.benchmark,
        "version": __version__,
        "command": point.words,
        "started": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "environment": environment,
        "warnings": [],
    }


def _make_case(point: Point, status: str, **fields: object) -> Record:
    empty: Record = {"facts": {}, "verified": False, "metrics": {}, "histograms": {}}
    return {"record": "case", "params": point.params, "status": status} | empty | fields


def _explain(point: Point, outcome: Outcome, log: Path) -> str:
    if outcome.status is None:
        return f"ended by the driver at its time limit, after {outcome.seconds:.0f} s"
    lines = [line for line in read_text(log).splitlines() if line.strip("-= ")]
    own = [line for line in lines if line.startswith((f"{point.benchmark}: ", "matchbench"))]
    own.sort(key=lambda line: SHUTDOWN_CRASH in line)  # that is never why a measurement failed
    return f"exit status {outcome.status}: {' '.join(own[:1] or lines[:3])[:400]}"


def _end_in_failure(run: Record, point: Point, outcome: Outcome, log: Path) -> list[Record]:
    status = STATUS_NAMES.get(outcome.status, "failed")
    case = _make_case(point, status, reason=_explain(point, outcome, log))
    return [run, case, {"record": "end", "status": status}]


def _explain_shutdown(point: Point, outcome: Outcome, log: Path) -> str:
    """A program that survives its library's crash says so, and may well exit with 0."""
    lines = read_text(log).splitlines() if log.exists() else []
    said = next((line.strip()[:400] for line in lines if SHUTDOWN_CRASH in line), "")
    return said or ("" if outcome.status == 0 else _explain(point, outcome, log))


def record_unsupported(point: Point) -> list[Record]:
    case = _make_case(point, "unsupported", reason=point.unsupported)
    return [_make_run(point, {}), case, {"record": "end", "status": "unsupported"}]


def record_benchmark(
    point: Point, written: list[Record], outcome: Outcome, log: Path
) -> list[Record]:
    if len(written) < 2:
        return _end_in_failure(written[0] if written else _make_run(point, {}), point, outcome, log)
    run, case = written[:2]
    if case["status"] == "ok" and (trouble := _explain_shutdown(point, outcome, log)):
        run["warnings"].append(SHUTDOWN_WARNING + trouble)
    return [run, case, {"record": "end", "status": case["status"]}]


def _make_metric(value: float, unit: str, better: str, main: bool) -> Record:
    summary = {"samples": [value], "median": value, "q1": value, "q3": value}
    return {"unit": unit, "better": better, "source": "measured", "main": main} | summary


def _find_figure(command: Command, log: Path) -> float | None:
    """The last match, because programs print progress before their result."""
    matches = re.findall(command.figure, read_text(log), re.MULTILINE)
    try:
        figure = float(matches[-1].lower().replace("d", "e"))  # Fortran writes 1.5D+03
    except (IndexError, ValueError):
        return None
    return figure if math.isfinite(figure) else None


def record_command(
    point: Point,
    command: Command,
    library: str,
    env: Mapping[str, str],
    outcome: Outcome,
    log: Path,
) -> list[Record]:
    variables = {name: value for name, value in env.items() if name.startswith(RECORDED_VARIABLES)}
    run = _make_run(point, {"launcher": library, "ranks": point.ranks, "variables": variables})
    if outcome.status != 0:
        return _end_in_failure(run, point, outcome, log)
    metrics = {"wall_time_s": _make_metric(outcome.seconds, "s", "lower", not command.figure)}
    case = _make_case(point, "ok", metrics=metrics)
    if command.figure:
        figure = _find_figure(command, log)
        if figure is None:
            case = _make_case(point, "failed", reason=f"no number in {log} matches 'figure'")
        else:
            metrics["figure_of_merit"] = _make_metric(figure, command.unit, command.better, True)
    return [run, case, {"record": "end", "status": case["status"]}]
