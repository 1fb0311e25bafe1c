"""How many tries each test gets today, and how often it turns a build red all the same.

Reports do not state a test's retries or vote. But once it has passed with as many failures as it was red with earlier,
it must have been given more, and those earlier reds say nothing about today.
"""

import pandas as pd

from flakebook.analysis import builds, ranking
from flakebook.analysis.runs import on_main, run_order
from flakebook.history import History
from flakebook.history.table import RAN, RESULT, plain


def today(history: History, tests: pd.Series) -> pd.DataFrame:
    """One row for each `test` and `label` in `tests` that has flaked a build red since it last got more tries.

    Returns:
        The test's `runs` since then, the `reds` among them, the `attempts` that its latest red had, whether it `votes`,
        and its mean `calls` in a job.
    """
    first = ranking.current(history)
    first = first[first["label"].isin(tests)]
    first = first.assign(main=on_main(history, first))
    rows = history.rows[history.rows["test"].isin(first["test"].unique()) & history.rows["outcome"].isin(RAN)]
    made = rows.assign(wrong=rows["outcome"] == "failed", lost=rows["outcome"] != "passed").groupby(RESULT)
    made = made[["wrong", "lost"]].sum().join(made[["attempt", "trial"]].max()).assign(calls=made.size())
    results = (
        first.groupby([*RESULT, "label"])[["main", "blocking"]].any().reset_index().join(made, on=RESULT)
    )
    results = results.merge(builds.blockers(history)[[*RESULT, "cause"]], how="left")
    results["red"] = results["cause"].isin(["chance", "chronic"])
    results = plain(results.assign(order=run_order(history, results)).sort_values("order", ignore_index=True))
    test, order = results["label"], results["order"]

    # Errors do not count as survived, since a recipe may retry those while it allows no wrong answer.
    survived = results["wrong"].where(results["main"] & results["blocking"] & results["cause"].isna(), 0)
    survived_since = survived[::-1].groupby([test, results["job"]], dropna=False).cummax()[::-1]
    outdated = results["red"] & (results["lost"] <= survived_since)
    results["red"] &= ~outdated
    earliest = order.where(results["red"]).groupby(test).transform("min")
    now = results[order > order.where(outdated & (order < earliest), -1).groupby(test).transform("max")]
    red = now.assign(attempts=now["wrong"].where(now["wrong"] > 0, now["attempt"]))[now["red"]]
    red = red.groupby("label").agg(reds=("order", "nunique"), attempts=("attempts", "last"))
    each = now.groupby("label").agg(
        test=("test", "first"), runs=("order", "nunique"), votes=("trial", "max"), calls=("calls", "mean")
    )
    return red.join(each.assign(votes=each["votes"] > 1)).reset_index()
