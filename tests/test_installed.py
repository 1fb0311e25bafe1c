"""Both packages as a user gets them: built, installed outside the checkout, and run on each Python claimed."""

import os
import subprocess
import tomllib

import nbformat
import pytest
from support import ROOT, missing, program

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = [line.split()[-1] for line in PROJECT["classifiers"] if "Python :: 3." in line]
VOTE = """
import pytest
replies = [ConnectionResetError("reset"), "shipping", "billing", "billing"]

def ask():
    if isinstance(reply := replies.pop(0), Exception):
        raise reply
    return reply

@pytest.mark.k_of_n(k=2, n=3)
def test_it(retry):
    assert retry(ask, wait=0) == "billing"
"""
pytestmark = pytest.mark.slow
each_source = pytest.mark.parametrize(("source", "python"), [("wheel", PYTHONS[0]), ("git", PYTHONS[-1])])


def run(*command, cwd, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")} | variables
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """uv makes each wheel from its sdist."""
    folder = tmp_path_factory.mktemp("dist")
    run(program("uv"), "build", "-q", "--all-packages", "-o", folder, cwd=ROOT)
    return folder


def environment(source, python, folder, *options):
    """The bin folder of a new environment."""
    uv = program("uv")
    if subprocess.run([uv, "python", "find", python], cwd=folder, capture_output=True).returncode:
        missing(f"Python {python} is not installed")
    if source == "git" and not (ROOT / ".git").exists():
        missing("this copy is not a git repository")
    run(uv, "venv", "-q", "-p", python, *options, "env", cwd=folder)
    return folder / "env" / "bin"


@each_source
def test_the_plugin_votes_with_nothing_but_pytest(source, python, dist, tmp_path):
    installed, uv = environment(source, python, tmp_path, "--seed"), program("uv")
    if source == "wheel":
        run(uv, "pip", "install", "-q", "-p", "env", *dist.glob("pytest_flakebook-*.whl"), cwd=tmp_path)
    else:
        run(
            installed / "pip",
            "install",
            f"git+{ROOT.as_uri()}#subdirectory=src/pytest_flakebook",
            cwd=tmp_path,
        )
    shown = run(uv, "pip", "show", "-p", "env", "pytest-flakebook", cwd=tmp_path).stdout
    assert "Requires: pytest\n" in shown
    (tmp_path / "test_it.py").write_text(VOTE)
    output = run(installed / "pytest", "--strict-markers", "-Werror", cwd=tmp_path).stdout
    assert "4 draws of 1 test: 2 passed, 1 failed, 1 error" in output


@each_source
def test_report_and_notebooks_work_outside_the_checkout(source, python, dist, tmp_path):
    installed = environment(source, python, tmp_path)
    (package,) = dist.glob("flakebook-*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"]
    run(program("uv"), "pip", "install", "-q", "--compile-bytecode", "-p", "env", package, cwd=tmp_path)
    assert not (installed / "pytest").exists()

    run(installed / "flakebook", "report", cwd=tmp_path)
    assert "test_refund_is_billing" in (tmp_path / "report.html").read_text()

    run(installed / "flakebook", "report", "--sample", "gptme", cwd=tmp_path)
    assert "github.com/gptme/gptme, MIT" in (tmp_path / "report.html").read_text()

    written = run(installed / "flakebook", "notebooks", "mine", cwd=tmp_path).stdout.split()
    assert len(written) == len(list(ROOT.glob("notebooks/*.py")))
    # Between them, these read every kind of data that the package ships.
    names = ["properties", "hard_soft", "grouping"] if source == "wheel" else ["proving"]
    run(
        installed / "flakebook",
        "notebooks",
        "mine",
        "--run",
        *(f"--only={name}" for name in names),
        cwd=tmp_path,
    )
    for name in names:
        cells = nbformat.read(tmp_path / "mine" / f"{name}.ipynb", as_version=4).cells
        assert "<svg" in str([cell.get("outputs") for cell in cells])
