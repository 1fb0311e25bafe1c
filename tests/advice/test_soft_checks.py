import json

import numpy as np
import pytest
import rerun_fixtures
from support.histories import drawn, written

import flakebook as fb
from flakebook.advice import soft_checks


def softened(history, where=lambda rows: rows["test"] != "hard"):
    return fb.History(history.attempts.assign(blocking=~where(history.attempts)))


def states(history):
    return soft_checks.review(history).set_index("test")["state"].to_dict()


def test_planted_states_are_found_in_order_of_urgency():
    late = np.arange(200) >= 140
    rates = {"steady": 0.2, "clean": 0, "dead": 1, "hard": 0.2}
    rates |= {"slipping": np.where(late, 0.6, 0.05), "was clean": late * 0.3, "stopped": late * 1.0}
    assert list(states(softened(drawn(rates, runs=200))).items()) == [
        ("stopped", "getting worse"),
        ("slipping", "getting worse"),
        ("was clean", "getting worse"),
        ("dead", "never passes"),
        ("clean", "always passes"),
        ("steady", "varies"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("runs", [3, 71, 72])
def test_clean_runs_count_once_they_rule_out_one_failure_in_twenty(runs):
    expected = "always passes" if 0.95**runs < 0.025 else "too few runs"
    assert states(softened(written({"a": "P " * runs}))) == {"a": expected}


def test_a_few_failures_do_not_show_that_a_check_cannot_pass():
    history = written({"new": "F F F", "retried": "FP " * 12})
    assert states(softened(history)) == {"retried": "varies", "new": "too few runs"}


@pytest.mark.slow
def test_steady_checks_are_rarely_said_to_be_getting_worse():
    found = soft_checks.review(softened(drawn({f"t{n}": 0.2 for n in range(300)}, runs=200)))
    assert len(found) == 300
    assert (found["state"] == "getting worse").mean() <= 0.01


def test_the_latest_run_on_main_says_what_is_soft():
    history = written({"hardened": "P P P", "proposed": "P P P"}, branch=["main", "main", "pr"])
    soft_once = lambda rows: (rows["test"] + rows["run"]).isin(["hardenedr0000", "proposedr0002"])  # noqa: E731
    assert states(softened(history, soft_once)) == {}


@pytest.mark.slow
def test_a_fresh_run_gives_the_stored_fixture_counts():
    assert rerun_fixtures.measure_all() == json.loads(rerun_fixtures.STORED.read_text())["runs"]
