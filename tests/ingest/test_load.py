import json
from pathlib import Path

import pandas as pd
import pytest
import support

import flakebook as fb
from flakebook.history import table
from flakebook.ingest import reading


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text))


def reports(*names, test="t"):
    for name in names:
        case = f'<testcase classname="c" name="{test}"/>'
        write(name, f'<testsuite timestamp="2026-01-01T00:00:00">{case}</testsuite>')


def places(paths, **keywords):
    rows = fb.load(paths, **keywords).attempts
    return list(zip(rows["run"], rows["job"], strict=True))


def test_subfolders_and_loose_files_are_runs_in_natural_order():
    reports("r/run-10/junit.xml", "r/run-2/linux/py/junit.xml", "r/run-3.xml")
    assert places("r") == [("run-2", "linux/py"), ("run-3", "default"), ("run-10", "default")]
    assert fb.load("r").attempts["source"][0] == "run-2/linux/py/junit.xml"


def test_per_class_files_are_one_run():
    reports("r/TEST-a.xml", test="a")
    reports("r/TEST-b.xml", test="b")
    assert places("r") == places(Path("r").iterdir()) == [("r", "default")] * 2


def test_one_name_under_two_paths_is_two_runs():
    reports("a/junit.xml", "b/junit.xml")
    assert places(["a", "b"]) == places(["b/junit.xml", "a/junit.xml"])
    assert [run for run, _ in places(["a", "b"])] == ["a/junit", "b/junit"]


def test_a_file_reached_twice_counts_once():
    reports("r/run-1/junit.xml")
    Path("r/latest").symlink_to("run-1")
    Path("r/run-1/loop").symlink_to("..")
    assert places(["r/run-1/junit.xml", "r", Path("r").absolute()]) == [("run-1", "default")]


def test_run_files_are_merged_with_the_nearest_first():
    reports("r/x/linux/junit.xml", "r/x/other/junit.xml")
    write("r/run.json", {"branch": "trunk", "model": "old"})
    write("r/x/run.json", {"run": 7, "model": "new", "started_at": "2026-02-02T01:00:00+01:00"})
    write("r/x/other/run.json", {"job": "mac"})
    history = fb.load("r")
    assert places("r") == [("7", "linux"), ("7", "mac")]
    assert places("r/x/linux/junit.xml") == [("7", "linux")]
    assert (history.main_branch, set(history.attempts["model"])) == ("trunk", {"new"})
    assert set(history.attempts["started_at"]) == {pd.Timestamp("2026-02-02T00:00Z")}
    assert history.problems.empty


def test_a_run_file_with_no_id_marks_a_run_only_by_what_belongs_to_one():
    reports("r/main/1/junit.xml", "r/main/2/junit.xml")
    write("r/main/run.json", {"branch": "main"})
    write("r/main/1/run.json", {"commit": "a"})
    write("r/main/2/run.json", {"commit": "a"})
    assert places("r") == [("1", "default"), ("2", "default")]


def test_a_table_keeps_its_own_runs_apart_from_a_folder_of_the_same_name():
    write("r/old.csv", "run,test,outcome\n1,c::t,failed\n")
    reports("r/1/junit.xml")
    assert places("r") == [("r/1", "default"), ("1", "default")]


def test_a_pattern_names_runs_and_jobs():
    reports("r/linux/b-1.xml", "r/mac/b-1.xml", "r/stray.xml")
    assert places("r", pattern="{job}/b-{run}.xml") == [("1", "linux"), ("1", "mac")]
    assert places("r/mac/b-1.xml", pattern="{job}/b-{run}.xml") == [("1", "mac")]
    assert "stray.xml" in set(fb.load("r", pattern="{job}/b-{run}.xml").problems["source"])


def test_files_of_one_job_are_split_only_if_they_share_tests():
    reports("r/1/py311.xml", "r/1/py312.xml", "r/2/shard-a.xml")
    reports("r/2/shard-b.xml", test="other")
    assert places("r") == [("1", "py311"), ("1", "py312"), ("2", "default"), ("2", "default")]


def test_a_new_job_does_not_land_on_an_existing_one():
    reports("r/1/a.xml", "r/1/b.xml", "r/1/a/junit.xml")
    assert len(set(places("r"))) == 3


def test_bad_files_are_listed_and_the_rest_load(capsys):
    reports("r/1.xml", "r/2.xml")
    bad = {"empty.xml": "", "cut.xml": "<testsuite><testc", "coverage.xml": "<coverage/>", "run.json": "{"}
    for name, text in bad.items():
        write(f"r/{name}", text)
    problems = dict(fb.load("r").problems.values)
    assert set(problems) == {*bad, "1.xml"}
    assert problems["1.xml"] == "times with no zone were taken as UTC, here and in 1 other file"
    assumed = "No report names a branch, so every run counts as a run on main."
    assert capsys.readouterr() == ("", f"Found 2 runs, 1 test, 2 attempts; 5 problems. {assumed}\n")
    fb.load("r", quiet=True)
    assert capsys.readouterr() == ("", "")


def test_a_long_load_shows_progress_on_a_terminal(capsys, monkeypatch):
    reports("r/1.xml", "r/2.xml")
    monkeypatch.setattr(reading, "_PATIENCE_S", -1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    assert len(places("r")) == 2
    assert "Reading" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("paths", "pattern", "cause"),
    [
        (["r", "gone"], None, "gone: no such file"),
        ([], None, "no paths"),
        (None, None, "expected the path"),
        ("empty", None, "empty: no reports found"),
        ("bad", None, "bad: nothing could be read; b.xml: the file is empty"),
        ("r", "{build}/*.xml", "{build} is not one of"),
        ("r", "{run}/*.xml", "matches no file"),
    ],
)
def test_nothing_to_read_names_the_cause(paths, pattern, cause):
    reports("r/1.xml")
    write("bad/a.txt", "notes")
    write("bad/b.xml", "")
    Path("empty").mkdir()
    with pytest.raises(fb.InputError, match=cause):
        fb.load(paths, pattern=pattern)


def test_every_corpus_file_is_read_or_listed_and_the_key_is_unique():
    folder = support.corpus() / "public"
    history = fb.load(folder)
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert set(history.attempts["source"]) | set(history.problems["source"]) == files
    assert not history.attempts.duplicated(list(table.KEY)).any()


def test_a_main_branch_that_no_run_is_on_is_pointed_out():
    write("r.csv", "test,outcome,branch\na,passed,refs/heads/main\n")
    (problem,) = fb.load("r.csv", main_branch="main").problems["problem"]
    assert "no run is on the main branch 'main'" in problem
    assert "'refs/heads/main'" in problem
    assert fb.load("r.csv", main_branch="refs/heads/main").problems.empty


@pytest.mark.parametrize(
    ("branches", "said", "problems"),
    [
        (["main", "fix"], "0 problems.\n", 0),
        (["", ""], "No report names a branch, so every run counts as a run on main.", 0),
        (["mine", "mine"], "The busiest branch, 'mine', counts as main.", 0),
        (["main", ""], "1 problem.\n", 1),
    ],
)
def test_a_run_is_never_taken_for_mains_without_a_word(tmp_path, capsys, branches, said, problems):
    rows = [f"{run},a,passed,{branch}" for run, branch in enumerate(branches)]
    (tmp_path / "h.csv").write_text("\n".join(["run,test,outcome,branch", *rows]))
    found = fb.load(tmp_path / "h.csv").problems["problem"]
    assert said in capsys.readouterr().err
    assert len(found) == found.str.contains("such as '1'.*counts as a run on main").sum() == problems
