"""The upgrade gate, run for real through the driver."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measuring.launching import BUILD, LIMIT_SECONDS, SHELL, MeasurementError, print_table

RUNS = 5
# The delay overshoots, and asking for this much makes the ping-pong about 16% slower.
SLOWED_SIZE, SLOWED_PERCENT = 16384, 11
KNOWN_DIFFERENCE = """
[[variant]]
name = "auto"
probe = "ob1"
probe_level = "off"
options.engine = "auto"
[[variant]]
name = "list"
probe = "ob1"
probe_level = "off"
options.engine = "list"
[[benchmark]]
name = "tagmatch_latency"
options = { size = 8, prepost = true, depth = [32, 512], iterations = 500, trials = 24 }
"""


@dataclass(frozen=True)
class Verdict:
    status: int
    seconds: float
    points: list[dict[str, Any]]

    def list_points(self, verdict: str) -> list[dict[str, Any]]:
        return [point for point in self.points if point["verdict"] == verdict]


def _drive(*words: str) -> "subprocess.CompletedProcess[str]":
    env = {"MATCHBENCH_BUILD": str(BUILD / "ci")} | SHELL
    command = [sys.executable, "-m", "matchbench", *words]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=LIMIT_SECONDS)


def run_and_compare(words: Sequence[str], files: Mapping[str, str]) -> Verdict:
    """`{home}` in a word stands for the folder that holds those files."""
    with tempfile.TemporaryDirectory() as home:
        for name, text in files.items():
            (Path(home) / name).write_text(text)
        started = time.monotonic()
        done = _drive("run", *(word.format(home=home) for word in words), f"--out={home}/out")
        if done.returncode != 0:
            raise MeasurementError(f"matchbench run failed:\n{done.stderr}")
        done = _drive("compare", f"{home}/out", "--json=-")
        seconds = time.monotonic() - started
    return Verdict(done.returncode, seconds, json.loads(done.stdout)["points"])


def _print_verdicts(verdicts: Sequence[Verdict]) -> None:
    rows = []
    for verdict in verdicts:
        pairs = sorted(point["launches"] for point in verdict.points)
        decided = len(verdict.points) - len(verdict.list_points("inconclusive"))
        alarms = [
            f"{point['benchmark']} at {point['params'].get('size')} B: {point['change']:+.1f}%"
            for point in verdict.list_points("regression")
        ]
        counts = [f"{decided} of {len(verdict.points)}", f"{pairs[0]} to {pairs[-1]}"]
        rows.append([verdict.status, f"{verdict.seconds:.0f}", *counts, "; ".join(alarms)])
    print_table(["Exit", "Seconds", "Decided", "Pairs", "Alarms"], rows)


def pass_quickly(_launches: int) -> None:
    _print_verdicts([run_and_compare(["upgrade", "--quick"], {}) for _ in range(RUNS)])


def find_planted_slowdown(_launches: int) -> None:
    """Both sides preload the library of faults, so that only the delay differs."""
    both = f"export LD_PRELOAD={BUILD}/ci/tests/libfaults.so FAULT=slow FAULT_SIZE={SLOWED_SIZE}"
    files = {"old": f"{both} FAULT_PERCENT=0\n", "new": f"{both} FAULT_PERCENT={SLOWED_PERCENT}\n"}
    words = ["upgrade", "--quick", "--set=old_setup={home}/old", "--set=new_setup={home}/new"]
    _print_verdicts([run_and_compare(words, files) for _ in range(RUNS)])


def compare_pairings(launches: int) -> None:
    rows = []
    for pairing in ("turns", "apart"):
        words = ["{home}/study.toml", f"--launches={launches}", f"--pairing={pairing}"]
        verdict = run_and_compare(words, {"study.toml": KNOWN_DIFFERENCE})
        points = sorted(verdict.points, key=lambda point: point["params"]["depth"])
        cells = [
            "{:+.0f}% ({:+.0f} to {:+.0f})".format(p["change"], *p["interval"]) for p in points
        ]
        rows.append([f"`{pairing}`", f"{verdict.seconds:.0f}", *cells])
    print_table(["Pairing", "Seconds", "Depth 32", "Depth 512"], rows)
