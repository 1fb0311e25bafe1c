"""What was written against a release keeps working. CONTRIBUTING.md says what each folder of released/ holds."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path
from pkgutil import resolve_name

import nbformat
import pandas as pd
import pytest
from released import snapshot

import flakebook as fb
from flakebook.display import notebooks
from flakebook.ingest.collecting import collect

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("released/*/names.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def takes(new, old):
    """Whether every call that fitted the old parameters fits the new."""
    bare = [[name.strip("*=") for name in names] for names in (new, old)]
    positional = [name.strip("=") for name in old if not name.startswith("*")]
    required = [{name.strip("*") for name in names if not name.endswith("=")} for names in (new, old)]
    in_place = [name.strip("=") for name in new[: len(positional)]] == positional
    return in_place and set(bare[1]) <= set(bare[0]) and required[0] <= required[1]


@each_release
def test_every_name_is_there_with_its_parameters(release):
    names, broken = json.loads((release / "names.json").read_text()), []
    del names["flags"]
    for name, old in names.items():
        try:
            now = resolve_name(name if ":" in name else f"{name}:")
        except (ImportError, AttributeError) as error:
            broken.append(f"{name}: {error}")
            continue
        if old and not takes(snapshot.parameters(now), old):
            broken.append(f"{name}: took {old}, and now {snapshot.parameters(now)}")
    assert broken == []


@each_release
def test_every_flag_is_there(release):
    for command, flags in json.loads((release / "names.json").read_text())["flags"].items():
        assert set(flags) <= set(snapshot.flags()[command])


def test_old_paths_work_however_they_are_reached():
    program = """
import flakebook as fb
assert fb.words.percent(0.5) == "50%" and fb.analysis.spending.judged and fb.samples.truth
from flakebook.readers.junit.dialect import Dialect
from flakebook.ingest.formats.junit import dialect
assert Dialect is dialect.Dialect
from flakebook.readers import limits, Unreadable
from flakebook.analysis.replay import *
assert limits.Allowance and replay and fitted_runs
from flakebook import plots, show, store
assert plots.BLUE and show.say and store.collect
assert not hasattr(fb, "nothing") and not hasattr(limits, "nothing")
import flakebook.readers.nothing
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("No module named 'flakebook.readers.nothing'\n"), done.stderr


@each_release
def test_its_store_opens_whole_and_takes_more(release, tmp_path):
    with zipfile.ZipFile(release / "store.zip") as archive:
        archive.extractall(tmp_path)
    expected = pd.read_csv(tmp_path / "attempts.csv", dtype=str, keep_default_na=False)
    history = fb.load(tmp_path / "store")
    history.attempts[expected.columns].to_csv(tmp_path / "now.csv", index=False)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "now.csv", dtype=str, keep_default_na=False), expected
    )
    assert history.problems.to_csv(index=False).startswith((tmp_path / "problems.csv").read_text())
    assert collect(tmp_path / "reports", tmp_path / "store").added_attempts == 0
    (tmp_path / "new.csv").write_text("run,test,outcome\nnew,a,passed\n")
    collect(tmp_path / "new.csv", tmp_path / "store")
    assert len(fb.load(tmp_path / "store").rows) == len(expected) + 1


def members(archive, suffix):
    found = [(each, name) for each in RELEASES for name in zipfile.ZipFile(each / archive).namelist()]
    return [
        pytest.param(each / archive, name, id=f"{each.name}-{name}")
        for each, name in found
        if name.endswith(suffix)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("archive", "name"), members("notebooks.zip", ".ipynb"))
def test_its_notebooks_run(archive, name):
    notebook = nbformat.reads(zipfile.Path(archive, name).read_text("utf-8"), as_version=4)
    notebooks.execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("flakebook" in output.get("metadata", {}) for output in outputs)
    assert [output for output in outputs if output.get("name") == "stderr"] == []


@pytest.mark.slow
@each_release
def test_its_budget_recipe_which_imports_the_package_still_runs(release, tmp_path):
    script = tmp_path / "check_budget.py"
    script.write_bytes(zipfile.Path(release / "recipes.zip", "python/check_budget.py").read_bytes())
    rows = [f"{run},a,{'failed' if run % 3 == 0 else 'passed'}" for run in range(100)]
    (tmp_path / "history.csv").write_text("\n".join(["run,test,outcome", *rows]))
    done = subprocess.run([sys.executable, script, tmp_path / "history.csv"], capture_output=True, text=True)
    assert (done.returncode, "34 of" in done.stdout) == (1, True), done.stdout + done.stderr
