"""Builds that chance turned red: how many, how many were to be expected, and which tests did it."""

import numpy as np
import pandas as pd

from flakebook.analysis import ranking
from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, reds, run_order, runs
from flakebook.analysis.trials import among, first_attempts
from flakebook.arithmetic import rates
from flakebook.history import History
from flakebook.table import RAN, RESULT, plain

_STREAK, _TOO_UNLIKELY = 3, 0.01


@once_per_history
def builds(history: History) -> pd.DataFrame:
    """The rows of `runs` in which a blocking test ran, with `cause`: green, chance, broken or incident.

    A run with several causes gets the first of incident, chance and broken. So a broken test cannot hide a flake.
    """
    results, found = results_per_run(history), runs(history)
    found = found[found["run"].isin(_blocking(history)["run"].unique()) | found["run"].isin(results["run"])]
    causes = ["incident", "chance", "broken"]
    hit = [found["order"].isin(results.loc[results[cause], "order"]) for cause in causes]
    return found.assign(cause=np.select(hit, causes, "green"))


def judged(history: History, *, last: int | None = None) -> pd.DataFrame:
    """The `last` builds that the budget counts, with `red` by chance. One lost to an incident proves nothing."""
    found = builds(history).query("cause != 'incident'")
    return found.assign(red=found["cause"] == "chance").tail(len(found) if last is None else last)


def red_rate(some: pd.DataFrame) -> dict[str, float]:
    """For rows of `judged`: `runs`, `reds`, their ratio `rate`, and its 95% interval `low` to `high`."""
    total, red = len(some), int(some["red"].sum())
    low, high = rates.interval(failures=red, trials=total)
    rate = red / total if total else np.nan
    return {"runs": total, "reds": red, "rate": rate, "low": float(low), "high": float(high)}


def bought(history: History) -> pd.Series:
    """For each green build, whether a blocking test needed a retry to pass."""
    first, found = first_attempts(history), builds(history)
    green = found.loc[found["cause"] == "green", "run"]
    return green.isin(first.loc[first["recovered"] & first["blocking"], "run"])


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


def doubled(history: History) -> pd.DataFrame:
    """Where a `job` repeated blocking tests that the run's job `repeats` also ran: `run`, and how many `tests`.

    Shards share no tests, so they never appear. The legs of a matrix do.
    """
    ran = _blocking(history).dropna(subset="job").drop_duplicates()
    ran = ran[ran.duplicated(["run", "test"], keep=False)]
    # The job seen most often is taken for the original.
    ran = ran.assign(seen=-ran.groupby("job")["run"].transform("nunique")).sort_values(["seen", "job"])
    ran["repeats"] = ran.groupby(["run", "test"])["job"].transform("first")
    again = ran[ran.duplicated(["run", "test"])]
    return plain(again.groupby(["job", "repeats", "run"]).size().reset_index(name="tests"))


def _blocking(history: History) -> pd.DataFrame:
    rows = history.rows
    return rows.loc[rows["blocking"] & rows["outcome"].isin(RAN), RESULT]


def _chances(history: History) -> pd.DataFrame:
    """The results that only chance could have failed."""
    results = results_per_run(history)
    return results[~results["broken"] & results["order"].isin(judged(history)["order"])]


@once_per_history
def results_per_run(history: History) -> pd.DataFrame:
    """Each blocking verdict of the tests that were ever red. A failed one is `incident`, `broken` or `chance`."""
    red, ran = reds(history), _blocking(history)
    ran = ran[ran["test"].isin(red["test"].unique())]
    found = pd.concat([red[RESULT].assign(failed=True), ran.assign(failed=False)]).drop_duplicates(RESULT)
    found = found.assign(order=run_order(history, found)).sort_values("order", ignore_index=True)

    first, now, ranked = first_attempts(history), ranking.current(history), ranking.rank(history)
    still_broken = now[now["test"].isin(ranked.loc[ranked["status"] == "broken", "test"])]
    found["incident"] = among(found, incident_rows(history), RESULT)
    # Branches inherit what is broken on main, so the date decides and not the branch.
    since = found["test"].map(still_broken.groupby("test")["order"].min()).astype(float)
    broken = among(found, first[first["branch_broke"]], RESULT) | (
        found["failed"] & (found["order"] >= since)
    )
    spells = _broken_spells(history, found[~found["incident"]])
    found["broken"] = (broken | among(found, spells, ["order", "test"])) & ~found["incident"]
    found["chance"] = found["failed"] & ~found["incident"] & ~found["broken"]
    return found


def _broken_spells(history: History, results: pd.DataFrame) -> pd.DataFrame:
    """`test` and `order` in streaks of reds on main that the test's other runs cannot explain: since mended."""
    known = runs(history)
    main = results[results["order"].isin(known.loc[on_main(history, known), "order"])]
    each = main.groupby(["test", "order"])["failed"].all().reset_index()
    by_test = each.groupby("test")["failed"]
    total, failures = by_test.transform("size"), by_test.transform("sum")
    streak = each.groupby(["test", (~each["failed"]).cumsum().rename("streak")])["failed"].transform("sum")
    elsewhere = (failures - streak + 1) / (total - streak + 2)
    return each[each["failed"] & (streak >= _STREAK) & (total * elsewhere**streak < _TOO_UNLIKELY)]
