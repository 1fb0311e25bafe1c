import numpy as np
import pandas as pd
import pytest
from support.histories import written

from flakebook.analysis import scores


@pytest.mark.parametrize(("n", "promised"), [(9, 0.1), (19, 0.05), (99, 0.05), (110, 5 / 111)])
def test_a_new_score_falls_under_the_threshold_as_often_as_promised(n, promised):
    rng, groups = np.random.default_rng(n), 2000
    skewed = -rng.exponential(size=(groups, n))
    rows = pd.DataFrame({"test": np.arange(groups).repeat(n), "score": skewed.ravel()})
    found = scores.thresholds(rows, by="test", false_alarm=0.05)
    assert found["false_alarm"].tolist() == pytest.approx([promised] * groups)
    assert np.exp(found["threshold"]).mean() == pytest.approx(promised, rel=0.06)  # the true chance

    grades = rng.choice([2, 3, 4, 5], p=[0.04, 0.06, 0.3, 0.6], size=len(rows))
    tied = scores.thresholds(rows.assign(score=grades), by="test", false_alarm=0.05)
    assert tied["threshold"].map({2: 0, 3: 0.04, 4: 0.1, 5: 0.4}).mean() <= promised


def test_only_first_attempts_on_main_set_a_threshold():
    history = written(
        {"a": "P F P P F"}, score=[0.9, 0.6, 0.8, None, 0.1], branch=["main"] * 4 + ["experiment"]
    )
    [row] = scores.per_test(history, false_alarm=0.01).to_dict("records")
    expected = {"scores": 3, "threshold": 0.6, "false_alarm": 0.25, "failed": 1 / 3, "mean": 2.3 / 3}
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_history_without_scores_gives_no_rows():
    assert scores.per_test(written({"a": "P F"}), false_alarm=0.01).empty
