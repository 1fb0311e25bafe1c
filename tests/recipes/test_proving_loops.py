"""The loops in the guide to proving a fix, run as written, but for fewer runs, before and after a fix."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import ROOT, jest, program, vitest
from support.repository import Repo

RUNS = 3
# Each run leaves a mark, and the number of marks picks its draw. Seed 1 draws 0.13, 0.85, 0.76.
PYTEST = """
import random
from desk import FAIL_RATE

def test_refund_is_billing():
    with open("runs", "a") as runs:
        earlier = runs.tell()
        runs.write(".")
    seeded = random.Random(1)
    draws = [seeded.random() for _ in range(9)]
    assert draws[earlier] < 1 - FAIL_RATE

def test_other():
    assert False
"""
VITEST = """
import { appendFileSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("refund is billing", () => {
  appendFileSync("runs", ".");
  expect(readFileSync("runs").length).not.toBe(Number(process.env.FAIL_AT));
});
test("other", () => expect.fail());
"""


def runs_made(runner, folder, **env):
    guide = (ROOT / "docs/guides/proving.md").read_text("utf-8")
    (loop,) = re.findall(rf'=== "{runner}"\s+```sh\n(.*?)```', guide, re.DOTALL)
    script, counts = re.subn(r"\{\{ proving.planned }}", str(RUNS), textwrap.dedent(loop))
    assert counts
    (folder / "runs").write_text("")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    env = inherited | env | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([program("sh"), "-c", script], cwd=folder, env=env, timeout=300)
    return len((folder / "runs").read_text())


def test_pytest_stops_at_the_first_failure_and_makes_every_run_after_the_fix(tmp_path):
    repo = Repo(tmp_path / "desk")
    repo.commit("Label tickets", {"test_triage.py": PYTEST, "desk.py": "FAIL_RATE = 0.2\n"})
    assert runs_made("pytest", repo.root) == 2
    repo.commit("Add an example to the prompt", {"desk.py": "FAIL_RATE = 0\n"})
    assert runs_made("pytest", repo.root) == RUNS


@pytest.mark.slow
def test_vitest_does_the_same_and_turns_off_the_configured_retries(tmp_path):
    project = vitest.Project(tmp_path, "4")
    (tmp_path / "node_modules/.bin").symlink_to(project.modules / ".bin")  # where npx looks
    project.write("triage.test.ts", VITEST)
    project.write("vitest.config.ts", "export default { test: { retry: 2, testTimeout: 60_000 } };")
    assert runs_made("Vitest", tmp_path, FAIL_AT="2", npm_config_offline="true") == 2
    assert runs_made("Vitest", tmp_path, FAIL_AT="0", npm_config_offline="true") == RUNS


@pytest.mark.slow
def test_jest_does_the_same(tmp_path):
    project = jest.Project(tmp_path, "30")
    (tmp_path / "node_modules/.bin").symlink_to(project.modules / ".bin")
    project.write("triage.test.ts", VITEST.replace('"vitest"', '"@jest/globals"'))
    assert runs_made("Jest", tmp_path, FAIL_AT="2", npm_config_offline="true") == 2
    assert runs_made("Jest", tmp_path, FAIL_AT="0", npm_config_offline="true") == RUNS
