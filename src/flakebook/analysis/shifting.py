"""Moments when many tests changed together, in the whole suite, in one job or under one model."""

import numpy as np
import pandas as pd

from flakebook.analysis import activity
from flakebook.analysis.changes import stretches
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import runs
from flakebook.analysis.shift_search import SIDES, search
from flakebook.analysis.splitting import differing
from flakebook.history import History
from flakebook.history.table import plain


@once_per_history
def shifts(history: History) -> pd.DataFrame:
    """One row for each moment when many tests changed together on main, oldest first.

    Returns:
        The first `run` after it, with its `started_at` and `commit`; how many `tests` moved, counting a test once for
        each job where its jobs differ, and their `jobs`; their failure rates `before` and `after`, from the shift
        before to the shift after; and what changed then: `new_model`, `new_runner`, and the commits between
        `good_commit` and `bad_commit`. A rise is `ongoing` until most of its tests have come back down or been retired.
    """
    found, known = search(history), plain(runs(history))
    rows = []
    for shift in found:
        x, n, y, m = shift.members[SIDES].sum()
        rows.append(
            {
                "order": shift.order,
                "before": x / n,
                "after": y / m,
                "tests": len(shift.members),
                "jobs": sorted(shift.jobs),
            }
            | shift.news
        )
    columns: dict[str, object] = {"order": int, "before": float, "after": float, "tests": int, "jobs": object}
    columns |= dict.fromkeys(["new_model", "new_runner", "good_commit", "bad_commit"], "str")
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    still = members(history).query("rise and stop == inf").groupby("shift").size()
    table["ongoing"] = 2 * still.reindex(table.index, fill_value=0) > table["tests"]
    return pd.concat(
        [known.loc[table["order"], ["run", "started_at", "commit"]].reset_index(drop=True), table], axis=1
    )


@once_per_history
def members(history: History) -> pd.DataFrame:
    """Each `unit` in each `shift`, with the shift's `start`, whether it was a `rise`, and the run order of its `stop`.

    A rise stops for a unit when it is retired, or its rate next falls, alone or in another shift.
    """
    rows = [
        (n, unit, shift.order, shift.rise)
        for n, shift in enumerate(search(history))
        for unit in shift.members.index
    ]
    found = pd.DataFrame(rows, columns=["shift", "unit", "start", "rise"]).astype(int).astype({"rise": bool})
    if found.empty:
        return found.assign(stop=np.inf)
    split = differing(history)
    own = stretches(history, split).query("rate < previous and kind == 'usual'")
    retired = activity.of_units(history, split).query("retired").reset_index()
    retired = retired.assign(start=retired["last_ran"] + 1)
    ends = pd.concat([own, found[~found["rise"]], retired])[["unit", "start"]]
    later = found.merge(ends.rename(columns={"start": "stop"})).query("stop > start")
    return found.join(later.groupby(["shift", "unit"])["stop"].min(), on=["shift", "unit"]).fillna(
        {"stop": np.inf}
    )
