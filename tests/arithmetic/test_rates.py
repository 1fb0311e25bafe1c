import numpy as np
import pytest
from scipy import stats

from flakebook.arithmetic import rates


@pytest.mark.parametrize(("failures", "trials"), [(0, 10), (1, 2), (40, 200), (7, 7)])
def test_interval_matches_scipy(failures, trials):
    expected = stats.binomtest(failures, trials).proportion_ci()
    assert rates.interval(failures=failures, trials=trials) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("trials", [5, 30, 200])
def test_interval_covers_by_exact_sum(trials):
    counts = np.arange(trials + 1)
    low, high = rates.interval(failures=counts, trials=trials)
    for rate in np.linspace(0.001, 0.999, 97):
        assert stats.binom.pmf(counts, trials, rate)[(low <= rate) & (rate <= high)].sum() >= 0.95


def test_no_trials_say_nothing():
    assert rates.interval(failures=0, trials=0) == (0, 1)
