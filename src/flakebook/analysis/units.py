"""What gets a row of its own in a ranking: a test, or a test in one job.

A `Split` names the tests that get a row for each job. Each unit has a `label`, which is the test's id unless it is
split.
"""

import numpy as np
import pandas as pd

from flakebook.analysis.memo import once_per_history
from flakebook.history import History
from flakebook.history.table import plain

Split = frozenset[str]
POOLED: Split = frozenset()


@once_per_history
def pairs(history: History) -> pd.DataFrame:
    """Each `test` and `job` that occur together, in order."""
    rows, jobs = history.rows, history.rows["job"].cat.categories
    test, job = np.divmod(np.sort(pd.unique(_pair_keys(rows))), len(jobs) + 1)
    columns = {"test": test, "job": job - 1}
    return pd.DataFrame(
        {name: pd.Categorical.from_codes(codes, dtype=rows[name].dtype) for name, codes in columns.items()}
    )


def pair_of(history: History, rows: pd.DataFrame) -> np.ndarray:
    """Each row's place in `pairs`."""
    return np.asarray(pd.Index(_pair_keys(pairs(history))).get_indexer(_pair_keys(rows)))


@once_per_history
def units(history: History, split: Split) -> pd.DataFrame:
    """`label`, `test` and `job`, which is null unless the test is split. The index is the unit's number."""
    tests = history.rows["test"].cat.categories
    apart = plain(pairs(history)[pairs(history)["test"].isin(split)])
    found = pd.concat([pd.DataFrame({"test": tests}), apart], ignore_index=True).astype("str")
    found.insert(0, "label", (found["test"] + " · " + found["job"]).fillna(found["test"]))
    return found[(found.index >= len(tests)) | ~found["test"].isin(split)]


def unit_of(history: History, rows: pd.DataFrame, split: Split) -> np.ndarray:
    """The number of each row's unit."""
    tests = rows["test"].cat
    if not split:
        return np.asarray(tests.codes, dtype="int32")
    every = pairs(history)["test"]
    apart = every.isin(split)
    number = np.where(apart, len(tests.categories) + apart.cumsum() - 1, every.cat.codes)
    return np.asarray(number[pair_of(history, rows)], dtype="int32")


def _pair_keys(rows: pd.DataFrame) -> np.ndarray:
    test, job = rows["test"].cat, rows["job"].cat
    return np.asarray(test.codes.to_numpy("int64") * (len(job.categories) + 1) + job.codes.to_numpy() + 1)


def of_one(rows: pd.DataFrame, test: str, job: str | None) -> pd.DataFrame:
    """The rows of one test: in one job, or in all if `job` is null."""
    return rows[(rows["test"] == test) & (pd.isna(job) | (rows["job"] == job))]
