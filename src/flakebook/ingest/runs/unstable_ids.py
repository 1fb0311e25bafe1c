"""Notices ids that change from run to run. Each is a new test with one result, so no flake can ever show."""

import re

import numpy as np
import pandas as pd

from flakebook import formatting
from flakebook.history import Problems

_FEWEST_RUNS = 5
_MOST = 0.8  # a branch's own tests are seen once too, but among many that are seen again
_VARYING = re.compile(
    r"\[.*\]|\(.*\)|\b(?=[\da-f-]{8,}\b)[\da-f-]*\d[\da-f-]*|0x[\da-f]+|\d+", re.DOTALL | re.IGNORECASE
)


def diagnose(rows: pd.DataFrame) -> Problems:
    tests, runs = (rows[name].cat.codes.to_numpy() for name in ("test", "run"))
    a_row = np.full(len(rows["test"].cat.categories), -1)
    a_row[tests] = np.arange(len(rows))
    once = a_row >= 0
    once[tests[runs != runs[a_row][tests]]] = False
    ids = pd.DataFrame({"test": rows["test"].cat.categories, "run": runs[a_row], "row": a_row, "once": once})
    if ids.loc[once, "run"].nunique() < _FEWEST_RUNS:
        return []
    ids = ids[a_row >= 0]
    ids["shape"] = [_VARYING.sub("…", test) for test in ids["test"]]
    mostly = ids[ids["once"] & (ids.groupby("shape")["once"].transform("mean") >= _MOST)]
    found = mostly[mostly.groupby("shape")["run"].transform("nunique") >= _FEWEST_RUNS]
    if not found.empty:
        likeness = f"alike but for a part, as in {found['shape'].iloc[0]!r:.100}"
        cure = "give parametrised cases stable ids, with no time, address or random value in them"
    elif ids["once"].mean() >= _MOST:
        found, likeness = ids[ids["once"]], f"such as {ids.loc[ids['once'], 'test'].iloc[0]!r:.100}"
        cure = "give the tests stable ids or, if these are shards of one run, put them in one folder"
    else:
        return []
    counts = f"{formatting.count(len(found), 'id')} in {formatting.count(found['run'].nunique(), 'run')}"
    cause = (
        f"ids do not repeat from run to run ({counts}, {likeness}), so their flakes cannot be seen; {cure}"
    )
    return [(str(rows["source"].iloc[found["row"].iloc[0]]), cause)]
