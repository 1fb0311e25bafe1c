"""Builds that chance turned red: how many, how many were to be expected, and which tests did it."""

import numpy as np
import pandas as pd

from flakebook.analysis import builds, ranking
from flakebook.arithmetic import rates
from flakebook.history import History
from flakebook.history.table import plain


def judged(history: History, *, last: int | None = None) -> pd.DataFrame:
    """The `last` builds that the budget counts, with `red` by chance. One lost to an incident proves nothing."""
    found = builds.outcomes(history).query("cause != 'incident'")
    return found.assign(red=found["cause"] == "chance").tail(len(found) if last is None else last)


def red_rate(some: pd.DataFrame) -> dict[str, float]:
    """For rows of `judged`: `runs`, `reds`, their ratio `rate`, and its 95% interval `low` to `high`."""
    total, red = len(some), int(some["red"].sum())
    low, high = rates.interval(failures=red, trials=total)
    rate = red / total if total else np.nan
    return {"runs": total, "reds": red, "rate": rate, "low": float(low), "high": float(high)}


def worsened_reds(history: History) -> int:
    """How many of the builds that chance turned red had a failure of a worsened test, since it worsened."""
    results, ranked = _chances(history), ranking.rank(history).query("status == 'worsened'")
    since = ranking.basis(history).loc[ranked["test"], "since"]
    red = plain(results[results["chance"]])
    return int(red.loc[red["order"] >= red["test"].map(since).astype(float), "order"].nunique())


def forecast(history: History, *, periods: int = 6, least: int = 20) -> pd.DataFrame:
    """Cut the history into periods of `least` runs or more, and predict each from the runs before it alone.

    A test's rate is the share of its blocking verdicts that failed, so retries and votes count as they really
    worked. It applies once for each job in which the test could block, which covers quarantine and doubled jobs.

    Returns:
        For each period but the first: its `first` and `last` run, counting from 1, `predicted`, and `red_rate`'s.
    """
    counted, results = judged(history), _chances(history)
    count = max(1, min(periods, len(counted) // least))
    found = []
    for places in np.array_split(np.arange(len(counted)), count)[1:]:
        period = counted.iloc[places]
        start, end = period["order"].iloc[[0, -1]]
        before = results[results["order"] < start].groupby("test")["chance"].mean()
        now = results[results["order"].between(start, end)]
        passes = 1 - now["test"].map(before).astype(float).fillna(0)
        predicted = (1 - passes.groupby(now["order"]).prod()).sum() / len(period)
        found.append({"first": start + 1, "last": end + 1, "predicted": predicted} | red_rate(period))
    return pd.DataFrame(found, columns=["first", "last", "predicted", "runs", "reds", "rate", "low", "high"])


def spenders(history: History, *, last: int | None = None) -> pd.DataFrame:
    """The tests behind the chance reds of the `last` judged builds, worst first.

    Returns:
        `test`; `reds`, the builds that it failed; `rate`, their share of all those builds, with its interval `low` to
        `high`; and `alone`, those in which no other test failed by chance, which a fix would have saved.
    """
    counted, results = judged(history, last=last), _chances(history)
    red = results[results["chance"] & results["order"].isin(counted["order"])]
    red = red.drop_duplicates(["order", "test"])
    red = red.assign(alone=~red["order"].duplicated(keep=False))
    found = red.groupby("test").agg(reds=("order", "size"), alone=("alone", "sum"))
    low, high = rates.interval(failures=found["reds"], trials=len(counted))
    found = found.assign(rate=found["reds"] / len(counted), low=low, high=high)
    return plain(found.sort_values(["reds", "alone"], ascending=False, kind="stable").reset_index())


def _chances(history: History) -> pd.DataFrame:
    """The results that only chance could have failed."""
    results = builds.results_per_run(history)
    return results[~results["broken"] & results["order"].isin(judged(history)["order"])]
