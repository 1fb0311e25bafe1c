"""The first attempt of every trial, which of them say nothing about flakiness, and their counts in each run.

Changes, shifts and blame are all worked out from those counts, which are a far smaller table than the history.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from flakebook.analysis.incidents import incident_rows, signed_failures
from flakebook.analysis.ranking_rows import Split, ranking_row_of
from flakebook.analysis.runs import on_main, run_order
from flakebook.history import History, once_per_history
from flakebook.history.table import FAILURES, RAN, RESULT, TRIAL

_TOO_UNLIKELY = 0.001
_MANY_SPELLS = 4
_MAIN_STREAK = 3  # runs
_BATCH_ROWS = 1_000_000
_NEEDED = [
    *TRIAL,
    "attempt",
    "outcome",
    "blocking",
    "duration_s",
    "branch",
    "commit",
    "tree",
    "model",
    "runner",
]

COUNTS = ["trials", "failures", "dead", "wasted"]


@once_per_history
def first_attempts(history: History) -> pd.DataFrame:
    """The table's rows for first attempts that passed or failed, oldest first, with five more columns.

    `order` is the run's place in time. `failed` covers errors too. `recovered` says that a retry passed. `in_incident`
    marks a failure in a provider incident, and `branch_broke` one on a branch that simply broke the test.
    """
    return first_attempts_in(history, history.rows).sort_values("order", kind="stable")


def first_attempts_in(history: History, rows: pd.DataFrame) -> pd.DataFrame:
    """`first_attempts`, unsorted, for a part of the table that holds every row of its tests."""
    first = rows[(rows["attempt"] == 1) & rows["outcome"].isin(RAN)]
    first = first.assign(order=run_order(history, first), failed=first["outcome"] != "passed")
    retried_to_pass = rows[(rows["attempt"] > 1) & (rows["outcome"] == "passed")]
    first["recovered"] = among(first, retried_to_pass, TRIAL)
    first["in_incident"] = among(first, incident_rows(history), TRIAL)
    first["branch_broke"] = _branch_broke(history, first)
    return first


def batches(history: History, tests: pd.Index | None = None) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The table's rows and their first attempts, some whole tests at a time, so a long history is never copied whole."""
    rows = history.rows
    codes = rows["test"].cat.codes.to_numpy()
    chosen = (
        np.ones(len(rows), dtype=bool) if tests is None else rows["test"].cat.categories.isin(tests)[codes]
    )
    count = int(chosen.sum()) // _BATCH_ROWS + 1
    batch = (np.arange(len(rows["test"].cat.categories)) % count).astype("int16")[codes]
    for number in range(count):
        part = (
            rows[_NEEDED]
            if count == 1 and tests is None
            else rows[_NEEDED].take(np.flatnonzero(chosen & (batch == number)))
        )
        first = first_attempts_in(history, part)
        yield part, first.assign(main=on_main(history, first))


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
    """Failures off main, of code on which the test never passed, that its record elsewhere cannot explain.

    Its usual failure rate, from main and from code on which it has passed, must give so many failing runs on the
    branch a chance under 0.1%. A failure that main was having too is not the branch's own.
    """
    broke = pd.Series(False, index=first.index)
    main, stuck = on_main(history, first), first["failed"] & ~first["recovered"]
    suspects = first.loc[stuck & ~first["in_incident"] & ~main, "test"].unique()
    chosen = first["test"].isin(suspects) & ~first["in_incident"]
    if not chosen.any():
        return broke
    rows = first.loc[chosen, ["test", "branch", "order", "failed", "tree", "commit"]]
    test, main, failed = rows["test"], main[chosen], rows["failed"].astype(float)
    tree, commit = (rows[name].cat.codes.astype("int64") for name in ("tree", "commit"))
    code = np.select([tree >= 0, commit >= 0], [3 * tree, 3 * commit + 1], 3 * rows["order"] + 2)
    dead = stuck[chosen].groupby([test, code]).transform("all") & ~main

    def per_test(values: pd.Series, how: str) -> pd.Series:
        return values.groupby(test).transform(how).fillna(0)

    usual = np.maximum(per_test(failed.where(~dead), "mean"), per_test(failed.where(main), "mean"))
    # Failures that keep coming back are the test's own, unless main has run often enough to show otherwise.
    overall = per_test(failed, "mean")
    by_time = rows.assign(dead=dead).sort_values("order", kind="stable")
    begins = dead & ~by_time.groupby(["test", "branch"], dropna=False)["dead"].shift(fill_value=False)
    widespread = per_test(rows["order"].where(begins), "nunique") >= _MANY_SPELLS
    usual = pd.Series(usual).mask(widespread & ((1 - overall) ** per_test(main, "sum") > 0.05), overall)

    off = rows[~main].assign(dead_order=rows["order"].where(dead)).groupby(["test", "branch"])
    dead_runs, all_runs = (off[name].transform("nunique")[dead] for name in ("dead_order", "order"))
    broke[dead_runs.index] = bdtrc(dead_runs - 1, all_runs, usual[dead]) < _TOO_UNLIKELY
    broke[_inherited(history, first[chosen].assign(main=main, stuck=stuck, broke=broke))] = False
    return broke


def _inherited(history: History, first: pd.DataFrame) -> pd.Index:
    """The failures blamed on a branch that came while main itself kept failing that test, with the same error."""
    first = first[first["test"].isin(first.loc[first["broke"], "test"].unique())]
    main = first[first["main"]].groupby(["test", "order"], as_index=False)["stuck"].all()
    streak = main["stuck"].groupby([main["test"], (~main["stuck"]).cumsum()]).transform("sum")
    main["down"] = main["stuck"] & (streak >= _MAIN_STREAK)
    if not main["down"].any():
        return first.index[:0]
    failed = first.loc[first["stuck"], ["test", "order", "main", "broke"]]
    failed = failed.assign(signature=signed_failures(history)["signature"].reindex(failed.index))
    blamed = pd.merge_asof(
        failed[failed["broke"]].reset_index(names="row").sort_values("order"),
        main.assign(latest=main["order"]).sort_values("order"),
        on="order",
        by="test",
    )
    errors = failed.loc[failed["main"], ["test", "order", "signature"]].rename(columns={"order": "latest"})
    return pd.Index(blamed[blamed["down"].eq(True)].merge(errors)["row"].unique())


@once_per_history
def counts_per_run(history: History) -> pd.DataFrame:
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
def counts_per_ranking_row(history: History, split: Split) -> pd.DataFrame:
    """`COUNTS` for each `unit` and run `order` that has any, in that order.

    A unit that never ran on main has only its branches to go by, so those count as `main`.
    """
    found = counts_per_run(history)
    found = found.assign(unit=ranking_row_of(history, found, split))[found["trials"] > 0]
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


def extra_trials(rows: pd.DataFrame) -> pd.Series:
    """True for the trials that a gate or a vote added after a failure.

    Reports do not say so. They are those past the furthest that any test of the job went with nothing but passes, unless
    the job repeats its tests a fixed number of times.
    """
    if not (repeated := rows["trial"] > 1).any():
        return repeated
    results, job = [rows[name] for name in RESULT], rows["job"]
    length = rows["trial"].groupby(results).transform("max")
    first_failure = rows["trial"].where(rows["outcome"] == "failed").groupby(results).transform("min")
    planned = first_failure.fillna(length).groupby(job).transform("max")
    # Tests that run once, beside tests that are all repeated alike, are a fixed plan too.
    lengths = length.where((length > 1) | (planned == 1)).groupby(job).transform("nunique")
    return (rows["trial"] > planned) & (lengths > 1)
