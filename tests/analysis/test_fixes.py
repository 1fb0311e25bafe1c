import pandas as pd
import pytest
from scipy import stats

import flakebook as fb
from flakebook.analysis import fixes

CAUSES = {"a": "KeyError: 'order_id'", "b": "ValueError: no link to the source", ".": None}


def judged(before, after, fix=None):
    story = before + after
    rows = {
        "run": [f"r{n}" for n in range(len(story))],
        "commit": [f"{n:03}abcdef" for n in range(len(story))],
        "test": "t",
        "outcome": ["passed" if letter == "." else "failed" for letter in story],
        "message": [CAUSES[letter] for letter in story],
    }
    return fixes.before_and_after(fb.History(pd.DataFrame(rows)), "t", fix or f"r{len(before)}")


def test_a_second_signature_is_not_missed():
    found = judged("aab......." * 10, "b........." * 10)
    assert list(found["verdict"]) == ["improved", "fixed", "still there"]
    assert list(found["failed_after"]) == [10, 0, 10]
    assert found["p"][0] == pytest.approx(
        stats.fisher_exact([[30, 70], [10, 90]], alternative="greater").pvalue
    )


@pytest.mark.parametrize(
    ("clean", "verdict", "more"), [(10, "too early", 62), (71, "improved", 1), (72, "fixed", 0)]
)
def test_the_streak_is_the_one_that_releases_from_quarantine(clean, verdict, more):
    # 72 is the least n for which 0.95**n is at most 0.025.
    row = judged("a........." * 10, "." * clean).iloc[0]
    assert (row["verdict"], row["still_needed"]) == (verdict, more)


def test_a_signature_that_was_always_rare_is_not_called_fixed_by_a_short_streak():
    assert judged("a" + "." * 199, "." * 80)["verdict"].tolist() == ["too early"] * 2


def test_a_signature_first_seen_after_the_fix_is_new_and_the_fix_may_be_a_commit():
    assert judged("a." * 10, "b.", fix="020a")["verdict"].iloc[-1] == "new"


@pytest.mark.parametrize(
    ("fix", "cause"), [("zzz", "no run"), ("00", "several"), ("r0", "both before and after")]
)
def test_a_fix_that_cannot_be_placed_is_named(fix, cause):
    with pytest.raises(fb.InputError, match=cause):
        judged("a.", "..", fix)
