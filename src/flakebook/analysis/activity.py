"""Which tests have stopped running: those that are no longer listed, and those that are listed but skipped."""

import re

import numpy as np
import pandas as pd

from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, run_order, runs
from flakebook.analysis.units import Split, pair_of, pairs, unit_of
from flakebook.history import History
from flakebook.history.table import plain

_REGULAR, _RUNS_MISSED, _GAPS_MISSED = 0.9, 5, 10
_ABOUT_A_KEY = re.compile(r"(?i)(?:api|access|no|missing)[_ ]?key|_key\b|token|credential|secret")


@once_per_history
def activity(history: History) -> pd.DataFrame:
    """`units.pairs`, judged on main unless the pair never ran there.

    Returns:
        Whether it is `retired`; the order of the run in which it `last_ran`, or -1; the runs in which it has been
        skipped since, `skips`; and whether that is so many that it has `stopped`.
    """
    rows, main = history.rows, on_main(history, runs(history)).to_numpy()
    rows = rows.loc[(rows["attempt"] == 1) & (rows["trial"] == 1), ["run", "job", "test", "outcome"]]
    pair, order, ran = (
        pair_of(history, rows),
        run_order(history, rows),
        (rows["outcome"] != "skipped").to_numpy(),
    )
    found = pairs(history)
    known_on_main = np.bincount(pair[main[order]], minlength=len(found)) > 0
    kept = main[order] | ~known_on_main[pair]
    pair, order, ran = pair[kept], order[kept], ran[kept]

    def count(where: np.ndarray) -> np.ndarray:
        return np.bincount(pair[where], minlength=len(found))

    def latest(values: np.ndarray) -> np.ndarray:
        most = np.full(len(found), values.min(initial=0), dtype=values.dtype)
        np.maximum.at(most, pair, values)
        return most

    def place(orders: np.ndarray | int) -> np.ndarray:
        return np.where(known_on_main, main.cumsum()[orders], orders)

    first, last, last_ran = -latest(-order), latest(order), latest(np.where(ran, order, -1))
    listed, skips = count(order >= 0), count(order > last_ran[pair])
    retired = (listed > 0) & _unusual(
        place(len(main) - 1) - place(last), listed / (place(last) - place(first) + 1).clip(1)
    )
    stopped = (last_ran >= 0) & _unusual(skips, count(ran) / (listed - skips).clip(1))
    return found.assign(retired=retired, last_ran=last_ran, skips=skips, stopped=stopped & ~retired)


def of_units(history: History, split: Split) -> pd.DataFrame:
    """By `unit`: whether it is `retired` in all its jobs, or `skipped` in all that are left; when it `last_ran`."""
    found = activity(history)
    idle = found["retired"] | found["stopped"] | (found["last_ran"] < 0)
    groups = found.assign(unit=unit_of(history, found, split), idle=idle).groupby("unit")
    return pd.DataFrame(
        {
            "retired": groups["retired"].all(),
            "skipped": groups["idle"].all() & groups["stopped"].any(),
            "last_ran": groups["last_ran"].max(),
        }
    )


@once_per_history
def skipped(history: History) -> pd.DataFrame:
    """The tests that are listed but no longer run, one row for each `test` and `job`.

    A test that never ran may be meant for another platform, so it is here only if its skip mentions a key or a token,
    or if no test ran at all.

    Returns:
        Its `skips` in a row, the `last_run` in which it ran and that run's time `last_at`, and its latest `reason`.
    """
    found, rows = activity(history), history.rows
    found = found[found["stopped"] | ((found["last_ran"] < 0) & (found["skips"] > 0) & ~found["retired"])]
    rows = rows[(rows["outcome"] == "skipped") & rows["test"].isin(found["test"]) & rows["message"].notna()]
    reasons = rows.iloc[np.argsort(run_order(history, rows), kind="stable")].drop_duplicates(
        ["test", "job"], keep="last"
    )
    found = plain(found.merge(reasons[["test", "job", "message"]], how="left")).rename(
        columns={"message": "reason"}
    )
    nothing_ran = (activity(history)["last_ran"] < 0).all()
    found = found[found["stopped"] | found["reason"].str.contains(_ABOUT_A_KEY) | nothing_ran]
    last = plain(runs(history)).reindex(found["last_ran"])
    return found[["test", "job", "skips", "reason"]].assign(
        last_run=last["run"].array, last_at=last["started_at"].array
    )


def _unusual(missed: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Whether so many runs without a test are far more than its usual gap, given the share that it used to be in."""
    return np.asarray(np.where(share >= _REGULAR, missed >= _RUNS_MISSED, missed * share >= _GAPS_MISSED))
