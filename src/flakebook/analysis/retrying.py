"""What a history's own retries show: whether a retry is a fresh draw."""

import pandas as pd

from flakebook import queries
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.ranking import FLAKING, current, ranked
from flakebook.analysis.trials import first_attempts
from flakebook.arithmetic import rates
from flakebook.history import History
from flakebook.history.table import RAN, TRIAL, plain


def first_retries(history: History, first: pd.DataFrame | None = None) -> pd.DataFrame:
    """Failed first attempts (all, or those in `first`) that were retried, with `failed_again`."""
    first = first_attempts(history) if first is None else first
    rows = history.rows
    second = rows[(rows["attempt"] == 2) & rows["outcome"].isin(RAN)]
    return first[first["failed"]].merge(second[TRIAL].assign(failed_again=second["outcome"] != "passed"))


def bought(history: History) -> pd.DataFrame:
    """For each test that was retried: its `passes`, those `bought` by a retry, and its `attempts_per_pass`."""
    return history.sql(queries.text("bought_greens"))


@once_per_history
def independence(history: History) -> pd.DataFrame:
    """For each flaking test, whether a retry fails more often than a first attempt does.

    Returns:
        `rank`'s rows, with `retried`, `retry_rate`, its interval `retry_low` to `retry_high`, and `sticky`: true
        where that interval lies wholly above the flake rate's.
    """
    tests = ranked(history)
    again = plain(first_retries(history, current(history))).groupby("label")["failed_again"]
    found = tests[tests["status"].isin(FLAKING)].set_index("label")
    found["retried"] = again.size().reindex(found.index, fill_value=0)
    failures = again.sum().reindex(found.index, fill_value=0)
    low, high = rates.interval(failures=failures, trials=found["retried"])
    found = found.assign(retry_rate=failures / found["retried"], retry_low=low, retry_high=high)
    return found.assign(sticky=found["retry_low"] > found["fail_high"]).reset_index()
