"""What is one test, and what is a retry. Each folder in cases/ stands for a kind of fault, tried here in other forms."""

import json
from pathlib import Path

import pytest
from support.command import flakebook

import flakebook as fb
from flakebook.ingest.collecting import collect

CASES = Path(__file__).parent / "cases"


def stories(history):
    """For each test, its trials' attempts by initial, and its verdict: `FP passed`, or `P|F failed`."""
    rows = history.attempts
    assert not rows.duplicated(["run", "job", "test", "trial", "attempt"]).any()
    told = {}
    for test, own in rows.groupby("test"):
        trials = own.groupby(["run", "job", "trial"])["outcome"].agg(
            lambda each: "".join(each.str[0]).upper()
        )
        told[test] = " ".join(["|".join(trials), *own["verdict"].dropna().unique()])
    return told


def said(history):
    return "\n".join(history.problems["problem"])


@pytest.mark.parametrize(
    ("case", "expected", "problem"),
    [
        ("ctrf-repeated-ids/reports", ["P passed", "FP passed"], "taken for a retry"),
        ("same-class-other-file/reports", ["F failed", "P passed"], None),
        ("inspect-two-models/logs", ["P", "P", "P", "F"], "side by side"),
        ("last-failed-second-pass/reports", ["FF failed", "FP passed", "P passed"], "their retries"),
        ("rerun-folder/reports", ["P|P passed", "F|P failed passed"], None),
        ("subtest-rerun/reports", ["FP passed", "FFF failed"], None),
        ("subtest-rerun/never-failed", ["P passed"], None),
        ("xdist-crash-xml/reports", ["E error", "P passed", "P passed", "P passed"], "--report-log"),
        ("playwright-serial-xml/reports", ["FP passed", "F failed", "FP passed"], "--reporter=json"),
        ("several-failure-children/reports", ["F failed"], "retries are hidden"),
        ("pytest-json-report/reports", ["F failed", "FP passed", "P passed"], "lower bound"),
        ("inspect-dict-score/reports", ["P|P", "P|F"], "headline key, correct"),
        ("promptfoo-grader-error/reports", ["F|F failed", "E|E error", "P|E error"], None),
        ("deepeval/reports", ["F failed", "P passed"], "no zone"),
    ],
)
def test_a_reported_case(case, expected, problem, tmp_path):
    history = fb.load(CASES / case)
    assert list(stories(history).values()) == expected
    assert set(history.attempts["job"]) == {"default"}
    assert problem in said(history) if problem else history.problems.empty
    collect(CASES / case, tmp_path)
    assert stories(fb.load(tmp_path)).keys() == stories(history).keys()
    assert collect(CASES / case, tmp_path).added_attempts == 0


def suite(results, name="checks", at="", file=""):
    """`results` is such as `"a:F b:P"`."""
    bodies = {"P": "", "F": "<failure message='no'/>", "S": "<skipped/>"}
    cases = "".join(
        f"<testcase classname='T' name='{test}' file='{file}'>{bodies[result]}</testcase>"
        for test, result in (each.split(":") for each in results.split())
    )
    stamp = f"timestamp='2026-03-02T09:{at}:00Z'" if at else ""
    return f"<testsuite name='{name}' {stamp}>{cases}</testsuite>"


@pytest.fixture
def load(tmp_path):
    def load(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return fb.load(tmp_path)

    return load


RETRIED = {"T::a": "FP passed", "T::b": "P passed"}


@pytest.mark.parametrize(
    ("suites", "expected"),
    [
        ([suite("a:F b:P"), suite("a:P")], RETRIED),
        ([suite("a:F b:P", "pytest"), suite("a:P", "pytest")], RETRIED),
        ([suite("a:P", "again", "20"), suite("a:F b:P", at="10")], RETRIED),
        (
            [suite("a:F"), suite("a:F", "checks (retry 1)"), suite("a:P", "checks (retry 2)")],
            {"T::a": "FFP passed"},
        ),
        ([suite("a:F", "chrome"), suite("a:P", "firefox")], {"T::a": "F failed", "T::a #2": "P passed"}),
        (
            [suite("a:F", file="x.js"), suite("a:P", file="y.js")],
            {"x.js > T::a": "F failed", "y.js > T::a": "P passed"},
        ),
        ([suite("a:F", file="x.js"), suite("b:P", file="y.js")], {"T::a": "F failed", "T::b": "P passed"}),
    ],
)
def test_rounds_in_one_file(load, suites, expected):
    assert stories(load({"1/junit.xml": f"<testsuites>{''.join(suites)}</testsuites>"})) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"1/z.xml": suite("a:F b:P"), "1/a.xml": suite("a:P")},
        {"1/junit.xml": suite("a:F b:P"), "1/rerun/junit.xml": suite("a:P b:S")},
        {"1/linux/junit.xml": suite("a:F b:P"), "1/linux/retry-1/junit.xml": suite("a:P")},
        {"1/shard1.xml": suite("a:F"), "1/shard2.xml": suite("b:P"), "1/rerun.xml": suite("a:P")},
        {"junit.xml": suite("a:F b:P"), "junit-last-failed.xml": suite("a:P")},
    ],
)
def test_a_second_pass_in_a_file_of_its_own(load, files):
    history = load(files)
    assert stories(history) == RETRIED
    assert history.attempts[["run", "job"]].nunique().tolist() == [1, 1]


@pytest.mark.parametrize(
    "files",
    [
        {"1/py311.xml": suite("a:F"), "1/py312.xml": suite("a:P")},
        {"1/all.xml": suite("a:F b:P", at="20"), "1/smoke.xml": suite("a:P", at="10")},
        {"1/junit.xml": suite("a:F b:P"), "1/rerun/junit.xml": suite("a:P b:P")},
        {"1/linux/junit.xml": suite("a:F b:P"), "1/mac/junit.xml": suite("a:P")},
    ],
)
def test_another_job_never_makes_a_failure_a_flake(load, files):
    rows = load(files).attempts
    assert (rows["attempt"] == 1).all()
    assert rows.loc[rows["outcome"] == "failed", "verdict"].tolist() == ["failed"]


def test_a_rerun_folder_keeps_its_job_and_a_stated_id(load):
    files = {f"x/results-attempt-{n}/linux/junit.xml": suite("a:P") for n in (1, 2)}
    rows = load(files | {"x/run.json": '{"run": "77"}'}).attempts
    assert rows[["run", "job"]].to_numpy().tolist() == [["77.1", "results/linux"], ["77.2", "results/linux"]]


@pytest.mark.parametrize(
    ("tool", "files", "expected"),
    [
        ("gradle", "xx", {"s::a": "FP passed"}),
        ("gradle", "xy", {"x > s::a": "F failed", "y > s::a": "P passed"}),
        ("jest", "xx", {"s::a": "F failed", "s::a #2": "P passed"}),
    ],
)
def test_ctrf_has_the_same_rule(load, tool, files, expected):
    tests = [
        {"name": "a", "suite": "s", "status": status, "filePath": file}
        for status, file in zip(("failed", "passed"), files, strict=True)
    ]
    assert (
        stories(load({"1/r.json": json.dumps({"results": {"tool": {"name": tool}, "tests": tests}})}))
        == expected
    )


def test_only_models_that_share_a_run_change_an_id(load):
    rows = (
        "run,job,test,model,outcome\n1,j,a,old,passed\n2,j,a,new,passed\n3,j,b,old,failed\n3,j,b,new,passed\n"
    )
    assert set(load({"r.csv": rows}).attempts["test"]) == {"a", "[old] b", "[new] b"}


def test_ids_that_never_repeat_are_diagnosed(load, tmp_path):
    steady = "".join(f"{run},test_other[{case}],passed\n" for run in range(9) for case in range(20))
    assert load({"r.csv": "run,test,outcome\n" + steady + "8,test_other[new],passed\n"}).problems.empty
    unique = "".join(f"{run},test_refund[order-{run * 7919}],failed\n" for run in range(9))
    assert "do not repeat from run to run (9 ids in 9 runs" in said(
        load({"r.csv": "run,test,outcome\n" + steady + unique})
    )
    flakebook("report", "r.csv", "--summary", "summary.md", cwd=tmp_path)
    assert "stable ids" in (tmp_path / "summary.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("values", "expected"), [([["C", "C"], ["C", "I"]], "P|F"), ([[3, 4], [1, 1]], "U|U")]
)
def test_an_inspect_score_that_is_a_list(load, values, expected):
    samples = [{"id": 1, "epoch": n, "scores": {"s": {"value": value}}} for n, value in enumerate(values, 1)]
    log = {"status": "success", "eval": {"task": "t"}, "samples": samples}
    assert stories(load({"log.json": json.dumps(log)})) == {"t::1": expected}


WHOLE = " ".join(f"t{n}:P" for n in range(10))


@pytest.mark.parametrize(
    ("runs", "warned"),
    [
        ([WHOLE, "t1:P", "t1:F", WHOLE, "t1:P t2:P", WHOLE], True),
        ([WHOLE, "t1:P", "t1:F", WHOLE.replace("t1:P", "t1:F"), "t1:P", WHOLE], False),  # chosen tests
        (["t1:P", "t1:F", "t1:P", WHOLE, WHOLE, WHOLE], False),  # a suite that grew
        ([WHOLE, "t1:P", WHOLE, WHOLE, WHOLE, WHOLE], False),
    ],
)
def test_a_second_pass_that_wrote_over_the_first_report_is_noticed(load, runs, warned):
    history = load({f"{n}/junit.xml": suite(run, at=f"1{n}") for n, run in enumerate(runs)})
    assert ("wrote over the first report" in said(history)) == warned
