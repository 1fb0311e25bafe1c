"""`pytest --flakebook-baseline`, with the real pytest."""

from itertools import product

import pytest
from support.histories import joined, written
from support.project import PYTESTS, Project
from support.provider import Fault, Provider

import flakebook as fb

SOLID = "P " * 60
# Each test's answers, a letter a call. The last one repeats.
SCRIPTED = """
import collections, pytest
calls = collections.Counter()

@pytest.mark.parametrize("name", SCRIPTS)
def test_it(name):
    script = SCRIPTS[name]
    letter = script[min(calls[name], len(script) - 1)]
    calls[name] += 1
    if letter == "S":
        pytest.skip("no key")
    assert letter == "P"
"""
ASKING = """
import openai, pytest

@pytest.mark.parametrize("name", range(10))
def test_it(name):
    reply = openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=[])
    assert reply.choices[0].message.content == "yes"
"""


def history(records, **per_run):
    return written({f"test_a::test_it[{name}]": text for name, text in records.items()}, **per_run)


class Gated(Project):
    def __init__(self, folder, records, scripts=None, pytest="current"):
        super().__init__(folder, pytest, plugin=True)
        self.gate = fb.baseline(history(records) if isinstance(records, dict) else records)
        self.gate.save(folder / "baseline.json")
        self.live = "test_a.py" if scripts else ""  # a script stands for a model
        self.write("test_a.py", f"SCRIPTS = {scripts!r}{SCRIPTED}" if scripts else ASKING)
        self.write("conftest.py", "from pytest_flakebook.gate import policy\npolicy.PAUSE_S = 0")

    def run(self, *args, on="change", env=(), **options):
        env = {"FLAKEBOOK_ON": on, "FLAKEBOOK_JOB": "", "FLAKEBOOK_LIVE": self.live} | dict(env)
        return super().run("--flakebook-baseline", "baseline.json", *args, env=env, **options)


def letters(result, name):
    return "".join(draw["outcome"][0].upper() for draw in result[f"test_it[{name}]"].draws)


@pytest.mark.parametrize("version", PYTESTS)
def test_each_failure_is_drawn_until_it_is_settled_and_explained(tmp_path, version):
    records = {"fine": SOLID, "broken": "P " * 50 + "F " + "P " * 49, "flaky": "P P P F " * 15}
    result = Gated(tmp_path, records, {"fine": "P", "broken": "F", "flaky": "FFP"}, version).run()
    assert result.code == 1
    assert [letters(result, name) for name in records] == ["P", "FF", "FFP"]
    assert [case.verdict for case in result.cases.values()] == ["passed", "failed", "passed"]
    assert "RED: 1 test failed more than on main." in result.output
    assert "test_a.py::test_it[broken]: failed 2 of 2; on main it fails about 1 in 100" in result.output
    assert "test_a.py::test_it[flaky]: failed 2 of 3; on main it fails about 1 in 4" in result.output
    assert "assert 'F' == 'P'" in result["test_it[broken]"].text
    assert len(fb.load(result.report, quiet=True).attempts) == 6


@pytest.mark.parametrize("thorough", [False, True])
def test_pytest_stops_where_the_package_does(tmp_path, thorough):
    scripts = {f"{n}-{''.join(s)}": "".join(s) * 8 for n in (0, 5, 20) for s in product("PF", repeat=4)}
    records = {
        name: "P " * 40
        if name[0] == "0"
        else ("F " + "P " * (40 // int(name.split("-")[0]) - 1)) * int(name.split("-")[0])
        for name in scripts
    }
    project = Gated(tmp_path, records, scripts)
    project.gate.contents["suite"]["extra_calls"] = 10_000
    project.gate.save(tmp_path / "baseline.json")
    result = project.run("--tb=no", *["--flakebook-thorough"] * thorough)
    endings = {"pass": "passed", "fail": "failed", "undecided": "error"}
    for name, script in scripts.items():
        test, starts = f"test_a::test_it[{name}]", (script[:n] for n in range(31))
        said = {s: project.gate.decide(test, s.count("P"), s.count("F"), thorough=thorough) for s in starts}
        drawn, verdict = next(item for item in said.items() if item[1])
        assert (letters(result, name), result[f"test_it[{name}]"].verdict) == (drawn, endings[verdict])


def test_mains_failure_is_shown_to_a_change_and_charged_to_main(tmp_path):
    project = Gated(tmp_path, {"a": SOLID + "FFF FFF"}, {"a": "F"})
    change, main = project.run(), project.run(on="main")
    assert (change.code, change["test_it[a]"].verdict, letters(change, "a")) == (0, "xfailed", "F")
    evidence = "failed 1 of 1; on main it has failed 6 of 6 draws"
    assert f"already failing on main: {evidence}" in change["test_it[a]"].text
    assert f"not charged to this build:\n  test_a.py::test_it[a]: {evidence}" in change.output
    assert (main.code, main["test_it[a]"].verdict) == (1, "failed")
    assert "the baseline expects a test that has not failed in 60 draws" in main.output


@pytest.mark.parametrize("workers", [[], pytest.param(["-n2"], marks=pytest.mark.slow)])
def test_a_change_that_breaks_everything_stays_within_the_cap(tmp_path, workers):
    names = [str(n) for n in range(70)]
    project = Gated(tmp_path, dict.fromkeys(names, SOLID), dict.fromkeys(names, "F"))
    result = project.run("--tb=no", *workers, plugins=["xdist"])
    assert (result.code, sum(len(letters(result, name)) for name in names)) == (1, 140)
    assert {case.verdict for case in result.cases.values()} == {"failed", "error"}
    assert "on main it has not failed in 60 draws; the run's extra calls are spent" in result.output


@pytest.mark.parametrize("workers", [[], pytest.param(["-n2"], marks=pytest.mark.slow)])
def test_a_small_drop_in_many_tests_is_red_though_each_passes(tmp_path, workers):
    scripts = {str(n): "FP" if n < 5 else "P" for n in range(30)}
    result = Gated(tmp_path, dict.fromkeys(scripts, SOLID), scripts).run(*workers, plugins=["xdist"])
    assert (result.code, {case.verdict for case in result.cases.values()}) == (1, {"passed"})
    assert "RED: many tests fail a little more than on main." in result.output
    before = history(dict.fromkeys(scripts, SOLID))
    assert fb.check(fb.load(result.report, quiet=True), before).verdict == "regression"


def test_a_filter_that_selects_nothing_is_said_to(tmp_path):
    result = Gated(tmp_path, {"a": SOLID}, {"a": "P"}).run("-k", "misspelt")
    assert (result.code, "COULD NOT TELL: no test was selected." in result.output) == (5, True)


def test_a_provider_error_is_retried_and_is_no_wrong_answer(tmp_path):
    with Provider([Fault(429), Fault(500), "yes"]) as provider:
        result = Gated(tmp_path, dict.fromkeys(range(10), SOLID)).run(env=provider.env)
    assert (result.code, letters(result, 0), len(provider.requests)) == (0, "EEP", 12)
    assert "GREEN: none of 10 tests" in result.output


@pytest.mark.parametrize(
    ("status", "workers", "most"),
    [
        (503, [], 9),
        pytest.param(401, [], 3, marks=pytest.mark.slow),
        pytest.param(503, ["-n2"], 24, marks=pytest.mark.slow),
    ],
)
def test_an_outage_ends_the_calls_early_as_could_not_tell(tmp_path, status, workers, most):
    project = Gated(tmp_path, dict.fromkeys(range(10), SOLID))
    with Provider([Fault(status)]) as provider:
        result = project.run(*workers, env=provider.env, plugins=["xdist"])
    assert result.code == 3, result.output
    assert "COULD NOT TELL: the provider did not answer 10 tests." in result.output
    assert 3 <= len(provider.requests) <= most
    checked = fb.check(fb.load(result.report, quiet=True), history(dict.fromkeys(range(10), SOLID)))
    assert (checked.verdict, set(checked.tests["kind"])) == ("undecided", {"provider"})


def test_a_failure_cannot_hide_behind_a_skip(tmp_path):
    result = Gated(tmp_path, {"a": SOLID, "b": SOLID}, {"a": "FS", "b": "S"}).run()
    assert result.code == 3
    assert "it failed, and then skipped itself" in result.output.partition("No verdict:")[2]
    assert "Skipped, and so not judged: 1 test." in result.output


def test_a_missing_or_damaged_file_runs_nothing(tmp_path):
    project, file = Gated(tmp_path, {"a": SOLID}, {"a": "P"}), tmp_path / "baseline.json"
    file.write_text(file.read_text()[:200])
    result = project.run()
    assert (result.code, result.cases, f"{file} cannot be read" in result.output) == (4, {}, True)
    file.unlink()
    result = project.run()
    assert (result.code, f"{file}: No such file" in result.output) == (4, True)


def test_warnings_and_a_jobs_own_rates(tmp_path):
    def job(text):
        return history({"a": text}, model=["old"] * 60, started_at=["2020-01-01"] * 60)

    project = Gated(tmp_path, joined(big=job(SOLID), small=job("P F " * 30)), {"a": "FFFFP", "b": "P"})
    output = project.run(env={"MODEL": "new"}).output
    for words in ("stale since 2020-01-15", "made with old, and MODEL is new", "one of: big, small"):
        assert words in output
    assert "With no record on main: 1 test." in output
    assert [project.run(env={"FLAKEBOOK_JOB": name}).code for name in ("big", "small")] == [1, 0]


ODD = """
import unittest, pytest

class TestOuter:
    class TestInner:
        @pytest.mark.parametrize("case", ["a/b.py::c", "é [x]"])
        def test_nested(self, case): ...

class Case(unittest.TestCase):
    def test_unit(self): ...

async def test_waits(): ...
"""


@pytest.mark.parametrize("flags", [[], pytest.param(["--junit-prefix=unit"], marks=pytest.mark.slow)])
def test_every_test_is_found_under_the_id_that_its_report_gave(tmp_path, flags):
    project, flags = (
        Project(tmp_path, plugin=True).write("tests/deep/test_odd.py", ODD),
        [*flags, "--asyncio-mode=auto"],
    )
    fb.baseline(fb.load(project.run(*flags, plugins=["asyncio"]).report, quiet=True)).save(
        tmp_path / "b.json"
    )
    output = project.run("--flakebook-baseline=b.json", *flags, plugins=["asyncio"]).output
    assert "GREEN: none of 4 tests" in output
    assert "no record" not in output


OWN_RULES = """
import pytest

@pytest.mark.k_of_n(k=1, n=2)
def test_vote(): assert False

@pytest.mark.xfail
def test_expected(): assert False

@pytest.mark.xfail(False, reason="elsewhere")
def test_unexpected(): assert False

@pytest.mark.quarantine(reason="r", owner="o", until="2999-01-01")
def test_quarantined(): assert False

@pytest.mark.flaky(reruns=50)
def test_retried(): assert False
"""


def test_markers_keep_their_own_rules_and_retries_give_way(tmp_path):
    project = Gated(tmp_path, {"a": SOLID}, {"a": "P"}).write("test_a.py", OWN_RULES)
    result, new = project.run(plugins=["rerunfailures"]), project.gate.rule("new").red[0]
    assert {name: (case.verdict, len(case.draws)) for name, case in result.cases.items()} == {
        "test_vote": ("failed", 2),
        "test_expected": ("xfailed", 0),
        "test_unexpected": ("failed", new),
        "test_quarantined": ("xfailed", 1),
        "test_retried": ("failed", new),
    }


def test_skipping_one_test_that_main_runs_is_not_green(tmp_path):
    scripts = dict.fromkeys(map(str, range(10)), "P") | {"0": "S"}
    result = Gated(tmp_path, dict.fromkeys(scripts, SOLID), scripts).run()
    assert (result.code, "test_a::test_it[0]: skipped or xfailed: no key" in result.output) == (3, True)
