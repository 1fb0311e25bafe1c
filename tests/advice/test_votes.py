import pandas as pd
import pytest
from scipy.stats import binom

from flakebook.advice.votes import votes_per_test
from flakebook.history import History

TARGETS = {"broken_pass": 0.5, "false_alarm": 0.01, "miss": 0.05}


def history_of(retry=None, **tests):
    """Each test is a string with one letter per run, where x is a failure. `retry` is every retry's outcome."""
    rows = []
    for test, letters in tests.items():
        for run, letter in enumerate(letters):
            outcomes = ["passed"] if letter == "." else ["failed", retry] if retry else ["failed"]
            rows += [
                {"run": f"{run:04}", "test": test, "attempt": attempt, "outcome": outcome}
                for attempt, outcome in enumerate(outcomes, 1)
            ]
    return History(pd.DataFrame(rows))


def test_the_vote_keeps_its_error_rates_across_the_interval():
    found = votes_per_test(history_of(noisy="....x....." * 30, steady="." * 300), **TARGETS)
    (row,) = found.itertuples()
    assert row.test == "noisy" and pd.isna(row.obstacle)
    assert binom.cdf(row.k - 1, row.n, 1 - row.fail_high) <= 0.01
    assert binom.sf(row.k - 1, row.n, 0.5) <= 0.05
    assert row.n > 18, "18 draws would do only if the rate were known to be exactly 10%"
    assert row.calls == pytest.approx(row.k / 0.9, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("letters", "retry", "obstacle"),
    [
        (".x.x." * 60, None, "too_flaky"),
        ("xx.xx" * 60, None, "too_flaky"),
        ("....x.......", None, "too_few_runs"),
        ("...x...x..x.", None, "too_few_runs"),
        ("....x....." * 30, "failed", "sticky"),
        (("." * 25 + "x" + "." * 24) * 6 + "x..." * 40, None, "worsened"),
    ],
)
def test_no_vote_comes_with_a_reason(letters, retry, obstacle):
    found = votes_per_test(history_of(retry, test=letters), **TARGETS)
    assert found["obstacle"].tolist() == [obstacle]
    assert found[["k", "n", "calls"]].isna().all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize("letters", ["x", ".", "." * 50, "x" * 50])
def test_a_history_without_flakes_needs_no_votes(letters):
    assert votes_per_test(history_of(test=letters), **TARGETS).empty


def test_a_percentage_is_refused_and_not_blamed_on_the_test():
    with pytest.raises(ValueError, match="broken_pass must be a fraction"):
        votes_per_test(history_of(test="....x....." * 3), **TARGETS | {"broken_pass": 50})
