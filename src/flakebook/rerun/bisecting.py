"""`flakebook bisect` on a git repository: which commits to search, running them, and what was found."""

import difflib
import hashlib
import json
import math
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import pandas as pd

from flakebook import formatting
from flakebook.analysis.runners import pytest_node
from flakebook.analysis.trials import first_attempts
from flakebook.arithmetic import bisect
from flakebook.arithmetic.bisect import Counts, Result
from flakebook.errors import InputError
from flakebook.formatting import count, percent
from flakebook.history import History
from flakebook.ingest.parsing.masking import mask
from flakebook.rerun.git import Repository, scratch_checkout

# The line of commits to search, and the lines inside a merge.


def commits_between(repository: Repository, *, good: str, bad: str) -> list[str]:
    """`good`, then the commits that contain it on the first-parent line of `bad`, oldest first."""
    start, end = repository.commit(good), repository.commit(bad)
    if start == end:
        raise InputError(f"{good} and {bad} are the same commit")
    # A commit that lacks `good` may lack a fix too, and would fail for a reason that is not the one sought.
    descendants = set(repository.git("rev-list", "--ancestry-path", end, f"^{start}", "--").split())
    if not descendants:
        base = _merge_base(repository, start, end)
        hint = (
            "; give the good commit first" if base == end else f"; they part at {base[:12]}" if base else ""
        )
        raise InputError(f"{good} is not an ancestor of {bad}{hint or repository.shallow_hint()}")
    line = repository.git("rev-list", "--first-parent", "--reverse", end, f"^{start}", "--").split()
    return [start, *(commit for commit in line if commit in descendants)]


def parents(repository: Repository, commit: str) -> list[str]:
    return repository.git("rev-parse", f"{commit}^@").split()


def lines_inside_merge(repository: Repository, *, merge: str, last_good: str) -> list[tuple[str, str]]:
    """(good, bad) for each line of commits that a merge adds to `last_good`."""
    sides = [(_merge_base(repository, last_good, parent), parent) for parent in parents(repository, merge)]
    return [(base, parent) for base, parent in sides if base and base != parent]


def _merge_base(repository: Repository, one: str, other: str) -> str:
    with suppress(InputError):
        return repository.git("merge-base", one, other)
    return ""


# What a CI history already says about the failure rate at each end of a search.

# The further a trial is from the range, the likelier that some other change, or the fix, lies between.
_TRIALS_BEFORE, _TRIALS_AFTER = 200, 50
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
    before, after = (
        _failed_on(first, earlier).tail(_TRIALS_BEFORE),
        _failed_on(first, later).head(_TRIALS_AFTER),
    )
    return (int(before.sum()), len(before)), (int(after.sum()), len(after))


def _failed_on(first: pd.DataFrame, commits: list[str]) -> pd.Series:
    """Whether each trial on these commits failed. A history may hold short hashes."""
    names = first["commit"].dropna().unique()
    lengths = {len(name) for name in names if len(name) >= _SHORTEST_HASH}
    known = {commit[:length] for length in lengths for commit in commits}
    return first.loc[first["commit"].isin([name for name in names if name.lower() in known]), "failed"]


def _full_id(history: History, test: str) -> str:
    tests = list(history.rows["test"].unique())
    test = test if test in tests else mask(test, keep_distinct=True)
    matches = [test] if test in tests else [name for name in tests if formatting.split_id(name)[1] == test]
    if not matches and ".py::" in test:  # pytest's own spelling
        matches = [name for name in tests if pytest_node(name) == test]
    if len(matches) == 1:
        return str(matches[0])
    near = matches[:3] or difflib.get_close_matches(test, tests, n=1)
    cause = "more than one test in the history has that name" if matches else "not in the history"
    raise InputError(f"--test {test}: {cause}" + (f"; try {' or '.join(near)}" if near else ""))


# The runs of one search, kept under the git directory so that it can be resumed.

_VERSION = 1
_RESULTS = {"passed": True, "failed": False, "skipped": None}
WORDS = {result: word for word, result in _RESULTS.items()}


class Record:
    """`runs` is every (commit's index, result) so far. The command may hold a secret, so only its hash is kept."""

    def __init__(
        self, repository: Repository, commits: list[str], command: Sequence[str], *, restart: bool = False
    ) -> None:
        key = json.dumps([commits, repository.subfolder.as_posix(), list(command)]).encode()
        self.path = repository.git_dir / "flakebook" / f"bisect-{hashlib.sha256(key).hexdigest()[:16]}.json"
        self.commits = commits
        if restart:
            self.path.unlink(missing_ok=True)
        self.runs = self._read() if self.path.exists() else []

    def add(self, index: int, passed: bool | None) -> None:
        self.runs.append((index, passed))
        self._save()

    @property
    def confirmed(self) -> int:
        """The runs up to the last pass. Those after it may be an outage's."""
        return max((place for place, (_, passed) in enumerate(self.runs, 1) if passed), default=0)

    def drop_unconfirmed(self) -> None:
        del self.runs[self.confirmed :]
        self._save()

    def _save(self) -> None:
        runs = [[self.commits[index], WORDS[passed]] for index, passed in self.runs]
        self.path.parent.mkdir(exist_ok=True)
        # Renamed into place, so that a kill leaves the old record or the new one, never half of either.
        draft = self.path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_text(json.dumps({"version": _VERSION, "runs": runs}), encoding="utf-8")
        draft.replace(self.path)

    def tally(self, indices: range) -> tuple[int, int]:
        """(failures, runs) on these commits, without skips."""
        results = [passed for index, passed in self.runs if index in indices and passed is not None]
        return results.count(False), len(results)

    def _read(self) -> list[tuple[int, bool | None]]:
        indices = {commit: index for index, commit in enumerate(self.commits)}
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] == _VERSION:
                return [(indices[commit], _RESULTS[word]) for commit, word in stored["runs"]]
            cause = "written by another version of flakebook"
        except (ValueError, KeyError, TypeError):
            cause = "damaged"
        raise InputError(f"{self.path}: {cause}; --restart discards it")


# An outage that does not show as the provider's errors, as when the application hides them.
# A bad commit leaves the earlier ones passing, and an outage fails them all.

# Failures in a row that call for a check: during the search, and before a verdict.
LONG_STREAK, LAST_STREAK = 6, 3
_FALSE_ALARM = 0.002
_FEWEST_CONTROL_RUNS, _MOST_CONTROL_RUNS = 5, 30


def failure_streak(record: Record) -> int:
    """The failures since the last pass."""
    return [passed for _, passed in record.runs[record.confirmed :]].count(False)


def control_commit(record: Record) -> int | None:
    """The commit likeliest to pass: the earliest that has, or else the earliest that can run."""
    skipped = {index for index, passed in record.runs if passed is None}
    passing = {index for index, passed in record.runs if passed} - skipped
    return min(passing or set(range(len(record.commits))) - skipped, default=None)


def control_runs_needed(record: Record) -> int:
    """How many failures in a row on the control would be too many for the rate seen before the streak."""
    earlier = [passed for _, passed in record.runs[: record.confirmed] if passed is not None]
    rate = (earlier.count(False) + 1) / (len(earlier) + 2)
    return min(
        max(math.ceil(math.log(_FALSE_ALARM) / math.log(rate)), _FEWEST_CONTROL_RUNS), _MOST_CONTROL_RUNS
    )


# Running a search in a scratch checkout.

_LINES_SHOWN = 10


class Outage(Exception):
    """Every run is failing, and none of them is kept."""


def run_search(
    repository: Repository,
    record: Record,
    command: Sequence[str],
    *,
    confidence: float,
    max_runs: int,
    good: bisect.Counts | None,
    bad: bisect.Counts | None,
    progress: Callable[[str], None],
) -> bisect.Result:
    """Search the record's commits, going on from its runs. Raises `Outage`, and whatever `Checkout.run` does."""
    shown: set[bool | None] = {True}
    with scratch_checkout(repository, lambda _, line: progress(line)) as checkout:

        def probe(index: int) -> bool | None:
            commit = record.commits[index]
            passed = checkout.run(commit, command)
            record.add(index, passed)
            progress(f"run {len(record.runs)} {WORDS[passed]} on {repository.describe(commit)}")
            # One sample of each, so that a missing key or module is noticed before the runs are spent.
            if passed not in shown:
                shown.add(passed)
                for line in checkout.output.strip().splitlines()[-_LINES_SHOWN:]:
                    progress(f"  | {line[:200]}")
            return passed

        def check_for_outage() -> None:
            for _ in range(control_runs_needed(record)):
                if len(record.runs) >= max_runs or (index := control_commit(record)) is None or probe(index):
                    return
            give_up()

        def give_up() -> NoReturn:
            failures = failure_streak(record)
            record.drop_unconfirmed()
            raise Outage(f"the last {count(failures, 'run')} all failed{checkout.last_words}")

        last = len(record.commits) - 1
        while True:
            # One run at a time, so that a streak of failures is checked before it is believed.
            made = len(record.runs)
            most = min(made + 1, max_runs)
            result = bisect.search(last, probe, confidence, most, good, bad, seen=list(record.runs))
            ended = result.status != "undecided" or len(record.runs) == made
            if failure_streak(record) >= (LAST_STREAK if ended else LONG_STREAK):
                made = len(record.runs)
                check_for_outage()
                ended &= len(record.runs) == made
            if ended:
                if result.status != "undecided" and not record.confirmed:
                    give_up()
                return result


# A search's result, in words.

_CANDIDATES_SHOWN = 5


def explain(
    repository: Repository, record: Record, result: Result, command: Sequence[str], *, max_runs: int
) -> list[str]:
    """The verdict, its evidence, and what to do next, as lines."""
    if result.culprit is not None:
        return _found(repository, record, result, result.culprit, command)
    if result.status == "no_change":
        return _no_change(record)
    skipped = len({index for index, passed in record.runs if passed is None})
    if result.runs >= max_runs:
        lines = [f"Undecided: ran out of runs after {result.runs}. A higher --max-runs goes on from here."]
    else:
        lines = [f"Undecided after {count(result.runs, 'run')}: skipped commits hide the answer."]
    if skipped:
        lines.append(f"The command could not run on {count(skipped, 'commit')}.")
    likeliest = list(result.candidates.items())[:_CANDIDATES_SHOWN]
    chances = [(chance, repository.describe(record.commits[index])) for index, chance in likeliest]
    chances.append((max(0, 1 - sum(result.candidates.values())), "no commit changed the rate"))
    lines.append("The likeliest answers, each with its chance of being right:")
    return lines + [f"{percent(chance):>7}  {name}" for chance, name in chances if chance >= 0.01]


def explain_outage(cause: str) -> list[str]:
    return [
        f"Undecided: {cause}",
        "It fails on the good commit too, as in an outage or with a bad key, so those runs were not kept.",
        "Check that the command works in a fresh clone. Then the same command goes on from here.",
    ]


def explain_no_answer(cause: str) -> list[str]:
    return [
        f"Undecided: could not tell, because {cause}.",
        "Those runs were not counted. Once the provider answers, the same command goes on from here.",
        "If only this commit meets the error, as with a retired model, let the command skip it with exit code 125.",
    ]


def _found(
    repository: Repository, record: Record, result: Result, index: int, command: Sequence[str]
) -> list[str]:
    culprit = record.commits[index]
    before, after = record.tally(range(index)), record.tally(range(index, len(record.commits)))
    lines = [
        f"First bad commit: {repository.describe(culprit)}",
        (
            f"The chance that this is the right commit is {percent(result.candidates[index])}, "
            f"after {count(result.runs, 'run')}."
        ),
        (
            f"On earlier commits, {before[0]} of {count(before[1], 'run')} failed. On this one and later ones, "
            f"{after[0]} of {after[1]} did."
        ),
    ]
    if len(parents(repository, culprit)) > 1:
        lines.append("It is a merge.")
        if sides := lines_inside_merge(repository, merge=culprit, last_good=record.commits[index - 1]):
            lines[-1] += " To search inside it:"
            lines += [
                f"  flakebook bisect {good[:12]} {bad[:12]} -- {mask(shlex.join(command))}"
                for good, bad in sides
            ]
            lines.append(
                "If no commit there changed the rate, the fault is in how the merged branches combine."
            )
    return lines


def _no_change(record: Record) -> list[str]:
    failures, runs = record.tally(range(len(record.commits)))
    if failures == 0:
        advice = "The failure did not appear here. Look at what differs in CI, or at the provider."
    else:
        advice = "Look at the provider, the model, or an earlier good commit."
    return [
        f"No commit changed the rate by enough to see: {failures} of {count(runs, 'run')} failed.",
        advice,
    ]
