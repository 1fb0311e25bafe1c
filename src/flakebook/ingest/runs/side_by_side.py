"""One case that is put to two models at once is two tests. A model that replaces another keeps the test's id."""

import numpy as np
import pandas as pd

from flakebook.history import Problems, table
from flakebook.ingest.runs.assembly import Added


def tell_apart(rows: pd.DataFrame, files: list[Added], problems: Problems) -> pd.DataFrame:
    """`rows` with `[model] ` before each id whose key two models share, as promptfoo names its providers."""
    if len(rows["model"].cat.categories) < 2 or all(file.stored for file in files):
        return rows
    # Loose files are a run each, unless they say that one command wrote them.
    runs = rows["run"].cat.codes.to_numpy().copy()
    sessions = pd.Series([file.session if file.loose else None for file in files], dtype="category")
    session = sessions.cat.codes.to_numpy()[rows["file"]]
    runs[session >= 0] = pd.Series(runs).groupby(session).transform("first")[session >= 0]
    keys = rows[[*table.KEY, "model"]].assign(run=runs)
    keys = keys[keys["model"].notna() & ~np.array([file.stored for file in files])[rows["file"]]]
    distinct = keys.drop_duplicates()
    clashes = distinct.loc[distinct.duplicated(list(table.KEY)), table.RESULT]
    if clashes.empty:
        return rows
    shared = keys.index[pd.MultiIndex.from_frame(keys[table.RESULT]).isin(pd.MultiIndex.from_frame(clashes))]
    tests = rows["test"].astype(object)
    tests[shared] = "[" + rows.loc[shared, "model"].astype(object) + "] " + tests[shared]
    joined = np.where(rows["file"].isin(rows.loc[shared, "file"]), runs, rows["run"].cat.codes)
    cause = "several models ran the same tests side by side, so each id starts with its model"
    problems.append((files[rows["file"].loc[shared[0]]].source, cause))
    return rows.assign(
        test=pd.Categorical(tests),
        run=pd.Categorical.from_codes(joined, dtype=rows["run"].dtype).remove_unused_categories(),
    )
