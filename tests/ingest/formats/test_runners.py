"""The JUnit dialects other than pytest's, and the JSON of JavaScript's runners."""

import json
import re
import shutil
import subprocess

import pytest
import support
from support.vitest import Project

import flakebook as fb

WORDS = {
    **dict.fromkeys(("xfailed", "xpassed_strict"), "failed"),
    **dict.fromkeys(("setup_error", "unknown+teardown_error"), "error"),
    "xpassed": "passed",
}
# The setting that `problems` must name, by runner.
SETTINGS = {
    "vitest": "--reporter=json",
    "jest": "--json",
    "mocha": "--reporter json",
    "playwright": "includeRetries",
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "report").write_text(
            content if isinstance(content, str) else json.dumps(content), "utf-8"
        )
        return fb.load(tmp_path / "report")

    return read


def steps(history):
    """Each test's rows in short: "1.2 passed" is the second attempt at the first trial."""
    found = {}
    for row in history.attempts.itertuples():
        found.setdefault(row.test, []).append(f"{row.trial}.{row.attempt} {row.outcome}")
    return {test: ", ".join(each) for test, each in found.items()}


def problems(history):
    return " ".join(history.problems["problem"])


def cases(*each):
    """`a!` is a test named a that failed."""
    return "".join(
        f'<testcase classname="c" name="{name.rstrip("!")}">{"<failure/>" * name.endswith("!")}</testcase>'
        for name in each
    )


def test_the_corpus_yields_its_recoverable_attempts():
    folder = support.corpus() / "runners"
    files = json.loads((folder / "expected.json").read_text())["files"]
    names = [name for name in files if name.split("/")[0] in SETTINGS]
    names += [
        name for name in files if name.startswith(("node", "go", "promptfoo")) and name.endswith(".xml")
    ]
    assert len(names) >= 18
    for name in names:
        history = fb.load(folder / name)
        left = dict(list(history.attempts.groupby(["job", "test"], observed=True)))
        for test in (test for test in files[name]["tests"] if test["recoverable"]):
            project, _, title = test["test"].rpartition(": ")
            title = title.removesuffix("#1").replace("#2", " #2")
            endings = (f"::{title}", f" {title}", f' "{title}"')
            keys = [
                key for key in left if key[0] == (project or "default") and f" {key[1]}".endswith(endings)
            ]
            rows = left.pop(min(keys, key=lambda key: len(key[1])))
            expected = [(WORDS.get(w, w), w not in ("xfailed", "xpassed")) for w in test["recoverable"]]
            assert list(zip(rows["outcome"], rows["blocking"], strict=True)) == expected, (name, title)
            counter = "trial" if "count3" in name or "repeat3" in name else "attempt"
            assert list(rows[counter]) == list(range(1, len(rows) + 1)), (name, title)
        assert not left, name
        if name.endswith(".xml") and (setting := SETTINGS.get(name.split("/")[0])):
            assert (setting in problems(history)) == (files[name]["retry_visibility"] != "explicit"), name


@pytest.mark.parametrize(
    ("xml", "richer"),
    [
        ("jest/retry.xml", "jest/retry.json"),
        ("vitest/retry.xml", "vitest/retry.json"),
        ("playwright/retry.xml", "playwright/retry.json"),
        ("playwright/retry-includeRetries.xml", "playwright/retry.json"),
        ("mocha/retry.xml", "mocha/retry-builtin-json.json"),
        ("mocha/retry-builtin-xunit-control-chars.xml", "mocha/retry-builtin-json.json"),
    ],
)
def test_two_formats_of_one_job_count_once(tmp_path, xml, richer):
    folder = support.corpus() / "runners"
    shutil.copy(folder / xml, tmp_path / "results.xml")
    shutil.copy(folder / richer, tmp_path / "results.json")
    both = fb.load(tmp_path)
    assert steps(both) == steps(fb.load(folder / richer))
    assert "hides" not in problems(both)


def test_the_public_corpus_is_read_or_refused_with_a_cause():
    folder = support.corpus() / "public"
    files = json.loads((folder / "expected.json").read_text())["files"]
    refused = {
        "no-cases-but-tests.xml": "no test results",
        "phpunit-empty.xml": "no test results",
        "non-junit.xml": "known format",
        "failsafe-summary.xml": "known format",
        "corrupt-xml.xml": "cut short",
        "empty.xml": "empty",
    }
    names = [name for name in files if name.endswith(".xml")]
    assert len(names) >= 40
    for name in names:
        path, stated, observed = folder / name, files[name]["stated"] or {}, files[name]["observed"]
        if path.name in refused:
            with pytest.raises(fb.InputError, match=refused[path.name]):
                fb.load(path)
            continue
        rows = fb.load(path).attempts
        tests = rows["test"].nunique()
        assert tests == next(
            (stated[k] for k in ("cases", "tests", "tests_with_retries_merged") if k in stated), tests
        ), name
        assert len(rows) - tests == stated.get("retries", stated.get("flakes", len(rows) - tests)), name
        if "children" in observed:
            retries = sum(n for tag, n in observed["children"].items() if tag.startswith(("flaky", "rerun")))
            assert len(rows) == observed["testcase_elements"] + retries, name
    jest = folder / "rwx-research+captain/jest_with_duplicates.json"
    results = [
        case for suite in json.loads(jest.read_text())["testResults"] for case in suite["assertionResults"]
    ]
    assert fb.load(jest).attempts["test"].nunique() == len(results)


@pytest.mark.slow
def test_a_real_vitest_run_in_both_formats(tmp_path):
    project = Project(tmp_path, "5.1")
    (tmp_path / "sub").mkdir()
    project.write("sub/broken.test.ts", "throw new Error('no key')")
    project.write(
        "sub/a.test.ts",
        """import { describe, expect, test } from "vitest";
        let calls = 0;
        describe("desk", () => test("flaky", { retry: 1 }, () => expect(++calls).toBe(2)));
        test("vote", async ({ annotate, task }) => {
          Object.assign(task.meta, { kOfN: 1 }); // as the recipe marks a vote
          for (const [trial, outcome] of [[1, "failed"], [2, "passed"]])
            await annotate(JSON.stringify({ v: 1, trial, outcome }), "flakebook.draw");
        });""",
    )
    project.run("--reporter=json", "--outputFile.json=out/results.json", report="out/results.xml")
    assert steps(fb.load(tmp_path / "out")) == {
        "a.test.ts::desk > flaky": "1.1 failed, 1.2 passed",
        "a.test.ts::vote": "1.1 failed, 2.1 passed",
        "broken.test.ts": "1.1 error",
    }
    # Each file alone asks for the other.
    for path, asks in (("out", False), ("out/results.xml", True), ("out/results.json", True)):
        assert fb.load(tmp_path / path).problems["problem"].str.contains("--reporter").any() == asks


def test_a_real_node_run(tmp_path):
    (tmp_path / "a.test.mjs").write_text(
        """import { describe, test } from "node:test";
        test("held", { todo: true }, () => { throw new TypeError("no") });
        describe("a", () => describe("b", () => test("t", () => {})));"""
    )
    command = [
        support.program("node"),
        "--test",
        "--test-reporter=junit",
        "--test-reporter-destination=out.xml",
    ]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    rows = fb.load(tmp_path / "out.xml").attempts
    found = {row.test.removeprefix("a.test.mjs::"): (row.outcome, row.blocking) for row in rows.itertuples()}
    assert found == {"held": ("failed", False), "a > b > t": ("passed", True)}
    assert re.fullmatch(r"TypeError.*: no", rows["message"].dropna().item())


def test_an_id_repeated_only_after_failures_is_a_retry(read):
    history = read(f"<testsuite>{cases('a!', 'b', 'a')}</testsuite>")
    assert steps(history) == {"c::a": "1.1 failed, 1.2 passed", "c::b": "1.1 passed"}
    assert "taken for a retry" in problems(history)


def test_data_driven_tests_are_not_retries(read):
    history = read(f"<testsuite>{cases('a!', 'a', 'b', 'b')}</testsuite>")
    assert set(steps(history)) == {"c::a", "c::a #2", "c::b", "c::b #2"}


def test_a_go_parent_that_is_rerun_for_each_subtest_is_not_a_count(read):
    go = '<properties><property name="go.version" value="1"/></properties>'
    history = read(f"<testsuite>{go}{cases('T/a!', 'T/b!', 'T!', 'T/b!', 'T!', 'T/a', 'T')}</testsuite>")
    assert steps(history)["c::T/a"] == "1.1 failed, 1.2 passed"
    verdicts = dict(history.attempts[["test", "verdict"]].values)
    assert verdicts == {"c::T": "failed", "c::T/a": "passed", "c::T/b": "failed"}


def test_nextest_can_fail_a_test_that_passed_on_a_retry(read):
    history = read('<testcase name="t"><failure type="flaky failure"/><flakyFailure/></testcase>')
    assert steps(history) == {"t": "1.1 failed, 1.2 passed"}
    assert set(history.attempts["verdict"]) == {"failed"}


def jest(*suites):
    results = [
        {"name": name, "assertionResults": [{"title": "t", "status": "passed"} | case]}
        for name, case in suites
    ]
    return {"numTotalTestSuites": len(suites), "wasInterrupted": False, "testResults": results}


def test_jest_namesakes_are_numbered_by_path_and_implied_failures_are_marked(read):
    history = read(
        jest(("/b.js", {"invocations": 2, "retryReasons": ["Error: x"]}), ("/a.js", {"invocations": 3}))
    )
    assert steps(history) == {"t": "1.1 failed, 1.2 failed, 1.3 passed", "t #2": "1.1 failed, 1.2 passed"}
    assert list(history.attempts["inferred"]) == [True, True, False, False, False]
    assert list(history.attempts["message"].dropna()) == ["Error: x"]


def playwright(*tests):
    entries = [
        {"projectName": project, "results": [{"status": s} for s in statuses]} for project, *statuses in tests
    ]
    suite = {"title": "a.spec.ts", "specs": [{"title": "t", "tests": entries}]}
    return {"config": {"rootDir": "/", "forbidOnly": False}, "suites": [suite]}


def test_playwright_projects_are_jobs_and_repeats_are_trials(read):
    history = read(playwright(("x", "timedOut", "passed"), ("x", "skipped", "passed"), ("y", "interrupted")))
    assert steps(history) == {"a.spec.ts::t": "1.1 failed, 1.2 passed, 2.1 passed, 1.1 unknown"}
    assert list(history.attempts["job"]) == ["x", "x", "x", "y"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(jest(("a", {})))[:-9], "not valid JSON"),
        ({"numTotalTestSuites": 1}, "'testResults' is missing"),
        (jest(("a", {"title": 3})), "3 is not text"),
        (jest(("a", {"invocations": 10**9})), "not a count"),
        (playwright(("x", "fine")), "'fine' is not a known status"),
        ({"stats": [], "tests": [{"fullTitle": "t", "currentRetry": 0}]}, "not Mocha's JSON"),
    ],
)
def test_json_of_another_shape_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(fb.InputError, match=cause):
        read(content)
