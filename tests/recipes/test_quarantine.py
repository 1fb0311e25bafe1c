"""The pytest quarantine and its workflow, run by the real pytest from an empty project."""

import re

import pytest
from support import RECIPES
from support.project import Project
from support.provider import Fault, Provider

import flakebook as fb

WAYS_AND_FLAGS = [
    ("8.4", False, []),
    ("current", False, ["-n1"]),
    ("8.4", True, []),
    ("current", True, ["-n2"]),
]
HEAD = """
import pytest
def q(**changes):
    fields = dict(reason="drifts", owner="triage-team", until="9999-12-31") | changes
    return pytest.mark.quarantine(**{k: v for k, v in fields.items() if v is not None})
"""
EXCUSED = """
import time, unittest
@q(ticket="DESK-1")
def test_fails(): assert "shipping" == "billing"
@q()
def test_passes(): pass
@q()
def test_skips(): pytest.skip("no key")
@q()
def test_outage(): raise ConnectionError("down")
@q()
@pytest.mark.timeout(0.2, func_only=True)
def test_hangs(): time.sleep(60)
@q()
@pytest.mark.parametrize("n", range(12))
def test_cases(n): assert n
tries = []
@pytest.fixture
def slow_start():
    tries.append(1)
    assert len(tries) > 1
@q()
@pytest.mark.flaky(reruns=1)
def test_rerun(slow_start): pass
@q()
class TestOld(unittest.TestCase):
    def test_method(self): self.fail("no")
def test_ordinary(): pass
"""
BLOCKED = """
@pytest.fixture
def bad_setup(): raise RuntimeError("no database")
@pytest.fixture
def bad_teardown():
    yield
    raise RuntimeError("still open")
@q()
def test_setup(bad_setup): pass
@q()
def test_teardown(bad_teardown): assert False
@q()
def test_unknown_fixture(nonesuch): pass
@q()
def test_import(): import nonesuch
def test_ordinary(): assert False
"""
TOGETHER = """
from openai import OpenAI
vote = pytest.mark.k_of_n(k=2, n=3, redraws=0)
def check(retry, model):
    with OpenAI(max_retries=0) as client:
        ask = lambda: client.chat.completions.create(model=model, messages=[])
        assert retry(ask, attempts=2, wait=0).choices[0].message.content == "billing"
@q()
@vote
@pytest.mark.parametrize("model", ["won", "lost", "outage"])
def test_vote(retry, model): check(retry, model)
@q()
@pytest.mark.parametrize("model", ["right", "wrong"])
def test_retry(retry, model): check(retry, model)
@q()
@vote
def test_fixture(nonesuch): pass
@q()
@vote
def test_import(): import nonesuch
"""


def loaded(result):
    """By test name: its rows' outcomes, and the verdicts and `blocking` values among them."""
    rows = fb.load(result.report).attempts
    return {
        test.rpartition("::")[2]: (
            " ".join(own["outcome"]),
            *set(own["verdict"]),
            *sorted(set(own["blocking"])),
        )
        for test, own in rows.groupby("test")
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "plugin", "args"),
    WAYS_AND_FLAGS,
)
def test_failures_are_shown_and_recorded_but_do_not_block(tmp_path, version, plugin, args):
    project = Project(tmp_path, version, plugin).paste("quarantine").write("test_a.py", HEAD + EXCUSED)
    result = project.run(*args, plugins=["xdist", "timeout", "rerunfailures"])
    assert result.code == 0, result.output
    label = "drifts (triage-team, until 9999-12-31, DESK-1)"
    assert f"quarantined: {label}" in result["test_fails"].text
    assert (f"failed  test_a.py::test_fails: {label}" in result.output) == plugin
    assert ("passed  test_a.py::test_passes: drifts" in result.output) == plugin
    assert result["test_fails"].draws[0]["message"].startswith("AssertionError: assert 'shipping'")
    found = loaded(result)
    real = {"fails": "failed", "passes": "passed", "skips": "skipped", "outage": "error", "hangs": "failed"}
    for name, outcome in (real | {"cases[0]": "failed", "cases[1]": "passed", "method": "failed"}).items():
        assert found[f"test_{name}"] == (outcome, outcome, False), name
    if plugin:  # its broken set-up could block
        assert found["test_rerun"] == ("error passed", "passed", False, True)
    assert found["test_rerun"][1] == "passed"
    assert found["test_ordinary"] == ("passed", "passed", True)


@pytest.mark.parametrize("plugin", [True, False])
def test_broken_imports_and_fixtures_still_block(tmp_path, plugin):
    project = Project(tmp_path, plugin=plugin).paste("quarantine").write("test_a.py", HEAD + BLOCKED)
    project.write("test_b.py", HEAD + "pytestmark = q()\nimport nonesuch")
    result = project.run("--continue-on-collection-errors")
    assert result.code == 1
    found = loaded(result)
    assert len(found) == 6
    for name, (_, verdict, blocking) in found.items():
        assert verdict in ("failed", "error") and blocking, name
    assert project.run("--setup-only", "test_a.py::test_import").code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "plugin", "args"),
    WAYS_AND_FLAGS,
)
def test_a_bad_list_fails_the_run_even_when_deselected(tmp_path, version, plugin, args):
    bad = {
        "reason=None": "needs reason=",
        "owner=' '": "needs owner=",
        "until=None": "needs until=",
        "until='2020-02-30'": "must be YYYY-MM-DD",
        "until='2020-01-01'": "expired: drifts (triage-team, until 2020-01-01)",
        "tiket='x'": "takes only",
    }
    tests = "".join(f"@q({fields})\ndef test_{i}(): pass\n" for i, fields in enumerate([*bad, *[""] * 5]))
    project = Project(tmp_path, version, plugin).paste("quarantine")
    project.write("test_a.py", HEAD + tests + "def test_ordinary(): pass")
    result = project.run("-m", "not quarantine", *args, plugins=["xdist"])
    assert result.code == 1, result.output
    assert result["test_ordinary"].verdict == "passed"
    text = result["quarantine_list"].text
    for i, complaint in enumerate(bad.values()):
        assert re.search(f"test_a.py::test_{i}: .*{re.escape(complaint)}", text)
    assert "11 tests are in quarantine; the cap is 10" in text


@pytest.mark.slow
@pytest.mark.parametrize("version", ["current", "8.4"])
def test_quarantine_votes_and_retries_work_together(tmp_path, version):
    project = Project(tmp_path, version).install()
    scripts = {
        "won": [Fault(429), "shipping", "billing"],
        "lost": ["billing", Fault(503), "shipping"],
        "outage": [Fault(503)],
        "right": [Fault(429), "billing"],
        "wrong": [Fault(429), "shipping"],
    }
    with Provider(scripts) as provider:
        result = project.write("test_a.py", HEAD + TOGETHER).run(env=provider.env)
    assert loaded(result) == {
        "test_vote[won]": ("error failed passed passed", "passed", False),
        "test_vote[lost]": ("passed error failed failed", "failed", False),
        "test_vote[outage]": ("error error", "error", False),
        "test_retry[right]": ("error passed", "passed", False),
        "test_retry[wrong]": ("error failed", "failed", False),
        "test_fixture": ("error", "error", True),
        "test_import": ("failed failed", "failed", True),
    }
    red = {name for name, case in result.cases.items() if case.verdict in ("failed", "error")}
    assert red == {"test_fixture", "test_import"}
    assert "passed  test_a.py::test_vote[won]" in result.output
    assert "failed  test_a.py::test_vote[lost]" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("plugin", [True, False])
def test_the_example_can_be_left_out_or_run_alone_and_never_blocks(tmp_path, plugin):
    project = (
        Project(tmp_path, plugin=plugin).paste("quarantine").write("test_a.py", "def test_ordinary(): pass")
    )
    assert project.run("-m", "quarantine").code == pytest.ExitCode.NO_TESTS_COLLECTED

    example = (RECIPES / "python" / "examples" / "test_quarantine.py").read_text("utf-8")
    project.write("test_triage.py", example.replace("IN-THREE-WEEKS", "9999-12-31"))
    done = project.run("-m", "not quarantine", env={"MODEL": "any"})
    assert (done.code, list(fb.load(done.report).attempts["test"])) == (0, ["test_a::test_ordinary"])
    with Provider(["billing", "shipping", Fault(401)]) as provider:
        for outcome in ("passed", "failed", "error"):
            done = project.run("-m", "quarantine", env=provider.env)
            assert (done.code, list(fb.load(done.report).attempts["outcome"])) == (0, [outcome])


SHORT = """
import unittest
vote = pytest.mark.k_of_n(k=2, n=3)
@q()
class TestParts(unittest.TestCase):
    def test_unit_parts(self):
        with self.subTest("first"): self.skipTest("no key")
        with self.subTest("second"): self.fail("wrong")
        with self.subTest("third"): pass
@q()
def test_parts(subtests):
    with subtests.test("first"): assert False
@q()
def test_import_in_a_part(subtests):
    with subtests.test("first"): import nonesuch
@q()
@vote
def test_lost(): assert False
@q()
@vote
def test_fixture(nonesuch): pass
@q()
@vote
def test_import(): import nonesuch
@q()
@pytest.mark.k_of_n(k=2, n=3, timeout=1)
def test_refused(): pass
"""


def test_the_short_files_record_failed_subtests_and_excuse_nothing_that_is_broken(tmp_path):
    result = Project(tmp_path).plug("quarantine", "k_of_n").write("test_a.py", HEAD + SHORT).run()
    assert loaded(result) == {
        "test_unit_parts": ("failed", "failed", False),
        "test_parts": ("failed", "failed", False),
        "test_import_in_a_part": ("error", "failed", True),
        "test_lost": ("failed failed", "failed", False),
        "test_fixture": ("error", "error", True),
        "test_import": ("error error", "failed", True),
        "test_refused": ("failed", "error", True),
    }
    red = {name for name, case in result.cases.items() if case.verdict in ("failed", "error")}
    assert red == {"test_import_in_a_part", "test_fixture", "test_import", "test_refused"}
