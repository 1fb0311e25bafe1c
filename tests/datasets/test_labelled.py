"""The labels, the judge's recordings and the stored verdicts all describe the replies that ship."""

from collections import Counter

import check_replies
import pandas as pd
import pytest
from scipy.stats import binomtest

from flakebook.datasets import labelled


def test_the_stored_verdicts_are_the_recipes():
    assert check_replies.TARGET.read_text() == check_replies.checked(), (
        "run scripts/recordings/check_replies.py"
    )


def test_every_distinct_reply_has_one_label():
    rows = labelled.replies()
    given = Counter(
        (task, text)
        for task, groups in labelled.labels()["replies"].items()
        for texts in groups.values()
        for text in texts
    )
    assert given == Counter(set(zip(rows["task"], rows["text"], strict=True)))


def test_the_judge_saw_these_answers_and_its_grades_are_read_as_the_recipe_reads_them():
    judged = pd.DataFrame(labelled.judge()["answers"])
    answers = labelled.replies().query("task == 'cite'")
    assert len(judged.merge(answers, on=["prompt", "sample", "text"])) == len(answers)
    means = labelled.grades(judged["replies"].tolist()).mean(axis=1)
    assert means.tolist() == pytest.approx(
        [check_replies.score(said, 10) for said in judged["replies"]], abs=1e-4
    )


def test_both_sides_counts_failures_within_each_label():
    rows = pd.DataFrame({"acceptable": [True] * 4 + [False] * 3, "passed": [1, 1, 1, 0, 1, 0, 0]})
    [found] = labelled.both_sides(rows.astype(bool).assign(task="a", check="b")).to_dict("records")
    for side, n, of in (("alarm", 1, 4), ("catch", 2, 3)):
        expected = [n / of, *binomtest(n, of).proportion_ci()]
        assert [found[side], found[f"{side}_low"], found[f"{side}_high"]] == pytest.approx(expected)


def test_a_metamorphic_pair_is_bad_if_either_reply_is():
    rows = labelled.replies().query("task == 'classify' and not acceptable")
    pairs = labelled.verdicts().query("check == 'metamorphic' and not acceptable")
    assert set(map(tuple, pairs[labelled.KEY].to_numpy())) == set(map(tuple, rows[labelled.KEY].to_numpy()))
