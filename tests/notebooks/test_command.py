"""`flakebook notebooks`, as a user runs it."""

import re

import nbformat
import notebook_runs
import pytest
import slow_work
from support.command import flakebook

from flakebook.display import notebooks

pytestmark = pytest.mark.slow


def test_written_notebooks_are_valid_and_edits_are_not_overwritten(tmp_path):
    assert flakebook("notebooks", tmp_path).returncode == 0
    for name in notebooks.sources():
        notebook = nbformat.read(tmp_path / f"{name}.ipynb", as_version=4)
        nbformat.validate(notebook)
        assert notebook.metadata.kernelspec.name == "python3"
    notebook.cells[-1].source += " # mine"
    for edit in (nbformat.writes(notebook), "my work"):
        (tmp_path / "voting.ipynb").write_text(edit)
        assert flakebook("notebooks", tmp_path).returncode == 2
        assert (tmp_path / "voting.ipynb").read_text() == edit
    assert flakebook("notebooks", tmp_path, "--force").returncode == 0


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    """What the site serves for a small notebook of an earlier release, whose cells are not today's."""
    root = tmp_path_factory.mktemp("site")
    (root / "src").mkdir()
    (root / "voting.py").write_text("# %%\n1 + 1\n")
    notebook_runs.start([root / "voting.py"], root)
    slow_work.finish()
    return notebook_runs.executed("voting", root).read_text()


def copies(download):
    """The ways in which a reader comes by a notebook without the command, and without editing it."""
    served, run_to_the_end = (nbformat.reads(download, as_version=4) for _ in range(2))
    run_to_the_end.cells.append(nbformat.v4.new_code_cell(""))
    unstamped = notebooks.read(notebooks.sources()["voting"])
    unstamped.metadata = {}
    return served, run_to_the_end, unstamped


def test_a_downloaded_notebook_is_replaced(download, tmp_path):
    for notebook in copies(download):
        nbformat.write(notebook, tmp_path / "voting.ipynb")
        done = flakebook("notebooks", ".", "--only", "voting", "--sample", "gptme", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "fb.sample('gptme')" in (tmp_path / "voting.ipynb").read_text()


def test_a_downloaded_notebook_that_was_edited_is_kept(download, tmp_path):
    for notebook in copies(download):
        notebook.cells[-1].source += "# mine"
        (tmp_path / "voting.ipynb").write_text(edited := nbformat.writes(notebook))
        done = flakebook("notebooks", tmp_path)
        assert done.returncode == 2 and "may hold your own edits" in done.stderr
        assert [path.read_text() for path in tmp_path.iterdir()] == [edited]


def test_one_step_points_them_at_a_history_and_runs_them(tmp_path):
    rows = [f"{run},test_mine,{'failed' if run % 4 == 0 else 'passed'}" for run in range(40)]
    history = 'it\'s "mine" \\n.csv'
    (tmp_path / history).write_text("\n".join(["run,which,outcome", *rows]))
    command = [
        "notebooks",
        "out",
        "--history",
        history,
        "--column",
        "test=which",
        "--only",
        "dashboard",
        "--only",
        "local_ci",
    ]
    done = flakebook(*command, "--run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Ran 2 of 2" in done.stderr
    outputs = str(
        [cell.get("outputs") for cell in nbformat.read(tmp_path / "out/dashboard.ipynb", as_version=4).cells]
    )
    assert (
        "40 runs, 1 test" in outputs
        and re.search(r"test_mine +0.25", outputs)
        and "These reports show no retries" in outputs
    )
    assert "np.float64" not in outputs and "stderr" not in outputs
    assert flakebook(*command, cwd=tmp_path).returncode == 0  # running a notebook is not changing it


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--history", "gone"], "gone"),
        (["--only", "retry"], "retries"),
        (["--main-branch", "x"], "--history"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_written(options, cause, tmp_path):
    done = flakebook("notebooks", "out", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_notebook_that_fails_keeps_its_outputs_and_says_why(tmp_path):
    cells = [nbformat.v4.new_code_cell(code) for code in ("1 + 1", "1 / 0")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "a.ipynb")
    assert (
        notebooks.run_file(tmp_path / "a.ipynb", lambda share: None) == "ZeroDivisionError: division by zero"
    )
    assert nbformat.read(tmp_path / "a.ipynb", as_version=4).cells[0].outputs[0].data["text/plain"] == "2"
