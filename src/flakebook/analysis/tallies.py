"""Counts per run, for the tests that have failed. Changes, shifts and blame are all worked out from this small table."""

import numpy as np
import pandas as pd

from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.trials import batches
from flakebook.analysis.units import Split, unit_of
from flakebook.history import History
from flakebook.history.table import FAILURES, TRIAL

COUNTS = ["trials", "failures", "dead", "wasted"]


@once_per_history
def tallies(history: History) -> pd.DataFrame:
    """One row per `test`, `job` and run `order`, with its `model`, its `runner` and whether it is on `main`.

    `trials` and `failures` are as the flake rate counts them. `dead` is the failures that no retry mended, `wasted` all
    their failed attempts, and `wasted_s` the time of those. `branch_broke` counts failures that were a branch's own.
    """
    rows = history.rows
    failures = rows.loc[rows["outcome"].isin(FAILURES), "test"].value_counts()
    excused = incident_rows(history)["test"].value_counts().reindex(failures.index, fill_value=0)
    return pd.concat(
        [_tally(*batch) for batch in batches(history, failures.index[failures > excused])], ignore_index=True
    )


@once_per_history
def per_unit(history: History, split: Split) -> pd.DataFrame:
    """`COUNTS` for each `unit` and run `order` that has any, in that order.

    A unit that never ran on main has only its branches to go by, so those count as `main`.
    """
    found = tallies(history)
    found = found.assign(unit=unit_of(history, found, split))[found["trials"] > 0]
    found = found.groupby(["unit", "order"])[[*COUNTS, "main"]].sum().reset_index()
    return found.assign(main=(found["main"] > 0) | (found.groupby("unit")["main"].transform("max") == 0))


def _tally(rows: pd.DataFrame, first: pd.DataFrame) -> pd.DataFrame:
    kept = ~first["in_incident"] & ~first["branch_broke"]
    failed = kept & first["failed"]
    lost = rows[rows["outcome"].isin(FAILURES)].merge(
        first.loc[failed, TRIAL].drop_duplicates().reset_index()
    )
    # Some reports give no time for an attempt that was retried, so the test's usual time stands in.
    usual_s = rows["duration_s"].groupby(rows["test"].cat.codes).mean()
    lost_s = lost["duration_s"].fillna(lost["test"].cat.codes.map(usual_s)).groupby(lost["index"])
    waste = pd.DataFrame({"wasted": lost_s.size(), "wasted_s": lost_s.sum()}).reindex(
        first.index, fill_value=0
    )
    counts = {
        "trials": kept,
        "failures": failed,
        "dead": failed & ~first["recovered"],
        "branch_broke": first["branch_broke"],
        **waste,
    }

    key = first[["test", "job", "order"]]
    cell = key.groupby(list(key), sort=False, dropna=False).ngroup().to_numpy()
    found = first[[*key, "model", "runner", "main"]].iloc[np.unique(cell, return_index=True)[1]]
    sums = {
        name: np.bincount(cell, values).astype("float64" if name == "wasted_s" else "int32")
        for name, values in counts.items()
    }
    return found.assign(**sums)
