"""How far a history's failure rates wander, measured by how well their past predicted their future."""

import numpy as np
import pandas as pd

from flakebook.analysis.changes import MIN_RUNS, stretches
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.splitting import differing
from flakebook.analysis.tallies import per_unit
from flakebook.arithmetic import drift
from flakebook.history import History

NEXT_RUNS = 30
USUAL_DRIFT = 0.1
_MARGIN = 0.05  # the future wanders more than the past suggests
_EVERY, _ENOUGH, _NOTICED_AFTER = 10, 20, 5


@once_per_history
def drift_of(history: History) -> float:
    """The least drift at which earlier ranges would have held. A short history gets at least the usual drift."""
    split = differing(history)
    counts = per_unit(history, split).query("main").reset_index(drop=True)
    cuts = stretches(history, split)[["unit", "start"]].astype("int32").set_axis(["unit", "order"], axis=1)
    cut = counts.merge(cuts, how="left", indicator=True)["_merge"].eq("both").to_numpy()
    each, place = counts.groupby("unit"), np.arange(len(counts))
    age, left = each.cumcount().to_numpy(), each.cumcount(ascending=False).to_numpy() + 1
    now = place[(age >= MIN_RUNS) & (age % _EVERY == 0) & (left >= NEXT_RUNS)]
    # At the time, a change of the last few runs would not have been known.
    since = np.maximum.accumulate(np.where(cut | (age == 0), place, 0))[now - _NOTICED_AFTER]
    failures, trials = (np.append(0, counts[name].cumsum()) for name in ("failures", "trials"))
    past, later = trials[now] - trials[since], trials[now + NEXT_RUNS] - trials[now]
    needed = drift.needed(
        fail_rate=(failures[now] - failures[since]) / past,
        trials=past,
        next_rate=(failures[now + NEXT_RUNS] - failures[now]) / later,
        next_trials=later,
    )
    own = float(np.quantile(needed, drift.COVERAGE + _MARGIN, method="higher")) if needed.size else 0.0
    return own if needed.size >= _ENOUGH else max(own, USUAL_DRIFT)


def top(history: History, tests: pd.DataFrame) -> np.ndarray:
    """For rows of `rank`: the highest rate to plan for. It is never below the top of the interval."""
    wandered = drift.top(fail_rate=tests["fail_rate"], trials=tests["trials"], drift=drift_of(history))
    return np.asarray(np.maximum(wandered, tests["fail_high"]))
