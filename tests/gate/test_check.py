"""`fb.check` and `flakebook check`: the same judgement, after the fact."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support.command import flakebook
from support.histories import gridded, written
from support.project import Project

import flakebook as fb
from flakebook.advice import policies
from flakebook.gate import comment

SOLID = "P " * 60
MAIN = {
    "solid": SOLID,
    "flaky": "P P P F " * 15,
    "broken": "P " * 55 + "F " * 5,
    "other": SOLID,
    "more": SOLID,
}
SAID = {"error": "openai.RateLimitError: Error code: 429", "failed": "AssertionError: assert 'a' == 'b'"}


def head(branch="mine", **words):
    rows = written(dict.fromkeys(MAIN, "P") | words, branch=[branch]).attempts
    return fb.History(rows.assign(run="head", message=rows["outcome"].map(SAID)))


@pytest.fixture(scope="module")
def main():
    return written(MAIN, branch=["main"] * 60)


@pytest.mark.parametrize(
    ("words", "verdict", "kind"),
    [
        ({"solid": "FFF"}, "regression", "new"),
        ({"solid": "F"}, "undecided", "new"),
        ({"solid": "FPPPPPPP"}, "pass", "new"),
        ({"solid": "FFFF" + "P" * 20}, "regression", "new"),
        ({"flaky": "FFP"}, "pass", "known flake"),
        ({"flaky": "FFF"}, "undecided", "known flake"),
        ({"flaky": "F" * 20}, "regression", "new"),
        ({"flaky": "FFFP" * 25}, "regression", "new"),
        ({"flaky": "PPPF" * 25}, "pass", "known flake"),
        ({"broken": "FFF"}, "pass", "already failing on main"),
        ({"broken": "F", "branch": "main"}, "undecided", "already failing on main"),
        ({"broken": "FFF", "branch": "main"}, "regression", "already failing on main"),
        ({"solid": "EEE"}, "undecided", "provider"),
        ({"solid": "EP"}, "pass", "provider"),
        ({"added": "F"}, "undecided", "new"),
        ({"added": "F" * 12}, "regression", "new"),
    ],
)
def test_each_failure_is_set_against_main(main, words, verdict, kind):
    result = fb.check(head(**words), main)
    assert (result.verdict, list(result.tests["kind"])) == (verdict, [kind])
    text = comment.markdown(result)
    assert text.startswith(f"### {verdict.title()}: ")
    assert kind in text


@pytest.mark.parametrize("letter", "S-")
def test_a_run_that_lacks_one_of_mains_tests_is_never_a_pass(main, letter):
    assert fb.check(head(other=letter), main).verdict == "undecided"
    # A subset may leave a test out. One that it ran, and that skipped itself, is still missed.
    assert fb.check(head(other=letter), main, subset=True).missing == ["other"] * (letter == "S")
    result = fb.check(head(other=letter, more=letter), main)
    assert (result.verdict, result.missing) == ("undecided", ["more", "other"])
    assert fb.check(head(**dict.fromkeys(MAIN, "S")), main).verdict == "undecided"
    assert fb.check(head(solid="FFF", other=letter, more=letter), main).verdict == "regression"


def test_a_run_cannot_excuse_itself(main):
    run = head(solid="FFFF", branch="main")
    both = fb.History(pd.concat([main.attempts, run.attempts]))
    assert fb.check(run, both, main=False).tests[["kind", "verdict"]].values.tolist() == [["new", "fail"]]


@pytest.mark.parametrize(
    ("model_call", "latest", "verdict", "kind"),
    [
        ("none", "F", "pass", "already failing on main"),
        ("fresh", "FFF", "pass", "already failing on main"),
        ("fresh", "F", "regression", "new"),  # one unlucky reply on main does not excuse a break
    ],
)
def test_what_mains_latest_run_failed_for_the_first_time(model_call, latest, verdict, kind):
    run, before = (
        fb.History(rows.assign(model_call=model_call, message=rows["outcome"].map(SAID)))
        for rows in (head(solid="FFFF").attempts, written(MAIN | {"solid": "P " * 59 + latest}).attempts)
    )
    result = fb.check(run, before)
    assert (result.verdict, list(result.tests["kind"])) == (verdict, [kind])


@pytest.mark.parametrize("word", ["F", "FP", "FPF"])
def test_the_runs_that_it_asks_for_settle_it_either_way(main, word):
    (more,) = fb.check(head(solid=word), main).tests["more_runs"]
    assert [fb.check(head(solid=word + letter * more), main).verdict for letter in "PF"] == [
        "pass",
        "regression",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("attempts", [1, 3, 10])
def test_false_regressions_stay_within_one_in_a_hundred(attempts):
    rng, found = np.random.default_rng(attempts), []
    for _ in range(100):
        rates = policies.suite(rng)
        failed = (rng.random((60, attempts)) < rates[:, None]).cumprod(axis=1).sum(axis=1)
        rows = written(
            {f"t{n:03}": ("F" * count + "P")[:attempts] for n, count in enumerate(failed)}
        ).attempts
        found.append(
            fb.check(fb.History(rows.assign(run="head")), gridded(rng.random((30, 60)) < rates)).verdict
        )
    assert found.count("regression") <= 1


def test_a_tests_name_and_message_stay_text():
    name = "a|b <img src=x> `@team` [x](y)\n# z"
    rows = written({name: "FFFF"}).attempts.assign(run="head", message="AssertionError: </table> | ``` @all")
    page = MarkdownIt("gfm-like", {"linkify": False}).render(
        comment.markdown(fb.check(fb.History(rows), written({name: SOLID})))
    )
    assert page.count("<td>") == 4
    assert not re.search("<img|<a |<h1|@", re.sub("<code>.*?</code>", "", page))


def test_a_comment_stays_short_enough_to_post():
    names = [f"{'x' * 3000}{n}" for n in range(200)]
    run = fb.History(written(dict.fromkeys(names, "F")).attempts.assign(run="head"))
    assert len(comment.markdown(fb.check(run, written(dict.fromkeys(names, "P " * 12))))) < 65_536


def test_the_command_that_it_gives_settles_it_with_no_plugin(tmp_path):
    project = Project(tmp_path).write("tests/test_a.py", "def test_b(): assert False\ndef test_c(): ...")
    written({f"tests.test_a::test_{name}": SOLID for name in "bc"}).attempts.to_csv(
        tmp_path / "main.csv", index=False
    )
    project.run()
    done = flakebook("check", "reports", "--history", "main.csv", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        3,
        "### Undecided: there is no verdict on 1 test",
    )
    (commands,) = re.findall("```sh\n(.*?)```", done.stdout, re.DOTALL)
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    (reruns,) = re.findall(r"`(reruns/\w+-\*)`", done.stdout)
    made = []
    for _ in range(2):  # a second round must not overwrite the first
        subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=env, check=True, capture_output=True)
        made.append([str(path) for path in tmp_path.glob(reruns)])
    assert len(made[1]) == 2 * len(made[0]) > 0
    done = flakebook("check", "reports", *made[0], "--history", "main.csv", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        1,
        "### Regression: 1 test failed more than on main",
    )
    done = flakebook("check", "reports", "--history", "absent", cwd=tmp_path)
    assert (done.returncode, done.stdout, "absent" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("blips", "verdict", "record"), [(1, "regression", (0, 79)), (4, "undecided", (12, 88))]
)
def test_a_test_that_main_keeps_failing_for_one_run_is_not_taken_for_solid(blips, verdict, record):
    """A cache repeats a wrong reply, so three failures in one run say no more than one."""
    story = ("P " * 9 + "FFF " + "P " * 10) * blips + "P " * 20 * (4 - blips)
    history = written(dict.fromkeys(MAIN, "P " * 80) | {"solid": story}, branch=["main"] * 80)
    result = fb.check(head(solid="FFF"), history)
    row = result.tests.iloc[0]
    assert (result.verdict, (row["main_failures"], row["main_draws"])) == (verdict, record)
    assert f"{blips} period" in row["note"]


def test_a_lost_vote_that_fits_the_record_is_named(main):
    rows = head(flaky="FFP").attempts
    lost = fb.History(
        rows.assign(
            trial=rows["attempt"], attempt=1, verdict=rows["verdict"].mask(rows["test"] == "flaky", "failed")
        )
    )
    text = comment.markdown(fb.check(lost, main))
    assert "The runner failed 1 known flake" in text and "its own vote" in text
    assert "The runner failed" not in comment.markdown(fb.check(head(flaky="FFP"), main))


def test_a_module_that_does_not_load_is_no_flake(tmp_path, main):
    Project(tmp_path).write("test_it.py", "import no_such_module").run("--junitxml=junit.xml")
    result = fb.check(run := fb.load(next(tmp_path.rglob("*.xml")), quiet=True), main)
    assert (result.verdict, list(result.tests["kind"])) == ("regression", ["plain failure"])
    assert "| **failure with no model call** |" in comment.markdown(result)
    result = fb.check(run, fb.baseline(run), main=False)
    assert (result.verdict, result.headline) == ("regression", "test_it could not be collected")


def test_one_test_skipped_for_want_of_a_key_is_not_a_pass(main):
    rows = head(other="S").attempts
    assert fb.check(fb.History(rows.assign(message="OPENAI_API_KEY is not set")), main).verdict == "undecided"
