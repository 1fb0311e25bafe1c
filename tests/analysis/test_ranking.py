import numpy as np
from support.histories import drawn, written

import flakebook as fb


def test_each_status():
    def step(before, after):
        return np.repeat([before, after], 200)

    rates = {
        "stable": 0,
        "flaky": 0.1,
        "broken": step(0.05, 1),
        "worsened": step(0.05, 0.4),
        "healed": step(0.3, 0),
    }
    ranked = fb.rank(drawn(rates, runs=400, attempts=3))
    assert list(ranked["status"]) == list(ranked["test"])
    assert ranked["test"].iloc[0] == "broken"


def test_one_failure_in_two_does_not_outrank_forty_in_two_hundred():
    ranked = fb.rank(written({"new": "- " * 198 + "F P", "old": "F P P P P " * 40}))
    assert list(zip(ranked["test"], ranked["status"], strict=True)) == [
        ("old", "flaky"),
        ("new", "too_few_runs"),
    ]


def test_a_test_that_is_always_skipped_is_still_listed():
    assert fb.rank(written({"a": "S " * 20}))["status"].tolist() == ["too_few_runs"]


def test_changing_a_result_does_not_change_the_next():
    history = written({"a": "P F " * 10})
    first = fb.rank(history)
    first.loc[0, "status"] = "edited"
    assert fb.rank(history).loc[0, "status"] == "flaky"
