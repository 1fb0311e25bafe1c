"""Notices runs whose report was replaced by a second pass over the failures, which hides every first failure."""

import numpy as np
import pandas as pd

from flakebook import formatting
from flakebook.history import Problems, table

_FEWEST_RUNS = 3
_HANDFUL = 3  # tests


def diagnose(rows: pd.DataFrame) -> Problems:
    """The sign is a job whose whole runs never fail, with runs of a few tests between them."""
    parts = _parts(rows)
    for _, job in parts[parts.groupby("job")["tests"].transform("min") * 2 <= parts["most"]].groupby("job"):
        job = job.sort_values("started_at", kind="stable")
        small = job["tests"] * 2 <= job["most"]
        # Small runs at only one end are a suite that grew or shrank.
        between = job[small & (~small).cummax() & (~small)[::-1].cummax()[::-1]]
        if min(len(between), (~small).sum()) < _FEWEST_RUNS or job.loc[~small, "failed"].any():
            continue
        if between["failed"].any() or between["tests"].median() <= _HANDFUL:
            cause = (
                f"{formatting.count(small.sum(), 'run')} hold few of the suite's {job['most'].iloc[0]:,} tests, and no "
                "other run has a failure. If a second pass such as pytest --last-failed wrote over the first report, "
                "the flake rates are too low; give it a file of its own, such as junit-rerun.xml"
            )
            return [(str(rows["source"].iloc[between["row"].iloc[0]]), cause)]
    return []


def _parts(rows: pd.DataFrame) -> pd.DataFrame:
    """For each job of each run: its `tests`, the `most` in any run of that job, and whether any attempt `failed`."""
    starts = table.stretch_starts(rows, "job", "run")  # summing these first is far faster
    first = ((rows["trial"] == 1) & (rows["attempt"] == 1)).to_numpy()
    stretches = pd.DataFrame(
        {
            "job": rows["job"].cat.codes.to_numpy()[starts],
            "run": rows["run"].cat.codes.to_numpy()[starts],
            "row": starts,
            "started_at": rows["started_at"].array[starts],
            "tests": np.add.reduceat(first, starts, dtype="int32"),
            "failed": np.logical_or.reduceat(rows["outcome"].isin(table.FAILURES).to_numpy(), starts),
        }
    )
    how = {"row": "first", "started_at": "min", "tests": "sum", "failed": "any"}
    parts = stretches.groupby(["job", "run"], sort=False).agg(how).reset_index()
    return parts.assign(most=parts.groupby("job")["tests"].transform("max"))
