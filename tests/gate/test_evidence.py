"""Green needs evidence: enough passes, every model test run, and nothing else wrong."""

import pytest
from support import first_is_quick
from support.command import flakebook
from support.repository import ISOLATED, Repo
from support.team import Team, other_plugins

ASKS = "def test_it(): assert ask('m') == 'yes'"
CASES = "@pytest.mark.parametrize('n', range(3))\ndef test_it(n): assert ask('m') == 'yes'"


def replies(letters):
    return [{"P": "yes", "F": "no"}[letter] for letter in letters]


@pytest.mark.slow
@pytest.mark.parametrize("watch", [True, False])
@pytest.mark.parametrize(("letters", "codes"), [("FFFFFPF", {1}), ("PF", {1}), ("FFF" + "PF" * 20, {1, 3})])
def test_one_pass_does_not_clear_a_new_test(team, letters, codes, watch):
    project = team("").write(
        "test_units.py", "import pytest\n@pytest.mark.parametrize('n', range(300))\ndef test_u(n): ..."
    )
    result = project.learn(watch=watch).tests(ASKS).answers(m=replies(letters)).build()
    assert result.code in codes
    assert "it has no record on main" in result.output


@pytest.mark.slow
def test_a_sound_new_test_is_cleared_by_a_few_passes(team):
    result = team("").learn().tests(ASKS).build()
    assert (result.code, len(result["test_it"].draws)) == (0, 4)


def test_running_out_of_draws_is_no_pass(team):
    result = team(ASKS).learn(watch=False).answers(m=replies("FF" + "PPF" * 20)).build()
    assert (result.code, len(result["test_it"].draws)) == (3, 30)
    assert (
        "failed 11 of 30; on main it has not failed in 20 draws; that is too many failures" in result.output
    )


LOSSES = {
    "skipped": (f"@pytest.mark.skip(reason='RUN_LIVE is not set')\n{CASES}", "RUN_LIVE is not set"),
    "xfail marker": (f"@pytest.mark.xfail(reason='later')\n{CASES}".replace("yes", "no"), "later"),
    "xfail call": (CASES.replace("assert", "pytest.xfail('no key'); assert"), "no key"),
    "module skipped": (f"pytest.importorskip('no_such_sdk')\n{CASES}", "no_such_sdk"),
    "data set emptied": (CASES.replace("range(3)", "[]"), "not in this run"),
    "deleted": ("", "not in this run"),
}


@pytest.mark.parametrize("watch", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("how", first_is_quick(LOSSES))
def test_model_tests_that_gave_no_result_are_named(team, how, watch):
    source, why = LOSSES[how]
    project = team(CASES).learn(watch=watch).tests(source)
    result = project.build()
    assert (result.code, result.checked.missing) == (3, [f"test_a::test_it[{n}]" for n in range(3)])
    assert "COULD NOT TELL: 3 tests that main runs gave no result here." in result.output
    assert why in result.output.partition("test_a::test_it[2]: ")[2]
    assert project.write("flakebook.toml", 'retired = ["test_a.py::test_it"]').build().code == 0


@pytest.mark.slow
def test_the_line_that_it_offers_retires_the_test(team):
    project = team(ASKS).learn().tests("")
    line = next(line for line in project.build().output.splitlines() if "retired = " in line)
    assert project.write("flakebook.toml", line).build().code == 0
    result = project.write("flakebook.toml", "retierd = []").build(agree=False)
    assert (
        result.code,
        "flakebook.toml cannot be read: there is no setting called 'retierd'" in result.output,
    ) == (4, True)


@pytest.mark.slow
def test_a_unit_test_may_be_skipped_or_deleted(team):
    project = team(ASKS).learn()
    assert (
        project.write("test_units.py", "import pytest\n@pytest.mark.skip\ndef test_unit(): ...").build().code
        == 0
    )


@pytest.mark.slow
def test_a_test_put_in_quarantine_is_not_missed(team):
    marker = "@pytest.mark.quarantine(reason='r', owner='o', until='2999-01-01')\n"
    assert team(ASKS).learn().tests(marker + ASKS).answers(m="no").build().code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "args",
    [
        ["-k", "unit"],
        ["test_units.py"],
        ["--ignore=test_a.py"],
        ["test_a.py::test_it[1]"],
        ["--deselect=test_a.py::test_it[0]"],
        ["-k", "unit", "-n2"],
    ],
)
def test_a_subset_is_judged_alone_by_both(team, args):
    result = team(CASES).learn().build(*args, plugins=["xdist"])
    assert (result.code, "left out here on purpose" in result.output) == (0, True)


@pytest.mark.slow
def test_a_subset_still_misses_what_it_asked_for(team):
    assert (
        team(CASES)
        .learn()
        .tests(LOSSES["data set emptied"][0] + "\ndef test_b(): ...")
        .build("test_a.py")
        .code
        == 3
    )


@pytest.mark.slow
@pytest.mark.parametrize("watch", [True, False])
@pytest.mark.parametrize(
    ("said", "code"),
    [("'yes'.lower() == 'oui'", 0), ("None.lower() == 'oui'", 1), ("'yes' == 'ja'", 1), ("1 == 2", 1)],
)
def test_mains_failure_excuses_only_the_same_one(team, said, code, watch):
    project = team("def test_it(): assert 'yes'.lower() == 'oui'").learn(watch=watch)
    result = project.tests(f"def test_it(): assert {said}").build()
    assert (result.code, "but this failure is different" in result.output) == (code, bool(code))
    assert project.build(on="main").code == 1


def test_a_models_reply_may_differ_but_a_new_crash_may_not(team):
    project = team(ASKS).answers(m="no").learn()
    assert project.answers(m="never").build().code == 0
    result = project.tests(ASKS.replace("ask('m')", "ask('m').label")).build()
    assert (result.code, "Last: AttributeError: 'str' object has no attribute 'label'" in result.output) == (
        1,
        True,
    )
    assert "main fails it too, with AssertionError" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("runs", [1, 20])
@pytest.mark.parametrize("source", [ASKS, "import os\ndef test_it(): assert os.environ['SAID'] == 'yes'"])
def test_the_run_that_shows_a_fix_ends_the_excuse(team, source, runs):
    project, broken = team(source).answers(m="no"), {"SAID": "no"}
    project.learn(env=broken, runs=runs)
    assert project.build(env=broken).code == 0
    fixed = project.answers(m="yes").build(on="main", env={"SAID": "yes"})
    assert (fixed.code, "worse" in project.keep(fixed).gate.entry("test_a::test_it")) == (0, False)
    assert project.answers(m="no").build(env=broken).code == 1


@pytest.mark.slow
def test_a_run_that_is_cut_short_is_not_green(team):
    result = (
        team(ASKS).learn().write("test_b.py", "import pytest\ndef test_b(): pytest.exit('enough', 0)").build()
    )
    assert (result.code, "COULD NOT TELL: the run did not finish" in result.output) == (3, True)


@pytest.mark.slow
def test_nor_is_one_that_another_plugin_fails_as_it_ends(team):
    project = (
        team(ASKS).learn().write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    )
    result = project.build(agree=False)
    assert (result.code, "GREEN" in result.output, "RED: pytest failed the run" in result.output) == (
        1,
        False,
        True,
    )


@pytest.mark.slow
def test_nor_one_with_too_little_coverage(team):
    project = team(ASKS).learn().write("unused.py", "def f():\n    return 1")
    result = project.build(
        "--cov=.", "--cov-fail-under=100", plugins=["pytest_cov.plugin"], env={"PYTHONPATH": other_plugins()}
    )
    assert (result.code, "GREEN" in result.output) == (1, False)


@pytest.mark.slow
def test_a_lost_vote_and_a_broken_teardown_are_red_for_both(team):
    project = team(f"@pytest.mark.k_of_n(k=2, n=2)\n{ASKS}").learn()
    assert project.answers(m=replies("PFP")).build().code == 1
    assert (
        project.answers(m="yes")
        .tests(f"@pytest.fixture(autouse=True)\ndef f():\n    yield\n    1 / 0\n{ASKS}")
        .build()
        .code
        == 1
    )


@pytest.mark.slow
def test_the_command_judges_by_the_file_that_the_run_used(team):
    project = team(ASKS).learn()
    project.runs[0].to_csv(project.folder / "main.csv", index=False)
    flakebook("baseline", "main.csv", "--chance-red=0.5", "-o", "baseline.json", cwd=project.folder)
    result = project.answers(m="no").build("-k", "test_it", agree=False)
    (project.folder / "reports" / "run.json").write_text('{"branch": "pr"}')
    for flags in (["--baseline=baseline.json"], ["--history=main.csv"], []):
        done = flakebook("check", "reports", *flags, cwd=project.folder)
        assert (done.returncode, result.code, "counts as main" in done.stderr) == (1, 1, False)
        assert "assert 'no' == 'yes'" in done.stdout and "Warning" not in done.stdout
    done = flakebook("check", "reports", "--chance-red=0.01", cwd=project.folder)
    assert (done.returncode, "was made with 0.5" in done.stderr) == (2, True)


CHECKOUTS = {
    "main": ([], "main", "its commit is on origin/main"),
    "detached at main": ([["checkout", "--detach"]], "main", "its commit is on origin/main"),
    "a branch": ([["switch", "-c", "pr"]], "a change", "it is on the branch pr"),
    "detached at a merge": (
        [["checkout", "--detach"], ["commit", "--allow-empty", "-mx"]],
        "a change",
        "no branch was found",
    ),
    "merged into a local main": (
        [["commit", "--allow-empty", "-mx"]],
        "a change",
        "commits here that are not on any remote's main",
    ),
    "edited": ([["rm", "-q", "README"]], "a change", "files have been edited"),
    "ahead of origin": (
        [["remote", "add", "origin", "."], ["commit", "--allow-empty", "-mx"]],
        "a change",
        "commits here that are not on origin's main",
    ),
    "origin never fetched": (
        [["remote", "add", "origin", "."], ["update-ref", "-d", "refs/remotes/origin/main"]],
        "a change",
        "origin's main has not been fetched",
    ),
    "no remote": ([["update-ref", "-d", "refs/remotes/origin/main"]], "main", "its commit is on main"),
}


@pytest.mark.slow
@pytest.mark.parametrize("how", CHECKOUTS)
def test_a_build_is_mains_only_if_git_shows_it(tmp_path, team, how):
    steps, whose, because = CHECKOUTS[how]
    repo = Repo(tmp_path / "repo")
    repo.git("update-ref", "refs/remotes/origin/main", repo.commit("First", {"README": ""}))
    for step in steps:
        repo.git(*step)
    project = Team(repo.root, team("").provider, "def test_it(): assert False").learn(runs=2)
    result = project.build(env=ISOLATED | {"FLAKEBOOK_ON": "", "GITHUB_REF_NAME": "main"})
    assert (result.code, f"This is {whose}, because" in result.output) == (int(whose == "main"), True)
    assert because in result.output
    assert ("never accepted" in result.output) == (whose == "main")
