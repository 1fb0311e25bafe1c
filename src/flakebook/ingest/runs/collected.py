"""A report that is loaded together with a stored history which already holds it counts once."""

import numpy as np
import pandas as pd

from flakebook.history import store, table
from flakebook.ingest.runs.assembly import Added

# A report may have been collected from another path, which would have given it another run and job, and its
# repeats have since been numbered as trials.
_CONTENT = [name for name in table.CONTENT if name != "trial"]


def count_once(rows: pd.DataFrame, files: list[Added], unnamed: set[str]) -> pd.DataFrame:
    """`rows` without a report's run that the store has with the same content, and the same id or none."""
    if len({file.stored for file in files}) < 2:
        return rows
    # With neither times nor durations, two jobs' results are often alike.
    bare = rows["started_at"].isna() & rows["duration_s"].isna()
    digests = pd.util.hash_pandas_object(rows[_CONTENT].assign(job=rows["job"].where(bare)), index=False)
    in_store = np.array([file.stored for file in files])[rows["file"]]
    # A stored row's source is the report that it came from, whichever part it is in now.
    origin = [rows["file"].where(~in_store, -1), rows["source"], rows["run"]]
    grouped = digests.groupby(origin, sort=False, dropna=False)
    reports = grouped.sum().reset_index(name="digest")
    reports["in_store"] = reports["file"] == -1
    reports["id"] = [
        "" if run in unnamed or run.startswith(store.FROM_CONTENT) else store.original(run)
        for run in reports["run"]
    ]
    # Each stored report accounts for one that is given: any further one is alike by chance.
    copies = reports.groupby(["id", "digest"])["in_store"].transform("sum")
    held = ~reports["in_store"] & (reports.groupby(["id", "digest", "in_store"]).cumcount() < copies)
    dropped = held.to_numpy()[grouped.ngroup()]
    left = set(rows.loc[~dropped, "file"].unique())
    for position, runs in reports[held].groupby("file")["run"].nunique().items():
        if position in left:
            files[position].problems.append(
                f"runs that are already in the stored history ({runs:,}) were counted once"
            )
        else:
            files[position].left_out("it is already in the stored history, and was counted once")
    kept = rows[~dropped].reset_index(drop=True)
    return kept.assign(run=kept["run"].cat.remove_unused_categories())
