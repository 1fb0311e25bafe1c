"""What the baseline takes from a history, and what it refuses to take."""

import json

import numpy as np
import pandas as pd
import pytest
from support.command import flakebook
from support.histories import gridded, joined, written

import flakebook as fb
from flakebook.advice import policies
from flakebook.gate import refreshing

SOLID = "P " * 60


def reds_at(gate, test, **where):
    """How many failures in a row turn it red, or None."""
    return next((n for n in range(1, 31) if gate.decide(test, 0, n, **where) == "fail"), None)


def test_a_solid_test_is_red_sooner_than_a_flaky_one_and_a_first_pass_is_green():
    gate = fb.baseline(written({"solid": SOLID, "flaky": "P P F " * 20}))
    assert reds_at(gate, "solid") <= 3 < reds_at(gate, "renamed") < reds_at(gate, "flaky") <= gate.max_calls
    for test in ("solid", "flaky", "renamed"):
        assert [gate.decide(test, 0, 0), gate.decide(test, 1, 0)] == [None, "pass"]
        assert [gate.decide(test, n, 0, thorough=True) for n in (1, 2, 4)] == [None, None, "pass"]
    with pytest.raises(ValueError, match="whole numbers"):
        gate.decide("solid", -1, 0)


@pytest.mark.parametrize("lately", ["FFFF", "FFF", "F F", "F " * 30, "FFFF " * 35])
def test_what_main_has_broken_is_not_charged_to_a_change_and_is_to_main(lately):
    gate = fb.baseline(written({"a": SOLID + lately, "b": SOLID}))
    assert reds_at(gate, "a") is None
    assert gate.decide("a", 0, 1) == "pass"
    assert reds_at(gate, "a", main=True) <= 4
    assert list(refreshing.worse_than_accepted(gate)["test"]) == ["a"]


def test_one_lucky_pass_does_not_mend_a_test_but_a_few_do():
    broken = SOLID + "F " * 20
    assert reds_at(fb.baseline(written({"a": broken + "P"})), "a") is None
    assert reds_at(fb.baseline(written({"a": broken + "P " * 4})), "a") <= 4


def test_branches_provider_errors_and_old_runs_are_left_out():
    rows = written({"a": "F " * 20 + "P " * 99 + "EP F"}, branch=["main"] * 120 + ["mine"]).attempts
    said = {"error": "openai.RateLimitError: Error code: 429", "failed": "AssertionError: no"}
    history = fb.History(rows.assign(message=rows["outcome"].map(said)))
    assert fb.baseline(history).entry("a")["now"] == "0 of 100"
    with pytest.raises(fb.InputError, match="no test in the history has given an answer"):
        fb.baseline(written({"a": "S S"}))


def test_jobs_get_their_own_rates_only_where_they_differ():
    big, small = (written({"a": text, "b": SOLID}) for text in (SOLID, "P F " * 30))
    gate = fb.baseline(joined(big=big, small=small))
    assert reds_at(gate, "a", job="big") <= 4 < 15 < reds_at(gate, "a", job="small")
    pooled = {"accepted": "0 of 120", "now": "0 of 120", "jobs": ["big", "small"]}
    assert gate.entry("b", "big") == gate.entry("b", "small") == pooled


def refreshed(failed, start, every=5):
    gate = None
    for stop in range(start, len(failed) + 1, every):
        gate = fb.baseline(gridded(failed[:stop]), previous=gate)
    return gate


def test_no_number_of_refreshes_absorbs_a_regression_a_creep_or_a_small_drop():
    rng, rates = np.random.default_rng(1), np.full((200, 30), 0.005)
    rates[40:, 0], rates[40:, 1], rates[40:, 2], rates[40:, 3:] = 1, 0.5, np.linspace(0, 0.5, 160), 0.1
    failed = rng.random(rates.shape) < rates
    first, last = fb.baseline(gridded(failed[:40])), refreshed(failed, 40, every=10)
    assert list(last.tests["accepted"]) == list(first.tests["accepted"])
    assert {"t000", "t001", "t002"} <= set(refreshing.worse_than_accepted(last)["test"])
    assert last.suite()["accepted"] == first.suite()["accepted"] < last.suite()["now"]


def test_a_first_baseline_does_not_take_a_recent_small_drop_as_usual():
    rng, rates = np.random.default_rng(2), np.full((70, 40), 0.005)
    rates[60:] = 0.15
    accepted, now = refreshing.failures_a_run(fb.baseline(gridded(rng.random(rates.shape) < rates)))
    assert accepted < 0.6 < 3 < now


def test_an_improvement_is_followed_without_being_asked():
    failed = np.zeros((120, 1), bool)
    failed[:40:3] = True
    assert reds_at(refreshed(failed, 40, every=20), "t000", main=True) <= 6


@pytest.mark.slow
def test_a_steady_suite_is_seldom_called_worse_and_stays_under_one_chance_red_on_main():
    rng, flagged, reds = np.random.default_rng(3), [], []
    for _ in range(25):
        rates = policies.suite(rng)
        gate = refreshed(rng.random((110, 60)) < rates, 30, every=20)
        flagged.append(len(refreshing.worse_than_accepted(gate)))
        reds.append(
            policies.score([gate.rule(t, main=True) for t in gate.tests["test"]], rates)["chance_red"]
        )
    assert sum(flagged) <= 0.005 * 60 * 25
    assert np.mean(reds) <= 0.01


def saved(history, path):
    history.attempts.to_csv(path, index=False)
    return path


def test_accepting_changes_that_tests_line_in_the_file(tmp_path):
    name = "tests.test_a::test_b[x]"
    history = saved(written({name: SOLID + "F P " * 15, "other": SOLID + "P " * 30}), tmp_path / "main.csv")
    file = tmp_path / "baseline.json"
    done = flakebook("baseline", history, "-o", file)
    assert (
        f"accepted as normal. Main stays red until you fix them or name them with --accept:\n  {name}"
        in done.stdout
    )
    before, gate = file.read_text(), fb.Gate.load(file)
    assert reds_at(gate, name, main=True) <= 4

    done = flakebook("baseline", history, "-o", file, "--accept", "tests/test_a.py::test_b[x]")
    assert f"Accepted:\n  {name}: has failed 15 of 30" in done.stdout
    assert "Main stays red" not in done.stdout
    (line,) = (line for line in set(file.read_text().splitlines()) - set(before.splitlines()) if "::" in line)
    fields = (
        '"accepted": "15 of 30", "now": "15 of 30", "accepted_at": "r0089", "flaky": true, "flakes": [{}]'
    )
    assert line == f'    "{name}": {{{fields}}}'
    again = fb.baseline(fb.load(history, quiet=True), previous=fb.Gate.load(file))
    assert again.entry(name)["accepted"] == "15 of 30"

    done = flakebook("baseline", history, "-o", file, "--accept", "othr")
    assert (done.returncode, "the nearest is 'other'" in done.stderr) == (2, True)


def test_a_damaged_file_is_not_overwritten(tmp_path):
    (file := tmp_path / "baseline.json").write_text("<<<<<<< HEAD\n")
    done = flakebook("baseline", saved(written({"a": SOLID}), tmp_path / "main.csv"), "-o", file)
    assert (done.returncode, str(file) in done.stderr, file.read_text()) == (2, True, "<<<<<<< HEAD\n")


def test_the_file_opens_as_it_was_saved_and_as_windows_saves_it(tmp_path):
    gate, file = fb.baseline(written({'é"|\n': SOLID, "b": "P F " * 30})), tmp_path / "new" / "baseline.json"
    gate.save(file)
    text = file.read_text(encoding="utf-8").replace("\n", "\r\n")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_bytes(text.encode(encoding))
        pd.testing.assert_frame_equal(fb.Gate.load(file).tests, gate.tests)
        assert fb.Gate.load(file).contents == gate.contents


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.update(flakebook_baseline=2), "version 2 of its format"),
        (lambda file: file.pop("suite"), "it lacks 'suite'"),
        (lambda file: file["rules"].pop("0 of 60"), "it lacks '0 of 60'"),
        (lambda file: file["rules"]["new"].update(red=["3"]), "must hold whole numbers"),
        (lambda file: file["rules"]["new"].update(green=[0]), "would pass a test that never passed"),
        (lambda file: file.update(max_calls=1), "would pass a test that never passed"),
        (lambda file: file.update(tests=[]), "cannot be read as a baseline"),
    ],
)
def test_damage_is_named(tmp_path, damage, cause):
    contents = fb.baseline(written({"a": SOLID})).contents
    damage(contents)
    (tmp_path / "b.json").write_text(json.dumps(contents))
    with pytest.raises(fb.InputError, match=rf"b\.json.*{cause}"):
        fb.Gate.load(tmp_path / "b.json")
