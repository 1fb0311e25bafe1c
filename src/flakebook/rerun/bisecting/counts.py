"""What a CI history already says about the failure rate at each end of a search."""

import difflib

import pandas as pd

from flakebook import formatting
from flakebook.analysis.trials import first_attempts
from flakebook.arithmetic.bisect import Counts
from flakebook.display.commands import pytest_node
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.rerun.git import Repository

# The further a trial is from the range, the likelier that some other change, or the fix, lies between.
_BEFORE, _AFTER = 200, 50
_SHORTEST_HASH = 7


def before_and_after(
    history: History, test: str, repository: Repository, *, good: str, bad: str
) -> tuple[Counts, Counts]:
    """(failures, trials) up to `good`, and from `bad` on. Commits between may be on either side, so none counts."""
    first = first_attempts(history)
    # Unlike a flake rate, this keeps the failures of a branch that broke the test: they are what is being sought.
    first = first[(first["test"] == _full_id(history, test)) & ~first["in_incident"]]
    earlier = repository.git("rev-list", good, "--").split()
    later = [bad, *repository.git("rev-list", "--ancestry-path", "--all", f"^{bad}", "--").split()]
    before, after = _failed_on(first, earlier).tail(_BEFORE), _failed_on(first, later).head(_AFTER)
    return (int(before.sum()), len(before)), (int(after.sum()), len(after))


def _failed_on(first: pd.DataFrame, commits: list[str]) -> pd.Series:
    """Whether each trial on these commits failed. A history may hold short hashes."""
    names = first["commit"].dropna().unique()
    lengths = {len(name) for name in names if len(name) >= _SHORTEST_HASH}
    known = {commit[:length] for length in lengths for commit in commits}
    return first.loc[first["commit"].isin([name for name in names if name.lower() in known]), "failed"]


def _full_id(history: History, test: str) -> str:
    tests = list(history.rows["test"].unique())
    matches = [test] if test in tests else [name for name in tests if formatting.split_id(name)[1] == test]
    if not matches and ".py::" in test:  # pytest's own spelling
        matches = [name for name in tests if pytest_node(name) == test]
    if len(matches) == 1:
        return str(matches[0])
    near = matches[:3] or difflib.get_close_matches(test, tests, n=1)
    cause = "more than one test in the history has that name" if matches else "not in the history"
    raise InputError(f"--test {test}: {cause}" + (f"; try {' or '.join(near)}" if near else ""))
