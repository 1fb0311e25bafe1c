"""A search's result, in words."""

import shlex
from collections.abc import Sequence

from flakebook.arithmetic.bisect import Result
from flakebook.formatting import count, percent
from flakebook.rerun.bisecting import commits
from flakebook.rerun.bisecting.record import Record
from flakebook.rerun.git import Repository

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
    return lines + [f"{percent(chance):>7}  {name}" for chance, name in chances if chance >= 0.01]


def outage(cause: str) -> list[str]:
    return [
        f"Undecided: {cause}",
        "It fails on the good commit too, as in an outage or with a bad key, so those runs were not kept.",
        "Check that the command works in a fresh clone. Then the same command goes on from here.",
    ]


def _found(
    repository: Repository, record: Record, result: Result, index: int, command: Sequence[str]
) -> list[str]:
    culprit = record.commits[index]
    before, after = record.tally(range(index)), record.tally(range(index, len(record.commits)))
    lines = [
        f"First bad commit: {repository.describe(culprit)}",
        f"Probability {percent(result.candidates[index])}, after {count(result.runs, 'run')}. "
        f"Before it, {before[0]} of {before[1]} failed; from it on, {after[0]} of {after[1]}.",
    ]
    if len(commits.parents(repository, culprit)) > 1:
        lines.append("It is a merge.")
        if sides := commits.inside(repository, merge=culprit, last_good=record.commits[index - 1]):
            lines[-1] += " To search inside it:"
            lines += [
                f"  flakebook bisect {good[:12]} {bad[:12]} -- {shlex.join(command)}" for good, bad in sides
            ]
            lines.append("If no commit there changed the rate, the fault is in how the sides combine.")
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
        "If your package is installed in editable mode, check that the command imports each commit's own code.",
    ]
