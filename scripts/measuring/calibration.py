"""How often the driver's verdicts are right, in simulation."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from matchbench.analysis.effects import Effect, Figure, find_effect
from matchbench.analysis.intervals import Values
from matchbench.analysis.stalls import MOST_WIDENING, find_lost_time, widen_tolerance
from measuring.common import print_table

POINTS = 100
TOLERANCE = 0.05
SLOW_FACTOR = 2
TRIALS, STALLS_PER_ROUND = 320, 4  # the trials are those of the quick gate's latencies
GATE_FIGURES = 30
# The share that a quiet and a busy machine lose by themselves, and the tolerance that follows.
STALL_LIMITS = {0.02: TOLERANCE, 0.3: MOST_WIDENING * TOLERANCE}


@dataclass(frozen=True)
class Setting:
    pairs: int  # with early stopping, the most that the budget allows
    noise: float = 0.03
    slow_share: float = 0
    stops_early: bool = False


def _judge(
    before: Values, after: Values, setting: Setting, points: int, are_stalls: bool = False
) -> Effect:
    """With early stopping it looks after every pair, as a run with a budget does."""
    for count in range(1 if setting.stops_early else setting.pairs, setting.pairs + 1):
        figure = Figure(before[:count], after[:count], True, False, setting.stops_early)
        tolerance = widen_tolerance(TOLERANCE, figure.before) if are_stalls else TOLERANCE
        effect = find_effect(figure, tolerance, points)
        if effect.is_settled:
            break
    return effect


def simulate(shifts: list[float], setting: Setting, comparisons: int) -> Counter[str]:
    """Counts whole comparisons by outcome. B is slower than A by `shifts`, point by point."""
    random = np.random.default_rng(1)
    outcomes: Counter[str] = Counter()
    for _ in range(comparisons):
        shape = (2, len(shifts), setting.pairs)
        slow = np.where(random.random(shape) < setting.slow_share, SLOW_FACTOR, 1)
        before, after = (1 + setting.noise * random.standard_normal(shape)) * slow
        verdicts = [
            _judge(a, b * (1 + shift), setting, len(shifts)).verdict
            for a, b, shift in zip(before, after, shifts, strict=True)
        ]
        outcomes["alarm"] += "regression" in verdicts
        outcomes["first found"] += verdicts[0] == "regression"
        outcomes["pass"] += not {"regression", "inconclusive"} & set(verdicts)
    return outcomes


def _draw_trials(random: np.random.Generator, rounds: int, lost: float, planted: float) -> Values:
    """The machine takes the share `lost` on average, in pauses of any length. The library's
    stalls take exactly the share `planted`."""
    trials = 1 + 0.03 * random.standard_normal((rounds, TRIALS))
    is_paused = random.random(trials.shape) < STALLS_PER_ROUND / TRIALS
    trials += is_paused * random.exponential(lost * TRIALS / STALLS_PER_ROUND, trials.shape)
    added = planted * trials.sum(axis=1, keepdims=True) / STALLS_PER_ROUND
    places = random.random(trials.shape).argsort()[:, :STALLS_PER_ROUND]
    trials[np.arange(rounds)[:, None], places] += added
    return trials


def _list_stall_factors(own: Values, other: Values) -> Values:
    return np.array([1 + find_lost_time(*each) / TRIALS for each in zip(own, other, strict=True)])


def simulate_stalls(
    lost: float, planted: float, setting: Setting, comparisons: int
) -> Counter[str]:
    """Counts the verdicts on one program's stalls. Only B has the planted ones."""
    random = np.random.default_rng(1)
    verdicts: Counter[str] = Counter()
    for _ in range(comparisons):
        a, b = (_draw_trials(random, setting.pairs, lost, share) for share in (0, planted))
        before, after = _list_stall_factors(a, b), _list_stall_factors(b, a)
        verdicts[_judge(before, after, setting, GATE_FIGURES, are_stalls=True).verdict] += 1
    return verdicts


def _spell_outcomes(verdicts: Counter[str]) -> str:
    alarms, unsure = verdicts["regression"], verdicts["inconclusive"]
    passes = verdicts.total() - alarms - unsure
    return ", ".join(f"{count / verdicts.total():.1%}" for count in (passes, alarms))


def _print_stall_table() -> None:
    settings = {"20 pairs": Setting(20), "Early stopping": Setting(100, stops_early=True)}
    rows = [
        [f"{lost:.0%}", f"{100 * planted:g}%"]
        + [_spell_outcomes(simulate_stalls(lost, planted, each, 400)) for each in settings.values()]
        for lost, limit in STALL_LIMITS.items()
        for planted in (0, limit, 1.25 * limit, 1)
    ]
    heading = [f"{name}: pass, alarm" for name in settings]
    print_table(["Lost to the machine", "Lost to B's stalls", *heading], rows)


def simulate_verdicts() -> None:
    """Simulates how often compare passes and raises an alarm."""
    # Each has its points' shifts, its noise, a number of comparisons, and the outcomes to report.
    scenarios = {
        "1 point exactly 5% slower": ([TOLERANCE], 0.03, 1000, ["pass", "alarm"]),
        "10 points exactly 5% slower": ([TOLERANCE] * 10, 0.03, 100, ["alarm"]),
        "1 point in 100 is 15% slower": ([0.15] + [0.0] * (POINTS - 1), 0.03, 50, ["first found"]),
        "100 equal points, 1% noise": ([0.0] * POINTS, 0.01, 50, ["pass"]),
    }
    settings = {
        "20 pairs": (20, 0.0, False),
        "20 pairs, 1 in 5 slow": (20, 0.2, False),
        "Early stopping": (100, 0.0, True),
        "Early stopping, 1 in 5 slow": (100, 0.2, True),
    }
    rows = []
    for name, (shifts, noise, count, outcomes) in scenarios.items():
        each = (Setting(pairs, noise, slow, stops) for pairs, slow, stops in settings.values())
        tallies = [simulate(shifts, setting, count) for setting in each]
        for outcome in outcomes:
            shares = (f"{tally[outcome] / count:.1%}" for tally in tallies)
            rows.append([name, f"{count:,}", outcome.removeprefix("first "), *shares])
    print_table(["Simulated", "Comparisons", "Outcome", *settings], rows)
    print()
    _print_stall_table()
