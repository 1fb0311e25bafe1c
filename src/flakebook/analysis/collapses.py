"""Runs in which most of a job failed, whatever the messages said, just before it recovered."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

_FALSE_ALARM, _LEAST_TESTS, _LEAST_TRIALS = 0.01, 2, 3
# Anything longer is a regression that was mended, and is found as a change or a shift.
_MOST_RUNS, _MOST_TIME = 2, np.timedelta64(12, "h")
_NEIGHBOURS, _RARE = 10, 0.1


def failures_in(failures: pd.DataFrame, sizes: pd.Series, times: np.ndarray) -> pd.DataFrame:
    """The failure rows that belong to a collapse. `sizes` counts trials by `job` and `order`, and `times` dates runs."""
    hit = failures[failures["attempt"] == 1].groupby(["job", "order"])["test"].agg(["size", "nunique"])
    hit = hit.reset_index().astype({"job": "str"}).set_index(["job", "order"])
    jobs = sizes.reset_index().astype({"job": "str"}).join(hit, on=["job", "order"]).fillna({"size": 0})
    jobs["most"] = (
        (2 * jobs["size"] > jobs["trials"])
        & (jobs["size"] >= _LEAST_TRIALS)
        & (jobs["nunique"] >= _LEAST_TESTS)
    )
    found = [
        spell
        for _, job in jobs[jobs.groupby("job")["most"].transform("any")].groupby("job")
        for spell in _spells(job, times)
    ]
    spells = pd.DataFrame(found, columns=["job", "order", "chance"])
    # Once one job has surely collapsed, any other that stands out in that run has too.
    spells = spells[
        spells["order"].isin(spells.loc[spells["chance"] < _FALSE_ALARM / max(len(sizes), 1), "order"])
    ]
    return failures[
        pd.MultiIndex.from_frame(failures[["job", "order"]]).isin(
            list(zip(spells["job"], spells["order"], strict=True))
        )
    ]


def _spells(job: pd.DataFrame, times: np.ndarray) -> list[tuple[str, int, float]]:
    """Each run of a brief spell that stands far above the runs around it, with the chance of the whole spell."""
    failed, trials, order, most = (job[name].to_numpy() for name in ("size", "trials", "order", "most"))
    share = failed / trials
    # Standing out means being over halfway from the usual share to 1. Tests that always fail are part of the usual.
    usual = (
        pd.Series(share).rolling(4 * _NEIGHBOURS + 1, center=True, min_periods=1).quantile(0.25).to_numpy()
    )
    high = most & (2 * share > 1 + usual)
    edges = np.flatnonzero(np.diff(high, prepend=False, append=False)).reshape(-1, 2)
    found = []
    for start, stop in edges[edges[:, 1] < len(job)]:
        # Runs that all carry one time, as copied files may, say nothing of how long they took.
        brief = times[order[stop - 1]] - times[order[start]] <= _MOST_TIME and times[0] != times[-1]
        around = np.r_[max(start - _NEIGHBOURS, 0) : start, stop : min(stop + _NEIGHBOURS, len(job))]
        if (brief or stop - start <= _MOST_RUNS) and high[around].mean() < 0.5:
            around = around[~high[around]]
            rate = (failed[around].sum() + 0.1) / (trials[around].sum() + 0.2)
            chance = bdtrc(int(failed[start:stop].sum()) - 1, trials[start:stop].sum(), rate)
            found += [(job["job"].iloc[0], run, chance) for run in order[start:stop]]
    # Tests that keep failing together share a flake of their own.
    return found if len(edges) <= max(2, _RARE * len(job)) else []
