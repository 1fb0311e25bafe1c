"""What a baseline made from the earlier runs would have done to the later builds, as they were recorded."""

from functools import cache

import pandas as pd

from flakebook.advice import baselines
from flakebook.advice.gate import Gate, record_of
from flakebook.analysis import draws
from flakebook.analysis.runs import until
from flakebook.arithmetic import points, stopping
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.history.table import RESULT, plain

_REAL = ("broken", "worsened", "chronic", "unclear")


def earlier_gate(history: History, order: int) -> Gate | None:
    """The baseline as it was just before that run. None if there was nothing to make one from."""
    try:
        return baselines.baseline(until(history, order))
    except InputError:
        return None


def continued(history: History, gate: Gate, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """Each blocking result of `backtest.later_builds` that the gate, at its accepted rates, would have changed.

    Returns:
        Its `cause`, its chance of `red`, the calls `made` and the mean `calls` under the gate, and the `points` lost.
    """
    rows = rows[rows["blocking"]]
    rows = rows.assign(
        passed=rows["outcome"] == "passed", answered=~rows.index.isin(draws.unanswered(history).index)
    )
    # One draw that passed is the same with the gate as without.
    simple = rows["passed"] & ~rows.duplicated(RESULT, keep=False)
    rows = rows[~simple].sort_values(["trial", "attempt"], kind="stable")
    letters = rows["passed"].map({True: "P", False: "F"}).where(rows["answered"], "E").astype(object)
    found = rows.assign(letter=letters).groupby(RESULT).agg(story=("letter", "sum"), made=("call", "sum"))
    found = plain(found.reset_index()).merge(plain(before[[*RESULT, "cause"]]), how="left")
    found = found.fillna({"cause": "chance"})

    @cache
    def ending(name: str, story: str, cause: str) -> tuple[float, float, int]:
        return _ending(gate, name, story, cause)

    results = found[["test", "job", "story", "cause"]].itertuples(index=False)
    ends = [ending(gate.entry(test, job)["accepted"], story, cause) for test, job, story, cause in results]
    found = found.join(pd.DataFrame(ends, columns=["red", "calls", "points"], dtype=float))
    return found.assign(calls=found["calls"].where(found["made"] > 0, 0))


def _ending(gate: Gate, name: str, story: str, cause: str) -> tuple[float, float, int]:
    """The chance of red, the mean calls and the points lost. The recorded attempts are the first draws."""
    if cause == "incident":  # no record says when the provider came back
        return 1, len(story), 0
    rule = gate.rule_for(name)
    while len(story) > 1 and rule.decide(story[:-1].count("P"), story[:-1].count("F")):
        story = story[:-1]
    a, b = stopping.belief(*record_of(name))
    # A failure that was not chance goes on at the rate that it showed.
    real = cause in _REAL and "F" in story
    rate = story.count("F") / len(story.replace("E", "")) if real else a / (a + b)
    red, more = stopping.outcome(rule, rate, passes=story.count("P"), failures=story.count("F"))
    return (
        float(red),
        len(story) + float(more),
        gate.contents["rules"][name]["points"] * story.lstrip("E").startswith("F"),
    )


def suite_reds(gate: Gate, results: pd.DataFrame) -> pd.DataFrame:
    """The jobs that lost too many points. They count as chance unless the build was red for a real cause anyway."""
    lost = (
        results[results["points"] > 0].groupby(["run", "job"], as_index=False)["points"].agg(["sum", "size"])
    )
    allowed = [gate.suite(job)["accepted"][0] for job in lost["job"]]
    return lost[(lost["size"] >= points.LEAST_TESTS) & (lost["sum"] > allowed)].assign(
        red=1.0, cause="chance"
    )
