"""Where to look for the cause of a test that broke or worsened: a range of commits, or a new model.

For a break, the commits run from the test's last pass on main to its first failure, or three runs further if it also
fails by chance. For a rise, they reach up to 50 runs on each side. A model is named if it changed with a break, or
within 25 runs of a rise.
"""

from typing import Any

import numpy as np
import pandas as pd

from flakebook.analysis.ranking_rows import of_one
from flakebook.analysis.runs import on_main, runs
from flakebook.analysis.trials import counted
from flakebook.history import History

# All in runs on main. A rise is dated only roughly. A break is sharp, unless chance failures came just before it.
_RISE_MARGIN, _BREAK_MARGIN, _MODEL_MARGIN = 50, 3, 25
_BY_CHANCE = 0.01  # failures less likely than this, at the old rate, belong to the break
_PLAUSIBLE, _SUREST_RATE = 0.99, 0.995
_COLUMNS = ["good_commit", "bad_commit", "new_model"]


def around_change(history: History, ranked: pd.DataFrame) -> pd.DataFrame:
    """A few of `rank`'s rows, with five more columns. Each is null where no change or no such thing is known.

    `good_commit` and `bad_commit` lie on main, on either side of the change. `new_model` is the model to which the test
    moved at about that time, and `new_model_at` is when. The change had begun by `latest_at`, so a model that came
    later is no suspect.
    """
    first = counted(history)
    first = first[first["test"].isin(ranked["test"]) & on_main(history, first)]
    order = runs(history).set_index("run")["order"]
    found = [
        _around(of_one(first, row["test"], row.get("job")), row, order[row["changed_run"]])
        if pd.notna(row["changed_run"])
        else {}
        for row in ranked.to_dict("records")
    ]
    table = pd.DataFrame(found, index=ranked.index, columns=[*_COLUMNS, "new_model_at", "latest_at"])
    return ranked.join(table.astype(dict.fromkeys(_COLUMNS, "str")))


def _around(first: pd.DataFrame, test: dict[Any, Any], change: float) -> dict[str, Any]:
    each = first.sort_values(["order", "failed"]).drop_duplicates("order")
    earlier, later = each[each["order"] < change], each[each["order"] >= change]
    if test["status"] == "broken":
        good = earlier[~earlier["failed"] | earlier["recovered"]].dropna(subset="commit").tail(1)
        reach = _BREAK_MARGIN if test["fail_rate_before"] else 0
    else:
        good = earlier.dropna(subset="commit").tail(_RISE_MARGIN)
        # `flakebook bisect` counts failures from the bad commit on, so half of the later runs are left for that.
        reach = min(_RISE_MARGIN, len(later) // 2)
    bad = later.dropna(subset="commit").head(reach + 1)
    found = {}
    if len(good) and len(bad):
        found = {"good_commit": good["commit"].iloc[0], "bad_commit": bad["commit"].iloc[-1]}
        # If it was already broken at the commit at which it last passed, no later commit is to blame.
        again = (bad["commit"] == found["good_commit"]).cummin().sum()
        if test["status"] == "broken" and test["fail_rate_before"] ** again < _BY_CHANCE:
            found["bad_commit"] = found["good_commit"]

    margin = reach + 1 if test["status"] == "broken" else _MODEL_MARGIN
    ends = pd.concat([earlier.tail(margin).head(1), later.head(margin).tail(1)])["order"]
    # Sets, because the legs of a matrix may each use a model of their own.
    old, new = (set(first.loc[first["order"] == end, "model"].dropna()) for end in ends.iloc[[0, -1]])
    if not (old and new - old):
        return found
    used = first[(first["model"] == min(new - old)) & (first["order"] >= ends.iloc[0])]
    latest = _latest_start(first, test, change)
    if used["order"].min() > latest:
        return found
    return found | {
        "new_model": min(new - old),
        "new_model_at": used["started_at"].min(),
        "latest_at": first.loc[first["order"] == latest, "started_at"].min(),
    }


def _latest_start(first: pd.DataFrame, test: dict[Any, Any], change: float) -> float:
    """The order of the last run that may have been the first at the new rate."""
    share = first.groupby("order")["failed"].mean()
    share = pd.concat(
        [share[share.index < change].tail(_RISE_MARGIN), share[share.index >= change].head(_RISE_MARGIN)]
    )
    old, new = np.clip([test["fail_rate_before"], test["fail_rate"]], 1 - _SUREST_RATE, _SUREST_RATE)
    # Each start's log likelihood, less that of no change: what the new rate gains in every run from there on.
    gain = (share * np.log(new / old) + (1 - share) * np.log((1 - new) / (1 - old)))[::-1].cumsum()[::-1]
    belief = np.exp(gain.to_numpy(float) - gain.max()).cumsum()
    return max(change, float(share.index[belief.searchsorted(_PLAUSIBLE * belief[-1])]))
