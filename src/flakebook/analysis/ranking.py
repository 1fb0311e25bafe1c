"""Each test's status, and the order in which to deal with them."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from flakebook import words
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, reds, runs
from flakebook.analysis.trials import counted, first_attempts
from flakebook.history import History

MIN_RUNS = 10
FLAKING = ("flaky", "worsened")
_CHANGE_EVIDENCE = 20.0  # twice the log-likelihood ratio


@once_per_history
def rank(history: History) -> pd.DataFrame:
    """Every test, worst first.

    Returns:
        `test`; `status` (stable, flaky, worsened, broken, healed or too_few_runs); the columns of `flake_rate`, over
        the runs since the test last changed; `reds_per_100_runs`, builds that it turned red in those runs; and
        `changed_at` and `changed_commit`, where a change was found.
    """
    first = first_attempts(history)
    since = _changes(history)["order"]
    recent = _since_change(history, first)
    found = (
        rate_of(first[recent])
        .set_index("test")
        .reindex(history.rows["test"].cat.categories)
        .rename_axis("test")
    )
    counts = ["runs", "trials", "failures", "incident_failures", "branch_failures"]
    found = found.fillna(dict.fromkeys(counts, 0) | {"fail_low": 0, "fail_high": 1}).astype(
        dict.fromkeys(counts, int)
    )

    now = current(history)
    passed = ~now["failed"] | now["recovered"]
    judged = on_main(history, now) | ~now["test"].isin(now.loc[on_main(history, now), "test"])
    # A change can be placed a run or two early, so a pass at the very start does not count.
    order = now.groupby("test")["order"].rank(pct=True, method="max")
    ever_passed = found.index.isin(now.loc[passed & judged & (order > 0.05), "test"].unique())
    was = rate_of(first[~recent]).set_index("test")["fail_rate"].reindex(found.index)
    found["status"] = np.select(
        [
            ~ever_passed & (found["runs"] >= 3),
            ever_passed & (found["fail_low"] > was) & (was > 0),
            (found["fail_high"] < was) & (found["fail_rate"] < 0.01),
            found["runs"] < MIN_RUNS,
            found["failures"] > 0,
        ],
        ["broken", "worsened", "healed", "too_few_runs", "flaky"],
        "stable",
    )

    blamed = reds(history).merge(now.loc[now["failed"], ["run", "job", "test"]].drop_duplicates())
    red_runs = blamed.groupby("test")["run"].nunique().reindex(found.index, fill_value=0)
    # Ten imagined green runs keep one red in two runs from outranking forty in two hundred.
    found["reds_per_100_runs"] = 100 * red_runs / (found["runs"] + MIN_RUNS)
    change = runs(history).set_index("order").reindex(since.reindex(found.index))
    found["changed_at"] = change["started_at"].array
    found["changed_commit"] = change["commit"].astype("str").array
    found = found.sort_values(["reds_per_100_runs", "fail_low"], ascending=False, kind="stable")
    return found[["status", *found.columns.drop("status")]].reset_index()


def why_none_flake(history: History) -> str:
    """For a history in which no test is flaky or worsened: why not, and what to collect."""
    first, total = first_attempts(history), len(runs(history))
    if total < MIN_RUNS:
        return (
            f"The history holds only {words.count(total, 'run')}. Collect at least {MIN_RUNS}, "
            "and a hundred or so to see rare failures."
        )
    if not first["failed"].any():
        return f"No first attempt failed in {total:,} runs. If your runner retries, check that its reports show it."
    return "Its failures belong to broken, healed or new tests, to provider incidents, or to a branch's own change."


def current(history: History) -> pd.DataFrame:
    """The first attempts behind `rank`'s rates: those that the flake rate counts, since each test last changed."""
    kept = counted(history)
    return kept[_since_change(history, kept)]


def _since_change(history: History, first: pd.DataFrame) -> pd.Series:
    return first["order"] >= first["test"].map(_changes(history)["order"]).astype(float).fillna(0)


@once_per_history
def _changes(history: History) -> pd.DataFrame:
    """For each test whose failure rate on main clearly changed, the `order` of the first run after the change."""
    first = counted(history)
    first = first[on_main(history, first)]
    failing = first[first["test"].isin(first.loc[first["failed"], "test"])]
    per_run = failing.groupby(["test", "order"])["failed"].mean().reset_index()
    by_test = per_run.groupby("test")["failed"]
    n, x = by_test.transform("size"), by_test.transform("sum")
    n_before, x_before = by_test.cumcount(), by_test.cumsum() - per_run["failed"]
    gain = 2 * (_likelihood(x_before, n_before) + _likelihood(x - x_before, n - n_before) - _likelihood(x, n))
    clear = per_run.assign(gain=gain)[(gain > _CHANGE_EVIDENCE) & (n - n_before >= 3)]
    best = clear.sort_values("gain").drop_duplicates("test", keep="last")
    return best[["order"]].set_index(best["test"].astype("str"))


def _likelihood(failures: pd.Series, trials: pd.Series) -> pd.Series:
    rate = (failures / trials).clip(0, 1)
    return xlogy(failures.clip(lower=0), rate) + xlogy((trials - failures).clip(lower=0), 1 - rate)
