"""Makes the key unique without losing a row."""

import numpy as np
import pandas as pd

from flakebook.history import Problems, table
from flakebook.ingest.runs import second_passes, side_by_side
from flakebook.ingest.runs.assembly import Added
from flakebook.ingest.runs.naming import short_names

_KEY = list(table.KEY)


def resolve(rows: pd.DataFrame, files: list[Added], problems: Problems) -> pd.DataFrame:
    """`rows` has a column `file`, which gives each row's position in `files`."""
    rows = side_by_side.tell_apart(rows, files, problems)
    clashing = _may_repeat(rows)
    rows = second_passes.join(rows, files, problems, clashing=clashing)
    if clashing and rows.duplicated(_KEY).any():
        _repeats_as_trials(rows, files, problems)
        while _files_as_jobs(rows, files, problems):
            pass  # a new job's name may be one that was already in use
    return rows


def _may_repeat(rows: pd.DataFrame) -> bool:
    """A cheap first look: the key as one number, which can only make two keys alike by overflowing."""
    keys = np.zeros(len(rows), dtype="int64")
    for name in _KEY:
        codes = (rows[name].cat.codes if name in table.TEXT else rows[name]).to_numpy()
        keys *= int(codes.max()) + 1
        keys += codes
    keys.sort()
    return bool((keys[1:] == keys[:-1]).any())


def _repeats_as_trials(rows: pd.DataFrame, files: list[Added], problems: Problems) -> None:
    """Within one file nothing says that a repeat was a retry, so it becomes a further trial."""
    repeated = rows.duplicated(["file", *_KEY])
    if not repeated.any():
        return
    test = rows.groupby(["file", *table.RESULT], sort=False).ngroup()
    part = rows.loc[test.isin(test[repeated]), ["trial", "attempt"]].assign(test=test)
    trials = [part["test"], part["trial"]]
    # A trial starts again wherever its attempts stop rising.
    restarts = (part.groupby(trials)["attempt"].diff() <= 0).groupby(trials).cumsum()
    further = part["trial"] + restarts * part.groupby("test")["trial"].transform("max")
    rows.loc[part.index, "trial"] = further.astype("int32")
    for file, number in rows.loc[repeated, "file"].value_counts(sort=False).items():
        cause = (
            f"repeats of a test within one run and job ({number:,}) were read as further trials, not retries"
        )
        problems.append((files[file].source, cause))


def _files_as_jobs(rows: pd.DataFrame, files: list[Added], problems: Problems) -> bool:
    """Files of one job that hold the same test are really two jobs. Says whether there were any."""
    clashes = rows.loc[rows.duplicated(_KEY, keep=False), ["run", "job", "file"]].drop_duplicates()
    if clashes.empty:
        return False
    positions = rows.groupby(["run", "job", "file"], sort=False).indices
    jobs = np.array(rows["job"], dtype=object)
    for (run, job), group in clashes.groupby(["run", "job"], sort=False):
        paths = [files[file].path for file in group["file"]]
        names = short_names(paths, paths)
        for file in group["file"]:
            name = names[files[file].path]
            jobs[positions[run, job, file]] = name if job == table.DEFAULTS["job"] else f"{job}/{name}"
    rows["job"] = pd.Categorical(jobs)
    cause = (
        f"files of one job hold the same tests, so each became a job ({clashes['file'].nunique():,} files)"
    )
    problems.append((files[clashes["file"].iloc[0]].source, cause))
    return True
