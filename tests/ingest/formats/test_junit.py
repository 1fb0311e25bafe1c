import json
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pandas as pd
import pytest
import support

import flakebook as fb

REPORTS = Path(__file__).parent / "reports"


@pytest.fixture
def read(tmp_path):
    def read(content, suite=None):
        if suite:
            content = f'<testsuite name="{suite}">{content}</testsuite>'
        (tmp_path / "report").write_bytes(content if isinstance(content, bytes) else content.encode())
        return fb.load(tmp_path / "report")

    return read


def by_test(history, column="outcome"):
    values = history.attempts[column].astype(object).where(history.attempts[column].notna(), None)
    return {test.rpartition("::")[2]: list(each) for test, each in values.groupby(history.attempts["test"])}


def case(body="", name="t", more=""):
    return f'<testcase classname="c" name="{name}" {more}>{body}</testcase>'


def records(*each):
    values = [text if isinstance(text, str) else json.dumps({"v": 1} | text) for text in each]
    properties = "".join(f'<property name="flakebook.draw" value={quoteattr(text)}/>' for text in values)
    return f"<properties>{properties}</properties>"


def test_rerunfailures_bare_elements_are_inferred_failures():
    history = fb.load(REPORTS / "pytest-rerunfailures.xml")
    assert by_test(history) == {
        "test_flaky": ["failed", "failed", "passed"],
        "test_skip": ["skipped"],
        "test_xfail": ["failed"],
        "test_setup_error": ["failed", "failed", "error"],
        "test_fail_then_teardown_error": ["failed"] * 3,
    }
    assert by_test(history, "inferred")["test_flaky"] == [True, True, False]
    assert by_test(history, "attempt")["test_flaky"] == [1, 2, 3]
    assert by_test(history, "verdict")["test_flaky"] == ["passed"] * 3
    assert list(history.attempts.query("not blocking")["test"]) == ["tests.test_llm::test_xfail"]
    assert by_test(history, "message")["test_setup_error"][2] == "ConnectionError: setup broke on attempt 3"
    assert set(history.attempts["started_at"]) == {pd.Timestamp("2026-12-25T10:30:45.781224Z")}
    assert history.problems.empty


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [[], ["-n", "2", "-o", "junit_suite_name=other"]], ids=["serial", "xdist"]
)
def test_a_real_rerunfailures_run(tmp_path, options):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('failures', range(4))\n"
        "def test_x(request, failures):\n"
        "    assert request.node.execution_count > failures\n"
    )
    command = [sys.executable, "-m", "pytest", "--reruns=2", "--junitxml=out.xml", *options]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    history = fb.load(tmp_path / "out.xml")
    assert by_test(history) == {f"test_x[{n}]": (["failed"] * n + ["passed"])[:3] for n in range(4)}
    assert by_test(history, "message")["test_x[3]"][2].startswith("AssertionError: assert 3 > 3")


def test_interleaved_attempts_are_gathered(read):
    history = read(case(name="a") + case(name="b") + case(name="a") + case("<failure/>", "b"), "pytest")
    assert by_test(history) == {"a": ["failed", "passed"], "b": ["failed", "failed"]}


def test_bare_elements_beside_flaky_children_count_once(read):
    assert by_test(read(case() + case("<flakyFailure/>"), "pytest")) == {"t": ["failed", "passed"]}


def test_two_pytest_sessions_in_one_file_are_not_retries(read):
    suite = f'<testsuite name="pytest">{case()}</testsuite>'
    rows = read(f"<testsuites>{suite * 2}</testsuites>").attempts
    assert rows[["trial", "attempt", "outcome"]].values.tolist() == [[1, 1, "passed"], [2, 1, "passed"]]


def test_an_interrupted_test_is_not_a_pass():
    history = fb.load(REPORTS / "pytest-interrupted.xml")
    assert by_test(history) == {"test_pass": ["passed"], "(unnamed)": ["unknown"]}
    assert "interrupted" in history.problems["problem"].item()


def test_pytest_repeat_gives_trials_but_ordinary_parameters_do_not(read):
    names = ["r[x-2-2]", "r[y-1-2]", "r[y-2-2]", "add[1-2]", "add[2-2]", "add[1-3]", "odd[1-3]", "one[1-1]"]
    history = read(case("<failure/>", "r[x-1-2]") + "".join(case(name=name) for name in names), "pytest")
    assert by_test(history, "trial") == {"r[x]": [1, 2], "r[y]": [1, 2]} | {name: [1] for name in names[3:]}
    assert by_test(history, "verdict")["r[x]"] == ["failed", "failed"]


def test_vitest_failures_and_shared_titles_are_not_retries():
    history = fb.load(REPORTS / "vitest.xml")
    expected = {"always fail": "failed", "skip": "skipped", "same title": "failed", "same title #2": "passed"}
    assert by_test(history) == {test: [outcome] for test, outcome in expected.items()}
    assert by_test(history, "message")["always fail"] == ["Error: wrong answer on attempt 1"]


def test_flaky_and_rerun_children_are_attempts_in_order():
    messages = [f"Error: wrong answer on attempt {n}" for n in (1, 2, 3)]
    history = fb.load(REPORTS / "playwright.xml")
    heads = {t: [m and m.splitlines()[0] for m in each] for t, each in by_test(history, "message").items()}
    assert heads == {"always fail": messages, "flaky": [*messages[:2], None]}
    assert by_test(history, "verdict") == {"always fail": ["failed"] * 3, "flaky": ["passed"] * 3}


def test_one_suite_on_two_hosts_is_two_jobs():
    assert by_test(fb.load(REPORTS / "playwright-projects.xml"), "job") == {"pass": ["model-a", "model-b"]}


@pytest.mark.parametrize("suite", ["pytest", "a.test.ts"])
def test_draw_records_outrank_the_report(read, suite):
    vote = records(
        {"outcome": "failed", "message": "E: \ud83d", "score": 0}, {"outcome": "passed", "trial": 2}
    )
    quarantine = records({"outcome": "failed", "blocking": False}) + "<skipped/>"
    skip = records({"outcome": "failed"}) + "<skipped/>"
    history = read(case(vote, "vote") + case(quarantine, "held") + case(skip, "skip"), suite)
    assert by_test(history) == {"vote": ["failed", "passed"], "held": ["failed"], "skip": ["failed"]}
    assert by_test(history, "verdict") == {"vote": ["passed"] * 2, "held": ["failed"], "skip": ["skipped"]}
    assert by_test(history, "score")["vote"] == [0, None]
    assert history.sql("select count(message) from attempts").iloc[0, 0] == 1


def test_records_written_again_beside_a_teardown_error_count_once(read):
    draws = records({"outcome": "failed"}, {"outcome": "failed", "trial": 2})
    history = read(
        case(f"{draws}<failure/>") + case(f'{draws}<error message="failed on teardown"/>'), "pytest"
    )
    assert by_test(history, "trial") == {"t": [1, 2]}


@pytest.mark.parametrize(
    "bad",
    ["{", "[]", {"v": 2, "outcome": "passed"}, {}, {"outcome": "ok"}, {"outcome": "passed", "trial": 0}],
)
def test_a_bad_record_is_listed_and_the_test_read_without_records(read, bad):
    history = read(case(records({"outcome": "failed"}, bad)), "s")
    assert by_test(history) == {"t": ["passed"]}
    assert history.problems["problem"].item().startswith("c::t: a draw record")


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("<failure>\x1b[31ma\x07\x00</failure>", "a"),
        ('<failure message="&#27;[31ma&#x0;"/>', "a"),
        ("<failure>a ]]> b</failure>", "a ]]> b"),
        ('<failure message="a < b & c"/>', "a < b & c"),
        ("<failure>1 < 2 <![CDATA[&amp; <b>]]></failure>", "1 < 2 &amp; <b>"),
    ],
)
def test_invalid_xml_is_repaired_and_noted(read, failure, message):
    history = read(case(failure) + case(name="next"), "s")
    assert by_test(history, "message") == {"t": [message], "next": [None]}
    assert "repaired" in history.problems["problem"].item()


def test_entities_are_never_resolved(read, tmp_path):
    (tmp_path / "private").write_text("private")
    doctype = f'<!DOCTYPE testcase [<!ENTITY a SYSTEM "{(tmp_path / "private").as_uri()}"><!ENTITY b "x">]>'
    assert by_test(read(doctype + case("<failure>&a;</failure>", "&b;")), "message") == {"&b;": ["&a;"]}


@pytest.mark.parametrize(
    ("encoding", "declared"),
    [("utf-16", "utf-8"), ("utf-16-be", "UTF-16"), ("utf-8-sig", "utf-16"), ("latin-1", "ISO-8859-1")],
)
def test_encodings(read, encoding, declared):
    text = f'<?xml version="1.0" encoding="{declared}"?>{case(name="café")}'
    assert by_test(read(text.encode(encoding))) == {"café": ["passed"]}


def test_a_bad_time_is_null(read):
    times = {"1,234.56": 1234.56, "0,160": 0.16, "1,234": None, "-1": None, "": None, "inf": None, "0": 0}
    history = read("".join(case(name=f"t{time}", more=f'time="{time}"') for time in times), "s")
    assert by_test(history, "duration_s") == {f"t{time}": [value] for time, value in times.items()}


def test_a_huge_message_keeps_its_head(read):
    history = read(case(f"<failure><![CDATA[{'x' * 11_000_000}]]></failure>"))
    assert by_test(history, "message") == {"t": ["x" * 2000]}


def test_nested_namespaced_and_classless_cases(read):
    inner = '<testsuite name="s"><testcase name="t" status="notrun"/></testsuite>'
    rows = read(f'<testsuites xmlns="urn:x">{"<testsuite>" * 300}{inner}{"</testsuite>" * 300}</testsuites>')
    assert rows.attempts[["test", "outcome"]].values.tolist() == [["s::t", "skipped"]]


def test_a_truncated_report_is_not_half_read(read):
    with pytest.raises(fb.InputError, match="report: the XML is cut short"):
        read(f'<testsuite name="pytest">{case()}<testcase cla')


WORDS = {
    **dict.fromkeys(("retried", "xfailed", "xpassed_strict", "failed+teardown_error"), "failed"),
    **dict.fromkeys(("setup_error", "collection_error", "crashed", "passed+teardown_error"), "error"),
    "xpassed": "passed",
    "retried+teardown_error": "failed",
}


def test_the_pytest_corpus_yields_its_recoverable_attempts():
    folder = support.corpus() / "runners"
    files = json.loads((folder / "expected.json").read_text())["files"]
    names = [name for name in files if name.endswith(".xml") and name.startswith("pytest")]
    assert len(names) >= 14
    for name in names:
        expected = {}
        for test in files[name]["tests"]:
            parts = filter(None, (test["in_file"]["classname"], test["in_file"]["name"]))
            key = "::".join(parts) or "(unnamed)"
            key = key.partition("[")[0] if name.startswith("pytest-repeat") else key
            for word in test["recoverable"]:
                expected.setdefault(key, []).append(
                    (WORDS.get(word, word), "retried" in word, word != "xfailed")
                )
        rows = fb.load(folder / name).attempts.groupby("test")[["outcome", "inferred", "blocking"]]
        assert {test: list(map(tuple, each.values)) for test, each in rows} == expected, name


def test_a_declared_encoding_is_believed_where_the_bytes_are_not_utf8(read):
    text = f'<?xml version="1.0" encoding="windows-1251"?>{case(name="возврат")}'
    assert by_test(read(text.encode("cp1251"))) == {"возврат": ["passed"]}
