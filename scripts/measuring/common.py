"""Calls the matchbench command, and prints figures as docs/results.md has them."""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence

from matchbench.analysis.effects import find_ratio


class MeasurementError(Exception):
    pass


def run_matchbench(*words: str) -> str:
    """Gives its standard output."""
    command = [sys.executable, "-m", "matchbench", *words]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise MeasurementError(f"matchbench {' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def time_matchbench(*words: str) -> str:
    """The median of three runs, in seconds."""
    seconds = []
    for _ in range(3):
        started = time.monotonic()
        run_matchbench(*words)
        seconds.append(time.monotonic() - started)
    return spell_median(seconds)


def spell_median(values: Iterable[float]) -> str:
    median = statistics.median(values)
    return f"{median:,.0f}" if median >= 1000 else f"{median:.3g}"


def spell_ratio(ratios: Sequence[float]) -> str:
    """The median of the pairs' ratios, with its exact 95% interval."""
    if not ratios:
        return ""
    interval = find_ratio(ratios)
    if math.isinf(interval.high):
        return f"{interval.estimate:#.4g} (too few launches for an interval)"
    return f"{interval.estimate:#.4g} ({interval.low:#.4g} to {interval.high:#.4g})"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
