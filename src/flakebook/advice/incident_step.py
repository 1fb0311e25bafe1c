"""One step for the builds that incidents turned red."""

from typing import Any

from flakebook.analysis import builds
from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.provider_errors import provider_cause
from flakebook.history import History
from flakebook.history.table import RESULT, plain

_REMEDIES = {"missing key": "forks", None: "record"} | dict.fromkeys(
    ["bad key", "quota", "retired model"], "preflight"
)


def incident_step(history: History) -> list[dict[str, Any]]:
    """The step, in the columns of `plan.actions`, or nothing if no incident turned a build red.

    Returns:
        Its `reds` among all the `runs` that were builds, and how many of those each of the `remedies` is for:
        to `retry` the call, to `preflight`, to skip on `forks`, or to `record` what went wrong. The first of them is
        the `remedy`, and `test` is the one that it would help most.
    """
    red = builds.blockers(history).query("cause == 'incident'")
    if red.empty:
        return []
    hit = plain(red[RESULT].merge(incident_rows(history)[[*RESULT, "signature"]]))
    hit["remedy"] = hit["signature"].map({name: _remedy(name) for name in hit["signature"].unique()})
    remedies = hit.groupby("remedy")["run"].nunique().sort_values(ascending=False, kind="stable")
    worst = hit[hit["remedy"] == remedies.index[0]]
    reds, total = red["order"].nunique(), len(builds.outcomes(history))
    return [
        {
            "step": "incidents",
            "test": worst["test"].mode()[0],
            "remedy": remedies.index[0],
            "remedies": remedies.to_dict(),
            "reds": reds,
            "runs": total,
            "saves": 100 * reds / total,
            "weight": 100 * reds / total,
        }
    ]


def _remedy(signature: str) -> str:
    return _REMEDIES.get(provider_cause(signature), "retry")
