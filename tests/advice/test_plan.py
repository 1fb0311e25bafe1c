"""The report's opening, built in-process: the steps, the backtest and the summary."""

import shlex

import lxml.html
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support.command import flakebook
from support.histories import drawn, opening_html, shared_sample, written

import flakebook as fb
from flakebook import report
from flakebook.advice import backtest, plan, quarantining
from flakebook.advice.votes import votes_per_test
from flakebook.analysis import suspects
from flakebook.analysis.runs import runs
from flakebook.datasets.samples import truth
from flakebook.display import snippets
from flakebook.report import blocks
from flakebook.report.steps import blocks as step_blocks


def steps(history):
    return {row["test"].rpartition("::")[2]: row["step"] for row in plan.actions(history).to_dict("records")}


@pytest.mark.slow
def test_the_sample_gets_the_steps_that_were_planted():
    history = shared_sample()
    found = steps(history)
    assert list(found)[:2] == ["test_cancels_order", "test_outage_is_urgent"]
    assert found["test_cancels_order"] == found["test_outage_is_urgent"] == "fix"
    assert found["test_return_window"] == "quarantine"
    assert found["test_delivery_date"] == "release"
    assert "test_hands_off" not in found
    assert plan.actions(history)["saves"].is_monotonic_decreasing
    assert all(f"`{name}`" in report.summary(history) for name in found)


@pytest.mark.slow
def test_each_rate_gets_the_cheapest_step_that_works():
    # Three attempts are enough up to 17%, a vote is affordable up to 19%, and five attempts are enough up to 34%.
    rates = {"mild": 0.05, "worse": 0.177, "bad": 0.28, "hopeless": 0.45, "steady": 0}
    found = plan.actions(drawn(rates, runs=6000)).set_index("test")
    assert found["step"].to_dict() == {
        "hopeless": "quarantine",
        "bad": "retry",
        "worse": "vote",
        "mild": "retry",
    }
    assert found.loc[["mild", "bad"], "n"].tolist() == [2, 5]


@pytest.mark.slow
def test_a_step_that_has_been_taken_is_not_asked_for_again():
    before = "F P P P P P P P P P " * 10
    assert steps(written({"a": before})) == {"a": "retry"}
    assert steps(written({"a": before + "FP P P P P P P P P P " * 2})) == {}

    # Two attempts were not enough, and only the reds since then are the evidence for a third.
    found = plan.actions(written({"a": before + ("FF " + "P " * 9 + "FP " + "P " * 9) * 3})).iloc[0]
    assert found[["step", "attempts_now", "n", "reds", "runs"]].tolist() == ["retry", 2, 3, 3, 69]


@pytest.mark.slow
def test_a_vote_that_has_been_enlarged_is_not_asked_for_again():
    def voted(*parts):
        rng, rows, run = np.random.default_rng(3), [], 0
        for k, n, count in parts:
            for _ in range(count):
                run, made = run + 1, []
                while sum(made) < k and made.count(False) <= n - k:
                    made.append(rng.random() >= 0.15)
                verdict = "passed" if sum(made) == k else "failed"
                outcomes = enumerate(np.where(made, "passed", "failed"), 1)
                rows += [(run, "a", trial, outcome, verdict) for trial, outcome in outcomes]
        return fb.History(pd.DataFrame(rows, columns=["run", "test", "trial", "outcome", "verdict"]))

    advice = plan.actions(voted((4, 5, 300))).iloc[0]
    assert advice["step"] == "vote"
    assert steps(voted((4, 5, 300), (int(advice["k"]), int(advice["n"]), 20))) == {}


def test_one_odd_red_does_not_wipe_out_the_others():
    history = written({"a": ("FF " + "P " * 8 + "FP ") * 10 + "F P FP"})
    assert plan.actions(history)[["reds", "runs"]].to_numpy().tolist() == [[10, 103]]


def test_a_slow_test_gets_time_and_not_more_calls():
    seconds = np.random.default_rng(0).lognormal(np.log(20), 0.35, 400)
    history = written(
        {"a": " ".join(np.where(seconds > 30, "F", "P"))},
        duration_s=seconds.clip(max=30),
        message=np.where(seconds > 30, "Failed: Timeout (>30.0s) from pytest-timeout.", None),
    )
    found = plan.actions(history).iloc[0]
    assert found["step"] == "timeout"
    assert found["suggested"] == pytest.approx(20 * np.exp(0.35 * 3.09), rel=0.15)


def test_a_rate_limited_test_is_not_blamed_on_its_prompt():
    history = written({"a": "F P F P P " * 20}, message=["openai.RateLimitError: Error code: 429"] * 100)
    assert steps(history) == {"a": "errors"}
    assert votes_per_test(history, **plan.VOTE)["obstacle"].tolist() == ["provider"]


def test_errors_that_are_retried_already_do_not_size_the_retries():
    rows = written({"a": "EP EP EP EEP P P P P P F " * 20}).attempts
    messages = {"error": "openai.RateLimitError: Error code: 429", "failed": "AssertionError: wrong"}
    found = plan.actions(fb.History(rows.assign(message=rows["outcome"].map(messages)))).iloc[0]
    assert found[["step", "attempts_now", "n", "signature"]].tolist() == ["retry", 1, 4, messages["failed"]]
    assert found["draw_rate"] == pytest.approx(1 / 6)


@pytest.mark.slow
def test_the_headline_shows_recent_builds_and_the_part_that_a_regression_played():
    assert "That is 12 of 120, and 0 of the last 40." in report.summary(
        written({"a": "F P P P P " * 12 + "FP P P P P " * 12})
    )
    history = written({"a": "P " * 100 + "F P " * 20, "b": "P P P F P P P " * 20})
    assert (
        "37 of 140 builds were red (26.4%), 17 of them by chance alone.** Of the others, "
        "20 had a test that had got worse" in report.summary(history)
    )


def test_names_stay_text_in_the_summary_and_in_commands():
    name = "<img src=x> ``` @team *$(id)* {a}'"
    history = written({f"test_a.py::{name}": "F " * 12}, message=[f"ValueError: {name}"] * 12)
    page = lxml.html.fromstring(MarkdownIt("commonmark").render(report.summary(history)))
    assert page.xpath("//h3/code/text()") == [name]
    assert not page.xpath("//img | //em")
    assert shlex.split(page.xpath("//pre/code/text()")[0]) == ["pytest", f"test_a.py::{name}"]
    assert not lxml.html.fromstring(opening_html(history)).xpath("//img")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tests", "sentence"),
    [
        ({"a": "F " * 12, "b": "FP"}, "These steps rest on only 12 runs"),
        ({"a": "P " * 40}, "No first attempt failed in 40 runs"),
        ({"a": "S " * 40}, "No build can be judged"),
        ({"a": "FP P P P " * 10}, "25% of green builds passed only because a test was retried"),
        ({"a": "F P P P P P P P P P " * 9}, "10% of builds went red by chance"),
    ],
)
def test_a_thin_history_gets_sentences(tests, sentence):
    text = lxml.html.fromstring(opening_html(written(tests))).text_content()
    assert sentence in text
    assert "name no commits" in text
    assert "nan" not in text.lower().split()


@pytest.mark.slow
def test_the_summary_may_not_be_the_page(tmp_path):
    done = flakebook("report", "--summary", "report.html", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert not (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_the_commits_listed_for_a_regression_hold_the_planted_one():
    history, planted = shared_sample(), truth()["tests"]
    main = list(runs(history).query("branch == 'main'")["commit"].unique())
    fixes = plan.actions(history).query("step == 'fix'")
    assert set(fixes["status"]) == {"broken", "worsened"}
    for fix in fixes.itertuples():
        culprit = main.index(planted[fix.test]["commit"])
        assert main.index(fix.good_commit) < culprit <= main.index(fix.bad_commit)


@pytest.mark.slow
def test_a_new_model_is_suspected_only_where_it_was_the_cause():
    history = shared_sample()
    found = suspects.around_change(history, quarantining.regressions(history)).set_index("test")
    assert found["new_model"].dropna().to_dict() == {
        "tests.test_extract::test_currency_code": "chat-small-2026-06"
    }
    commands = [snippets.bisect(row).note for row in found.reset_index().to_dict("records")]
    assert ["--history" in command for command in commands] == found["new_model"].isna().tolist()


@pytest.mark.parametrize(("arrives", "suspected"), [(98, True), (100, True), (101, True), (120, False)])
def test_a_model_that_came_after_a_rise_had_surely_begun_is_no_suspect(arrives, suspected):
    models = ["old"] * arrives + ["new"] * (160 - arrives)
    history = written({"a": ("P " * 9 + "F ") * 9 + "P " * 10 + "F F F P " * 15}, model=models)
    fix = plan.actions(history).iloc[0]
    assert (fix["status"], fix["changed_run"]) == ("worsened", "r0100")
    assert pd.notna(fix["new_model"]) == ("Try the old model" in report.summary(history)) == suspected


def test_a_break_just_after_chance_failures_keeps_its_commit_in_range():
    commits = [f"{n:07x}" for n in range(80)]
    history = written({"a": "P P P P F " * 11 + "P P P F F " + "F " * 20}, commit=commits)
    fix = plan.actions(history).iloc[0]
    assert commits.index(fix["good_commit"]) == 57
    assert 60 <= commits.index(fix["bad_commit"]) < 65


def test_the_gate_takes_the_place_of_the_markers_but_not_of_a_fix():
    history = drawn({"a": 0.1, "b": 0.3, "c": [0] * 280 + [1] * 20}, runs=300)
    marked, steps = plan.actions(history).query("test != 'c'"), plan.with_gate(history).set_index("step")
    assert sorted(steps.index) == ["fix", "gate"]
    assert [marker["step"] for marker in steps.loc["gate", "markers"]] == list(marked["step"])


def test_the_backtest_names_the_builds_that_a_count_by_hand_does():
    history = drawn({"a": 0.1, "b": 0.3, "c": [0] * 280 + [1] * 20}, runs=300)
    found = backtest.backtest(history)
    failed = history.attempts.query("run >= 'r0200' and outcome == 'failed'")
    broken, flaky = (set(failed.loc[failed["test"].isin(list(tests)), "run"]) for tests in ("c", "ab"))
    assert (found.builds, set(found.red)) == (100, broken | flaky)
    assert found.steps.set_index("step")[["failed", "alone", "left"]].map(set).T.to_dict("list") == {
        "fix": [broken, broken - flaky, flaky],
        "gate": [flaky, flaky - broken, set()],
    }


def test_the_gates_step_is_the_one_command_and_promises_no_verdict():
    text = report.summary(drawn({"test_a.py::test_a": 0.2}, runs=300))
    assert "flakebook gate -- pytest" in text and "baseline" not in text
    assert "cannot show how many red builds the gate would have passed" in text


@pytest.mark.parametrize(("error", "saved"), [("KeyError: 'order'", 32), ("SyntaxError: invalid syntax", 20)])
def test_a_fix_gets_the_branch_builds_that_failed_with_mains_own_error(error, saved):
    main = written({"a": "P " * 200 + "F " * 20}).attempts.assign(branch="main", message="KeyError: 'order'")
    branch = written({"a": "F " * 12}).attempts.assign(
        branch="pr", run=[f"s{n}" for n in range(12)], message=error
    )
    history = fb.History(pd.concat([main, branch]))
    (fix,) = backtest.backtest(history).steps.to_dict("records")
    assert (len(fix["alone"]), len(fix["left"])) == (saved, 32 - saved)


def test_steps_that_only_work_together_are_named():
    history = written({"a": "P " * 60 + "F " * 40, "b": "P " * 80 + "F " * 20, "c": "P " * 100})
    assert "That takes **steps 1 and 2 together**." in report.summary(history)


@pytest.mark.parametrize(
    ("message", "words", "code"),
    [
        ("openai.RateLimitError: Error code: 429", "met a rate limit or an outage", "retry(lambda"),
        ("openai.AuthenticationError: Error code: 401", "met a bad key", "flakebook_preflight = true"),
    ],
)
def test_incidents_get_a_step_with_the_remedy_for_their_cause(message, words, code):
    tests = {f"test_a.py::test_{n}": "P " * 50 + "F F " + "P " * 8 for n in range(6)}
    history = written(tests, message=[None] * 50 + [message] * 2 + [None] * 8)
    text = report.summary(history)
    assert "1. Keep the provider's incidents from failing tests" in text
    assert "2 of the last 60 failed for this reason, and had no other failure" in text
    assert f"2 builds {words}" in text and code in text


def test_a_content_filters_refusals_are_sent_to_the_prompt():
    rows = written({"filtered": "P P F P P P " * 8, "wrong": "P P P P F P " * 8}).attempts
    said = {
        "filtered": "openai.BadRequestError: Error code: 400 - content_filter",
        "wrong": "AssertionError: no",
    }
    history = fb.History(rows.assign(message=rows["test"].map(said).where(rows["outcome"] == "failed")))
    assert blocks.html(step_blocks(history)).count("A filter answers to the prompt") == 1
