"""One suite that combines the recipes, and every way of loading them. All must give the same draws."""

import ast
import json
import zipfile

import pytest
from python_downloads import DOWNLOADS
from support import RECIPES
from support.project import Project, recipe_text, released_downloads, released_text

import flakebook as fb

SUITE = """
import collections, threading, unittest
import pytest

calls = collections.Counter()
vote = pytest.mark.k_of_n(k=2, n=3)
quarantine = pytest.mark.quarantine(reason="drifts", owner="triage", until="9999-12-31")

@pytest.fixture
def model(request):
    '''Each call takes the next letter of the script: right, wrong, an error or a hang.'''
    def ask(script):
        step = script[calls[request.node.name]]
        calls[request.node.name] += 1
        with open("calls", "a") as log:
            print(request.node.name, file=log)
        if step == "E":
            raise ConnectionResetError("reset")
        if step == "H":
            threading.Event().wait()
        return step == "P"
    return ask

def test_plain(model): assert model("P")

@vote
def test_vote(model): assert model("FPP")

@quarantine
def test_quarantine(model): assert model("F")

def test_retry(model, retry): assert retry(lambda: model("EP"), wait=0)

def test_until(model, until): until(lambda: model("FP"), bool, wanted="billing")

def test_gate(model, gate):
    def draw(): assert model("PPPPP")
    gate(draw)

def test_soft(model, soft):
    with soft("tone"): assert model("F")

def test_judge(model, judge): judge(lambda: model("P"), times=1)

def test_usage(model, record_usage): assert record_usage(model("P"), cost_usd=1)

def test_deadline(model, deadline):
    with pytest.raises(TimeoutError):
        deadline(lambda: model("H"), seconds=0.1)

@pytest.mark.suite_gate
def test_eval(model): assert model("F")

@quarantine
@vote
def test_quarantine_vote(model): assert model("FPF")

@quarantine
def test_quarantine_retry(model, retry): assert retry(lambda: model("EF"), wait=0)

@quarantine
def test_quarantine_gate(model, gate):
    def draw(): assert model("FFF")
    gate(draw)

def test_gate_retry(model, gate, retry):
    def draw(): assert retry(lambda: model("PEPPPP"), wait=0)
    gate(draw)

@pytest.mark.suite_gate
def test_eval_retry_until(model, retry, until):
    until(lambda: retry(lambda: model("EFP"), wait=0), bool, wanted="billing")

@quarantine
@vote
@pytest.mark.suite_gate
def test_everything(model, retry, until, soft, deadline):
    ask = lambda: deadline(lambda: model("EFFPFP"), seconds=500)
    until(lambda: retry(ask, wait=0), bool, wanted="billing", attempts=2)
    with soft("tone"): assert False
"""
# The verdict, the draws, and whether they can block.
EXPECTED = {
    "test_plain": ("passed", "", set()),
    "test_vote": ("passed", "1.1 failed, 2.1 passed, 3.1 passed", {True}),
    "test_quarantine": ("xfailed", "1.1 failed", {False}),
    "test_retry": ("passed", "1.1 error, 1.2 passed", {True}),
    "test_until": ("passed", "1.1 failed, 1.2 passed", {True}),
    "test_gate": ("passed", "1.1 passed, 2.1 passed, 3.1 passed, 4.1 passed, 5.1 passed", {True}),
    "test_soft": ("passed", "", set()),
    "test_soft[soft: tone]": ("xfailed", "1.1 failed", {False}),
    "test_judge": ("passed", "1.1 passed", {True}),
    "test_judge[judge: 1]": ("passed", "1.1 passed", {False}),
    "test_usage": ("passed", "1.1 passed", {True}),
    "test_deadline": ("passed", "", set()),
    "test_eval": ("xfailed", "1.1 failed", {False}),
    "test_quarantine_vote": ("xfailed", "1.1 failed, 2.1 passed, 3.1 failed", {False}),
    "test_quarantine_retry": ("xfailed", "1.1 error, 1.2 failed", {False}),
    "test_quarantine_gate": ("xfailed", "1.1 failed, 2.1 failed, 3.1 failed", {False}),
    "test_gate_retry": (
        "passed",
        "1.1 passed, 2.1 error, 2.2 passed, 3.1 passed, 4.1 passed, 5.1 passed",
        {True},
    ),
    "test_eval_retry_until": ("passed", "1.1 error, 1.2 failed, 1.3 passed", {False}),
    "test_everything": (
        "passed",
        "1.1 error, 1.2 failed, 1.3 failed, 2.1 passed, 3.1 failed, 3.2 passed",
        {False},
    ),
    "test_everything[soft: tone]": ("xfailed", "1.1 failed, 2.1 failed", {False}),
    "suite_gate": ("passed", "", set()),
}
# Each recipe's own tests above, for a project that has no other.
ALONE = {
    "k_of_n": ["test_vote"],
    "sequential_gate": ["test_gate"],
    "quarantine": ["test_quarantine"],
    "retry_transient": ["test_retry"],
    "retry_until": ["test_until"],
    "soft_checks": ["test_soft", "test_soft[soft: tone]"],
    "deadline": ["test_deadline"],
    "preflight": ["test_plain"],
    "judging": ["test_judge", "test_judge[judge: 1]"],
    "record_usage": ["test_usage"],
    "suite_gate": ["test_eval", "suite_gate"],
}
HELPERS = sorted(path.stem for path in (RECIPES / "python").glob("*.py"))


def suite(folder, version="current"):
    learnt = {f"test_it.py::test_{name}": [20, 40] for name in ("eval", "eval_retry_until", "everything")}
    return Project(folder, version).write("test_it.py", SUITE).write("suite-gate.json", json.dumps(learnt))


def check(project, *args, names=tuple(EXPECTED), plugins=()):
    result = project.run(*args, plugins=plugins)
    assert result.code == 0, result.output
    assert "warnings summary" not in result.output
    found = {
        name: (case.verdict, case.story, {draw.get("blocking", True) for draw in case.draws})
        for name, case in result.cases.items()
    }
    assert found == {name: EXPECTED[name] for name in names}
    calls = (project.folder / "calls").read_text().split()
    for name in names:
        if name.startswith("test_") and "[" not in name:
            assert calls.count(name) == max(1, len(result[name].draws)), name
    assert result.output.count("= quarantine =") == ("test_quarantine" in names)
    assert result.output.count("= soft checks") == ("test_soft" in names)
    return result


@pytest.mark.parametrize(
    ("version", "args"),
    [
        ("current", []),
        pytest.param("current", ["-n2"], marks=pytest.mark.slow),
        pytest.param("8.4", [], marks=pytest.mark.slow),
    ],
)
def test_the_plugin(tmp_path, version, args):
    others = ["xdist", "timeout", "rerunfailures"]
    result = check(suite(tmp_path, version).install(), "--timeout=500", *args, plugins=others)
    history = fb.load(result.report, quiet=True)
    assert not history.problems["problem"].str.contains("record").any()
    assert len(history.attempts) == sum(max(1, len(case.draws)) for case in result.cases.values())


@pytest.mark.slow
@pytest.mark.parametrize("recipe", DOWNLOADS)
def test_a_download_alone(tmp_path, recipe):
    project = suite(tmp_path).write("conftest.py", recipe_text(recipe))
    project.write("pytest.ini", "[pytest]\nmarkers =\n k_of_n\n quarantine\n suite_gate\n")
    # Nothing of this repository can be imported.
    project.write("alone.py", "import sys\nsys.modules.update(flakebook=None, pytest_flakebook=None)")
    check(project, f"test_it.py::{ALONE[recipe][0]}", names=ALONE[recipe], plugins=["alone"])


@pytest.mark.slow
@pytest.mark.parametrize(("step", "version"), [(1, "current"), (-1, "8.4")])
@pytest.mark.parametrize("installed", [False, True])
def test_the_downloads_by_name(tmp_path, step, version, installed):
    project = suite(tmp_path, version).plug(*list(DOWNLOADS)[::step])
    check(project.install() if installed else project)


@pytest.mark.parametrize(("step", "installed"), [(1, False), pytest.param(-1, True, marks=pytest.mark.slow)])
def test_the_downloads_pasted_into_one_conftest_beside_its_own_names(tmp_path, step, installed):
    own = "\ndef classify(): ...\ndef record(): ...\ndef describe(): ...\nclass Verdict: ...\n"
    project = suite(tmp_path).write("conftest.py", "\n".join(map(recipe_text, list(DOWNLOADS)[::step])) + own)
    check(project.install() if installed else project)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "text"),
    [*((name, released_text) for name in released_downloads()), *((name, recipe_text) for name in DOWNLOADS)],
)
def test_one_copy_with_the_plugin_for_the_rest(tmp_path, recipe, text):
    check(suite(tmp_path).write("conftest.py", text(recipe)).install())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "args"),
    [
        ("pytest_plugins = {}", []),
        ("pytest_plugins = {}", ["-n2"]),
        ("", [f"-p{name}" for name in released_downloads()]),
    ],
)
def test_every_released_copy_with_the_plugin(tmp_path, how, args):
    project = suite(tmp_path).write("conftest.py", how.format(released_downloads())).install()
    for recipe in released_downloads():
        project.write(f"{recipe}.py", released_text(recipe))
    check(project, *args, plugins=["xdist"])


@pytest.mark.parametrize("place", ["imported", pytest.param("deep", marks=pytest.mark.slow)])
def test_a_released_vote_draws_once_wherever_it_is(tmp_path, place):
    project = Project(tmp_path).install().write("src/evals/test_it.py", SUITE)
    if place == "deep":  # so that pytest meets it only while collecting
        project.write("src/evals/conftest.py", released_text("k_of_n"))
    else:
        project.write("votes.py", released_text("k_of_n")).write("conftest.py", "from votes import *")
    check(project, "-k", "test_vote", names=["test_vote"])


@pytest.mark.slow
def test_a_download_pasted_under_a_released_copy(tmp_path):
    project = suite(tmp_path).install()
    check(project.write("conftest.py", released_text("k_of_n") + recipe_text("quarantine")))


@pytest.mark.slow
def test_the_suite_gate_learns_through_a_released_copy_with_the_plugin(tmp_path):
    project = suite(tmp_path).write("conftest.py", released_text("suite_gate")).install()
    assert project.run("--gate-learn").code == 0
    assert json.loads((tmp_path / "suite-gate.json").read_text())["test_it.py::test_eval"] == [21, 41]


def definitions(recipe):
    """Each top-level name, and the code that gives it its meaning."""
    found = {}
    for node in ast.parse(recipe_text(recipe)).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            found |= {alias.asname or alias.name: getattr(node, "module", alias.name) for alias in node.names}
        targets = [*getattr(node, "targets", []), getattr(node, "target", None)]
        names = [part.id for t in targets if t for part in ast.walk(t) if isinstance(part, ast.Name)]
        found |= dict.fromkeys([*names, *filter(None, [getattr(node, "name", None)])], ast.unparse(node))
    return found


def test_no_download_gives_a_name_another_meaning_than_any_other_recipe_does():
    names = {recipe: definitions(recipe) for recipe in [*DOWNLOADS, *HELPERS]}
    clashes = {
        (name, recipe, other)
        for recipe in DOWNLOADS
        for other in names
        for name, meaning in names[recipe].items()
        if names[other].get(name, meaning) != meaning
    }
    assert clashes == set()


def test_every_released_address_still_has_a_file():
    released = zipfile.Path(RECIPES.parents[1] / "tests/released/0a3d9b4/recipes.zip", "python/").iterdir()
    assert {path.stem for path in released if path.suffix == ".py"} <= {*DOWNLOADS, *HELPERS}
    assert not set(DOWNLOADS) & set(HELPERS)
