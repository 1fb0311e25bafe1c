"""The readers of JSON records: report logs, go test, CTRF, promptfoo and Inspect."""

import io
import json
from pathlib import Path

import pytest
import support
from support.project import Project
from support.stories import stories

import flakebook as fb
from flakebook.errors import Unreadable
from flakebook.ingest import formats
from flakebook.ingest.formats import inspect_log
from flakebook.ingest.parsing.file import File
from flakebook.ingest.parsing.report import Options

REPORTS = Path(__file__).parent / "reports"
SAMPLES = [
    "pytest-flaky.reportlog.jsonl",
    "go-reruns.jsonl",
    "pytest-ctrf.json",
    "promptfoo-repeats.json",
    "inspect-epochs.json",
]


@pytest.fixture
def read(tmp_path):
    def read(*documents):
        (tmp_path / "report").write_text("".join(json.dumps(each) + "\n" for each in documents))
        return fb.load(tmp_path / "report")

    return read


def sample(name):
    return json.loads((REPORTS / name).read_text())


def said(history):
    return " ".join(history.problems["problem"])


def parse(data):
    return formats.read(File("report", lambda: io.BytesIO(data)), Options())


def test_the_phase_that_flaky_leaves_out_is_an_inferred_failure():
    assert stories(fb.load(REPORTS / SAMPLES[0])) == {
        "tests.test_llm::test_flaky": "1.1 failed? 1.2 failed? 1.3 passed",
        "tests.test_llm::test_xfail": "1.1 failed 1.2 failed 1.3 failed",
        "tests.test_llm::test_setup_flaky": "1.1 failed? 1.2 passed",
        "tests.test_llm::test_fail_then_teardown_error": "1.1 failed? 1.2 failed? 1.3 failed",
    }


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["serial", "xdist"])
def test_a_real_run_with_both_reports_counts_once(tmp_path, workers):
    project = Project(tmp_path).write(
        "tests/test_it.py",
        """
        import json, pytest
        class TestGroup:
            @pytest.mark.parametrize("case", ["a::b/c.py"])
            def test_retried(self, request, case):
                assert request.node.execution_count > 1
        def test_vote(record_property):
            for trial, outcome in enumerate(["failed", "passed"], 1):
                draw = {"v": 1, "trial": trial, "outcome": outcome, "score": trial}
                record_property("flakebook.draw", json.dumps(draw))
        @pytest.mark.parametrize("copy", ["1-2", "2-2"])
        def test_repeated(copy): pass
        @pytest.mark.xfail(run=False)
        def test_not_run(): pass
        """,
    )
    project.write("tests/test_absent.py", "import pytest\npytest.skip('no key', allow_module_level=True)")
    log = tmp_path / "reports" / "log.jsonl"
    plugins = ["rerunfailures", "xdist", "pytest_reportlog.plugin"]
    result = project.run("--reruns=1", f"--report-log={log}", *workers, plugins=plugins)
    expected = {
        "tests.test_it.TestGroup::test_retried[a::b/c.py]": "1.1 failed 1.2 passed",
        "tests.test_it::test_vote": "1.1 failed 2.1 passed",
        "tests.test_it::test_repeated": "1.1 passed 2.1 passed",
        "tests.test_it::test_not_run": "1.1 skipped",
        "tests.test_absent": "1.1 skipped",
    }
    assert stories(fb.load(log)) == expected
    assert stories(fb.load(result.report)).keys() == expected.keys()
    both = fb.load(log.parent)
    assert stories(both) == expected
    assert both.attempts["run"].nunique() == 1
    assert sorted(both.attempts["score"].dropna()) == [1, 2]
    assert both.attempts["message"].str.startswith("AssertionError: assert 1 > 1").sum() == 1


def test_a_log_that_stops_at_a_rerun_has_no_verdict(read):
    line = {"$report_type": "TestReport", "nodeid": "a.py::t", "when": "call", "outcome": "rerun"}
    history = read(line)
    assert history.attempts["verdict"].isna().all()
    assert "stops before the end" in said(history)


def test_draws_of_a_test_that_never_finished_have_no_verdict(read):
    line = {"$report_type": "TestReport", "nodeid": "a.py::t", "when": "teardown", "outcome": "passed"}
    history = read(line | {"user_properties": [["flakebook.draw", '{"v": 1, "outcome": "failed"}']]})
    assert stories(history) == {"a::t": "1.1 failed"}
    assert history.attempts["verdict"].isna().all()


def test_a_report_log_gathered_into_a_list(read):
    lines = [json.loads(line) for line in (REPORTS / SAMPLES[0]).read_text().splitlines()]
    assert stories(read(lines)) == stories(fb.load(REPORTS / SAMPLES[0]))


def test_go_reruns_are_attempts():
    history = fb.load(REPORTS / SAMPLES[1])
    assert stories(history)["example.com/app::TestFlaky"] == "1.1 failed 1.2 failed 1.3 passed"
    assert "llm_test.go:15: wrong answer on attempt 2" in set(history.attempts["message"])


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("fail:A pass:A fail", {"A": "1.1 failed 2.1 passed"}),
        ("fail:A pass:A fail pass:A pass", {"A": "1.1 failed 1.2 passed 2.1 passed"}),
        (
            "fail:A pass:B fail pass:A pass:B pass",
            {"A": "1.1 failed 2.1 passed", "B": "1.1 passed 2.1 passed"},
        ),
        ("run:A run:B pause:B fail", {"A": "1.1 error?", "B": "1.1 unknown"}),
        ("run:Benchmark pass:A/sub pass", {"A/sub": "1.1 passed"}),
        ("start fail", {"TestMain": "1.1 error"}),
        ("pass:A run:B", {"A": "1.1 passed", "B": "1.1 unknown"}),
    ],
    ids=["count", "count and rerun", "run twice", "timeout", "benchmark", "build failure", "killed"],
)
def test_go_events(read, events, expected):
    pairs = [event.partition(":") for event in events.split()]
    history = read(*({"Action": action, "Package": "p", "Test": test} for action, _, test in pairs))
    assert stories(history) == {f"p::{test}": story for test, story in expected.items()}


def test_ctrf_from_pytest_has_the_ids_of_its_xml():
    history = fb.load(REPORTS / SAMPLES[2])
    assert stories(history) == {
        "tests.test_llm::test_flaky": "1.1 failed 1.2 failed 1.3 passed",
        "tests.test_llm::test_xfail": "1.1 failed",
        "tests.test_llm::test_setup_error": "1.1 failed 1.2 failed 1.3 error",
    }
    assert list(history.attempts.query("not blocking")["test"]) == ["tests.test_llm::test_xfail"]


@pytest.mark.parametrize(
    ("fields", "listed", "expected"),
    [
        ({"status": "failed", "retries": 1}, ["failed"], "1.1 failed 1.2 failed"),
        ({"status": "failed", "retries": 1}, ["failed", "failed"], "1.1 failed 1.2 failed"),
        ({"status": "passed"}, ["failed", "passed"], "1.1 failed 1.2 passed"),
        ({"status": "passed", "retries": 2}, [], "1.1 failed? 1.2 failed? 1.3 passed"),
        ({"status": "passed", "flaky": True}, [], "1.1 failed? 1.2 passed"),
    ],
)
def test_ctrf_counts_the_last_attempt_once(read, fields, listed, expected):
    test = {"name": "t", "retryAttempts": [{"status": status} for status in listed]} | fields
    history = read({"results": {"tool": {"name": "any"}, "tests": [test]}})
    assert stories(history) == {"t": expected}
    assert ("lower bound" in said(history)) == ("flaky" in fields)


def test_other_producers_ctrf():
    public = support.corpus() / "public"
    listed = stories(fb.load(public / "ctrf-io+ctrf" / "with-retries.json"))
    assert listed == {"stable test": "1.1 passed", "flaky test": "1.1 failed 1.2 failed 1.3 passed"}
    assert len(fb.load(public / "ctrf-io+ctrf" / "minimal.json").attempts) == 1
    counted = fb.load(public / "ctrf-io+github-test-reporter" / "ctrf-report.json").attempts
    assert (counted["test"].nunique(), counted["inferred"].sum()) == (10, 6)


def test_promptfoo_repeats_are_trials():
    history = fb.load(REPORTS / SAMPLES[3])
    assert stories(history) == {
        "[scripted-mock] prompt 1::flaky": "1.1 failed 2.1 failed 3.1 passed",
        "[scripted-mock] prompt 1::error once": "1.1 error 2.1 passed 3.1 passed",
    }
    assert set(history.attempts["model"]) == {"scripted-mock"}
    assert sorted(history.attempts["score"].dropna()) == [0, 0, 1, 1, 1]


def test_promptfoo_tests_that_only_share_a_description_stay_apart(read):
    document = sample(SAMPLES[3])
    for result in document["results"]["results"]:
        result["testCase"]["description"], result["response"] = "same", {"cached": True}
    history = read(document)
    assert {test.rpartition("::")[2] for test in stories(history)} == {"same", "same #2"}
    assert "`description`" in said(history)
    assert "--no-cache" in said(history)


def test_promptfoo_in_another_key_order_and_with_false_as_text(read):
    text = json.dumps(sample(SAMPLES[3]), sort_keys=True)
    assert stories(read(json.loads(text))) == stories(fb.load(REPORTS / SAMPLES[3]))
    with pytest.raises(fb.InputError, match="not true or false"):
        read(json.loads(text.replace("false", '"false"')))


def test_inspect_epochs_are_trials_as_json_or_as_an_archive(tmp_path):
    log = sample(SAMPLES[4])
    with inspect_log.zipfile.ZipFile(
        tmp_path / "log.eval", "w", inspect_log.zipfile.ZIP_ZSTANDARD
    ) as archive:
        for place, each in enumerate(log.pop("samples")):
            archive.writestr(f"samples/{place}.json", json.dumps(each))
        archive.writestr("header.json", json.dumps(log))
    for history in map(fb.load, [REPORTS / SAMPLES[4], tmp_path / "log.eval"]):
        assert stories(history) == {
            "capitals::error once": "1.1 error 1.2 passed 2.1 passed 3.1 passed",
            "capitals::flaky": "1.1 failed 2.1 failed 3.1 passed",
        }
        assert set(history.attempts["model"]) == {"mockllm/model"}
    (tmp_path / "log.eval").write_bytes((tmp_path / "log.eval").read_bytes()[:-40])
    with pytest.raises(fb.InputError, match="cut short"):
        fb.load(tmp_path / "log.eval")


def test_a_score_of_one_on_a_longer_scale_is_not_a_pass(read):
    log = sample(SAMPLES[4])
    log["samples"] = [{"id": mark, "epoch": 1, "scores": {"judge": {"value": mark}}} for mark in (1, 7)]
    history = read(log)
    assert history.attempts[["outcome", "score"]].values.tolist() == [["unknown", 1], ["unknown", 7]]
    assert "no pass mark" in said(history)


@pytest.mark.parametrize("name", SAMPLES)
def test_as_windows_saves_it_and_cut_short(tmp_path, name):
    text = (REPORTS / name).read_text()
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert fb.load(tmp_path / name).attempts.equals(fb.load(REPORTS / name).attempts)
    with pytest.raises(Unreadable, match="not valid JSON"):
        parse(text.encode()[:-10])


def damaged(value):
    """Copies with one part, at any depth, replaced by a value of another type."""
    yield from (None, "x", -1, [[]], {"x": 1})
    if isinstance(value, dict):
        yield from (value | {key: part} for key in value for part in damaged(value[key]))
    elif isinstance(value, list) and value:
        yield from ([part, *value[1:]] for part in damaged(value[0]))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_wrong_shape_gives_a_cause_and_never_a_traceback(name):
    text = (REPORTS / name).read_text()
    documents = [json.loads(part) for part in (text.splitlines()[:7] if name.endswith("l") else [text])]
    causes = []
    for place, document in enumerate(documents):
        for copy in damaged(document):
            try:
                parse(
                    "\n".join(map(json.dumps, [*documents[:place], copy, *documents[place + 1 :]])).encode()
                )
            except Unreadable as error:
                causes.append(str(error))
    assert any("as expected" in cause for cause in causes)
