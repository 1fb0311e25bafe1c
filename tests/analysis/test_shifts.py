import numpy as np
import pandas as pd
import pytest
from support.histories import gridded

import flakebook as fb
from flakebook.advice import plan


def suite(rng, runs=100, rise=0.0):
    """Forty tests that fail up to 10% of the time, and `rise` more in the last 30 runs."""
    return rng.random((runs, 40)) < rng.uniform(0, 0.1, 40) + rise * (np.arange(runs) >= runs - 30)[:, None]


@pytest.mark.slow
def test_a_rise_of_six_points_is_placed_and_a_steady_suite_is_left_alone():
    rng = np.random.default_rng(7000)
    placed = [(fb.shifts(gridded(suite(rng, rise=0.06)))["order"] - 70).abs().min() <= 5 for _ in range(100)]
    assert np.mean(placed) >= 0.9
    assert np.mean([len(fb.shifts(gridded(suite(rng)))) > 0 for _ in range(200)]) <= 0.05


@pytest.mark.parametrize("column", ["job", "model"])
def test_a_shift_in_a_small_part_of_the_suite_is_found_there(column):
    rates = np.full((120, 200), 0.3)
    rates[:, :12] = np.where(np.arange(120) < 80, 0.03, 0.2)[:, None]
    part = np.where(np.arange(200) < 12, "small", "large")
    (shift,) = fb.shifts(
        gridded(np.random.default_rng(1).random(rates.shape) < rates, **{column: part})
    ).itertuples()
    assert abs(shift.order - 80) <= 3
    assert shift.tests == 12


def test_a_new_runner_is_named_but_one_that_is_always_new_is_not():
    failed, run = suite(np.random.default_rng(2), rise=0.15), np.arange(100)[:, None]
    assert fb.shifts(gridded(failed, runner=np.where(run < 70, "old", "new")))["new_runner"].tolist() == [
        "new"
    ]
    assert fb.shifts(gridded(failed, runner=run.astype(str)))["new_runner"].isna().tolist() == [True]


def test_two_broken_tests_or_some_hard_new_ones_are_no_shift():
    failed = suite(np.random.default_rng(3))
    failed[70:, :2] = True
    assert fb.shifts(gridded(failed)).empty
    rows = gridded(
        np.hstack([suite(np.random.default_rng(3)), np.random.default_rng(4).random((100, 10)) < 0.5])
    ).attempts
    assert fb.shifts(fb.History(rows[(rows["test"] < "t040") | (rows["run"] >= "r0070")])).empty


def test_a_shift_that_was_undone_is_over_and_leaves_the_rates_as_they_are_now():
    rates = np.repeat([0.02, 0.25, 0.02], [60, 25, 60])[:, None]
    history = gridded(np.random.default_rng(5).random((145, 30)) < rates)
    assert fb.shifts(history)[["order", "ongoing"]].values.tolist() == [[60, False], [85, False]]
    assert fb.rank(history)["fail_rate"].mean() == pytest.approx(0.02, abs=0.01)
    assert "shift" not in set(plan.actions(history)["step"])


def test_one_shift_in_four_jobs_is_one_row():
    history = gridded(suite(np.random.default_rng(6), rise=0.2), job=np.arange(40) % 4)
    assert fb.shifts(history)[["tests", "jobs"]].values.tolist() == [[40, ["0", "1", "2", "3"]]]


def test_a_history_with_nothing_in_it_has_the_columns():
    empty = fb.shifts(fb.History(pd.DataFrame({"run": ["1"], "test": "a", "outcome": "passed"})))
    assert list(empty)[:2] == ["run", "started_at"]
    assert {"before", "after", "tests"} <= set(empty)


def test_a_test_that_breaks_after_a_shift_is_not_lost_in_it():
    failed = suite(np.random.default_rng(8), rise=0.15)
    failed[90:, 0] = True
    assert plan.actions(gridded(failed))[["step", "test"]].values.tolist()[1:] == [["fix", "t000"]]


def test_tests_that_show_the_shift_alone_are_still_part_of_its_one_step():
    history = gridded(suite(np.random.default_rng(9), rise=0.2))
    assert (fb.rank(history)["status"] == "worsened").sum() >= 3
    assert list(plan.actions(history)["step"]) == ["shift"]
