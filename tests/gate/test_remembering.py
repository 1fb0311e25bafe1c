"""A regression does not become normal unless someone accepts it, and a good baseline is not replaced by a bad one."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from support.command import flakebook
from support.histories import joined, written

import flakebook as fb
from flakebook.advice import policies
from flakebook.gate import baseline_file, comment, main_record, refreshing
from flakebook.ingest.collecting import collect

GOOD, BAD = "P " * 40, "P F " * 55


def main(story, **others):
    runs = len(story.split())
    return written({"reg": story, "other": "P " * runs} | others, branch=["main"] * runs)


def saved(history, path):
    history.attempts.to_csv(path, index=False)
    return path.name


@pytest.mark.parametrize("absence", [GOOD + "S " * 101, "- "])
def test_an_accepted_rate_outlives_the_tests_absence(absence):
    without = fb.baseline(main(absence), previous=fb.baseline(main(GOOD)))
    line = fb.baseline(main(GOOD + BAD), previous=without).entry("reg")
    assert (line["accepted"], line["worse"]) == ("0 of 40", True)


def test_so_does_a_jobs_own():
    first = fb.baseline(joined(big=main(GOOD), small=main("P F " * 20)))
    alone = fb.baseline(joined(small=main("P F " * 20)), previous=first)
    again = fb.baseline(joined(big=main(GOOD + BAD), small=main("P F " * 75)), previous=alone)
    assert [again.entry("reg", job)["accepted"] for job in ("big", "small")] == ["0 of 40", "20 of 40"]


def test_a_retired_test_is_forgotten():
    gate = fb.baseline(main("- " * 3), previous=fb.baseline(main(GOOD)), retired=["reg"])
    assert list(gate.contents["tests"]) == ["other"]


@pytest.mark.parametrize("skipped", [4, 101])
def test_a_model_test_that_main_skips_is_missed_until_it_is_retired(skipped):
    def watched(story):
        rows = main(story).attempts
        return fb.History(rows.assign(model_call=np.where(rows["outcome"] == "passed", "fresh", None)))

    gate = fb.baseline(watched(GOOD))
    for _ in range(2):
        gate = fb.baseline(watched(GOOD + "S " * skipped), previous=gate)
        assert "reg" in baseline_file.expected_tests(gate.contents, None)
    gate = fb.baseline(watched(GOOD + "S " * skipped), previous=gate, retired=["reg"])
    assert "reg" not in baseline_file.expected_tests(gate.contents, None)


def test_an_older_history_does_not_undo_an_accept():
    gate = fb.baseline(main(GOOD + BAD), accept="reg")
    assert fb.baseline(main(GOOD), previous=gate).entry("reg")["accepted"] == gate.entry("reg")["accepted"]


def test_a_baseline_does_not_go_back_in_time_because_the_newest_reports_are_damaged(tmp_path):
    older, damaged = saved(main(GOOD), tmp_path / "main.csv"), tmp_path / "junit.xml"
    damaged.write_text("<testsuite><testca")
    history = fb.load([tmp_path / older, damaged], quiet=True)
    assert fb.baseline(history, previous=fb.baseline(history)).entry("reg")
    with pytest.raises(fb.InputError, match=r"junit\.xml could not be read"):
        fb.baseline(history, previous=fb.baseline(main(GOOD + BAD)))


def test_a_first_baseline_says_what_it_accepts(tmp_path):
    done = flakebook("baseline", saved(main(GOOD + BAD), tmp_path / "main.csv"), cwd=tmp_path)
    assert "There was no earlier file, so the present rates are accepted" in done.stdout
    assert "  reg: has failed 50 of 100 tries; before that it had failed" in done.stdout
    done = flakebook("baseline", saved(main("P"), tmp_path / "few.csv"), cwd=tmp_path)
    assert "This history lacks run r0149" in done.stdout


def test_the_advice_for_a_file_that_cannot_be_read_loses_nothing(tmp_path):
    file = tmp_path / "baseline.json"
    file.write_text("<<<<<<< HEAD")
    with pytest.raises(fb.InputError, match="its accepted rates are forgotten"):
        fb.Gate.load(file)
    file.write_text(json.dumps(fb.baseline(main(GOOD)).contents | {"flakebook_baseline": 2}))
    with pytest.raises(fb.InputError, match=r"too old to read it\. Run: pip install --upgrade"):
        fb.Gate.load(file)


def test_chance_red_is_remembered():
    first = fb.baseline(main(GOOD), 0.05)
    assert fb.baseline(main(GOOD), previous=first).contents["chance_red"] == 0.05
    assert fb.baseline(main(GOOD), 0.01, previous=first).contents["chance_red"] == 0.01


def test_a_damaged_store_leaves_the_file_alone(tmp_path):
    for story in (GOOD, GOOD + "F " * 30):
        collect(tmp_path / saved(main(story), tmp_path / "main.csv"), tmp_path / "store")
    flakebook("baseline", "store", cwd=tmp_path)
    before, part = (
        (tmp_path / "flakebook-baseline.json").read_text(),
        max((tmp_path / "store").glob("part-*")),
    )
    part.write_bytes(part.read_bytes()[:300])
    done = flakebook("baseline", "store", cwd=tmp_path)
    assert (done.returncode, part.name in done.stderr.splitlines()[-1]) == (2, True)
    assert (tmp_path / "flakebook-baseline.json").read_text() == before


def test_a_pull_request_does_not_become_main():
    first, pull = fb.baseline(main(GOOD)), written({"reg": "F " * 5}, branch=["pull/7"] * 5)
    with pytest.raises(fb.InputError, match="no run on 'main'"):
        fb.baseline(pull, previous=first)
    assert (
        fb.baseline(fb.History(pull.rows, main_branch="pull/7"), previous=first).entry("reg")["now"]
        == "5 of 5"
    )
    release = fb.baseline(fb.History(written({"reg": GOOD}, branch=["live"] * 40).rows, main_branch="live"))
    both = written({"reg": GOOD + "F " * 50}, branch=["live"] * 40 + ["pull/7"] * 50)
    assert fb.baseline(both, previous=release).entry("reg")["now"] == "0 of 40"
    assert fb.baseline(written({"reg": GOOD}), previous=release).contents["main_branches"] == ["live"]


def test_a_refresh_waits_for_another_and_keeps_what_it_accepted(tmp_path):
    file, history = tmp_path / "flakebook-baseline.json", main(GOOD + BAD)
    (first := fb.baseline(main(GOOD))).save(file)
    with ThreadPoolExecutor() as pool, FileLock(tmp_path / f".{file.name}.lock"):
        waiting = pool.submit(flakebook, "baseline", saved(history, tmp_path / "main.csv"), cwd=tmp_path)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=2)
        fb.baseline(history, previous=first, accept="reg").save(file)
    assert (waiting.result().returncode, fb.Gate.load(file).entry("reg")["accepted"]) == (0, "50 of 100")


def test_a_rerun_of_an_old_commit_is_not_mains_present():
    story, commits = "P " * 20 + "FFFF " + "P " * 26, [f"c{n}" for n in range(47)]
    before = fb.baseline(written({"a": story}, commit=commits)).entry("a")
    after = fb.baseline(written({"a": story + "FFFF"}, commit=[*commits, "c20"]))
    assert (before["now"], after.entry("a")["now"], after.contents["last_run"]) == (
        "0 of 46",
        "0 of 46",
        "r0046",
    )
    assert fb.baseline(written({"a": story + "FFFF"}, commit=[*commits, "c46"])).entry("a")["now"] == "4 of 4"


def refreshes(seed, *, halved=0):
    """The tests that each refresh calls worse, with one draw a run. Some lose half their passes from run 70 on."""
    rng, runs, gate = np.random.default_rng(seed), 150, None
    rates = np.repeat(policies.suite(rng)[:, None], runs, axis=1)
    rates[:halved, 70:] = 0.5
    failed, every = rng.random(rates.shape) < rates, np.ones(rates.shape, bool)
    job = main_record.Job(
        "", [f"t{n}" for n in range(60)], failed * 1, every * 1, failed, every, [], np.arange(runs)
    )
    for end in range(30, runs + 1, 12):
        gate = refreshing.from_jobs([job.until(end)], 0.01, policies.ANY_MAIN, refreshing.Earlier(gate))
        yield {test for test, line in gate.contents["tests"].items() if "worse" in line}


@pytest.mark.slow
def test_a_steady_test_is_seldom_called_worse():
    called = [bool(worse) for seed in range(1000, 1100) for worse in refreshes(seed)]
    assert np.mean(called) <= 0.01
    assert list(refreshes(0, halved=3))[-1] == {"t0", "t1", "t2"}


TWO_JOBS = {"gpt": main(GOOD), "claude": main(GOOD)}


def head(**jobs):
    rows = joined(**{job: written({"reg": word, "other": "P"}) for job, word in jobs.items()}).attempts
    return fb.History(rows.assign(run="head", branch="pr"))


@pytest.mark.parametrize(
    ("jobs", "headline"),
    [
        ({"gpt": "P", "claude": "P"}, "none of 2 tests failed more than on main"),
        ({"gpt": "P"}, "the job claude left no report"),
        ({"renamed": "P"}, "the job claude left no report"),
        ({"gpt": "P", "claude": "S"}, "1 test that main runs gave no result here"),
        ({"gpt": "P", "claude": "-"}, "1 test that main runs gave no result here"),
    ],
)
def test_check_misses_a_job_and_a_jobs_test(jobs, headline):
    result = fb.check(head(**jobs), joined(**TWO_JOBS))
    assert (result.headline, result.verdict == "pass") == (headline, headline.startswith("none"))


def test_but_not_a_nightly_job_or_a_subset():
    nightly = joined(
        gpt=main(GOOD), claude=written({"reg": "P - - - - - - - - - " * 4}, branch=["main"] * 40)
    )
    assert fb.check(head(gpt="P"), nightly).verdict == "pass"
    assert fb.check(head(gpt="P"), joined(**TWO_JOBS), subset=True).verdict == "pass"


@pytest.mark.parametrize(
    ("name", "text", "verdict"),
    [
        ("junit.xml", "", "undecided"),
        ("junit.xml", "<?xml ver", "undecided"),
        ("results.xml", '<testsuite name="pytest"><testcase name="a"><fail', "undecided"),
        ("coverage.xml", "<coverage/>", "pass"),
        ("stderr.log", "", "pass"),
    ],
)
def test_a_report_that_cannot_be_read_is_no_pass(tmp_path, name, text, verdict):
    saved(head(default="P"), tmp_path / "head.csv")
    (tmp_path / name).write_text(text)
    result = fb.check(fb.load(tmp_path, quiet=True), main(GOOD))
    assert (result.verdict, name in comment.markdown(result)) == (verdict, verdict != "pass")


@pytest.mark.parametrize(("tests", "jobs", "filler"), [(9, 1, "prompt "), (200, 1, "`"), (3, 400, "x")])
def test_the_comment_fits_githubs_limit(tests, jobs, filler):
    names = [f"test_a::test_it[{n} {filler * 1200}]" for n in range(tests)]

    def history(word, names):
        rows = written(dict.fromkeys(names, word)).attempts.assign(message="`" * 500)
        return pd.concat(rows.assign(job=f"{n}{'j' * 200}") for n in range(jobs))

    before = fb.History(history("P " * 12, [*names, *(f"{name} gone" for name in names * (tests > 9))]))
    text = comment.markdown(fb.check(fb.History(history("F", names).assign(run="head")), before))
    assert 100 < len(text) < 65_536


@pytest.mark.parametrize("good", [1, 5, 20, 35])
@pytest.mark.parametrize("accept", [[], ["reg"]])
def test_a_short_record_absorbs_no_regression(good, accept):
    gate = fb.baseline(main("P " * good), accept=accept)
    for more in range(1, 30, 2):
        gate = fb.baseline(main("P " * good + "P F " * more), previous=gate)
    failures, draws = baseline_file.record_of(gate.entry("reg")["accepted"])
    assert failures <= draws / 10
    assert "worse" in gate.entry("reg") or "too few were accepted to tell" in gate.entry("reg")["note"]
    assert baseline_file.record_of(gate.entry("other")["accepted"])[1] >= 40


def test_a_renamed_test_does_not_bring_its_regression_with_it():
    history = main(GOOD + "- " * 110, renamed="- " * 40 + BAD, added="- " * 140 + "P " * 10)
    gate = fb.baseline(history, previous=fb.baseline(main(GOOD)))
    assert [gate.entry(test)["accepted"] for test in ("renamed", "added")] == ["new", "0 of 10"]
    assert list(refreshing.worse_than_accepted(gate)["test"]) == ["renamed"]
    assert fb.baseline(history, previous=gate, accept="renamed").entry("renamed")["accepted"] == "50 of 100"


def test_nor_does_a_renamed_job():
    first = fb.baseline(joined(big=main(GOOD), small=main("P F " * 20)))
    large = written({"reg": "- " * 40 + "P F " * 25}, branch=["main"] * 90)
    gate = fb.baseline(joined(big=main(GOOD), large=large, small=main("P F " * 45)), previous=first)
    assert (gate.entry("reg", "large")["accepted"], gate.entry("reg", "large")["worse"]) == ("new", True)
    assert refreshing.required_jobs(gate.contents, []) == {"large", "small"}


def test_a_rate_follows_an_id_that_is_now_masked(tmp_path):
    first = fb.baseline(written({"mails a@corp.example": GOOD}))
    history = fb.load(tmp_path / saved(written({"mails a@corp.example": GOOD + BAD}), tmp_path / "a.csv"))
    ((test, line),) = fb.baseline(history, previous=first).contents["tests"].items()
    assert (test[:13], line["accepted"]) == ("mails [masked", "0 of 40")
    assert fb.baseline(history, accept="mails a@corp.example").entry(test)["accepted"] == "50 of 100"


@pytest.mark.parametrize("without", [3, 70, 120])
def test_a_job_that_main_has_lost_is_missed_until_it_is_retired(without, tmp_path, monkeypatch):
    history, gate = (
        joined(gpt=main(GOOD + "P " * without), claude=main(GOOD)),
        fb.baseline(joined(**TWO_JOBS)),
    )
    for _ in range(2):
        gate = fb.baseline(history, previous=gate)
        assert fb.check(head(gpt="P"), gate).headline == "the job claude left no report"
    assert 'retired = ["job:NAME"]' in comment.markdown(fb.check(head(gpt="P"), gate))
    retired = fb.baseline(history, previous=gate, retired=["job:cl*"])
    assert fb.check(head(gpt="P"), retired).verdict == "pass"
    (tmp_path / "flakebook.toml").write_text('retired = ["job:claude"]')
    monkeypatch.chdir(tmp_path)
    assert fb.check(head(gpt="P"), gate).verdict == "pass"


def test_it_is_missed_with_no_earlier_baseline_too():
    assert fb.check(head(gpt="P"), joined(gpt=main(GOOD + "P P P"), claude=main(GOOD))).verdict == "undecided"


@pytest.mark.parametrize(("rerun", "now"), [("120.2", "0 of 46"), ("146.2", "4 of 4"), ("147.3", "4 of 4")])
def test_a_rerun_whose_first_run_was_lost_goes_by_its_pipelines_number(rerun, now):
    runs = [*(f"{100 + n}.1" for n in range(47) if n != 20), rerun]
    rows = written({"a": "P " * 46 + "FFFF"}, commit=[f"c{run[:3]}" for run in runs]).attempts
    rows["run"] = rows["run"].astype(str).map({f"r{n:04}": run for n, run in enumerate(runs)})
    assert fb.baseline(fb.History(rows)).entry("a")["now"] == now
