"""The plan's snippets, pasted into empty projects and run by the real runners."""

import shlex
import subprocess
from textwrap import indent

import numpy as np
import pytest
from support import corpus, jest, project, vitest

import flakebook as fb
from flakebook import releases
from flakebook.analysis import runners
from flakebook.analysis.runners import command_for_one_test
from flakebook.display import snippets
from flakebook.ingest.collecting import collect

NUMBERS = {
    "retry": {"k": 1, "n": 3},
    "vote": {"k": 4, "n": 6},
    "timeout": {"suggested": 77},
    "quarantine": {"fail_rate": 0.25},
    "release": {},
    "errors": {},
}
# What each step makes of a test that always fails: its attempts, its trials, and whether it blocks.
EFFECTS = {"retry": (3, 1, True), "vote": (1, 3, True), "quarantine": (1, 1, False), "release": (1, 1, True)}


def action(test, step, runner=None):
    return {"test": test, "step": step, "test_runner": runner, "k": np.nan, "n": np.nan} | NUMBERS[step]


def snippet(test, step, runner=None):
    return snippets.for_step(action(test, step, runner)).text


def imports_and_rest(code):
    imports, _, rest = code.rpartition("\n\n")
    return imports, rest


def effect(history, name):
    rows = history.attempts[history.attempts["test"].str.contains(name, regex=False)]
    return rows["attempt"].max(), rows["trial"].max(), rows["blocking"].all()


@pytest.mark.slow
def test_pytest_snippets_do_what_their_steps_say(tmp_path):
    pasted = [
        snippet(f"tests.test_desk.TestDesk::test_{step}", step) + f"\ndef test_{step}(): assert False"
        for step in EFFECTS
    ]
    slow = snippet("tests.test_desk::test_timeout", "timeout") + "\ndef test_timeout(): time.sleep(0.3)"
    suite = project.Project(tmp_path).plug("quarantine", "k_of_n")
    suite.write("test_desk.py", "\n\n".join(["import time, pytest", *pasted]))
    suite.write("test_slow.py", f"import time, pytest\n{slow}\ndef test_unmarked(): time.sleep(30)")
    assert (
        suite.run("test_slow.py", "--timeout=0.1", plugins=["timeout"]).cases["test_timeout"].verdict
        == "passed"
    )
    history = fb.load(suite.run("test_desk.py", plugins=["rerunfailures"]).report)
    assert {step: effect(history, f"test_{step}") for step in EFFECTS} == EFFECTS


@pytest.mark.slow
def test_a_pytest_snippet_for_one_case_leaves_the_others_alone(tmp_path):
    cases = [
        snippet(f"tests.test_desk::test_label[{step}]", step).replace("(...,", f'("{step}",')
        for step in ("retry", "vote", "quarantine")
    ]
    marked = "\n".join(["import pytest", '@pytest.mark.parametrize("x", ["plain",', *cases, "])"])
    suite = project.Project(tmp_path).plug("quarantine", "k_of_n", "retry_transient")
    suite.write("test_desk.py", marked + "\ndef test_label(x): assert False")
    limited = "def test_errors(retry):\n" + indent(snippet("test_call::test_errors", "errors"), "    ")
    call = "faults = [ConnectionError()]\ndef your_call_to_the_model():\n    if faults: raise faults.pop()\n"
    history = fb.load(suite.write("test_call.py", call + limited).run(plugins=["rerunfailures"]).report)
    assert all(effect(history, f"[{step}]") == EFFECTS[step] for step in ("retry", "vote", "quarantine"))
    assert effect(history, "[plain]") == (1, 1, True)
    assert list(history.attempts.query("test == 'test_call::test_errors'")["outcome"]) == ["error", "passed"]


@pytest.mark.slow
def test_vitest_snippets_do_what_their_steps_say(tmp_path):
    suite = vitest.Project(tmp_path, "4")
    head = 'import { test, vi } from "vitest";\nlet calls = 0;\n'
    for step in NUMBERS:
        body = {
            "timeout": "await new Promise((done) => setTimeout(done, 300));",
            "retry": "throw new Error(`call ${++calls}`);",
        }.get(step, 'throw new Error("wrong");')
        imports, code = imports_and_rest(snippet(f'desk.test.ts::triage > "{step}"', step))
        function = f"async () => {{ {body} }}" + ")" * (step == "quarantine")
        if step == "errors":
            code, function = (
                "",
                f"async ({{ task }}) => {{ const yourCallToTheModel = async () => 1;\n{code}\n}}",
            )
        code = f"{imports}\ntest('\"{step}\"',\n{code}\n{function});"
        limit = "vi.setConfig({ testTimeout: 50 });\n" if step == "timeout" else ""
        suite.write(f"{step}.test.ts", head + limit + code)
    checked = suite.typecheck()
    assert checked.returncode == 0, checked.stdout

    run = suite.run()
    # Vitest's JUnit report does not number its own retries, so the test counts them.
    assert run.cases['"retry"'].message.splitlines()[-1] == "call 3"
    history = fb.load(run.report)
    assert all(effect(history, f'"{step}"') == EFFECTS[step] for step in ("vote", "quarantine", "release"))
    assert run.cases['"timeout"'].verdict == run.cases['"errors"'].verdict == "passed"


def test_the_pytest_command_runs_that_test_and_no_other(tmp_path):
    suite = project.Project(tmp_path).write(
        "tests/model/test_desk.py",
        """
        import pytest
        def test_refund(): pass
        def test_refund_twice(): pass
        class TestDesk:
            @pytest.mark.parametrize("ticket", ["a", "it's $(a) b.c", "ab"])
            def test_refund(self, ticket): pass
        """,
    )
    tests = list(fb.load(suite.run().report).attempts["test"])
    assert len(tests) == 5
    for test in tests[0], tests[3]:
        program, *arguments = shlex.split(command_for_one_test(test))
        assert program == "pytest"
        assert list(fb.load(suite.run(*arguments).report).attempts["test"]) == [test]


@pytest.mark.slow
@pytest.mark.parametrize("version", vitest.VERSIONS)
def test_the_vitest_command_runs_that_test_and_no_other(version, tmp_path):
    suite = vitest.Project(tmp_path, version)
    suite.write(
        "desk.test.ts",
        """import { describe, test } from "vitest";
        describe("desk", () => { test("costs $5 (net)", () => {}); test("costs $5 (net) twice", () => {}); });
        test("costs $5 (net)", () => {});""",
    )
    test = "desk.test.ts::desk > costs $5 (net)"
    words = subprocess.check_output(f"printf '%s\\n' {command_for_one_test(test)}", shell=True, text=True)
    assert words.splitlines()[:3] == ["npx", "vitest", "run"]
    ran = fb.load(suite.run(*words.splitlines()[3:]).report).attempts.query("outcome == 'passed'")
    assert list(ran["test"]) == [test]


@pytest.mark.parametrize("test", ["com.acme.DeskTest::testRefund", "example.com/desk::TestRefund", "refund"])
def test_another_runner_gets_settings_and_no_pytest_code(test):
    assert snippet(test, "retry") == f"test: {test}\nretries: 2"
    assert all("pytest" not in snippet(test, step) for step in NUMBERS)
    assert "pytest" not in (command_for_one_test(test) or "")
    assert snippets.set_up(action(test, "vote")).text == ""


@pytest.mark.parametrize("step", NUMBERS)
@pytest.mark.parametrize(
    ("test", "runner"), [("test_a.py::test_b", None), ("a.test.ts::b", None), ("b", "jest")]
)
def test_no_snippet_defines_a_test_and_each_recipe_comes_with_its_install_line(test, runner, step):
    code = [line for line in snippet(test, step, runner).splitlines() if not line.startswith(("#", "//"))]
    assert not [line for line in code if line.startswith(("def ", "test("))]
    if step in ("vote", "quarantine", "errors"):
        line = releases.install_line(releases.PLUGIN) if ".py" in test else releases.npm_install_line()
        assert snippets.set_up(action(test, step, runner)).text == line


@pytest.mark.slow
def test_jest_is_known_from_its_report_and_its_snippets_and_command_work(tmp_path):
    suite, tests = jest.Project(tmp_path, "30"), []
    for step in ("vote", "quarantine"):
        imports, line = imports_and_rest(snippet(step, step, "jest"))
        tests += [imports, f'test("{step}", async () => {{\n{line}\nthrow new Error("wrong"); }});']
    tests.append(
        'describe("desk", () => { test("costs $5 (net)", () => {}); test("costs $5 (net) twice", () => {}); });'
    )
    suite.write("desk.test.ts", "\n".join(tests + ['test("twin", () => {});'] * 2))
    collect(suite.run().report, tmp_path / "store")
    history = fb.load(tmp_path / "store")
    assert all(effect(history, step) == EFFECTS[step] for step in ("vote", "quarantine"))

    for test, ran in [("desk costs $5 (net)", ["desk costs $5 (net)"]), ("twin #2", ["twin", "twin #2"])]:
        words = shlex.split(runners.command_for_one_test(test, runners.runners_by_test(history)[test]))
        assert words[:2] == ["npx", "jest"]
        assert (
            list(fb.load(suite.run(*words[2:]).report).attempts.query("outcome == 'passed'")["test"]) == ran
        )


@pytest.mark.parametrize(
    ("test", "runner", "command"),
    [
        ("[echo] prompt 1::test 3", "promptfoo", None),
        ("test_a.py::test_b #2", "pytest", "pytest test_a.py::test_b"),
        ("desk refund #2", "mocha", "npx mocha --grep '^desk refund( #2)?$'"),
    ],
)
def test_a_command_never_filters_on_a_name_that_flakebook_made_up(test, runner, command):
    assert runners.command_for_one_test(test, runner) == command


@pytest.mark.parametrize(
    ("report", "command"),
    [
        ("gotestsum/rerun-fails.xml", "go test example.com/app -count=1 -run '^TestAlwaysFail$'"),
        ("mocha/retry.xml", "npx mocha --grep '^llm pass$'"),
        ("node-test/plain.xml", "node --test '--test-name-pattern=^pass$'"),
        ("playwright/retry.json", "npx playwright test llm.spec.js -g 'llm\\.spec\\.js pass( @.*)?$'"),
        ("promptfoo/repeat3.json", "npx promptfoo eval --no-cache --filter-pattern '^pass$'"),
        ("inspect-ai/epochs3.json", None),
    ],
)
def test_each_runners_report_gives_its_own_command(report, command):
    history = fb.load(corpus() / "runners" / report)
    test = history.attempts["test"][0]
    assert runners.command_for_one_test(test, runners.runners_by_test(history).get(test)) == command
