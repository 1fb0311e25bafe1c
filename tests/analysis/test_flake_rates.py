import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.histories import written

import flakebook as fb


def test_only_first_attempts_count_and_skips_do_not():
    row = fb.flake_rate(written({"a": "P FP FFF EP S P"})).iloc[0]
    assert (row.runs, row.trials, row.failures, row.fail_rate) == (5, 5, 3, 0.6)
    assert (row.fail_low, row.fail_high) == pytest.approx(tuple(stats.binomtest(3, 5).proportion_ci()))


def test_an_outage_is_left_out_and_counted():
    messages = [None] * 19 + ["openai.InternalServerError: Error code: 503 - overloaded"]
    found = fb.flake_rate(written(dict.fromkeys("abcdef", "P " * 19 + "FFF"), message=messages))
    assert found["failures"].sum() == 0
    assert list(found["incident_failures"]) == [1] * 6


def test_a_branch_that_breaks_a_test_is_not_flakiness_but_a_flake_on_a_branch_is():
    history = written(
        {"broken by it": "P " * 20 + "FFF FFF P", "flaky": "P " * 20 + "FP P P"},
        branch=["main"] * 20 + ["pr-1"] * 3,
        commit=[f"c{n}" for n in range(23)],
    )
    found = fb.flake_rate(history).set_index("test")
    assert found["failures"].to_dict() == {"broken by it": 0, "flaky": 1}
    assert found.loc["broken by it", "branch_failures"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("together", [0.01, 0.3, 0.95])
@pytest.mark.parametrize(("runs", "rate"), [(10, 0.3), (30, 0.1), (100, 0.05)])
def test_interval_covers_when_trials_in_a_run_fail_together(together, runs, rate):
    tests, trials, size = 400, 5, 1 / together - 1
    rng = np.random.default_rng(1)
    failed = rng.random((tests, runs, trials)) < rng.beta(rate * size, (1 - rate) * size, (tests, runs, 1))
    rows = pd.MultiIndex.from_product(
        [range(tests), range(runs), range(1, trials + 1)], names=["test", "run", "trial"]
    )
    history = fb.History(rows.to_frame().assign(outcome=np.where(failed.ravel(), "failed", "passed")))
    found = fb.flake_rate(history)
    assert ((found["fail_low"] <= rate) & (rate <= found["fail_high"])).mean() >= 0.94


def test_grouping_by_another_column_keeps_unknown_values():
    found = fb.flake_rate(written({"a": "P F F P"}, model=["m1", "m1", None, "m2"]), by="model")
    assert list(found["fail_rate"]) == [0.5, 0, 1]
