"""The report's opening, built in-process: the steps, their snippets, the replay and the summary."""

import ast
import shlex

import lxml.html
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support.command import flakebook
from support.histories import drawn, written

import flakebook as fb
from flakebook.analysis import plan, replay
from flakebook.analysis.runs import runs
from flakebook.report import opening
from flakebook.report.snippets import snippet
from flakebook.samples import truth


def steps(history):
    return {row["test"].rpartition("::")[2]: row["step"] for row in plan.actions(history).to_dict("records")}


def test_the_sample_gets_the_steps_that_were_planted():
    history = fb.sample()
    found = steps(history)
    assert list(found)[:2] == ["test_cancels_order", "test_outage_is_urgent"]
    assert found["test_cancels_order"] == found["test_outage_is_urgent"] == "fix"
    assert found["test_return_window"] == "quarantine"
    assert found["test_delivery_date"] == "release"
    assert "test_hands_off" not in found
    assert plan.actions(history)["saves"].is_monotonic_decreasing
    assert all(f"`{name}`" in opening.markdown(history) for name in found)


def test_each_rate_gets_the_cheapest_step_that_works():
    # Three attempts are enough up to 17%, and a vote is affordable up to 19%.
    history = drawn({"mild": 0.05, "worse": 0.177, "hopeless": 0.45, "steady": 0}, runs=6000)
    assert steps(history) == {"hopeless": "quarantine", "worse": "vote", "mild": "retry"}


def step(test, kind, k=np.nan, n=np.nan, fail_rate=0.25):
    return {"test": test, "step": kind, "k": k, "n": n, "fail_rate": fail_rate}


def test_the_replay_agrees_with_playing_out_every_attempt():
    rates = {"a": 0.3, "b": 0.25, "c": 0.4, "d": 0.2}
    history = drawn(rates, runs=900, attempts=2, seed=1)
    rules = {"a": (1, 3), "b": (4, 6)}
    chosen = [step("a", "retry", 1, 3, 0.3), step("b", "vote", 4, 6), step("c", "quarantine")]
    found = replay.score(history, pd.DataFrame(chosen), since=600)

    rng, repeats, reds, calls = np.random.default_rng(2), 200, 0, 0
    later = history.attempts.query("run >= 'r0600'")
    for _, run in later.groupby("run"):
        record = {test: list(rows["outcome"] == "passed") for test, rows in run.groupby("test")}
        for _ in range(repeats):
            red = not record["d"][-1]
            calls += len(record["c"]) + len(record["d"])
            for test, (k, n) in rules.items():
                made = list(record[test])
                while sum(made) < k and made.count(False) <= n - k:
                    made.append(rng.random() >= rates[test])
                red |= sum(made) < k
                calls += len(made)
            reds += red
    assert found.builds == 300
    assert found.totals.loc["red", "before"] == later.query("verdict == 'failed'")["run"].nunique()
    assert found.totals.loc["calls", "before"] == len(later)
    assert found.totals.loc["red", "after"] == pytest.approx(reds / repeats, abs=1.5)
    assert found.totals.loc["calls", "after"] == pytest.approx(calls / repeats, abs=6)


def test_the_replay_cannot_see_the_later_runs_and_counts_what_quarantine_hides():
    history = drawn({"a": [0.45] * 270 + [1] * 30, "b": [0] * 200 + [0.3] * 100}, runs=300)
    found = replay.replay(history)
    assert found.steps[["test", "step"]].to_numpy().tolist() == [["a", "quarantine"]]
    assert found.missed == pytest.approx(30, abs=3)
    assert (
        found.totals.loc["red", "after"]
        == (history.attempts.query("test == 'b'")["outcome"] == "failed").sum()
    )


def test_retries_do_not_rescue_a_broken_test():
    history = written({"a": "P " * 60 + "F " * 20})
    found = replay.score(history, pd.DataFrame([step("a", "retry", 1, 3, 0.1)]), since=60)
    assert found.totals["after"].to_dict() == {"red": 20, "chance": 0, "calls": 60}


@pytest.mark.parametrize(
    ("action", "python", "typescript"),
    [
        (("retry", 1, 3), "@pytest.mark.flaky(reruns=2)", "{ retry: 2 }"),
        (("vote", 4, 6), "@pytest.mark.k_of_n(k=4, n=6)", "kOfN({ k: 4, n: 6 })"),
        (("quarantine",), 'reason="fails 25% of', "quarantine(task, {"),
    ],
)
def test_snippets_follow_the_runner(action, python, typescript):
    code = snippet(step("tests.test_desk::test_refund[en]", *action)).text
    assert python in code
    assert ast.parse(code).body[0].name == "test_refund"
    code = snippet(step('desk.test.ts::triage > says "no"', *action)).text
    assert typescript in code
    assert r'test("says \"no\"", ' in code


def test_names_stay_text_in_the_summary_and_in_commands():
    name = "<img src=x> ``` @team *$(id)* {a}'"
    history = written({name: "F " * 12})
    page = lxml.html.fromstring(MarkdownIt("commonmark").render(opening.markdown(history)))
    assert page.xpath("//h3/code/text()") == [name]
    assert not page.xpath("//img | //em")
    assert shlex.split(page.xpath("//pre/code/text()")[0]) == ["pytest", "-k", name]
    assert not lxml.html.fromstring(opening.html(history)).xpath("//img")


@pytest.mark.parametrize(
    ("tests", "sentence"),
    [
        ({"a": "F", "b": "FP"}, "A replay needs 30 runs"),
        ({"a": "P " * 40}, "No first attempt failed in 40 runs"),
        ({"a": "S " * 40}, "No build can be judged"),
        ({"a": "FP P P P " * 10}, "25% of green builds were bought by retries"),
        ({"a": "F P P P P P P P P P " * 9}, "10% of builds go red by chance"),
    ],
)
def test_a_thin_history_gets_sentences(tests, sentence):
    text = lxml.html.fromstring(opening.html(written(tests))).text_content()
    assert sentence in text
    assert "name no commits" in text
    assert "nan" not in text.lower().split()


def test_the_summary_may_not_be_the_page(tmp_path):
    done = flakebook("report", "--summary", "report.html", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert not (tmp_path / "report.html").exists()


def test_the_commits_listed_for_a_regression_hold_the_planted_one():
    history, planted = fb.sample(), truth()["tests"]
    main = list(runs(history).query("branch == 'main'")["commit"].unique())
    fixes = plan.actions(history).query("step == 'fix'")
    assert set(fixes["status"]) == {"broken", "worsened"}
    for fix in fixes.itertuples():
        culprit = main.index(planted[fix.test]["commit"])
        assert main.index(fix.good_commit) < culprit <= main.index(fix.bad_commit)
