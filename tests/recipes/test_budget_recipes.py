"""The suite gate under the real pytest, and the budget check as a real script."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
from support import RECIPES
from support.histories import written
from support.project import WAYS, Project, recipe_names

import flakebook as fb
from flakebook.analysis.runs import reds
from flakebook.arithmetic import budget

CHECK = RECIPES / "python" / "check_budget.py"
EVALS = """
import os, pytest
@pytest.mark.suite_gate
@pytest.mark.parametrize("n", range(20))
def test_eval(n): assert n >= int(os.environ["WRONG"]), "wrong label"
"""
BLOCKING = """
import pytest
pytestmark = pytest.mark.suite_gate
@pytest.fixture
def key(): assert False
def test_outage(): raise ConnectionError("down")
def test_fixture(key): pass
def test_new(): assert False
def test_skip(): pytest.skip("no key")
def test_wrong(): pytest.fail("wrong")
"""


def gated(folder, way=("current", False), ids=tuple(f"test_eval[{n}]" for n in range(20)), tests=EVALS):
    baseline = json.dumps({f"test_it.py::{name}": [5, 50] for name in ids})
    return (
        Project(folder, *way)
        .paste("suite_gate")
        .write("test_it.py", tests)
        .write("suite-gate.json", baseline)
    )


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("wrong", "code"), [(6, 0), (7, 1)])
def test_the_count_decides_and_the_history_keeps_the_truth(tmp_path, way, wrong, code):
    result = gated(tmp_path, way).run(env={"WRONG": str(wrong)})
    assert result.code == code, result.output
    assert f"suite gate: {wrong} of 20 failed; chance explains up to 6" in result.output
    history = fb.load(result.report)
    evals = history.attempts.query("not blocking")
    assert evals["outcome"].value_counts().to_dict() == {"passed": 20 - wrong, "failed": wrong}
    assert [test.endswith("suite_gate") for test in reds(history)["test"]] == [True] * code


@pytest.mark.slow
def test_xdist_gives_one_verdict(tmp_path):
    result = gated(tmp_path, ("current", True)).run("-n2", "-v", plugins=["xdist"], env={"WRONG": "7"})
    assert (result.code, result["suite_gate"].verdict) == (1, "failed")
    assert "7 of 20 failed" in result["suite_gate"].text


def test_only_wrong_answers_of_listed_tests_are_excused(tmp_path):
    ids = ["test_outage", "test_fixture", "test_skip", "test_wrong"]
    result = gated(tmp_path, ids=ids, tests=BLOCKING).run()
    verdicts = [result[name].verdict for name in [*ids, "test_new"]]
    assert (result.code, verdicts) == (1, ["failed", "error", "skipped", "xfailed", "failed"])
    assert "1 of 1 failed" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("plugin", [False, True])
def test_the_example_learns_a_baseline(tmp_path, plugin):
    project = (
        Project(tmp_path, plugin=plugin)
        .plug("suite_gate", "retry_transient")
        .paste("examples/test_evals", "test_evals.py")
    )
    project.write("desk.py", "ask = str\ndef queue_for(reply): return 'billing'")
    assert [project.run("--gate-learn").code for _ in range(2)] == [0, 0]
    assert json.loads((tmp_path / "suite-gate.json").read_text()) == {
        "test_evals.py::test_label[parcel]": [2, 2],
        "test_evals.py::test_label[refund]": [0, 2],
    }


def test_retried_provider_errors_stay_in_the_record(tmp_path):
    tests = """
    import pytest
    @pytest.mark.suite_gate
    def test_retried(retry):
        errors = [ConnectionError("reset")]
        def call():
            if errors: raise errors.pop()
        assert retry(call, wait=0) == "billing"
    """
    result = gated(tmp_path, ids=["test_retried"], tests=tests).plug("retry_transient", "suite_gate").run()
    assert (result.code, result["test_retried"].story) == (0, "1.1 error, 1.2 failed")
    assert not any(draw["blocking"] for draw in result["test_retried"].draws)


def test_a_damaged_baseline_is_named_and_kept(tmp_path):
    result = gated(tmp_path).write("suite-gate.json", '{"a": 0.1}').run("--gate-learn")
    assert result.code == 4 and "suite-gate.json must hold" in result.output
    assert (tmp_path / "suite-gate.json").read_text() == '{"a": 0.1}'


def test_the_recipe_agrees_with_the_package():
    allowance = recipe_names("suite_gate")["allowance"]
    for rates in [[0.0], [1.0], [0.1, 0.1], *np.random.default_rng(0).beta(0.3, 3, (30, 80))]:
        assert allowance(list(rates)) == budget.allowance(fail_rates=rates, false_alarm=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("story", "code", "says"),
    [
        ("F P P " * 20, 1, "Over budget: chance turned 20 of 60"),
        ("FP P " * 50, 0, "Within budget: chance turned 0 of 100"),
        ("F P F P F P", 0, "Cannot tell yet"),
        (("F " + "P " * 11) * 3, 0, "Cannot tell yet: chance turned 3 of 36"),
        ("S S", 0, "Cannot tell yet: chance turned 0 of 0"),
    ],
)
def test_the_check(tmp_path, monkeypatch, capsys, story, code, says):
    written({"a": story}).attempts.to_csv(tmp_path / "history.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["check_budget.py", str(tmp_path / "history.csv")])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(CHECK), run_name="__main__")
    assert stop.value.code == code
    assert says in capsys.readouterr().out


@pytest.mark.slow
def test_the_check_does_not_pass_a_missing_history(tmp_path):
    done = subprocess.run([sys.executable, CHECK, tmp_path / "gone"], capture_output=True, text=True)
    assert done.returncode == 2 and "gone" in done.stderr and "Traceback" not in done.stderr
