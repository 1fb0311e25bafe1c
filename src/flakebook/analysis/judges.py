"""What the `judge` recipe's records say about each judged test."""

import numpy as np
import pandas as pd

from flakebook.analysis import costs
from flakebook.arithmetic import judging
from flakebook.history import History
from flakebook.history.table import RESULT

_COLUMNS = [
    "test",
    "judge",
    "answers",
    "verdicts",
    "errors",
    "rejected",
    "same_answer",
    "two_answers",
    "judge_share",
    "times",
]


def per_test(history: History) -> pd.DataFrame:
    """A row for each `test` and its `judge`'s name, the noisiest first.

    It has its `answers`, `verdicts` and the `errors` that gave none, and the share of verdicts that `rejected`. The rest
    is `judging.noise`, and the `times` to judge each answer. Those are null until two answers and a repeat are seen.
    """
    rows, answers_cost = costs.of_judges(history), costs.own_per_call(history)
    found = []
    for (test, judge), own in rows.groupby(["own", "judge"]):
        given = own[own["outcome"].isin(["passed", "failed"])]
        answers = [
            list(group)
            for _, group in (given["outcome"] == "passed").groupby([given[name] for name in RESULT])
        ]
        row = {"test": test, "judge": judge, "answers": len(answers), "verdicts": len(given)}
        row |= {"errors": len(own) - len(given), "rejected": (given["outcome"] == "failed").mean()}
        if 1 < len(answers) < len(given):
            noise = judging.noise(answers)
            row |= noise._asdict() | {"judge_share": noise.judge_share}
            # Where the costs are not known, a verdict is taken to cost as much as an answer.
            cost = given["cost_usd"].mean() / (answers_cost.get(test) or np.nan)
            share, cost = np.nan_to_num(noise.judge_share), cost if np.isfinite(cost) else 1
            row["times"] = judging.best_times(judge_share=share, judge_cost=cost)
        found.append(row)
    return pd.DataFrame(found, columns=_COLUMNS).sort_values(
        "two_answers", ascending=False, ignore_index=True
    )
