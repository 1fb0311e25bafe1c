"""Jobs set against each other: which repeat tests, and where or when the same tests fail more."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from flakebook.analysis.builds import blocking
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.trials import counted
from flakebook.history import History, once_per_history
from flakebook.history.table import plain

MOST_JOBS = 12
_JOB = ["run", "job"]
_GAP = ["tests", "runs", "fail_rate", "other_rate", "gap", "gap_low", "gap_high"]


@once_per_history
def spans(history: History) -> pd.DataFrame:
    """Each timed `run` and `job`, with `shared`: the share of its time in which any other job was running.

    Reports seldom say when a job ended, so the tests that have one start time are taken to run one after another.
    """
    parts = history.rows.groupby([*_JOB, "started_at"], dropna=False)["duration_s"].sum().reset_index()
    parts = parts[parts["started_at"].notna() & (parts["duration_s"] > 0)]
    start = (parts["started_at"] - parts["started_at"].min()).dt.total_seconds()
    parts = parts.assign(start=start, end=start + parts["duration_s"])
    found = parts.groupby(_JOB, dropna=False).agg(start=("start", "min"), end=("end", "max"))
    found = found[found["end"] > found["start"]]
    starts, ends = found["start"].to_numpy(), found["end"].to_numpy()
    edges = np.unique([starts, ends])
    running = np.sort(starts).searchsorted(edges, "right") - np.sort(ends).searchsorted(edges, "right")
    crowded = np.append(0, np.cumsum(np.diff(edges) * (running[:-1] > 1)))
    shared = crowded[edges.searchsorted(ends)] - crowded[edges.searchsorted(starts)]
    return found.assign(shared=shared / (ends - starts))[["shared"]].reset_index()


def by_job(history: History, *, most: int = MOST_JOBS) -> pd.DataFrame:
    """Each `job` against the other jobs that ran its tests, in the columns of `by_overlap`, widest gap first.

    Only the `most` jobs with most such trials are compared. Shards share no tests, so they never appear.
    """
    first = counted(history)[["job", "test", "order", "failed"]].dropna(subset="job")
    first = first[first.groupby("test")["job"].transform("nunique") > 1]
    sizes = first["job"].value_counts().head(most)
    found = [{"job": job} | _gap(first, first["job"] == job) for job in sizes.index[sizes > 0]]
    return pd.DataFrame(found, columns=["job", *_GAP]).sort_values("gap", ascending=False)


def by_overlap(history: History) -> pd.DataFrame:
    """Jobs that shared at least half their time against the rest. One row, or none if no test ran both ways.

    Returns:
        The `tests` compared and the `runs` in which they overlapped; their flake rate there, `fail_rate`, and
        otherwise, `other_rate`, with each test weighing the same in both; and the difference `gap`, with its 95%
        interval `gap_low` to `gap_high`.
    """
    first = _both_ways(history)
    return pd.DataFrame([_gap(first, first["overlapped"])] if len(first) else [], columns=_GAP)


def overlap_per_test(history: History) -> pd.DataFrame:
    """The tests that failed more in overlapped jobs, clearest first: `flake_rate` there, and `other_rate`."""
    first = _both_ways(history)
    busy, alone = (rate_of(first[first["overlapped"] == flag]) for flag in (True, False))
    alone = alone[["test", "fail_rate"]].rename(columns={"fail_rate": "other_rate"})
    found = busy.merge(alone, on="test").query("fail_rate > other_rate")
    return found.iloc[np.argsort((found["other_rate"] - found["fail_low"]).to_numpy(), kind="stable")]


@once_per_history
def _both_ways(history: History) -> pd.DataFrame:
    """The counted first attempts of tests that ran both in overlapped jobs and in others."""
    first = counted(history)[[*_JOB, "test", "order", "failed", "in_incident", "branch_broke"]]
    first = first.merge(spans(history), on=_JOB)
    first["overlapped"] = first["shared"] >= 0.5
    return first[first.groupby("test")["overlapped"].transform("nunique") == 2]


def _gap(first: pd.DataFrame, chosen: pd.Series) -> dict[str, float]:
    """The Mantel-Haenszel difference between the `chosen` trials and the rest, test by test."""
    inside, failed, order = chosen.to_numpy(), first["failed"].to_numpy(), first["order"].to_numpy()
    test = pd.factorize(first["test"])[0]
    total, n_in = np.bincount(test), np.bincount(test, inside)
    share, pooled = n_in / total, np.bincount(test, failed) / total
    weight = n_in * (1 - share)  # 0 for a test that ran on one side only
    pull = (inside - share[test]) / weight.sum()
    rate, other = (pull * failed)[inside].sum(), (-pull * failed)[~inside].sum()
    # Trials of one run may fail together, so the spread between runs gives the error. With few failures that
    # spread is too small, so it is never put below what independent trials would give.
    between = (np.bincount(order, pull * (failed - pooled[test])) ** 2).sum()
    independent = (weight * pooled * (1 - pooled)).sum() / weight.sum() ** 2
    runs = [len(pd.unique(order[side & (pull != 0)])) for side in (inside, ~inside)]
    reach = stdtrit(max(min(runs) - 1, 1), 0.975) * np.sqrt(max(between, independent))
    gap = rate - other
    low, high = (max(gap - reach, -1), min(gap + reach, 1)) if reach else (-1, 1)
    return dict(zip(_GAP, [(weight > 0).sum(), runs[0], rate, other, gap, low, high], strict=True))


def doubled(history: History) -> pd.DataFrame:
    """Where a `job` repeated blocking tests that the run's job `repeats` also ran: `run`, and how many `tests`.

    Shards share no tests, so they never appear. The legs of a matrix do.
    """
    ran = blocking(history).dropna(subset="job").drop_duplicates()
    ran = ran[ran.duplicated(["run", "test"], keep=False)]
    # The job seen most often is taken for the original.
    ran = ran.assign(seen=-ran.groupby("job")["run"].transform("nunique")).sort_values(["seen", "job"])
    ran["repeats"] = ran.groupby(["run", "test"])["job"].transform("first")
    again = ran[ran.duplicated(["run", "test"])]
    return plain(again.groupby(["job", "repeats", "run"]).size().reset_index(name="tests"))
