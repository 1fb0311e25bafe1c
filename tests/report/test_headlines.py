"""Simulated histories on which the first screen, or `rank`, could mislead."""

from pathlib import Path

import pytest
from support.histories import opening_html, shared_sample, written
from typer.testing import CliRunner

import flakebook as fb
from flakebook import report
from flakebook.advice import plan
from flakebook.analysis import fixes
from flakebook.cli import app


def case(name):
    path = Path(__file__).parent / "cases" / f"{name}.csv.gz"
    history = fb.load(path)
    return history, report.summary(history), CliRunner().invoke(app, ["rank", str(path)]).stdout


@pytest.mark.slow
def test_a_new_model_that_is_a_little_worse_everywhere_is_one_regression():
    history, text, table = case("model-swap")
    shift = fb.shifts(history).iloc[0]
    assert shift[["run", "before", "after", "new_model"]].tolist() == ["r060", 50 / 1500, 82 / 750, "model-b"]
    assert text.index(
        "3.3% of first attempts to 10.9% around 16 Oct 2026, when the model changed"
    ) < text.index("chance")
    assert "28 had a test that had got worse" in text
    assert list(plan.actions(history)["step"]) == ["shift"]
    assert "25 tests together went from failing 3.3% of first attempts to 10.9% around 16 Oct 2026" in table
    assert "flaky (got worse with other tests)" in table


@pytest.mark.slow
def test_a_regression_that_was_fixed_earns_no_retries():
    history, text, _ = case("fixed-regression")
    assert list(fb.changes(history)["run"]) == ["r042", "r057"]
    assert fb.rank(history).loc[0, ["failures", "trials"]].tolist() == [2, 23]
    assert "had a period of failures" in text
    assert plan.actions(history).empty


def test_tests_that_are_skipped_for_want_of_a_key_come_first():
    history, text, table = case("silently-skipped")
    assert list(fb.rank(history)["status"]) == ["skipped", "skipped", "stable"]
    assert (
        text.index("2 tests have not run since run `30`") < text.index("OPENAI_API_KEY") < text.index("green")
    )
    assert list(plan.actions(history)["step"]) == ["skips"]
    assert "Skipped since run 30: 2 tests. Reason: OPENAI_API_KEY is not set" in table


def test_a_history_of_skips_says_so():
    for text in case("all-skipped")[1:]:
        assert "every result is a skip" in text
        assert "API key" in text


def test_a_streak_in_a_worsened_test_is_no_broken_test():
    text = case("phantom-broken")[1]
    assert (
        "26 of 80 builds were red (32.5%), 2 of them by chance alone.** Of the others, 24 had a test that had got worse."
        in text
    )
    assert "broken" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("record", "message", "status"),
    [
        ("F P " * 30 + "P " * 400, None, "healed"),
        ("F P " * 30 + "P " * 400 + "F", None, "flaky"),
        ("F P " * 30 + "P " * 400 + "F F", None, "too_few_runs"),
        ("P " * 50 + "F " * 10 + "P " * 50, "openai.InternalServerError: Error code: 503", "stable"),
        (("P " * 149 + "F ") * 2 + "F " * 7 + ("P " * 79 + "F " + "P " * 16) * 2, None, "flaky"),
        ("P " + "F " * 200 + "P " + "F " * 150, None, "broken"),
    ],
    ids=[
        "healed",
        "relapsed",
        "relapsed twice",
        "out of an outage",
        "back to its old rate",
        "hardly ever passed",
    ],
)
def test_healed_and_flaky_are_not_handed_out_wrongly(record, message, status):
    assert fb.rank(written({"a": record}, message=[message] * 500))["status"].item() == status


def test_a_limit_does_not_hide_a_broken_test_in_quarantine(tmp_path):
    rows = written({"dead": "F " * 40, "flake": "F P P P " * 10}).attempts
    rows.assign(blocking=rows["test"] != "dead").to_csv(tmp_path / "h.csv", index=False)
    table = CliRunner().invoke(app, ["rank", str(tmp_path / "h.csv"), "--limit", "1"]).stdout
    assert "broken (quarantined)" in table


@pytest.mark.slow
def test_a_rate_before_a_fix_is_the_same_wherever_it_is_shown():
    history = shared_sample()
    falls = fb.changes(history).drop_duplicates("test", keep="last").query("after < before")
    assert len(falls) >= 3
    for fall in falls.merge(fb.rank(history), on="test").itertuples():
        proof = fixes.before_and_after(history, fall.test, fall.run, since=fall.previous_run).iloc[0]
        assert (
            (proof["rate_before"], proof["rate_after"])
            == (fall.before, fall.after)
            == (fall.fail_rate_before, fall.fail_rate)
        )
        assert fall.window == f"main since {fall.started_at:%Y-%m-%d}"


@pytest.mark.parametrize(("record", "gate"), [("FP P " * 5, True), ("F " + "P " * 39, False)])
def test_a_flake_that_costs_no_step_is_still_named_on_the_first_screen(record, gate):
    history = written({"wobbly": record, "steady": "P " * len(record.split())})
    assert plan.with_gate(history).empty
    first = opening_html(history).partition("Do next")[2].partition("What changed")[0]
    assert (
        "wobbly" in first and f"failed {record.count('F')} of {len(record.split())} first attempts" in first
    )
    assert ("guides/gate" in first) == gate
