"""The replay, on histories whose answers can be worked out by hand."""

import pytest
from support.histories import written

import flakebook as fb
from flakebook.advice import policies, replay


def by_day(tests, policy, **options):
    found = replay.replay(written(tests), markers=False, **options)
    return found[found["policy"] == policy].set_index("order")


def test_retries_are_scored_at_the_tests_own_rate():
    tests = {"a": "F P P P P " * 8, "b": "P " * 40}
    days = by_day(tests, policies.THREE_ATTEMPTS)
    assert list(days.index) == list(range(30, 40))
    assert days["chance_red"].to_numpy() == pytest.approx(0.2**3)
    assert days["caught"].to_numpy() == pytest.approx((0.6**3 + 0.5**3) / 2)
    assert days["calls"].to_numpy() == pytest.approx((1.24 + 1) / 2)


def test_a_break_on_main_is_charged_only_by_a_baseline_that_has_not_seen_it():
    tests = {"a": "P " * 35 + "F " * 5, "b": "P " * 40}
    assert by_day(tests, policies.GATE)["chance_red"].max() == 0
    assert by_day(tests, replay.STALE)["chance_red"].tolist() == [0] * 5 + [1] + [0] * 4


def test_too_short_a_history_is_refused():
    with pytest.raises(fb.InputError, match="more than 30 runs on main, and this history has 30"):
        replay.replay(written({"a": "P " * 30}))


@pytest.mark.slow
def test_watsonx_meets_the_budget_when_main_is_thorough():
    found = replay.replay(fb.sample("watsonx"), markers=False, thorough_main=True).groupby("policy").mean()
    gate, retried = found.loc[policies.GATE], found.loc[policies.THREE_ATTEMPTS]
    assert gate["chance_red"] < 0.01 < retried["chance_red"]
    assert gate["caught"] > 2 * retried["caught"]
