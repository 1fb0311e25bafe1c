"""The first attempt of every trial, and which of them say nothing about flakiness."""

import numpy as np
import pandas as pd

from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, run_order
from flakebook.history import History
from flakebook.table import FAILURES

TRIAL = ["run", "job", "test", "trial"]
_TOO_UNLIKELY = 0.001


@once_per_history
def first_attempts(history: History) -> pd.DataFrame:
    """The table's rows for first attempts that passed or failed, oldest first, with five more columns.

    `order` is the run's place in time. `failed` covers errors too. `recovered` says that a retry passed. `in_incident`
    marks a failure in a provider incident, and `branch_broke` one on a branch that simply broke the test.
    """
    rows = history.rows
    first = rows[(rows["attempt"] == 1) & rows["outcome"].isin(["passed", *FAILURES])]
    first = first.assign(order=run_order(history, first), failed=first["outcome"] != "passed")
    retried_to_pass = rows[(rows["attempt"] > 1) & (rows["outcome"] == "passed")]
    first["recovered"] = among(first, retried_to_pass, TRIAL)
    first["in_incident"] = among(first, incident_rows(history), TRIAL)
    first["branch_broke"] = _branch_broke(history, first)
    return first.sort_values("order", kind="stable")


def counted(history: History) -> pd.DataFrame:
    """The first attempts that the flake rate counts."""
    first = first_attempts(history)
    return first[~first["in_incident"] & ~first["branch_broke"]]


def among(first: pd.DataFrame, others: pd.DataFrame, key: list[str]) -> pd.Series:
    """Which failures in `first` share their `key` with a row of `others`."""
    found = first["failed"].copy()
    failures = pd.MultiIndex.from_frame(first.loc[found, key])
    found[found] = failures.isin(pd.MultiIndex.from_frame(others[key]))
    return found


def _branch_broke(history: History, first: pd.DataFrame) -> pd.Series:
    """Failures off main, of code on which the test never passed, that its record elsewhere cannot explain."""
    broke = pd.Series(False, index=first.index)
    real = first["failed"] & ~first["in_incident"]
    suspects = first.loc[real & ~on_main(history, first), "test"]
    rows = first[first["test"].isin(suspects) & ~first["in_incident"]]
    if rows.empty:
        return broke
    code = (
        rows["tree"].astype(object).fillna(rows["commit"].astype(object)).fillna(rows["run"].astype(object))
    )
    ever_passed = (~rows["failed"] | rows["recovered"]).groupby([rows["test"], code]).transform("any")
    dead = ~ever_passed & ~on_main(history, rows)
    elsewhere = rows["failed"].where(~dead).astype(float).groupby(rows["test"]).transform("mean").fillna(0)
    dead_runs = rows["order"].where(dead).groupby([rows["test"], rows["branch"]]).transform("nunique")
    broke[rows.index] = dead & (np.power(elsewhere, dead_runs) < _TOO_UNLIKELY)
    return broke
