"""How often a history dates a step rightly, and how often it raises a false alarm."""

import math

import numpy as np

from matchbench.watching.changes import Series, find_levels
from measuring.common import print_table

DRIFT, STEP, TOLERANCE = 0.05, 1.25, 0.05
HISTORIES = 1000
# The figures, the share of the drift's variance that they have in common, and those that step.
CASES = [(1, 0, 1), (20, 0, 1), (20, 1, 1), (20, 0, 20), (20, 1, 20)]


def find_rates(
    runs: int, figures: int, shared: float, stepping: int, count: int = HISTORIES
) -> tuple[float, float]:
    """Of right dates, and of false alarms. The step begins the last third of the runs."""
    generator, first = np.random.default_rng(1), 2 * runs // 3

    def list_dates(step: float) -> list[list[int]]:
        own = math.sqrt(1 - shared) * generator.standard_normal((figures, runs))
        values = DRIFT * (math.sqrt(shared) * generator.standard_normal(runs) + own)
        values[:stepping, first:] += math.log(step)
        every = find_levels([Series(np.arange(runs), row, math.log1p(TOLERANCE)) for row in values])
        return [levels.series.runs[levels.starts].tolist() for levels in every]

    right = sum(list_dates(STEP)[0] == [first] for _ in range(count))
    return right / count, sum(any(list_dates(1)) for _ in range(count)) / count


def simulate() -> None:
    """Judges simulated histories, with and without a lasting step."""
    lengths, rows = (6, 12, 24), []
    for figures, shared, stepping in CASES:
        rates = (find_rates(runs, figures, shared, stepping) for runs in lengths)
        case = f"{stepping} of {figures}, {'shared' if shared else 'own'} drift"
        rows.append([case, *(f"{right:.1%}, {alarms:.1%}" for right, alarms in rates)])
    print_table(["Figures that step", *(f"{runs} runs" for runs in lengths)], rows)
