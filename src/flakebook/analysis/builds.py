"""Whether each build was red, and why. Whatever counts red builds starts here."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from flakebook.analysis import ranking
from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, reds, run_order, runs
from flakebook.analysis.trials import among, first_attempts
from flakebook.history import History
from flakebook.history.table import RAN, RESULT, plain

_STREAK, _TOO_UNLIKELY = 3, 0.01


@once_per_history
def outcomes(history: History) -> pd.DataFrame:
    """One row per build, which is a run in which a blocking test ran, oldest first.

    Returns:
        The columns of `runs`, whether the build was `red`, and its `cause`: green, chance, broken or incident. A build
        with several causes gets the first of incident, chance and broken, so a broken test cannot hide a flake.
    """
    red, found = blockers(history), runs(history)
    found = found[found["run"].isin(blocking(history)["run"].unique()) | found["run"].isin(red["run"])]
    causes = ["incident", "chance", "broken"]
    hit = [found["order"].isin(red.loc[red[cause], "order"]) for cause in causes]
    return found.assign(red=np.any(hit, axis=0), cause=np.select(hit, causes, "green"))


def blockers(history: History) -> pd.DataFrame:
    """The results behind `outcomes`: one row for each `run`, `job` and `test` that turned a build red."""
    return results_per_run(history).query("failed")


def red_count(history: History, *, without: Iterable[str] = ()) -> int:
    """How many builds were red, or would still have been had the tests in `without` always passed."""
    red = blockers(history)
    return int(red.loc[~red["test"].isin(list(without)), "order"].nunique())


def red_counts(history: History, tests: pd.Series) -> np.ndarray:
    """How many builds each of these tests turned red, whatever the cause."""
    counts = plain(blockers(history)).groupby("test")["order"].nunique()
    return np.asarray(counts.reindex(tests, fill_value=0))


def bought(history: History) -> pd.Series:
    """For each green build, whether a blocking test needed a retry to pass."""
    first, found = first_attempts(history), outcomes(history)
    green = found.loc[found["cause"] == "green", "run"]
    return green.isin(first.loc[first["recovered"] & first["blocking"], "run"])


def blocking(history: History) -> pd.DataFrame:
    """The `run`, `job` and `test` of every attempt that could turn a build red."""
    rows = history.rows
    return rows.loc[rows["blocking"] & rows["outcome"].isin(RAN), RESULT]


@once_per_history
def results_per_run(history: History) -> pd.DataFrame:
    """Each blocking verdict of the tests that were ever red. A failed one is `incident`, `broken` or `chance`."""
    red, ran = reds(history), blocking(history)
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
