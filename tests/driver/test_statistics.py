"""The intervals against SciPy, and the verdicts in simulation."""

import numpy as np
import pytest
from scipy import stats

from matchbench.analysis import intervals
from matchbench.analysis.effects import Figure, find_effect
from matchbench.analysis.pairs import find_paired_value
from matchbench.analysis.stalls import find_lost_time
from matchbench.reading.descriptor import Descriptor
from matchbench.reading.launches import Launch, Metric
from measuring.calibration import STALL_LIMITS, Setting, simulate, simulate_stalls

COMPARISONS = 200


@pytest.mark.parametrize("count", [5, 6, 12, 20, 50, 3000])
@pytest.mark.parametrize("alpha", [0.05, 0.0005])
def test_the_paired_interval_is_the_narrowest_that_holds_its_level(count, alpha):
    interval = intervals.paired_interval(np.arange(1.0, count + 1), alpha)
    rank = int(interval.low) if np.isfinite(interval.low) else 0
    assert (
        2 * stats.binom.cdf(rank - 1, count, 0.5) <= alpha < 2 * stats.binom.cdf(rank, count, 0.5)
    )
    assert interval.high == count + 1 - interval.low


def test_the_least_pairs_are_exactly_enough():
    for comparisons in (1, 7, 100, 5000):
        least = intervals.count_least_pairs(comparisons)
        for count, bounded in [(least - 1, False), (least, True)]:
            interval = intervals.paired_interval(np.ones(count), 0.05 / comparisons)
            assert np.isfinite(interval.low) == bounded


@pytest.mark.parametrize(("left", "right"), [(5, 9), (20, 20), (30, 12), (700, 600)])
def test_the_unpaired_interval_ends_where_mann_whitney_changes_its_mind(left, right):
    random = np.random.default_rng(left)
    before, after = random.normal(size=left), random.normal(1, size=right)
    interval = intervals.unpaired_interval(before, after, 0.01)
    assert interval.estimate == pytest.approx(np.median(np.subtract.outer(after, before)))
    method, nudge = ("exact", 1e-9) if left < 100 else ("asymptotic", 1e-3)
    for end, outward in [(interval.low, -nudge), (interval.high, nudge)]:
        assert stats.mannwhitneyu(before, after - end - outward, method=method).pvalue <= 0.01
        assert stats.mannwhitneyu(before, after - end + outward, method=method).pvalue > 0.01


@pytest.mark.parametrize("slow_share", [0, 0.2])
@pytest.mark.slow
def test_false_alarms_are_rare_at_a_shift_of_exactly_the_tolerance(slow_share):
    outcomes = simulate([0.05] * 100, Setting(20, slow_share=slow_share), COMPARISONS)
    assert outcomes["alarm"] <= 0.05 * COMPARISONS


@pytest.mark.slow
def test_looking_after_every_pair_inflates_neither_error(monkeypatch):
    setting = Setting(40, slow_share=0.2, stops_early=True)
    outcomes = simulate([0.05], setting, 400)
    assert 0 < outcomes["pass"] <= 0.05 * 400 and outcomes["alarm"] <= 0.05 * 400
    monkeypatch.setattr(intervals, "_find_sequence_rank", intervals._find_sign_rank)
    assert simulate([0.05], setting, 100)["pass"] > 0.05 * 100


@pytest.mark.parametrize("alpha", [0.1, 0.05, 0.001])
def test_the_chance_that_the_sequence_ever_misses_the_median_is_within_its_level(alpha):
    """Exactly, by following the chance of each number of pairs that lay below the median."""
    chances, missed = np.ones(1), 0
    for count in range(1, 600):
        chances = np.convolve(chances, [0.5, 0.5])
        low = intervals.paired_interval(np.arange(1.0, count + 1), alpha, stops_early=True).low
        rank = int(max(low, 0))
        missed += chances[:rank].sum()
        chances[:rank] = 0
    assert alpha / 4 < missed <= alpha / 2


def test_early_stopping_finds_a_slower_point_and_passes_equal_ones():
    setting = Setting(200, slow_share=0.2, stops_early=True)
    assert simulate([0.15, 0, 0, 0], setting, 20)["first found"] >= 19
    assert simulate([0, 0, 0, 0], setting, 20)["pass"] >= 18


@pytest.mark.parametrize("lost", STALL_LIMITS, ids=["quiet", "busy"])
@pytest.mark.slow
def test_the_stall_rule_keeps_its_error_rates_and_finds_real_stalls(lost):
    setting = Setting(40, stops_early=True)
    assert simulate_stalls(lost, 0, setting, 100)["regression"] == 0
    assert simulate_stalls(lost, STALL_LIMITS[lost], setting, 200)["regression"] <= 0.05 * 200
    beyond = simulate_stalls(lost, 1.25 * STALL_LIMITS[lost], setting, 200)
    assert beyond["no-worse"] + beyond["equivalent"] <= 0.05 * 200
    assert simulate_stalls(lost, 1, setting, 100)["regression"] >= 95


def test_a_slow_spell_that_both_sides_share_is_no_stall():
    spell, later = np.array([1.0] * 11 + [4] * 5), np.array([1.0] * 12 + [4] * 4)
    assert (find_lost_time(spell), find_lost_time(spell, later)) == (15, 0)
    assert find_lost_time(spell, later[::-1]) == 15


def test_each_turn_is_set_against_the_same_turn_of_the_other_side():
    def measured(samples, turns):
        metric = Metric(samples=samples, better="lower", source="synthetic")
        return Launch("", "", Descriptor(), turns=turns), metric

    # The machine slows down between the two sides' second turns.
    a, b = [1, 1, 1, 1, 3, 3], [1.1, 1.1, 3.3, 3.3, 3.3, 3.3]
    assert find_paired_value(measured(a, 3), measured(b, 3)) == pytest.approx(1.1)
    assert find_paired_value(measured(a, 0), measured(b, 0)) == 3.3


def test_one_slower_point_among_a_hundred_is_found():
    outcomes = simulate([0.15] + [0] * 99, Setting(20), COMPARISONS)
    assert outcomes["first found"] >= 0.95 * COMPARISONS


def test_identical_quiet_stacks_pass():
    assert simulate([0] * 100, Setting(20, noise=0.01), 50)["pass"] >= 49


def test_the_estimated_launches_usually_settle_an_inconclusive_effect():
    random, settled, tried = np.random.default_rng(2), 0, 0

    def effect(launches):
        before, after = 1 + 0.06 * random.standard_normal((2, launches))
        return find_effect(Figure(before, after, True, False), 0.05, 10)

    for _ in range(100):
        if needed := effect(12).launches_needed:
            assert needed > 12
            tried += 1
            settled += effect(needed).verdict != "inconclusive"
    assert tried > 50 and settled > 0.5 * tried


def test_a_metric_that_can_be_zero_is_compared_by_difference():
    zeros, ones = np.zeros(10), np.ones(10)
    assert find_effect(Figure(zeros, zeros, True, False), 0.05, 1).verdict == "equivalent"
    effect = find_effect(Figure(zeros, ones, True, False), 0.05, 1)
    assert (effect.relative, effect.interval.estimate, effect.verdict) == (False, 1, "regression")


def test_two_humps_are_told_from_one():
    random = np.random.default_rng(3)
    launches = 1 + 0.03 * random.standard_normal((200, 20))
    assert not any(map(intervals.has_two_humps, launches))
    assert all(map(intervals.has_two_humps, launches * ([2] * 4 + [1] * 16)))
