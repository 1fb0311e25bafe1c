"""The failures that flake rates count, split by signature."""

import pandas as pd

from flakebook.analysis.incidents import signed_failures
from flakebook.analysis.provider_errors import provider_cause
from flakebook.analysis.signatures import NO_MESSAGE, Rules
from flakebook.analysis.trials import counted
from flakebook.history import History
from flakebook.table import plain

_RECURS = 3


def by_test(history: History, rules: Rules = ()) -> pd.DataFrame:
    """One row per test and signature, commonest first: `failures`, the `last_run` with one, and its time `last_at`.

    `problems` is how many signatures keep recurring in that test, and `recurs` says whether this is one of them.
    Stray provider errors, and failures with no message, are not the test's problems.
    """
    first = counted(history)
    failed = first[first["failed"]]
    found = plain(
        failed.assign(signature=signed_failures(history, rules)["signature"].reindex(failed.index))
        .groupby(["test", "signature"])
        .agg(failures=("run", "size"), last_run=("run", "last"), last_at=("started_at", "max"))
        .reset_index()
    ).astype({"signature": "str"})
    own = [name for name in found["signature"].unique() if name != NO_MESSAGE and not provider_cause(name)]
    found["recurs"] = found["signature"].isin(own) & (found["failures"] >= _RECURS)
    found["problems"] = found.groupby("test")["recurs"].transform("sum")
    return found.sort_values("failures", ascending=False, kind="stable", ignore_index=True)
