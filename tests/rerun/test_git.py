import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.repository import Repo

from flakebook import InputError
from flakebook.rerun.git import Repository, scratch_checkout


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "my desk")
    repo.commit("Begin", {".gitignore": ".venv\n__pycache__\n"})
    repo.commit("Good", {"app/desk.py": "OK = 1\n"})
    repo.commit("Bad", {"app/desk.py": "OK = 0\n"})
    return repo


def results(folder, command, commits=("HEAD~1", "HEAD")):
    with scratch_checkout(Repository(folder)) as checkout:
        return [checkout.run(commit, command) for commit in commits]


def test_names(repo, tmp_path):
    repository = Repository(repo.root)
    repo.git("tag", "-a", "v1", "-m", "v1", "HEAD~1")
    assert repository.commit("v1") == repository.commit(":/Good") == repo.git("rev-parse", "HEAD~1")
    repo.commit("Empty")
    assert repository.tree("HEAD") == repository.tree("HEAD~1") != repository.tree("v1")
    for name in ("nope", "--all", "", "^HEAD", "HEAD^{tree}", "v1..HEAD", "0" * 40):
        with pytest.raises(InputError, match="not a commit"):
            repository.commit(name)
    with pytest.raises(InputError, match="not a git repository"):
        Repository(tmp_path)


def test_the_users_checkout_is_left_alone(repo, monkeypatch):
    repo.write({"app/desk.py": "staged"})
    repo.git("add", ".")
    hook = f"#!/bin/sh\ntouch '{repo.root}/hooked'\n"
    hooks = {f".git/hooks/{name}": hook for name in ("post-checkout", "reference-transaction")}
    repo.write({"app/desk.py": "unstaged", "notes": "untracked"} | hooks)
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))

    def everything():
        return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}

    before = everything()
    assert Repository(repo.root).has_uncommitted_changes()
    assert (
        results(repo.root / "app", ["sh", "-c", "grep 1 desk.py && rm desk.py"], ["@~", "@~"]) == [True] * 2
    )
    assert everything() == before


def test_an_untracked_script_tests_each_commits_own_code(repo):
    repo.write({"app/check.py": "import desk\nassert desk.OK\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    for script in ("check.py", str(repo.root / "app/check.py")):
        found = results(repo.root / "app", ["../.venv/bin/python", script], ["@~", "@", "@~", "@~2"])
        assert found == [True, False, True, None]
    assert results(repo.root, [".venv/bin/python", "-c", "import sys; assert '.venv' in sys.prefix"])[0]


def test_a_script_that_is_newer_than_the_commit_or_outside_the_repository(repo):
    script = "#!/bin/sh\ngrep 1 app/desk.py\n"
    repo.commit("Add a check", {"check": script, "../outside": script})
    for name in ("./check", "../outside"):
        assert results(repo.root, [name], ["@~2", "@"]) == [True, False]


def test_exit_codes(repo):
    with scratch_checkout(Repository(repo.root)) as checkout:
        found = [checkout.run("HEAD", ["sh", "-c", f"echo hi; exit {code}"]) for code in (0, 1, 124, 125)]
        assert (found, checkout.output) == ([True, False, False, None], "hi\n")
        for command, error in [
            (["sh", "-c", "exit 128"], "asked to stop"),
            (["sh", "-c", "kill $$"], "signal 15"),
            (["sh", "-c", "./absent"], "could not be started"),
            (["./absent"], "absent: could not be started"),
            ([], "no command"),
        ]:
            with pytest.raises(InputError, match=error):
                checkout.run("HEAD", command)
    assert not checkout.root.parent.exists()


@pytest.mark.slow
@pytest.mark.parametrize("rebooted", [False, True])
def test_a_killed_runs_checkout_is_removed_and_a_live_one_is_not(repo, rebooted):
    dies = "from flakebook.rerun.git import *\n"
    dies += "with scratch_checkout(Repository()) as c: print(c.root, flush=True); os._exit(1)"
    done = subprocess.run(
        [sys.executable, "-c", dies], cwd=repo.root, capture_output=True, text=True, check=False
    )
    left = Path(done.stdout.strip()).parent
    assert str(left) in repo.git("worktree", "list")
    if rebooted:
        shutil.rmtree(left)
    with scratch_checkout(Repository(repo.root)) as live:
        assert results(repo.root, ["true"]) == [True, True]
        assert live.run("HEAD", ["true"])
    assert not left.exists()
    assert len(repo.git("worktree", "list").splitlines()) == 1
