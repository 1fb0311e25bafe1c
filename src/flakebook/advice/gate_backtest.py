"""What a baseline made from the earlier runs would have done to the later builds, as they were recorded."""

from typing import Any

import pandas as pd

from flakebook.advice import backtest, baselines
from flakebook.advice.gate import Gate, record_of
from flakebook.analysis import draws
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import until
from flakebook.arithmetic import points, stopping
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.history.table import RESULT, plain

_REAL = ("broken", "worsened", "chronic", "unclear")


@once_per_history
def gated(history: History) -> backtest.Backtest | None:
    """`backtest.backtest` for the gate, at its accepted rates. None if there is nothing to fit or to score."""
    cut = backtest.fitted_runs(history)
    later, rows, before = backtest.later_builds(history, cut)
    try:
        gate = baselines.baseline(until(history, cut))
    except InputError:
        return None
    if later.empty or not rows["call"].any():
        return None
    spent = float(rows["call"].sum())
    # No number of draws helps a test whose retries repeat its first answer, so the plan quarantines it even so.
    steps = backtest.backtest(history).steps.reindex(columns=["step", "test", "obstacle"])
    steps = steps[(steps["step"] == "quarantine") & (steps["obstacle"] == "sticky")]
    rows = rows[rows["blocking"] & ~rows["test"].isin(steps["test"])]
    rows = rows.assign(
        passed=rows["outcome"] == "passed", answered=~rows.index.isin(draws.unanswered(history).index)
    )
    # One draw that passed is the same with the gate as without.
    simple = rows["passed"] & ~rows.duplicated(RESULT, keep=False)
    rows = plain(rows.loc[~simple, [*RESULT, "trial", "attempt", "passed", "answered", "call"]])
    results = (
        rows.sort_values(["trial", "attempt"], kind="stable")
        .assign(
            letter=lambda own: (
                own["passed"].map({True: "P", False: "F"}).where(own["answered"], "E").astype("str")
            )
        )
        .groupby(RESULT, as_index=False)
        .agg(story=("letter", "sum"), call=("call", "any"))
        .merge(before[[*RESULT, "cause"]], how="left")
        .fillna({"cause": "chance"})
    )
    ends = [_continued(gate, result) for result in results.to_dict("records")]
    results = results.join(pd.DataFrame(ends, columns=["red", "calls", "points"], dtype=float))
    calls = spent - rows["call"].sum() + results.loc[results["call"], "calls"].sum()
    now = pd.concat([results, _suite_reds(gate, results)])
    return backtest.compared(steps, len(later), before, now, (spent, calls))


def _continued(gate: Gate, result: dict[Any, Any]) -> tuple[float, float, int]:
    """The chance of red, the mean calls and the points lost. The recorded attempts are the first draws."""
    name = gate.entry(result["test"], result["job"])["accepted"]
    rule, story = gate.rule(result["test"], job=result["job"], main=True), result["story"]
    while len(story) > 1 and rule.decide(story[:-1].count("P"), story[:-1].count("F")):
        story = story[:-1]
    a, b = stopping.belief(*record_of(name))
    # A failure that was not chance goes on at the rate that it showed.
    real = result["cause"] in _REAL and "F" in story
    rate = story.count("F") / len(story.replace("E", "")) if real else a / (a + b)
    red, more = stopping.outcome(rule, rate, passes=story.count("P"), failures=story.count("F"))
    return (
        float(red),
        len(story) + float(more),
        gate.contents["rules"][name]["points"] * story.lstrip("E").startswith("F"),
    )


def _suite_reds(gate: Gate, results: pd.DataFrame) -> pd.DataFrame:
    """The jobs that lost too many points. They count as chance unless the build was red for a real cause anyway."""
    lost = (
        results[results["points"] > 0].groupby(["run", "job"], as_index=False)["points"].agg(["sum", "size"])
    )
    allowed = [gate.suite(job)["accepted"][0] for job in lost["job"]]
    return lost[(lost["size"] >= points.LEAST_TESTS) & (lost["sum"] > allowed)].assign(
        red=1.0, cause="chance"
    )
