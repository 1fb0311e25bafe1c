"""How the tests that cannot block a build are doing, since nothing else will say."""

import numpy as np
import pandas as pd

from flakebook.analysis import ranking
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.runs import on_main, run_order
from flakebook.analysis.trials import counted
from flakebook.history import History

STATES = ["getting worse", "never passes", "always passes", "varies", "too few runs"]


def review(history: History, *, hard_below: float = 0.05) -> pd.DataFrame:
    """The tests that were non-blocking when they last ran, those that need attention first.

    Args:
        history: A CI history.
        hard_below: A test with no failures "always passes" once its whole interval is under this failure rate.

    Returns:
        The columns of `rank`; `state`, one of `STATES`; and `rate_before`, the flake rate before its last change.
    """
    tests = _non_blocking(history)
    found = ranking.rank(history)
    found = found[found["test"].isin(tests)].set_index("test")
    first = counted(history)
    first = first[first["test"].isin(tests)]
    earlier = first[~first.index.isin(ranking.current(history).index)]
    found["rate_before"] = rate_of(earlier).set_index("test")["fail_rate"].reindex(found.index)
    ever_passed = found.index.isin(first.loc[~first["failed"] | first["recovered"], "test"].unique())
    clean = found["failures"] == 0
    state = np.select(
        [
            found["fail_low"] > found["rate_before"],
            clean & (found["fail_high"] < hard_below),
            clean | (found["runs"] < ranking.MIN_RUNS),
            ~ever_passed,
        ],
        ["getting worse", "always passes", "too few runs", "never passes"],
        "varies",
    )
    found["state"] = pd.Categorical(state, STATES)
    return found.sort_values(["state", "fail_rate"], ascending=[True, False]).reset_index()


def _non_blocking(history: History) -> pd.Series:
    """Judged by each test's latest run on main, or on any branch if it has none there."""
    rows = history.rows
    rows = rows[
        rows["test"].isin(rows.loc[~rows["blocking"], "test"].unique()) & (rows["outcome"] != "skipped")
    ]
    rows = rows.assign(main=on_main(history, rows), order=run_order(history, rows))
    latest = rows.sort_values(["main", "order"], kind="stable").drop_duplicates("test", keep="last")
    return latest.loc[~latest["blocking"], "test"].astype("str")
