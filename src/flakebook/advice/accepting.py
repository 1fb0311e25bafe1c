"""The rate that main answers to. It follows an improvement by itself, and a worsening only when someone accepts it."""

import re
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches

import pandas as pd

from flakebook.advice.gate import NEW, Gate, Record, record_of
from flakebook.arithmetic import records, stopping
from flakebook.errors import InputError
from flakebook.ingest.parsing.pytest_results import identify

_MOVED, _WORSE = 2.0, 5.0  # gains in log-likelihood: about 2 and 3 standard errors


def chosen(names: Iterable[str], tests: Collection[str]) -> set[str]:
    """The tests that `--accept` names: by the table's id, by pytest's, or by a pattern in which only * is special."""
    found = set()
    for name in names:
        pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.DOTALL)
        matches = {name, identify(name)}.intersection(tests) or set(filter(pattern.fullmatch, tests))
        if not matches:
            nearest = get_close_matches(name, tests, n=1, cutoff=0)[0]
            raise InputError(f"cannot accept {name!r}: main has no such test; the nearest is {nearest!r}")
        found |= matches
    return found


def carried(
    before: Record,
    *,
    on_purpose: bool,
    usual: Record,
    now: Record,
    worse: bool,
    judged: Callable[[Record], bool],
) -> Record:
    """The accepted record after a refresh. (0, 0) is none, which holds a test to a new one's rate."""
    if not before[1]:
        return usual if judged(usual) else before
    if before != now and records.rise(before, now) <= -_MOVED and (judged(now) or on_purpose):
        return now
    # A short record may grow, and may shed runs that have turned out to be the start of a regression.
    fuller = now if on_purpose else usual
    may_move = before[1] < stopping.WORTH and (fuller[1] > before[1] or (worse and not on_purpose))
    return (
        fuller
        if may_move and records.rise(before, fuller) < _MOVED and (on_purpose or judged(fuller))
        else before
    )


def is_worse(gate: Gate, test: str, job: str | None = None) -> bool:
    """Whether main now fails this test clearly more than was accepted, and not just as part of a drop in the suite."""
    entry = gate.entry(test, job)
    if (
        entry["accepted"] == entry["now"]
        or "estimated" in entry
        or not gate.rule(test, job=job, main=True).red
    ):
        return False
    hopeless = not gate.rule(test, job=job).red
    return hopeless or records.rise(record_of(entry["accepted"]), record_of(entry["now"])) >= _WORSE


def worse_than_accepted(gate: Gate) -> pd.DataFrame:
    """The rows of `gate.tests` for which main's own build is liable to be red."""
    found = gate.tests
    return found.loc[
        [is_worse(gate, test, job) for test, job in zip(found["test"], found["job"], strict=True)]
    ]


def failures_a_run(gate: Gate) -> tuple[float, float]:
    """The first draws expected to fail in a run, as accepted and now, among tests that have not worsened alone."""
    found = gate.tests.drop(worse_than_accepted(gate).index).query(f"accepted != '{NEW}'")
    accepted, now = (sum(f / n for f, n in map(record_of, found[side])) for side in ("accepted", "now"))
    return accepted, now
