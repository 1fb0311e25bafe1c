import math

import numpy as np
import pytest

from flakebook.arithmetic import judging


def test_the_split_recovers_a_planted_judge():
    """Nine answers in ten are good, and the judge errs on one verdict in twenty. Most are judged only once."""
    rng = np.random.default_rng(0)
    good = rng.random(20_000) < 0.9
    answers = [(rng.random(1 if n % 4 else 5) < 0.05) ^ each for n, each in enumerate(good)]
    passes = 0.9 * 0.95 + 0.1 * 0.05
    assert judging.noise(answers) == pytest.approx((2 * 0.05 * 0.95, 2 * passes * (1 - passes)), abs=0.006)


def test_a_steady_judge_has_no_share_and_a_steady_test_has_none_to_split():
    assert judging.noise([[1, 1], [0, 0], [1]]) == (0, pytest.approx(2 / 3))
    assert math.isnan(judging.noise([[1, 1], [1, 1]]).judge_share)
    with pytest.raises(ValueError, match="judged more than once"):
        judging.noise([[1], [0]])


@pytest.mark.parametrize(("share", "cost", "times"), [(0, 0.01, 1), (0.8, 1, 2), (0.5, 1 / 16, 4), (1, 1, 9)])
def test_the_best_number_of_verdicts_is_that_of_two_stage_sampling(share, cost, times):
    """The square root of the ratio of the variances, over that of the costs."""
    assert judging.best_times(judge_share=share, judge_cost=cost) == times


def test_the_correction_undoes_known_errors():
    found = judging.corrected(passed=690, judged=1000, good_rejected=10, good=100, bad_accepted=20, bad=100)
    assert found.low < found.rate == pytest.approx(0.7)


def test_a_judge_no_better_than_a_coin_says_nothing():
    rate, *ends = judging.corrected(passed=50, judged=100, good_rejected=14, good=30, bad_accepted=15, bad=30)
    assert (math.isnan(rate), ends) == (True, [0, 1])
    with pytest.raises(ValueError, match="total"):
        judging.corrected(passed=5, judged=10, good_rejected=0, good=10, bad_accepted=0, bad=0)


@pytest.mark.parametrize("labels", [10, 30, 200])
@pytest.mark.parametrize(
    ("truth", "rejects", "accepts"), [(0.9, 0.1, 0.2), (0.5, 0.02, 0.02), (0.98, 0.15, 0.3), (0.2, 0.3, 0.1)]
)
def test_its_interval_holds_the_truth(truth, rejects, accepts, labels):
    rng, held = np.random.default_rng(0), 0
    for _ in range(1000):
        _, low, high = judging.corrected(
            passed=rng.binomial(200, truth * (1 - rejects) + (1 - truth) * accepts),
            judged=200,
            good_rejected=rng.binomial(labels, rejects),
            good=labels,
            bad_accepted=rng.binomial(labels, accepts),
            bad=labels,
        )
        held += low <= truth <= high
    assert held >= 935  # two standard errors under 950
