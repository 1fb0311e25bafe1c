from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from flakebook.arithmetic import paired

SOLID = 1 - np.repeat([0.003, 0.05, 0.3], [42, 12, 6])
MIXED = np.linspace(0.02, 0.98, 30)


def drawn(rng, before, after, trials):
    sides = (
        (rng.random((len(rates), n)) < rates[:, None]) * 1.0
        for rates, n in zip((before, after), trials, strict=True)
    )
    return list(zip(*sides, strict=True))


@pytest.mark.parametrize(
    ("before", "after"), [([1] * 10, [0] * 10), ([1, 1, 1, 0], [1, 0, 0, 0, 0, 0]), ([1] * 30, [0])]
)
def test_one_test_is_fishers(before, after):
    table = [[sum(side), len(side) - sum(side)] for side in (before, after)]
    expected = min(1, 2 * stats.fisher_exact(table, alternative="greater").pvalue)
    assert paired.shuffled(np.array(before, float), np.array(after, float)).p_value == pytest.approx(expected)


@pytest.mark.parametrize("kept", [1, 3, 6])
def test_scores_agree_with_enumeration(kept):
    scores = np.array([0.9, 0.8, 0.85, 0.6, 0.5, 0.55, 0.2])
    sums = [scores[list(side)].sum() for side in combinations(range(7), kept)]
    expected = 2 * np.mean(np.array(sums) >= scores[:kept].sum() - 1e-9)
    assert paired.shuffled(scores[:kept], scores[kept:]).p_value == pytest.approx(expected)


def test_many_scores_agree_with_scipys_shuffling():
    before, after = np.random.default_rng(1).beta(2, 2, (2, 40))
    before, after = before[:25], after - 0.02
    expected = stats.permutation_test(
        (before, after), lambda a, b, axis: b.mean(axis) - a.mean(axis), n_resamples=50_000, rng=2
    ).pvalue
    assert 0.02 < expected < 0.8
    assert paired.shuffled(before, after).p_value == pytest.approx(expected, abs=0.03)


def test_the_named_tests_are_benjamini_and_hochbergs():
    rng = np.random.default_rng(0)
    for size in range(60):
        p_values = (rng.random(size) ** 4).round(3) + 1e-7
        expected = stats.false_discovery_control(p_values.clip(max=1)) <= 0.05
        assert paired.discoveries(p_values).tolist() == expected.tolist()


def test_results_that_all_agree_leave_room_for_what_was_not_drawn():
    low, high = paired.interval([(np.ones(1), np.ones(1))] * 100)
    assert -low == high == pytest.approx(stats.beta.ppf(0.975, 1, 100), abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize("trials", [(1, 1), (2, 2), (10, 10), (50, 1)])
@pytest.mark.parametrize(
    ("rates", "kept"), [(SOLID, 1), (SOLID, 0.95), (MIXED, 1), (MIXED, 0.8)], ids=["a", "b", "c", "d"]
)
def test_the_interval_holds_the_true_difference(rates, kept, trials):
    rng, truth = np.random.default_rng(0), (kept - 1) * rates.mean()
    found = np.array([paired.interval(drawn(rng, rates, kept * rates, trials)) for _ in range(400)])
    held = np.mean((found[:, 0] <= truth) & (truth <= found[:, 1]))
    assert held >= (0.95 if kept == 1 else 0.935)


@pytest.mark.parametrize(("rates", "drop"), [(SOLID, 0.05), (MIXED, 0.1)], ids=["solid", "mixed"])
def test_the_trials_that_it_asks_for_show_the_drop_four_times_in_five(rates, drop):
    trials = paired.trials_needed(tests=len(rates), drop=drop, flips=np.mean(2 * rates * (1 - rates)))
    rng, after = np.random.default_rng(0), rates * (1 - drop / rates.mean())
    seen = np.mean([paired.interval(drawn(rng, rates, after, (trials, trials)))[1] < 0 for _ in range(150)])
    assert 0.78 <= seen <= 0.97
