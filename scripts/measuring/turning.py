"""Arms that take turns, as the variants of a study do."""

import random
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from matchbench.analysis.pairs import Measured, find_paired_value
from matchbench.reading.folders import load_results
from matchbench.running import turns
from matchbench.stacks.processes import MARK
from measuring.launching import LIMIT_SECONDS, Arm, MeasurementError, invoke


def _run_round(arms: Mapping[str, Arm], metric: str, number: int) -> dict[str, Measured]:
    shuffler, mark = random.Random(number), {MARK: uuid.uuid4().hex}
    invocations, measured = {}, {}
    for name in shuffler.sample(list(arms), len(arms)):
        words, env = invoke(arms[name].stack, [*arms[name].spell(), f"--{turns.TAKE_TURNS}"])
        invocations[name] = words, env | mark
    with tempfile.TemporaryDirectory() as folder, turns.start_jobs(invocations, 60) as jobs:
        paths = {name: Path(folder) / f"{place}.jsonl" for place, name in enumerate(arms)}
        arguments = {n: [*arms[n].command.split()[1:], f"--json={paths[n]}"] for n in arms}
        if failed := turns.take_turns(jobs, arguments, shuffler, LIMIT_SECONDS):
            raise MeasurementError(f"'{failed}' failed:\n{jobs[failed].said.decode()}")
        turns.finish(jobs, LIMIT_SECONDS)
        for name, path in paths.items():
            (launch,) = load_results(path).launches
            (case,) = launch.cases
            measured[name] = replace(launch, turns=jobs[name].turns), case.metrics[metric]
    return measured


def take_turns(arms: Mapping[str, Arm], metric: str, launches: int) -> dict[str, list[float]]:
    """One value for each launch of each arm, set against the first arm turn by turn."""
    try:
        rounds = [_run_round(arms, metric, number) for number in range(launches)]
    except turns.SharingError as error:
        raise MeasurementError(f"{error}; has scripts/test run?") from None
    first = next(iter(arms))
    return {name: [find_paired_value(each[first], each[name]) for each in rounds] for name in arms}
