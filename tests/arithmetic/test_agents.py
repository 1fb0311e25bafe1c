"""The scores of a repeated task, and the rates of its steps, against enumeration and published values."""

import math
from itertools import combinations, product

import numpy as np
import pytest

from flakebook.arithmetic import agents


def test_pass_hat_k_gives_the_figures_in_tau_benchs_readme():
    passes = np.repeat(range(5), [14, 12, 10, 4, 10])
    found = [np.mean([agents.pass_hat_k(passes=n, trials=4, k=k) for n in passes]) for k in (1, 2, 3, 4)]
    assert np.round(found, 3).tolist() == [0.420, 0.273, 0.220, 0.200]


@pytest.mark.parametrize(("score", "rule"), [(agents.pass_hat_k, all), (agents.pass_at_k, any)])
def test_a_score_is_the_share_of_the_ways_to_pick_k_trials(score, rule):
    for trials in range(1, 7):
        for passes, k in product(range(trials + 1), range(1, trials + 1)):
            picks = combinations([True] * passes + [False] * (trials - passes), k)
            assert score(passes=passes, trials=trials, k=k) == pytest.approx(np.mean([*map(rule, picks)]))


@pytest.mark.parametrize(("rate", "k"), list(product([0, 0.3, 0.9, 1], [1, 2, 5])))
def test_the_scores_are_unbiased(rate, k):
    def mean(score):
        return sum(
            math.prod(rate if passed else 1 - rate for passed in run) * score(passes=sum(run), trials=5, k=k)
            for run in product([True, False], repeat=5)
        )

    assert mean(agents.pass_hat_k) == pytest.approx(rate**k)
    assert mean(agents.pass_at_k) == pytest.approx(1 - (1 - rate) ** k)


@pytest.mark.parametrize("score", [agents.pass_hat_k, agents.pass_at_k])
@pytest.mark.parametrize(("passes", "k"), [(5, 1), (-1, 1), (2, 0), (2, 5)])
def test_impossible_counts_are_refused(score, passes, k):
    with pytest.raises(ValueError, match="with 4 trials"):
        score(passes=passes, trials=4, k=k)


def test_step_rates_are_recovered_from_first_failures():
    # Every combination of three steps that fail one time in two, five and four.
    runs = list(product(range(2), range(5), range(4)))
    first = [run.index(0) for run in runs if 0 in run]
    assert agents.step_fail_rates(failures=np.bincount(first).tolist(), runs=len(runs)) == [
        1 / 2,
        1 / 5,
        1 / 4,
    ]


def test_a_step_that_no_run_reached_has_no_rate():
    always, unknown = agents.step_fail_rates(failures=[10, 0], runs=10)
    assert always == 1 and math.isnan(unknown)


@pytest.mark.parametrize("failures", [[6, 5], [-1, 2]])
def test_impossible_failures_are_refused(failures):
    with pytest.raises(ValueError, match="at most one first failure"):
        agents.step_fail_rates(failures=failures, runs=10)
