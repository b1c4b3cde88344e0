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
from matchbench.reading.launches import find_resolution
from matchbench.reading.records import SCHEMA
from matchbench.running.points import WITHIN_HOST, PlannedPoint
from matchbench.running.study_file import Command
from matchbench.shell import quote_output
from matchbench.stacks.processes import Outcome
from matchbench.stacks.variables import select_tuning

Record = dict[str, Any]
STATUS_NAMES = {None: "timeout", 124: "timeout", 77: "unsupported"}


def read_partial(path: Path) -> list[Record]:
    """The whole lines that the benchmark wrote."""
    lines = read_text(path).split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def read_success(path: Path) -> tuple[Record, Record] | None:
    """The run and the case of a kept launch, unless it failed or its file is absent or damaged."""
    try:
        run, case, _ = read_partial(path)
    except ValueError:
        return None
    return (run, case) if case.get("status") == "ok" else None


def is_complete(records: list[Record]) -> bool:
    return bool(records) and records[-1]["record"] == "end"


def _make_run(point: PlannedPoint, environment: Record) -> Record:
    return {
        "record": "run",
        "schema": SCHEMA,
        "benchmark": point.benchmark,
        "version": __version__,
        "command": point.words,
        "started": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "descriptor": point.descriptor,
        "environment": environment,
        "warnings": [],
    }


def _make_case(point: PlannedPoint, status: str, **fields: object) -> Record:
    empty: Record = {"facts": {}, "verified": False, "metrics": {}, "histograms": {}}
    return {"record": "case", "params": point.params, "status": status} | empty | fields


def _explain(point: PlannedPoint, outcome: Outcome, log: Path) -> str:
    if outcome.status is None:
        return f"ended by the driver at its time limit, after {outcome.seconds:.0f} s"
    output = read_text(log)
    speakers = (f"{point.benchmark}: ", "matchbench")
    own = next((line for line in output.splitlines() if line.startswith(speakers)), "")
    return f"exit status {outcome.status}: {quote_output(own or output, 3)}"


def _end_in_failure(run: Record, point: PlannedPoint, outcome: Outcome, log: Path) -> list[Record]:
    status = STATUS_NAMES.get(outcome.status, "failed")
    case = _make_case(point, status, reason=_explain(point, outcome, log))
    return [run, case, {"record": "end", "status": status}]


def record_unsupported(point: PlannedPoint) -> list[Record]:
    case = _make_case(point, "unsupported", reason=point.unsupported)
    return [_make_run(point, {}), case, {"record": "end", "status": "unsupported"}]


def record_benchmark(
    point: PlannedPoint, written: list[Record], outcome: Outcome, log: Path
) -> list[Record]:
    if len(written) < 2:
        return _end_in_failure(written[0] if written else _make_run(point, {}), point, outcome, log)
    run, case = written[:2]
    if point.within_host:
        case["params"][WITHIN_HOST] = True
    if case["status"] == "ok" and outcome.status != 0:
        run["shutdown_trouble"] = trouble = _explain(point, outcome, log)
        run["warnings"].append(f"the measurement finished, but its shut-down did not: {trouble}")
    return [run, case, {"record": "end", "status": case["status"]}]


def explain_missing_depth(point: PlannedPoint, run: Record, case: Record, why: str) -> None:
    """The benchmark advises what its own users would do, and the driver knows the real reason."""
    if point.program and why and run["environment"].get("probe") == "absent":
        for metric in point.program.description.metrics:
            if metric.needs_probe != "off" and metric.name in case.get("unavailable", {}):
                case["unavailable"][metric.name] = why


def _make_metric(title: str, value: float, unit: str, better: str, main: bool) -> Record:
    declared = {"title": title, "unit": unit, "better": better, "source": "measured"}
    role = {"main": main, "gated": main, "plotted": main}
    return declared | role | {"samples": [value], "median": value, "q1": value, "q3": value}


def find_figure(command: Command, log: Path) -> tuple[float, float] | None:
    """The last match, because programs print progress first, and the step of its last digit."""
    matches = re.findall(command.figure, read_text(log), re.MULTILINE)
    try:
        text = matches[-1].lower().replace("d", "e")  # Fortran writes 1.5D+03
        figure = float(text)
    except (IndexError, ValueError):
        return None
    return (figure, find_resolution(text)) if math.isfinite(figure) else None


def record_command(
    point: PlannedPoint,
    command: Command,
    library: str,
    env: Mapping[str, str],
    outcome: Outcome,
    log: Path,
) -> list[Record]:
    variables = select_tuning(env)
    run = _make_run(point, {"launcher": library, "ranks": point.ranks, "variables": variables})
    if outcome.status != 0:
        return _end_in_failure(run, point, outcome, log)
    wall_time = _make_metric("wall time", outcome.seconds, "s", "lower", not command.figure)
    metrics = {"wall_time_s": wall_time}
    case = _make_case(point, "ok", metrics=metrics)
    if command.figure:
        figure = find_figure(command, log)
        if figure is None:
            case = _make_case(point, "failed", reason=f"no number in {log} matches 'figure'")
        else:
            value, resolution = figure
            metric = _make_metric("figure of merit", value, command.unit, command.better, True)
            metrics["figure_of_merit"] = metric | {"resolution": resolution}
    return [run, case, {"record": "end", "status": case["status"]}]
