import itertools

import numpy as np
import pytest
from scipy.stats import binomtest

from flakebook.arithmetic import clean_runs


def test_the_bound_is_the_exact_one_sided_interval():
    exact = [binomtest(0, n, alternative="less").proportion_ci(0.9).high for n in (1, 10, 50)]
    assert clean_runs.bound(runs=[0, 1, 10, 50], confidence=0.9) == pytest.approx([1, *exact])


@pytest.mark.parametrize(
    ("rate", "confidence", "runs"), [(0.01, 0.95, 299), (0.05, 0.95, 59), (0.5, 0.875, 3)]
)
def test_needed_is_the_fewest_runs_that_luck_cannot_explain(rate, confidence, runs):
    assert (1 - rate) ** runs <= 1 - confidence < (1 - rate) ** (runs - 1)
    assert clean_runs.needed(fail_rate=rate, confidence=confidence) == runs


@pytest.mark.parametrize("streak", [1, 3, 9, 12])
def test_streak_chance_matches_enumeration(streak):
    words = [["".join(word) for word in itertools.product("PF", repeat=n)] for n in range(10)]
    exact = [
        sum(0.3 ** w.count("F") * 0.7 ** w.count("P") for w in each if "P" * streak in w) for each in words
    ]
    assert clean_runs.streak_chance(fail_rate=0.3, streak=streak, runs=9) == pytest.approx(exact)


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_watching_keeps_its_confidence_where_a_fixed_streak_does_not(rate):
    needed = clean_runs.needed_watching(fail_rate=rate, failures=np.arange(100_000))
    assert 0.04 < 1 - np.prod(1 - (1 - rate) ** needed) <= 0.05
    streaks = np.random.default_rng(0).geometric(rate, (4000, 200)) - 1
    assert (streaks >= needed[:200]).any(axis=1).mean() < 0.06
    assert (streaks >= clean_runs.needed(fail_rate=rate)).any(axis=1).mean() > 0.99


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="fail_rate"):
        clean_runs.needed(fail_rate=5)
    with pytest.raises(ValueError, match="confidence"):
        clean_runs.bound(runs=10, confidence=1)
    with pytest.raises(ValueError, match="failures"):
        clean_runs.needed_watching(fail_rate=0.1, failures=-1)
    with pytest.raises(ValueError, match="streak"):
        clean_runs.streak_chance(fail_rate=0.1, streak=0, runs=5)
