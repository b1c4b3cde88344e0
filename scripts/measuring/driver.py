"""How often the driver's verdicts are right, in simulation, and how fast it reads results."""

import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from matchbench.analysis.effects import find_effect
from measuring.launching import UNPATCHED, print_table, run, typical

POINTS = 100
TOLERANCE = 0.05
SLOW_FACTOR = 2


def simulate(
    shifts: list[float], pairs: int, noise: float, slow_share: float, comparisons: int
) -> Counter[str]:
    """Counts whole comparisons by outcome. B is slower than A by `shifts`, point by point."""
    random = np.random.default_rng(1)
    outcomes: Counter[str] = Counter()
    for _ in range(comparisons):
        shape = (2, len(shifts), pairs)
        slow = np.where(random.random(shape) < slow_share, SLOW_FACTOR, 1)
        before, after = (1 + noise * random.standard_normal(shape)) * slow
        verdicts = [
            find_effect(a, b * (1 + shift), True, False, TOLERANCE, len(shifts)).verdict
            for a, b, shift in zip(before, after, shifts, strict=True)
        ]
        outcomes["alarm"] += "regression" in verdicts
        outcomes["first found"] += verdicts[0] == "regression"
        outcomes["all clear"] += set(verdicts) == {"equivalent"}
    return outcomes


def simulate_verdicts(_launches: int) -> None:
    comparisons = 400
    one_slower = [0.15] + [0.0] * (POINTS - 1)
    questions = [
        ("False alarm, every point exactly 5% slower", [TOLERANCE] * POINTS, 0.03, "alarm"),
        ("Finds one point that is 15% slower", one_slower, 0.03, "first found"),
        ("Identical stacks with 1% noise exit 0", [0.0] * POINTS, 0.01, "all clear"),
    ]
    settings = [(20, 0.0), (20, 0.2), (50, 0.2), (100, 0.2)]
    rows = [
        [question]
        + [
            f"{simulate(shifts, pairs, noise, slow, comparisons)[outcome] / comparisons:.1%}"
            for pairs, slow in settings
        ]
        for question, shifts, noise, outcome in questions
    ]
    headings = [f"{pairs} pairs{', 1 in 5 slow' if slow else ''}" for pairs, slow in settings]
    print_table([f"Simulated, {comparisons} comparisons", *headings], rows)


def write_study(folder: Path, launches: int, trials: int) -> None:
    """Synthetic results, with one file for each launch of each point as the driver writes them."""
    random = np.random.default_rng(1)
    for variant in "ab":
        (folder / variant).mkdir(parents=True)
        for number in range(POINTS * launches):
            point, round_number = divmod(number, launches)
            samples = (1 + 0.001 * random.standard_normal(trials)).round(6).tolist()
            metric = {"unit": "us", "better": "lower", "source": "synthetic", "samples": samples}
            launch = {"study": "s", "variant": variant, "round": round_number}
            params = {"size": 2 ** (point % 20), "depth": point // 20}
            records = [
                {"record": "run", "schema": 1, "benchmark": "synthetic", "launch": launch},
                {"record": "case", "params": params, "status": "ok", "metrics": {"t": metric}},
                {"record": "end", "status": "ok"},
            ]
            text = "".join(json.dumps(record) + "\n" for record in records)
            (folder / variant / f"{number}.jsonl").write_text(text)


def time_command(command: str, folder: Path) -> str:
    seconds = []
    for _ in range(3):
        started = time.monotonic()
        run(UNPATCHED, [sys.executable, "-m", "matchbench", command, str(folder)])
        seconds.append(time.monotonic() - started)
    return typical(seconds)


def measure_speed(_launches: int) -> None:
    rows = []
    for launches in (25, 50, 100):
        with tempfile.TemporaryDirectory() as name:
            write_study(Path(name), launches, trials=100)
            times = [time_command(command, Path(name)) for command in ("compare", "report")]
            rows.append([f"{2 * POINTS * launches * 100:,}", f"{2 * POINTS * launches:,}", *times])
    print_table(["Samples", "Files", "`compare`, s", "`report`, s"], rows)
