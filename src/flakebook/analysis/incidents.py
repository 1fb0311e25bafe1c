"""Periods in which the provider, and not the tests, caused the failures.

There are two kinds. In a burst, one error of the provider's hits far more tests than it usually does. In a collapse,
most of a job fails, whatever the messages say, and the job soon recovers.
"""

from statistics import mode

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from flakebook.analysis.runs import job_sizes, on_main, run_order, runs
from flakebook.analysis.signatures import (
    CONTENT_FILTER,
    NO_MESSAGE,
    TIMED_OUT,
    Rules,
    is_outage,
    provider_cause,
    signatures,
)
from flakebook.history import History, once_per_history
from flakebook.history.table import FAILURES, TRIAL, plain

_FALSE_ALARM = 0.01
_BURST_TESTS = 3
# These never strike at random, so there is no background to rise above: this many tests in a run are enough.
_NEVER_STRAY = {"missing key": 1, "bad key": 2, "quota": 2, "retired model": 2}
# Most failures are plain comparisons, and working out their signatures would be most of the cost.
NEVER_THE_PROVIDER = [(r"\AAssertionError: (?:assert|expected)\b", "comparison")]
_EDGE = 0.05
_GAP_RUNS, _GAP_TIME = 2, np.timedelta64(1, "h")

_FALSE_COLLAPSE, _LEAST_TESTS, _LEAST_TRIALS = 0.01, 2, 3
# Anything longer is a regression that was mended, and is found as a change or a shift.
_MOST_RUNS, _MOST_TIME = 2, np.timedelta64(12, "h")
_NEIGHBOURS, _RARE = 10, 0.1


def incidents(history: History) -> pd.DataFrame:
    """Find the periods in which many tests failed for a reason that was not theirs, such as an outage.

    Either one error of the provider's hit far more tests than usual, or most of a job failed and soon recovered.
    Flake rates leave these failures out.

    Returns:
        A row for each incident, oldest first, with these columns:

        - `signature`: the error. `cause` is what `provider_cause` makes of it, or null if it is not a provider's.
        - `first_run`, `last_run`, `start`, `end`: when it was. The times are null if the reports have none.
        - `runs`, `tests`: how many it hit.
        - `failures`: the failed attempts, retries included. `first_failures` counts each trial once.
    """
    rows = incident_rows(history).sort_values("order", kind="stable")
    found = (
        rows.assign(first=~rows.duplicated(TRIAL))
        .groupby(["incident", "signature"], sort=False)
        .agg(
            start=("started_at", "min"),
            end=("started_at", "max"),
            first_run=("run", "first"),
            last_run=("run", "last"),
            runs=("run", "nunique"),
            tests=("test", "nunique"),
            failures=("test", "size"),
            first_failures=("first", "sum"),
        )
        .reset_index("signature")
        .reset_index(drop=True)
    )
    found.insert(1, "cause", pd.array([provider_cause(name) for name in found["signature"]], dtype="str"))
    return plain(found)


def signed_failures(history: History, rules: Rules = ()) -> pd.DataFrame:
    """The table's failure rows with their `signature`. One with no message takes that of its next attempt."""
    return _signed(history, tuple((pattern, name) for pattern, name in rules))


@once_per_history
def _signed(history: History, rules: Rules) -> pd.DataFrame:
    rows = history.rows[history.rows["outcome"].isin(FAILURES)]
    messages = rows["message"]
    if messages.isna().any() and messages.notna().any():
        trials = rows.sort_values("attempt", kind="stable").groupby(TRIAL, sort=False)
        messages = trials["message"].bfill().reindex(rows.index)
    codes, distinct = pd.factorize(messages, use_na_sentinel=False)
    return rows.assign(signature=pd.Categorical(signatures(distinct, rules)).take(codes))


def unanswered(history: History) -> pd.Series:
    """The provider's cause, for each row of the table that got no answer from it."""
    signature = signed_failures(history, NEVER_THE_PROVIDER)["signature"]
    causes = {name: provider_cause(name) for name in signature.cat.categories if is_outage(name)}
    return signature[signature.isin(list(causes))].astype("str").map(causes)


@once_per_history
def incident_rows(history: History) -> pd.DataFrame:
    """The table's failure rows that belong to an incident, with `signature`, run `order` and `incident` number."""
    failures = signed_failures(history, NEVER_THE_PROVIDER)
    failures = failures.assign(order=run_order(history, failures), incident=-1)
    if failures.empty:
        return failures
    sizes = job_sizes(history)
    run_sizes = (
        sizes["tests"].groupby("order").sum().reindex(range(len(runs(history))), fill_value=0).to_numpy()
    )
    times = runs(history)["started_at"].to_numpy("datetime64[us]")

    def number(rows: pd.DataFrame, hit: np.ndarray) -> None:
        if hit.size:
            spell = _spells(hit, times)[rows["order"]]
            failures.loc[rows.index, "incident"] = np.where(
                spell < 0, -1, spell + failures["incident"].max() + 1
            )

    theirs = failures["signature"].isin(
        [name for name in failures["signature"].cat.categories if is_outage(name)]
    )
    for signature, rows in failures[theirs].groupby("signature"):
        number(rows, _burst(rows, run_sizes, str(provider_cause(str(signature)))))

    # On a branch, failures that name a cause of their own are likelier to be the branch's doing.
    rest = failures[failures["incident"] < 0]
    rest = rest[rest["signature"].isin([NO_MESSAGE, TIMED_OUT]) | on_main(history, rest)]
    # A filter that refuses most of a job has met a new prompt, however soon that was taken back.
    rest = rest[rest["signature"].map(provider_cause) != CONTENT_FILTER]
    rest = collapsed_failures(rest, sizes["trials"], times)
    number(rest, np.unique(rest["order"]))
    found = failures[failures["incident"] >= 0].astype({"signature": "str"})
    for _, rows in found.loc[rest.index].groupby("incident"):
        found.loc[rows.index, "signature"] = mode(signatures(rows["message"]))
    return found.astype({"signature": "category"})


def _burst(rows: pd.DataFrame, sizes: np.ndarray, cause: str) -> np.ndarray:
    """The runs in which this signature hit more tests than its background explains."""
    hits = np.bincount(rows.drop_duplicates(["order", "job", "test"])["order"], minlength=len(sizes))
    tests = np.bincount(rows.drop_duplicates(["order", "test"])["order"], minlength=len(sizes))
    if cause in _NEVER_STRAY:
        return np.flatnonzero(tests >= _NEVER_STRAY[cause])
    enough = tests >= _BURST_TESTS
    chance = _chance(hits, sizes, enough)
    burst = enough & ((chance < _FALSE_ALARM / len(sizes)) | (2 * hits > sizes))
    # An outage seldom starts or ends between runs, so weaker evidence will do for the runs that adjoin one.
    stretch = np.cumsum(~(likely := burst | (chance < _EDGE)))
    return np.flatnonzero(likely & np.isin(stretch, stretch[burst]))


def _chance(hits: np.ndarray, sizes: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """For each run, the binomial chance of so many hits at the background rate.

    Outages would inflate a plain average and hide themselves. So the rate starts from the quietest runs, and takes in
    every run that it can explain until no more join.
    """
    sizes = np.maximum(sizes, np.maximum(hits, 1))
    share = hits / sizes
    quiet = ~eligible | ((share <= np.quantile(share, 0.25)) & (len(hits) > 1))
    while True:
        rate = (hits[quiet].sum() + 0.1) / (sizes[quiet].sum() + 1) if quiet.any() else 0
        chance = np.asarray(bdtrc(hits - 1, sizes, rate))
        joining = ~quiet & (chance >= _FALSE_ALARM / len(hits))
        if not joining.any():
            return chance
        quiet |= joining


def _spells(hit: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For every run, the number of the spell that it falls in, or -1. A short lull does not end a spell."""
    soon = np.abs(np.diff(times[hit])) <= _GAP_TIME
    # Runs that all carry one time, as copied files may, say nothing of how close they were.
    joined = (np.diff(hit) <= _GAP_RUNS) | (soon & (times[0] != times[-1]))
    spell = np.full(len(times), -1)
    for number, stretch in enumerate(np.split(hit, np.flatnonzero(~joined) + 1)):
        spell[stretch[0] : stretch[-1] + 1] = number
    return spell


def collapsed_failures(failures: pd.DataFrame, sizes: pd.Series, times: np.ndarray) -> pd.DataFrame:
    """The failure rows that belong to a collapse. `sizes` counts trials by `job` and `order`, and `times` dates runs.

    Most of a job's trials must fail, in at least two tests, for at most two runs or twelve hours. The job must then
    recover, and the ten runs on each side must make the failures less likely than 1% over the number of jobs run. A job
    that does this in over a tenth of its runs has a shared flake instead.
    """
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
        for spell in _collapsed_runs(job, times)
    ]
    spells = pd.DataFrame(found, columns=["job", "order", "chance"])
    # Once one job has surely collapsed, any other that stands out in that run has too.
    spells = spells[
        spells["order"].isin(spells.loc[spells["chance"] < _FALSE_COLLAPSE / max(len(sizes), 1), "order"])
    ]
    return failures[
        pd.MultiIndex.from_frame(failures[["job", "order"]]).isin(
            list(zip(spells["job"], spells["order"], strict=True))
        )
    ]


def _collapsed_runs(job: pd.DataFrame, times: np.ndarray) -> list[tuple[str, int, float]]:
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
