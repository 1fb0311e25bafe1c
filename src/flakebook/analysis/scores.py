"""A judge's scores: how widely they spread, and the threshold which that spread allows."""

import numpy as np
import pandas as pd

from flakebook.analysis.runs import on_main
from flakebook.analysis.trials import counted
from flakebook.arithmetic.rates import check_rate
from flakebook.history import History


def thresholds(scores: pd.DataFrame, *, by: str, false_alarm: float) -> pd.DataFrame:
    """For each group of healthy scores: `scores`, `mean`, `sd`, `threshold` and its `false_alarm`.

    The threshold is the k-th lowest of n scores. A new score is as likely to take one place in the order as another,
    so it falls under the threshold at most k / (n + 1) of the time, whatever the scores' distribution. With too few
    scores for the rate asked, k is 1 and the `false_alarm` returned is higher.
    """
    check_rate(false_alarm=false_alarm)
    ordered = scores[np.isfinite(scores["score"])].sort_values("score")
    groups = ordered.groupby(by)["score"]
    n = groups.transform("size")
    k = np.floor(false_alarm * (n + 1) + 1e-9).clip(1, n)
    found = ordered.assign(
        scores=n,
        mean=groups.transform("mean"),
        sd=groups.transform("std"),
        threshold=ordered["score"],
        false_alarm=k / (n + 1),
    )
    columns = [by, "scores", "mean", "sd", "threshold", "false_alarm"]
    return found.loc[groups.cumcount() + 1 == k, columns].reset_index(drop=True)


def per_test(history: History, *, false_alarm: float) -> pd.DataFrame:
    """`thresholds` from each test's first attempts on main, with the share of them that `failed`, highest first."""
    first = counted(history)
    scored = first[first["score"].notna() & on_main(history, first)].astype({"test": str})
    found = thresholds(scored, by="test", false_alarm=false_alarm)
    found["failed"] = found["test"].map(scored.groupby("test")["failed"].mean())
    return found.sort_values(["failed", "test"], ascending=[False, True], ignore_index=True)
