import numpy as np
import pytest
from support.project import WAYS, Project
from support.provider import Provider

import flakebook as fb
from flakebook.arithmetic import voting
from pytest_flakebook import sequential_gate

GATE = voting.sequential(healthy_pass=0.9, broken_pass=0.5, false_alarm=0.01, miss=0.05)
SCRIPTS = (np.random.default_rng(0).random((60, GATE.max_calls)) < 0.72).tolist()
SUITE = f"""
import pytest

@pytest.mark.parametrize("script", {SCRIPTS})
def test_scripted(gate, script):
    def draw():
        assert script.pop(0)
    gate(draw)

def test_outage(gate):
    def draw():
        raise ConnectionError("provider down")
    gate(draw)

def test_returns(gate):
    gate(lambda: False)
"""


@pytest.fixture(scope="module", params=WAYS)
def results(request, tmp_path_factory):
    """Each test's (failure message, draw outcomes), from a real pytest run in an empty project."""
    project = Project(tmp_path_factory.mktemp("gate"), *request.param)
    project.paste("examples/test_gate", to="test_gate.py").write("test_suite.py", SUITE)
    with Provider(["billing"]) as provider:
        result = project.run("--tb=line", env=provider.env)
    return {
        name: (case.text.partition("\n")[0], [draw["outcome"] for draw in case.draws])
        for name, case in result.cases.items()
    }


def test_the_pasted_rule_is_the_packages():
    assert GATE.table() == sequential_gate.RULE


def test_it_stops_where_the_package_does(results):
    verdicts = set()
    for number, script in enumerate(SCRIPTS):
        draws = []
        while not (verdict := GATE.decide(passes=draws.count("passed"), failures=draws.count("failed"))):
            draws.append("passed" if script[len(draws)] else "failed")
        message, recorded = results[f"test_scripted[script{number}]"]
        assert recorded == draws
        assert "gate lost" in message if verdict == "fail" else not message
        verdicts.add(verdict)
    assert verdicts == {"pass", "fail"}


def test_the_example_passes(results):
    assert results["test_refund_is_billing"] == ("", ["passed"] * 5)


def test_other_errors_are_not_votes(results):
    assert results["test_outage"] == ("ConnectionError: provider down", ["error"])
    assert results["test_returns"] == ("TypeError: gate needs a plain function that asserts", ["error"])


TOGETHER = """
import pytest

def test_retried(gate, retry):
    errors = [None, ConnectionError("reset")]
    def call():
        if errors and (error := errors.pop(0)):
            raise error
    gate(lambda: retry(call, wait=0))

def test_twice(gate):
    gate(lambda: None)
    gate(lambda: None)

@pytest.mark.quarantine(reason="drifts", owner="triage-team", until="9999-12-31")
def test_quarantined(gate, retry):
    def draw():
        assert retry(lambda: False)
    gate(draw)
"""


@pytest.mark.parametrize("way", WAYS)
def test_each_draw_is_one_trial_beside_retries_a_second_gate_and_a_quarantine(tmp_path, way):
    project = Project(tmp_path, *way)
    result = project.write("test_a.py", TOGETHER).run()
    assert result.code == 0, result.output
    rows = fb.load(result.report).attempts
    found = {
        test.partition("::")[2]: ", ".join(f"{r.trial}.{r.attempt} {r.outcome}" for r in own.itertuples())
        for test, own in rows.groupby("test")
    }
    assert found == {
        "test_retried": "1.1 passed, 2.1 error, 2.2 passed, 3.1 passed, 4.1 passed, 5.1 passed",
        "test_twice": ", ".join(f"{trial}.1 passed" for trial in range(1, 11)),
        "test_quarantined": "1.1 failed, 2.1 failed, 3.1 failed",
    }
    assert (rows["blocking"] != rows["test"].str.endswith("quarantined")).all()
