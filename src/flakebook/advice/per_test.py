"""The one piece of advice that each test gets. Every part of the report shows this, so no two can disagree."""

import numpy as np
import pandas as pd

from flakebook.advice import plan, quarantining
from flakebook.analysis import ranking, retrying
from flakebook.analysis.memo import once_per_history
from flakebook.history import History


@once_per_history
def advice(history: History) -> pd.DataFrame:
    """`ranking.ranked`, with each test's `advice`, and the `number` of the plan's step that holds it, if one does.

    The advice is a step's name, or else: `stay` in quarantine; `watch` a rate that has not settled; look for a
    `cache`; `wait` for more runs; `leave` a flake that costs too little to act on; `retired`; or `nothing`.
    """
    tests, steps = ranking.ranked(history), plan.with_gate(history).to_dict("records")
    label, status = tests["label"], tests["status"]
    planned: dict[str, tuple[str, float]] = {}
    for number, step in [
        *enumerate(steps, 1),
        *((np.nan, step) for step in plan.weighed(history).to_dict("records")),
    ]:
        own = plan.labels_of(step)
        if step["step"] == "skips":
            own = label[tests["test"].isin(step["tests"]) & ((status == "skipped") | (tests["runs"] == 0))]
        planned = dict.fromkeys(own, (step["step"], number)) | planned
    chosen = (
        pd.DataFrame(planned.values(), list(planned), ["advice", "number"])
        .reindex(label)
        .set_axis(tests.index)
    )

    gate = next((number for number, step in enumerate(steps, 1) if step["step"] == "gate"), np.nan)
    sticky, earned = (
        retrying.independence(history).query("sticky"),
        quarantining.releases(history).query("earned"),
    )
    otherwise = {
        "retired": status == "retired",
        "skips": status == "skipped",
        "fix": status.isin(["broken", "worsened"]),
        "release": label.isin(earned["label"]),
        "stay": tests["quarantined"],
        "shift": tests["shift_run"].notna(),
        "wait": status == "too_few_runs",
        "nothing": status != "flaky",
        "watch": ~plan.settled(history, tests),
        "cache": label.isin(sticky["label"]),
        "gate": pd.Series(pd.notna(gate), tests.index),
    }
    rest = pd.Series(np.select(list(otherwise.values()), list(otherwise), "leave"), tests.index)
    said = chosen["advice"].fillna(rest).astype("str")
    return tests.assign(advice=said, number=chosen["number"].astype(float).mask(said == "gate", gate))
