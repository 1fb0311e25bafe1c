"""The budget's arithmetic against published values, enumeration and simulation."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from flakebook.arithmetic import budget


def test_reference_values():
    assert budget.red(fail_rates=[0.01] * 200) == pytest.approx(0.866, abs=5e-4)
    assert budget.tolerance(red_rate=0.05, tests=200) == pytest.approx(0.000256, abs=5e-7)


def test_tolerance_spends_the_whole_budget():
    rate = budget.tolerance(red_rate=0.05, tests=40, attempts=3)
    assert budget.red(fail_rates=[rate**3] * 20, jobs=2) == pytest.approx(0.05)


def test_counts_match_enumeration():
    rates = np.array([0, 0.01, 0.2, 0.35, 0.5, 0.9, 1])
    expected = np.zeros(8)
    for failed in product([False, True], repeat=7):
        expected[sum(failed)] += np.where(failed, rates, 1 - rates).prod()
    assert budget.failure_counts(fail_rates=rates) == pytest.approx(expected)
    assert budget.alarm(fail_rates=rates, allowed=3) == pytest.approx(expected[4:].sum())


@pytest.mark.parametrize("target", [0.2, 0.01, 1e-6])
def test_allowance_is_the_least_that_meets_the_target(target):
    allowed = budget.failures_allowed(fail_rates=[0.07] * 500, false_alarm=target)
    assert binom.sf(allowed, 500, 0.07) <= target < binom.sf(allowed - 1, 500, 0.07)


def test_ties_and_empty_suites():
    assert budget.failures_allowed(fail_rates=[0.1, 0.1], false_alarm=0.01) == 1
    assert budget.failures_allowed(fail_rates=[], false_alarm=0.01) == 0
    assert budget.red(fail_rates=[]) == 0


@pytest.mark.slow
def test_counting_the_run_in_mends_estimated_rates():
    rng, rates = np.random.default_rng(3), np.repeat([0.02, 0.3], [45, 15])
    past, now = rng.binomial(3, rates, (20_000, 60)), rng.random((20_000, 60)) < rates
    naive, fair = (
        np.mean(now.sum(axis=1) > budget.failures_allowed(fail_rates=guess, false_alarm=0.01))
        for guess in (past / 3, (past + now) / 4)
    )
    assert naive > 0.03
    assert 0.001 < fair <= 0.01


@pytest.mark.parametrize(
    "call",
    [
        lambda: budget.red(fail_rates=[5]),
        lambda: budget.tolerance(red_rate=0.05, tests=0),
        lambda: budget.failures_allowed(fail_rates=[np.nan], false_alarm=0.01),
        lambda: budget.alarm(fail_rates=[0.1], allowed=-1),
    ],
)
def test_nonsense_is_refused(call):
    with pytest.raises(ValueError, match="must be"):
        call()
