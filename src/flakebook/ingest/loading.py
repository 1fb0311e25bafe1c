"""From paths to a history: find the files, place each in a run and job, read it, and join the rows."""

import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

import pandas as pd

from flakebook import formatting
from flakebook.history import History, Problems
from flakebook.ingest.reading import Paths, Reading
from flakebook.ingest.runs import overwritten, unstable_ids


def load(
    paths: Paths,
    *,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    main_branch: str | None = None,
    log_pattern: str | None = None,
    quiet: bool = False,
    fork: bool = False,
) -> History:
    """Read test reports into a history, and say on stderr what was found.

    Files that cannot be read are listed in the history's `problems`, and the rest still load.

    Args:
        paths: A file, folder, archive or glob, or several. A folder made by `flakebook collect` works too.
        pattern: What the parts of each path mean, such as `"{run}/{job}/*.xml"`.
        columns: A table's own names for columns, such as `{"test": "case", "outcome": "result"}`.
        main_branch: The branch whose code is believed good. By default, one with a usual name.
        log_pattern: A regular expression for the lines of a job log that report an attempt.
        quiet: Print neither the summary nor a progress bar.
        fork: On Linux, read many files on several cores. The commands do; it is unsafe beside other threads.

    Raises:
        InputError: A path is missing, an argument is malformed, or nothing could be read.
    """
    reading = Reading(paths, pattern=pattern, columns=columns, log_pattern=log_pattern)
    with _seldom_collecting():
        (batch,) = reading.batches(quiet=quiet, fork=fork)
    if main_branch:
        batch.problems += _absent(main_branch, list(batch.rows["branch"].cat.categories))
    for diagnose in (_of_no_branch, unstable_ids.diagnose, overwritten.diagnose):
        batch.problems += diagnose(batch.rows)
    history = History(batch.rows, batch.problems, main_branch=main_branch, test_runners=batch.test_runners)
    if not quiet:
        print(
            f"Found {history!r}; {formatting.count(len(batch.problems), 'problem')}. {history.assumed}".rstrip(),
            file=sys.stderr,
        )
    return history


def _of_no_branch(rows: pd.DataFrame) -> Problems:
    """A local run among CI's would pass for main's, with whatever was being tried in it."""
    unnamed = rows["branch"].isna()
    if unnamed.all() or not unnamed.any():
        return []
    first, runs = rows.loc[unnamed.idxmax()], formatting.count(rows.loc[unnamed, "run"].nunique(), "run")
    cause = (
        f"no branch is named in {runs}, such as {first['run']!r:.60}, and such a run counts as a run on main"
    )
    return [(str(first["source"]), f"{cause}; move a local run out, or give it a run.json")]


def _absent(main_branch: str, branches: list[str]) -> Problems:
    """A misspelt main branch would leave every run out of the flake rates."""
    if not branches or main_branch in branches:
        return []
    nearest = get_close_matches(main_branch, branches, n=1, cutoff=0)[0]
    return [("main_branch", f"no run is on the main branch {main_branch!r}; the nearest name is {nearest!r}")]


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Each file makes thousands of short-lived objects, which would set off the cycle collector for nothing."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)
