"""When each test's failure rate changed on main."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

# Evidence is twice a log-likelihood ratio. A steady test reaches 20 about once in a thousand.
_EVIDENCE = 20.0
_TESTS_ALLOWED_FOR = 50
_MAIN_AGREES = 4.0
_ROUNDS = 8


def evidence_needed(tests: int) -> float:
    """The bar rises with the number of tests examined, so that false changes stay as rare in a large suite."""
    return float(_EVIDENCE + 2 * np.log(max(tests / _TESTS_ALLOWED_FOR, 1)))


def last_changes(first: pd.DataFrame, needed: float) -> pd.DataFrame:
    """The last change of each test that has one.

    Args:
        first: Counted first attempts, with a column `main`.
        needed: From `evidence_needed`.

    Returns:
        By the test's category code: `since`, the `order` of the first run on main after the change, and `previous`,
        that of the first run in the stretch before it.
    """
    record = _record(first)
    starts = record["test"].diff().ne(0).to_numpy(copy=True)
    unsettled = record
    for _ in range(_ROUNDS):
        if unsettled.empty:
            break
        cuts = _cuts(unsettled, starts[unsettled.index], needed)
        stretch = starts.cumsum()
        starts[cuts] = True
        unsettled = record[np.isin(stretch, stretch[cuts])]

    # A test that broke may have failed and recovered in the runs just before, which puts the change too early.
    stretch = starts.cumsum()
    final = record["dead"][::-1].groupby(record["test"]).cummin()[::-1]
    late = final & (final.groupby(stretch).transform("mean") >= 0.5)
    late &= record["failed"].groupby(stretch).transform("min").eq(1)
    changed = record["order"] > record.groupby("test")["order"].transform("min")
    moved = late & changed.groupby(stretch).transform("all")
    starts[np.isin(stretch, stretch[moved])] = False
    starts[record[moved].drop_duplicates("test").index] = True

    found = record.loc[starts, ["test", "order"]].rename(columns={"order": "since"})
    found["previous"] = found.groupby("test")["since"].shift()
    return found.drop_duplicates("test", keep="last").dropna().set_index("test")


def _record(first: pd.DataFrame) -> pd.DataFrame:
    """One row per run on main of each test that failed there, in order.

    `failed` is the share of trials that failed and `dead` says that no attempt passed. `all_runs` and `all_failed`
    add the runs on other branches, up to the next on main.
    """
    test = first["test"].cat.codes
    first = first.assign(test=test, dead=first["failed"] & ~first["recovered"])
    first = first[test.isin(test[first["failed"] & first["main"]].unique())]
    per_run = first.groupby(["test", "order"])[["failed", "dead", "main"]].mean().reset_index()
    per_run = per_run[per_run["main"].gt(0).groupby(per_run["test"]).cummax()]
    main = per_run["main"].to_numpy() > 0
    place = main.cumsum() - 1
    return (
        per_run[main]
        .reset_index(drop=True)
        .assign(
            dead=lambda runs: runs["dead"] == 1,
            all_runs=np.bincount(place),
            all_failed=np.bincount(place, per_run["failed"]),
        )
    )


def _cuts(record: pd.DataFrame, starts: np.ndarray, needed: float) -> np.ndarray:
    """Where to divide each stretch of runs: at one step in its rate, or round one streak in which nothing passed."""
    stretch, heads = starts.cumsum() - 1, np.flatnonzero(starts)
    failed, dead = record["failed"].to_numpy(), record["dead"].to_numpy()

    def before_and_total(values: Any) -> tuple[np.ndarray, np.ndarray]:
        values = np.asarray(values, dtype=float)
        before = values.cumsum() - values
        return before - before[heads][stretch], np.add.reduceat(values, heads)[stretch]

    def best(values: np.ndarray) -> np.ndarray:
        top = np.flatnonzero(values == np.maximum.reduceat(values, heads)[stretch])
        return top[np.unique(stretch[top], return_index=True)[1]]

    (x_before, x), (n_before, n) = before_and_total(failed), before_and_total(np.ones(len(record)))
    on_main = _evidence(x_before, x, n_before, n)
    anywhere = _evidence(*before_and_total(record["all_failed"]), *before_and_total(record["all_runs"]))
    step, hint = best(on_main), best(anywhere)
    # Branches add evidence, but they pick a change up late, so main alone says where it is.
    stepped = (on_main[step] > needed) | ((anywhere[hint] > needed) & (on_main[hint] > _MAIN_AGREES))
    stepped &= (n - n_before)[step] >= 2

    place = np.arange(len(record))
    streak = place - np.maximum.accumulate(np.where(dead, np.where(starts, place - 1, -1), place))
    end = best(streak)
    length, x, n = streak[end], x[end], n[end]
    # At most this chance that x failures, shuffled among n runs, hold such a streak.
    log_chance = np.log(n - x + 1) + gammaln(x + 1) - gammaln(x - length + 1)
    log_chance += gammaln(n - length + 1) - gammaln(n + 1)
    broke = (log_chance < np.log(0.001) - (needed - _EVIDENCE) / 2) & (length < n)
    # A streak has two ends to choose where a step has one, so it must fit clearly better.
    broke &= ~stepped | (_evidence(length, x, length, n) > on_main[step] + 2 * np.log(n))
    mended = broke & (n_before[end] + 1 < n)
    cuts = np.concatenate([step[stepped & ~broke], (end - length + 1)[broke], end[mended] + 1])
    return np.asarray(record.index[cuts])


def _evidence(x_part: np.ndarray, x: np.ndarray, n_part: np.ndarray, n: np.ndarray) -> np.ndarray:
    """How much better `x` failures in `n` runs are explained if one part of the runs has a rate of its own."""
    return np.asarray(2 * (_fit(x_part, n_part) + _fit(x - x_part, n - n_part) - _fit(x, n)))


def _fit(failures: np.ndarray, runs: np.ndarray) -> np.ndarray:
    rate = np.clip(failures / np.maximum(runs, 1), 0, 1)
    return np.asarray(runs * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate)))
