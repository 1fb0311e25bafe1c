"""The package as a user gets it: built, installed outside the checkout, and run on each Python that it claims."""

import subprocess
import tomllib

import nbformat
import pytest
from support import ROOT, missing, program

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = [line.split()[-1] for line in PROJECT["classifiers"] if "Python :: 3." in line]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
@pytest.mark.parametrize(("source", "python"), [("wheel", PYTHONS[0]), ("git", PYTHONS[-1])])
def test_report_and_notebooks_work_outside_the_checkout(source, python, tmp_path):
    uv = program("uv")
    if subprocess.run([uv, "python", "find", python], cwd=tmp_path, capture_output=True).returncode:
        missing(f"Python {python} is not installed")
    if source == "wheel":
        run(uv, "build", "-q", ROOT, "-o", "dist", cwd=tmp_path)
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        if not (ROOT / ".git").exists():
            missing("this copy is not a git repository")
        package = f"git+{ROOT.as_uri()}"
    run(uv, "venv", "-q", "-p", python, "env", cwd=tmp_path)
    run(uv, "pip", "install", "-q", "--compile-bytecode", "-p", "env", package, cwd=tmp_path)
    installed = tmp_path / "env" / "bin"

    run(installed / "flakebook", "report", cwd=tmp_path)
    assert "test_refund_is_billing" in (tmp_path / "report.html").read_text()

    run(installed / "flakebook", "report", "--sample", "gptme", cwd=tmp_path)
    assert "github.com/gptme/gptme, MIT" in (tmp_path / "report.html").read_text()

    written = run(installed / "flakebook", "notebooks", "mine", cwd=tmp_path).stdout.split()
    assert len(written) == len(list(ROOT.glob("notebooks/*.py")))
    # Between them, these read every kind of data that the package ships.
    names = ["properties", "hard_soft", "grouping"] if source == "wheel" else ["proving"]
    run(
        installed / "jupyter", "execute", "--inplace", *[f"mine/{name}.ipynb" for name in names], cwd=tmp_path
    )
    for name in names:
        cells = nbformat.read(tmp_path / "mine" / f"{name}.ipynb", as_version=4).cells
        assert "<svg" in str([cell.get("outputs") for cell in cells])
