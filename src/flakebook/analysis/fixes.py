"""Whether a fix worked: first attempts before and after it, for each signature."""

import pandas as pd

from flakebook.analysis.incidents import signed_failures
from flakebook.analysis.runs import on_main, runs
from flakebook.analysis.trials import counted
from flakebook.arithmetic import clean_runs, compare, rates
from flakebook.errors import InputError
from flakebook.history import History

ANY = "(any failure)"


def streaks(per_run: pd.DataFrame, names: pd.Index, *, fail_rate: float, confidence: float) -> pd.DataFrame:
    """The rule for proving a fix and for release from quarantine, applied to each of `names`.

    `per_run` has a row per name and run, oldest first: the name, in a column called `names.name`, and `failed`.

    Returns:
        By name: `runs`, `failures`, the latest clean `streak`, the streak `needed`, and whether that is `earned`.
    """
    failed = per_run.set_index(names.name)["failed"]
    failed_since = failed[::-1].groupby(level=0).cummax()
    counts = {
        "runs": failed.groupby(level=0).size(),
        "failures": failed.groupby(level=0).sum(),
        "streak": (~failed_since).groupby(level=0).sum(),
    }
    found = pd.DataFrame(counts).reindex(names, fill_value=0).astype(int)
    needed = clean_runs.needed_watching(
        fail_rate=fail_rate, failures=found["failures"], confidence=confidence
    )
    return found.assign(needed=needed, earned=found["streak"] >= needed)


def before_and_after(
    history: History, test: str, fix: str, *, fail_rate: float = 0.05, confidence: float = 0.95
) -> pd.DataFrame:
    """One test's runs on main, before and after a fix. A run counts against a signature if a first attempt had it.

    Args:
        history: A CI history.
        test: The test's id.
        fix: The first run that had the fix, or its commit, which may be shortened.
        fail_rate: The rate that a clean streak must rule out.
        confidence: How sure that must be.

    Returns:
        A row for any failure, then one per `signature`: `failed_before` of `runs_before`, `failed_after` of
        `runs_after`, `rate_before`, `rate_after` with `low` and `high`, Fisher's one-sided `p` for a fall, the clean
        runs `still_needed`, and a `verdict`: fixed, improved, still there, new, or too early.
    """
    first = counted(history)
    first = first[(first["test"] == test) & on_main(history, first)]
    start, orders = _order_of(history, fix), pd.Index(first["order"].unique())
    if not (orders < start).any() or not (orders >= start).any():
        raise InputError(f"{test!r} needs runs on main both before and after {fix!r}")
    failures = first[first["failed"]]
    signature = signed_failures(history)["signature"].reindex(failures.index).astype("str")
    hit = {ANY: failures["order"]} | {
        name: failures["order"][signature == name] for name in signature.value_counts().index
    }
    grid = pd.DataFrame({name: orders.isin(where) for name, where in hit.items()}, index=orders)
    grid = grid.rename_axis(columns="signature")
    before, after = grid[orders < start], grid[orders >= start]

    since = streaks(after.melt(value_name="failed"), grid.columns, fail_rate=fail_rate, confidence=confidence)
    found = pd.DataFrame({"failed_before": before.sum(), "runs_before": len(before)})
    found = found.assign(
        failed_after=after.sum(), runs_after=len(after), rate_before=before.mean(), rate_after=after.mean()
    )
    found["low"], found["high"] = rates.interval(failures=after.sum(), trials=len(after))
    found["p"] = [
        compare.fisher(
            before=(int(after[name].sum()), len(after)), after=(int(before[name].sum()), len(before))
        )
        for name in grid
    ]
    found["still_needed"] = (since["needed"] - since["streak"]).clip(lower=0)
    fell, clean = found["p"] < 1 - confidence, found["failed_after"] == 0
    found["verdict"] = pd.Series("still there", found.index).case_when(
        [
            # A streak says little of a signature that was already rarer than the rate it rules out.
            (since["earned"] & (fell | (clean & (found["failed_before"] == 0))), "fixed"),
            (fell, "improved"),
            (clean, "too early"),
            (found["failed_before"] == 0, "new"),
        ]
    )
    return found.reset_index()


def _order_of(history: History, fix: str) -> int:
    known = runs(history)
    named = known[known["run"] == fix]
    if named.empty and fix:
        named = known[known["commit"].astype("str").str.startswith(fix, na=False) & on_main(history, known)]
        if named["commit"].nunique() > 1:
            raise InputError(f"{fix!r} is the start of several commits; give more of it")
    if named.empty:
        raise InputError(f"no run is called {fix!r}, and no commit on main starts with it")
    return int(named["order"].iloc[0])
