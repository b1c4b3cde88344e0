"""The records of a finished launch. Whatever happened to it, it gets a run, a case and an end."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from matchbench import __version__
from matchbench.files import read_text
from matchbench.reading import command_output
from matchbench.reading.launches import find_resolution
from matchbench.reading.records import SCHEMA
from matchbench.running.points import WITHIN_HOST, PlannedPoint
from matchbench.running.study_file import Command, Variant, name_for_variant
from matchbench.shell import quote_output
from matchbench.stacks.processes import Outcome
from matchbench.tuning import select_tuning

Record = dict[str, Any]
LAUNCH_FLOOR_SECONDS = 0.25  # nobody notices a launch that is slower by less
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
    return [record["record"] for record in records] == ["run", "case", "end"]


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


def record_without_launch(point: PlannedPoint, status: str, reason: str) -> list[Record]:
    case = _make_case(point, status, reason=reason)
    return [_make_run(point, {}), case, {"record": "end", "status": status}]


def record_benchmark(
    point: PlannedPoint, written: list[Record], outcome: Outcome, log: Path
) -> list[Record]:
    # A job whose launcher is killed may still close its run, with an end record and no case.
    if len(written) < 2 or written[1]["record"] != "case":
        return _end_in_failure(written[0] if written else _make_run(point, {}), point, outcome, log)
    run, case = written[:2]
    if point.within_host:
        case["params"][WITHIN_HOST] = True
    if case["status"] == "ok" and outcome.status == 0 and point.times_launch:
        metric = _make_metric("time of a whole launch", outcome.seconds, "s", "lower", True)
        case["metrics"]["launch_time_s"] = metric | {"floor": LAUNCH_FLOOR_SECONDS}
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


class _BadOutputError(Exception):
    """Its text is the reason why the launch has failed."""


def _read_figure(command: Command, output: str) -> Record:
    match = command_output.find_last_match(command.figure, output)
    text = (match[1] or "").strip() if match else ""
    value = command_output.parse_number(text)
    if match is None or value is None:
        raise _BadOutputError("no number matches 'figure'")
    if line := command_output.find_non_finite(match):
        raise _BadOutputError(f"the last figure is not finite: '{quote_output(line)}'")
    metric = _make_metric("figure of merit", value, command.unit, command.better, True)
    return metric | {"resolution": find_resolution(text.lower().replace("d", "e"))}


def _observe_answer(command: Command, variants: Sequence[Variant], output: str) -> Record:
    """What the comparison needs to tell whether the variants did the same work."""
    if not command.check:
        words = (word for word in command.command if name_for_variant(word, variants[0]) != word)
        named = {name_for_variant(word, each) for word in words for each in variants}
        return {command_output.OUTPUT_LINES: command_output.count_line_shapes(output, named)}
    match = command_output.find_last_match(command.check, output)
    if match is None:
        raise _BadOutputError("nothing matches 'check'")
    if not match.re.groups:
        return {}
    if line := command_output.find_non_finite(match):
        raise _BadOutputError(f"the answer is not finite: '{quote_output(line)}'")
    return {command_output.ANSWER: (match[1] or "").strip()}


def record_command(
    point: PlannedPoint,
    variants: Sequence[Variant],
    library: str,
    env: Mapping[str, str],
    outcome: Outcome,
    log: Path,
) -> list[Record]:
    command, variables = point.command, select_tuning(env)
    assert command is not None
    run = _make_run(point, {"launcher": library, "ranks": point.ranks, "variables": variables})
    if outcome.status != 0:
        return _end_in_failure(run, point, outcome, log)
    wall_time = _make_metric("wall time", outcome.seconds, "s", "lower", not command.figure)
    metrics, output = {"wall_time_s": wall_time}, read_text(log)
    try:
        metrics |= {"figure_of_merit": _read_figure(command, output)} if command.figure else {}
        observed = _observe_answer(command, variants, output)
        case = _make_case(point, "ok", metrics=metrics, observed=observed)
    except _BadOutputError as error:
        case = _make_case(point, "failed", reason=f"in {log}, {error}")
    return [run, case, {"record": "end", "status": case["status"]}]
