"""The plan's commands, pasted into a new environment that has nothing installed."""

import json
import os
import re
import shutil
import subprocess
import sys
from textwrap import indent

import browsing
import lxml.html
import numpy as np
import pytest
from support import ROOT, jest, node, program, vitest
from support.histories import drawn, opening_html
from support.provider import Fault, Provider
from support.repository import ISOLATED, Repo

import flakebook as fb
from flakebook import releases
from flakebook.display import snippets
from flakebook.report import steps

pytestmark = pytest.mark.slow

COMMANDS = ("skips", "job", "differs", "shift", "fix", "gate")
EDITS = ("retry", "vote", "quarantine", "timeout", "errors", "incidents")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [program("uv"), "build", "-q", "--sdist", "--all-packages", "-o", folder / "wheels"]
    subprocess.run(command, cwd=ROOT, check=True)
    for package in releases.PACKAGE, releases.PLUGIN:
        (built,) = folder.glob(f"wheels/{package.replace('-', '_')}-*.tar.gz")
        built.rename(folder / releases.archive(package))
    (folder / releases.NPM_ARCHIVE).write_bytes(node.npm_archive())
    with browsing.serve(folder) as address:
        yield address


def commands(history, title):
    """The code of the step with that title, without that of the steps to take in its place."""
    steps = lxml.html.fromstring(opening_html(history)).find_class("step")
    (step,) = [step for step in steps if title in step.find("h3").text_content()]
    return "\n".join(code.text_content() for code in step.xpath("div/pre"))


class Empty(Repo):
    """A repository with one test, which reads `answer.txt`, and an environment that holds only its runner."""

    def __init__(self, root):
        super().__init__(root)
        self.write({".gitignore": ".venv\n__pycache__\nnode_modules\n", "answer.txt": "right"})
        self.variables = {}
        subprocess.run([program("uv"), "venv", "-q", "-p", sys.executable, root / ".venv"], check=True)
        self.begin()

    def paste(self, text, code=0):
        script = f'set -e\n. .venv/bin/activate\npip() {{ {program("uv")} pip "$@"; }}\n{text}'
        ours = ("PYTEST_", "PYTHON", "GITHUB_", "FLAKEBOOK_", "UV_NO_SYNC")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        env["PATH"] = os.pathsep.join(part for part in os.get_exec_path() if not part.startswith(sys.prefix))
        # With `npm_config_yes` off, npx fails where it would fetch a runner that the project lacks.
        env |= ISOLATED | {"NO_COLOR": "1", "npm_config_yes": "false", "npm_config_audit": "false"}
        env["npm_config_prefer_offline"] = "true"
        done = subprocess.run(
            ["bash", "-c", script], cwd=self.root, env=env | self.variables, capture_output=True, text=True
        )
        assert done.returncode == code, text + done.stdout + done.stderr
        return done.stdout + done.stderr

    def take(self, step, **columns):
        """Paste what the step installs, and return the rest of it."""
        action = {"test": self.test, "test_runner": self.runner, "step": step, "new_model": np.nan, **columns}
        self.paste(snippets.set_up(action).text)
        snippet = snippets.for_step(action)
        assert snippet.language != "sh" or "#" not in snippet.text  # zsh's prompt has no comments
        self.follow(snippet.note)
        return snippet.text

    def follow(self, note):
        """Do what the sentence beside the code says."""


class Pytest(Empty):
    runner, test, run = "pytest", "tests.test_desk::test_label", "pytest"

    def begin(self):
        self.paste("pip install -q pytest")
        self.write_test("", 'assert open("answer.txt").read() == "right"')

    def write_test(self, marker, body, arguments=""):
        text = f"import pytest, time\ncalls = []\n{marker}\ndef test_label({arguments}):\n{indent(body, '    ')}\n"
        self.write({"tests/test_desk.py": text})

    def edit(self, step, snippet):
        """A test that passes only if the snippet does its job."""
        if step in ("errors", "incidents"):
            call = "def your_call_to_the_model():\n    calls.append(1)\n    if len(calls) == 1: raise ConnectionError"
            return self.write_test(call, snippet, "retry")
        if step == "timeout":
            self.write({"pytest.ini": "[pytest]\ntimeout = 0.1"})
        first_fails = "calls.append(1)\nassert len(calls) > 1"
        self.write_test(snippet, "time.sleep(0.3)" if step == "timeout" else first_fails)


class Node(Empty):
    def begin(self):
        modules = node.install(self.runner, "alone", self.packages)
        shutil.copytree(modules.parent, self.root, symlinks=True, dirs_exist_ok=True)
        self.write_test("", 'async () => { if (fs.readFileSync("answer.txt", "utf8") !== "right") throw 1; }')

    def write_test(self, imports, arguments):
        test = f'let calls = 0;\ntest("label",\n{arguments}\n);\n'
        self.write({"desk.test.js": f"{self.head}\n{imports}\n{test}"})

    def follow(self, note):
        for name, value in re.findall(r'add `(\w+): "(.*)"', note):
            self.configure({name: value})

    def edit(self, step, snippet):
        imports, _, line = snippet.rpartition("\n\n")
        body = 'if (++calls === 1) throw new Error("wrong");'
        if step in ("errors", "incidents"):
            fault = (
                'if (++calls === 1) throw Object.assign(new Error("429 Too Many Requests"), { status: 429 });'
            )
            body, line = f"const yourCallToTheModel = async () => {{ {fault} }};\n{line}", ""
        if step == "timeout":
            self.configure({"testTimeout": 100})
            body = "await new Promise((done) => setTimeout(done, 300));"
        if "retryTimes" in line:
            imports, line = line, ""
        self.write_test(imports, self.place(step, line, body))


class Vitest(Node):
    runner, test, run = "vitest", "desk.test.js::label", "npx vitest run"
    packages, head = vitest.PINS["4"], 'import fs from "node:fs";\nimport { test } from "vitest";'

    def configure(self, settings):
        self.write({"vitest.config.ts": f"export default {json.dumps({'test': settings})};"})

    def place(self, step, line, body):
        taken = "" if line else "{ task }"
        return f"{line}\nasync ({taken}) => {{\n{body}\n}}" + ")" * (step == "quarantine")


class Jest(Node):
    runner, test, run = "jest", "label", "npx jest"
    packages, head = jest.PINS["30"][:1], 'const fs = require("node:fs");'

    def configure(self, settings):
        self.write({"jest.config.json": json.dumps(settings)})

    def place(self, step, line, body):
        return (
            f"async () => {{ {body} }}\n{line}"
            if step == "timeout"
            else f"async () => {{\n{line}\n{body}\n}}"
        )


@pytest.fixture(params=[Pytest, Vitest, Jest])
def empty(request, site, tmp_path, monkeypatch):
    monkeypatch.setenv(releases.SITE_VARIABLE, site)
    return request.param(tmp_path / "project")


def test_every_kind_of_step_is_tried_here():
    assert set(steps._STEPS) - {"release"} == {*COMMANDS, *EDITS}  # a release only deletes a marker


def test_the_gates_step_gives_a_verdict(empty):
    command = empty.take("gate")
    empty.commit("Begin")
    assert "GREEN" in empty.paste(command)


def test_the_steps_that_run_one_test_show_its_failure(empty):
    ends = {"good_commit": empty.commit("Begin"), "bad_commit": empty.commit("Oops", {"answer.txt": "wrong"})}
    for step in set(COMMANDS) - {"gate"}:
        shown = empty.paste(empty.take(step, status="broken", job="unit tests", **ends), code=1)
        assert "1 failed" in shown and ("Oops" in shown) == (step in ("fix", "shift"))


def test_the_step_for_a_test_that_worsened_finds_the_commit(empty):
    ends = {"good_commit": empty.commit("Begin")}
    empty.commit("Reword the prompt", {"answer.txt": "wrong"})
    ends["bad_commit"] = empty.commit("Tidy", {"notes.txt": ""})
    assert "Reword the prompt" in empty.paste(empty.take("fix", status="worsened", **ends)).split("\n\n")[-1]


@pytest.mark.parametrize("step", EDITS)
def test_a_step_that_edits_the_test_has_its_effect(empty, step):
    numbers = {"k": 4, "n": 6, "suggested": 30, "fail_rate": 0.25, "remedy": "retry"}
    empty.edit(step, empty.take(step, **numbers))
    assert re.search(r"1 (passed|skipped|xfailed)", empty.paste(empty.run))


@pytest.mark.parametrize("step", ["vote", "quarantine"])
def test_a_marker_pasted_without_the_plugin_is_an_error(step, tmp_path):
    empty, action = Pytest(tmp_path / "project"), {"test": Pytest.test, "k": 4, "n": 6, "fail_rate": 0.25}
    empty.write_test(snippets.for_step(action | {"step": step}).text, "pass")
    assert "fixture 'flakebook_" in empty.paste("pytest", code=1)


def test_the_step_for_a_bad_key_fails_once(site, tmp_path, monkeypatch):
    monkeypatch.setenv(releases.SITE_VARIABLE, site)
    empty = Pytest(tmp_path / "project")
    empty.paste("pip install -q openai")
    empty.write({"pytest.ini": "[pytest]\n" + empty.take("incidents", remedy="preflight")})
    empty.write_test("@pytest.mark.live", "assert False")
    with Provider([Fault(401)]) as provider:
        empty.variables = provider.env
        shown = empty.paste("pytest", code=1)
    assert "bad key" in shown and "1 failed, 1 skipped" in shown


def test_the_gates_step_for_another_runner_gives_a_verdict(site, tmp_path, monkeypatch):
    monkeypatch.setenv(releases.SITE_VARIABLE, site)
    empty = Pytest(tmp_path / "project")
    report = '<testsuite><testcase classname="com.acme.DeskTest" name="testRefund"/></testsuite>'
    empty.write({f"{run}/junit.xml": report for run in ["head", *(f"reports/{n}" for n in range(30))]})
    history = drawn({"com.acme.DeskTest::testRefund": 0.2}, runs=200)
    assert "pass" in empty.paste(commands(history, "Judge each test")).lower().split("###")[-1]


@pytest.mark.parametrize("test", ["test_a.py::test_b", "a.test.ts::b", "b"])
@pytest.mark.parametrize(
    ("rates", "title"), [(0.2, "Judge each test"), ([0.05] * 150 + [0.6] * 150, "Fix the regression")]
)
def test_a_step_that_runs_flakebook_installs_it_first(test, rates, title):
    rows = drawn({test: rates}, runs=300).attempts
    before, found, _ = commands(fb.History(rows.assign(commit=rows["run"])), title).partition("\nflakebook ")
    assert found and releases.install_line(releases.PACKAGE) in before
