"""Launches in a seeded interleaved order, and the paired statistics of their medians."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from matchbench.analysis.effects import find_ratio
from matchbench.running import turns
from matchbench.running.pairing import Schedule, run_paired
from matchbench.stacks.variables import base_environment

BUILD = Path(__file__).resolve().parents[2] / "build"
LIMIT_SECONDS = 1800
SHELL = base_environment()  # taken once, or it would be timed with every launch

Case = dict[str, Any]
Result = TypeVar("Result")


class MeasurementError(Exception):
    pass


@dataclass(frozen=True)
class Stack:
    preset: str
    launcher: str
    env_script: str = "/dev/null"


UNPATCHED = Stack("ci", "mpirun.openmpi")
PROBED = Stack("ci", "mpirun.openmpi", str(BUILD / "ci/probe/env.sh"))
UCX = Stack("ci", "mpirun.openmpi --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any")
UCX_PROBED = Stack(UCX.preset, UCX.launcher, str(BUILD / "ci/probe/ucx/env.sh"))
OPENSHMEM = Stack("ci", "oshrun --mca memory ^patcher")
MPICH = Stack("mpich", "mpirun.mpich -bind-to core")


@dataclass(frozen=True)
class Launch:
    cases: list[Case]
    seconds: float


def invoke(stack: Stack, words: Sequence[str]) -> turns.Invocation:
    env = {"OMP_WAIT_POLICY": "passive", "OMP_STACKSIZE": "256K", "UCX_TLS": "sm,self"}
    return ["sh", "-c", '. "$0" && exec "$@"', stack.env_script, *words], env | SHELL


def run(stack: Stack, words: Sequence[str]) -> str:
    """Returns standard output and then standard error."""
    command, env = invoke(stack, words)
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=LIMIT_SECONDS)
    if done.returncode != 0:
        raise MeasurementError(f"{' '.join(words)} failed; has scripts/test run?\n{done.stderr}")
    return done.stdout + done.stderr


@dataclass(frozen=True)
class Arm:
    stack: Stack
    command: str
    launch_options: str | None = "-np 2"  # None for a program that needs no launcher

    def spell(self) -> list[str]:
        program, *arguments = self.command.split()
        words = [str(BUILD / self.stack.preset / "bin" / program), *arguments]
        if self.launch_options is None:
            return words
        return [*self.stack.launcher.split(), *self.launch_options.split(), *words]

    def launch(self) -> Launch:
        words = [*self.spell(), "--json", "-"]
        started = time.monotonic()
        lines = run(self.stack, words).splitlines()
        records = (json.loads(line) for line in lines if line.startswith("{"))
        cases = [record for record in records if record["record"] == "case"]
        return Launch(cases, time.monotonic() - started)


def collect(
    names: Sequence[str], launch: Callable[[str], Result], launches: int
) -> dict[str, list[Result]]:
    """Each arm's results, in the order of the rounds, from the driver's paired runner."""
    schedule = Schedule(names, launches)
    rounds = list(run_paired(schedule, lambda slot: launch(slot.variant), shows_progress=False))
    return {name: [results[name] for results in rounds] for name in names}


def interleave(arms: Mapping[str, Arm], launches: int) -> dict[str, list[Launch]]:
    return collect(list(arms), lambda name: arms[name].launch(), launches)


def medians(launches: Iterable[Launch], metric: str, **params: object) -> list[float]:
    """One value for each launch, from its one case with those params."""
    values = []
    for launch in launches:
        (case,) = (case for case in launch.cases if params.items() <= case["params"].items())
        values.append(float(case["metrics"][metric]["median"]))
    return values


def typical(values: Iterable[float]) -> str:
    median = statistics.median(values)
    return f"{median:,.0f}" if median >= 1000 else f"{median:.3g}"


def ratio(top: Sequence[float], bottom: Sequence[float]) -> str:
    """The median of the paired ratios, with its exact order-statistic 95% interval."""
    interval = find_ratio([above / below for above, below in zip(top, bottom, strict=True)])
    return f"{interval.estimate:#.4g} ({interval.low:#.4g} to {interval.high:#.4g})"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
