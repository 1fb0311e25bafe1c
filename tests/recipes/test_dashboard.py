"""The steps of collect.yml that write the dashboard, on a history laid out as its earlier steps keep it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import RECIPES, program
from support.command import flakebook
from support.histories import written

WORKFLOW = yaml.safe_load((RECIPES / "github/collect.yml").read_text())
JOBS = WORKFLOW["jobs"]


@pytest.mark.slow
def test_it_writes_a_summary_of_ten_tests_and_the_page_that_it_uploads(tmp_path):
    *_, collecting, writing, upload = JOBS["collect"]["steps"]
    assert "--into kept/history\n" in collecting["run"]
    summary = tmp_path / "summary.md"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": str(summary), "RUNNER_TEMP": str(tmp_path)}
    command = [program("bash"), "-ec", writing["run"]]
    too_soon = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert too_soon.returncode == 1 and "No reports were found" in too_soon.stdout

    history = written({f"test_{n:02}": "P FFF FP P " * 3 for n in range(12)})
    history.attempts.to_csv(tmp_path / "results.csv", index=False)
    assert flakebook("collect", "results.csv", "--into", "kept/history", cwd=tmp_path).returncode == 0
    subprocess.run(command, cwd=tmp_path, env=env, check=True)

    assert sum("flaky" in line for line in summary.read_text().splitlines() if line.startswith("|")) == 10
    folder = Path(upload["with"]["path"].replace("${{ runner.temp }}", str(tmp_path)))
    page = (folder / "index.html").read_text(encoding="utf-8")
    assert "green builds passed only because a test was retried.</strong> That is 3 of 9." in page


def test_nothing_reaches_pages_until_the_team_asks():
    assert JOBS["publish"]["if"] == "vars.PUBLISH_DASHBOARD == 'true'"
    assert "permissions" not in JOBS["collect"] and "pages" not in WORKFLOW["permissions"]
