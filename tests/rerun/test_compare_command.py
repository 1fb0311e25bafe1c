"""`flakebook compare`, on counts and on a real repository."""

import random
import subprocess
import sys

import pytest
from support.command import flakebook
from support.repository import Repo

from flakebook import cli

LOGGED = 'cat side >> "$LOG"; '


@pytest.fixture
def compare(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["flakebook", "compare", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def git(*arguments):
    identity = ["-c", "user.name=Team", "-c", "user.email=team@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A repository whose file `side` holds b at the tag `old`, and h at `new` and at the empty commit after it."""
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    monkeypatch.setattr("flakebook.rerun.comparing.comparison.random", random.Random(1))
    git("init")
    for tag, side in [("old", "b"), ("new", "h")]:
        (tmp_path / "repo/side").write_text(side)
        git("add", ".")
        git("commit", "-m", "Ask @team | <b>now</b>")
        git("tag", tag)
    git("commit", "--allow-empty", "-m", "Nothing")
    return tmp_path / "log"


@pytest.mark.parametrize(
    ("base", "head", "code", "text"),
    [
        ("0/20", "20/20", 1, "**Regression.**"),
        ("30/300", "30/300", 0, "**No regression.** The failure rate has not risen by 15 percentage points"),
        ("1/20", "8/20", 3, "more runs of each commit"),
        ("0/0", "1/1", 3, "| base | 0 of 0 | – |"),
        ("50/50", "49/50", 0, "never passed on base"),
    ],
)
def test_counts(compare, base, head, code, text):
    result = compare("--base", base, "--head", head)
    assert result[0] == code
    assert text in result[1]


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--base 1/20",
        "--base 21/20 --head 1/2",
        "--base 5% --head 1/2",
        "--base 1/2 --head 1/2 --margin 15",
        "--base 1/2 --head 1/2 --risk nan",
        "old new",
        "old nowhere -- true",
        "old new --max-runs 1 -- true",
        "old new -- no-such-program",
    ],
)
def test_bad_input_gets_one_line(compare, log, line):
    code, out, err = compare(*line.split())
    assert (code, out, len(err.splitlines())) == (2, "", 1)


@pytest.mark.slow
def test_a_regression_is_found_and_the_working_tree_is_left_alone(log):
    (log.parent / "repo/side").write_text("unsaved")
    done = flakebook("compare", "old", "new", "--", "grep", "-q", "b", "side")
    assert done.returncode == 1
    assert r"Ask @team \| <b>now</b>` | 4 of 4 |" in done.stdout
    assert "uncommitted" in done.stderr
    assert (log.parent / "repo/side").read_text() == "unsaved"
    assert len(git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_pairs_run_in_random_order_up_to_the_cap_and_can_be_carried_on(compare, log):
    code, out, _ = compare("old", "new", "--max-runs", "25", "--", "sh", "-c", LOGGED)
    order = log.read_text()
    assert (code, len(order)) == (3, 24)
    assert {order[i : i + 2] for i in range(0, 24, 2)} == {"bh", "hb"}
    assert "--base 0/12 --head 0/12" in out
    code, out, _ = compare("old", "new", "--base", "0/12", "--head", "0/12", "--", "sh", "-c", LOGGED)
    assert code == 0
    assert f"0 of {len(log.read_text()) // 2} " in out


def test_identical_trees_run_nothing(compare, log):
    code, out, _ = compare("new", "HEAD", "--", "sh", "-c", LOGGED)
    assert (code, log.exists()) == (0, False)
    assert "identical trees" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "code", "text"),
    [
        ("grep -q b side || exit 125", 2, "cannot run on"),
        ('[ $(wc -c < "$LOG") -eq 3 ] && exit 125; grep -q b side', 1, "Dropped 1 pair"),
        ('[ $(wc -c < "$LOG") -le 4 ] || exit 125', 3, "--base 0/2 --head 0/2` before"),
        ("echo no key; exit 1", 2, "never passed on either commit, in 10 runs of each: no key"),
    ],
)
def test_a_command_that_cannot_run_is_no_evidence(compare, log, script, code, text):
    result = compare("old", "new", "--", "sh", "-c", LOGGED + script)
    assert result[0] == code
    assert text in result[1] + result[2]


def test_an_interruption_keeps_the_counts(compare, log, monkeypatch):
    def interrupted(*_, **__):
        yield False, True
        raise KeyboardInterrupt

    monkeypatch.setattr("flakebook.rerun.comparing.comparison.rerun_pairs", interrupted)
    code, out, _ = compare("old", "new", "--", "true")
    assert code == 3
    assert "--base 0/1 --head 1/1" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "--base 50/50 --head 50/50",
        "--margin 0.4 HEAD~1 HEAD -- false",
        "--margin 0.9 --max-runs 16 HEAD~1 HEAD -- false",
        "--margin 0.4 --base 0/4 --head 0/4 HEAD~1 HEAD -- false",
    ],
)
def test_a_command_that_never_passed_is_not_cleared(tmp_path, line):
    repo = Repo(tmp_path / "never")
    for step in "ab":
        repo.commit(step, {"prompt": step})
    done = flakebook("compare", *line.split(), cwd=repo.root)
    assert (done.returncode, done.stdout) == (2, "")
    assert "never passed on either commit" in done.stderr
