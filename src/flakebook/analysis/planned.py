"""Which trials would have been made whatever the results, and which only because of a failure."""

import pandas as pd

from flakebook.history.table import RESULT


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
