import numpy as np
import pytest
from scipy import stats

from flakebook.arithmetic import change_points, drift


def cuts(failures, trials=1):
    """For an array of records by runs."""
    flat, none = failures.ravel().astype(float), np.zeros(failures.size)
    starts = np.indices(failures.shape)[1].ravel() == 0
    records = change_points.Records(starts, flat, none + trials, none, none)
    return (change_points.find(records, needed=12, least_odds=1.5) & ~starts).reshape(failures.shape)


def test_evidence_is_the_g_statistic():
    expected = stats.chi2_contingency(
        [[9, 11], [2, 58]], correction=False, lambda_="log-likelihood"
    ).statistic
    assert change_points.evidence(*np.array([9.0, 20, 2, 60])) == pytest.approx(expected)


@pytest.mark.slow
def test_a_steady_test_changes_less_than_once_in_a_thousand():
    rng = np.random.default_rng(0)
    assert cuts(rng.random((40_000, 100)) < rng.uniform(0.02, 0.6, (40_000, 1))).any(axis=1).mean() <= 0.001


@pytest.mark.parametrize("spread", [1000, 10, 0.5], ids=["independent", "bad days", "all or none"])
def test_trials_that_fail_together_do_not_make_changes(spread):
    rng = np.random.default_rng(1)
    failures = rng.binomial(50, rng.beta(0.05 * spread, 0.95 * spread, (2000, 60)))
    assert cuts(failures, 50).any(axis=1).mean() <= 0.005


def test_many_trials_show_a_change_soon():
    failures = np.random.default_rng(2).binomial(50, np.repeat([0.02, 0.2], [20, 6]), (200, 26))
    assert cuts(failures, 50)[:, 19:22].any(axis=1).mean() >= 0.9


def test_every_change_of_a_long_record_is_found():
    failures = np.random.default_rng(3).random((1, 500)) < np.repeat([0, 1, 0.02, 0.6, 0], 100)
    assert np.flatnonzero(cuts(failures)) == pytest.approx([100, 200, 300, 400], abs=3)


@pytest.mark.parametrize("wander", [0, 0.15])
def test_a_range_holds_at_least_as_often_as_it_says(wander):
    rng = np.random.default_rng(4)
    rate = rng.uniform(0.05, 0.5, 20_000)
    later = np.sin(np.arcsin(np.sqrt(rate)) + rng.normal(0, wander, rate.size)) ** 2
    seen = {"fail_rate": rng.binomial(60, rate) / 60, "trials": 60, "next_trials": 30}
    low, high = drift.next_range(**seen, drift=wander)
    share = rng.binomial(30, later) / 30
    held = (low <= share) & (share <= high)
    assert drift.COVERAGE <= held.mean() <= 0.9
    assert np.array_equal(held, drift.needed(**seen, next_rate=share) <= wander)


def test_the_chance_of_a_red_is_the_average_over_where_the_rate_may_go():
    angles = np.random.default_rng(5).normal(np.arcsin(0.1**0.5), np.hypot(0.05, 0.1), 400_000)
    expected = (np.sin(angles.clip(0)) ** 6).mean()
    assert drift.red(fail_rate=0.1, trials=100, drift=0.1, attempts=3) == pytest.approx(expected, rel=0.03)
    assert drift.red(fail_rate=0.1, trials=1e12, drift=0, attempts=3) == pytest.approx(0.001)
