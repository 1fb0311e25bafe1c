"""Spells in which the provider, and not the tests, caused the failures."""

from statistics import mode

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from flakebook.analysis import collapses
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.provider_errors import CONTENT_FILTER, is_outage, provider_cause
from flakebook.analysis.runs import job_sizes, on_main, run_order, runs
from flakebook.analysis.signatures import NO_MESSAGE, TIMED_OUT, Rules, signatures
from flakebook.history import History
from flakebook.history.table import FAILURES, TRIAL, plain

_FALSE_ALARM = 0.01
_BURST_TESTS = 3
# These never strike at random, so there is no background to rise above: this many tests in a run are enough.
_NEVER_STRAY = {"missing key": 1, "bad key": 2, "quota": 2, "retired model": 2}
# Most failures are plain comparisons, and working out their signatures would be most of the cost.
NEVER_THE_PROVIDER = [(r"\AAssertionError: (?:assert|expected)\b", "comparison")]
_EDGE = 0.05
_GAP_RUNS, _GAP_TIME = 2, np.timedelta64(1, "h")


def incidents(history: History) -> pd.DataFrame:
    """Bursts of one provider signature across tests, and brief collapses of a job. Flake rates leave these out.

    Returns:
        One row per incident, oldest first: `signature`, its provider `cause`, `start` and `end` (null without times),
        `first_run` and `last_run`, and how many `runs`, `tests` and `failures` it hit. `failures` counts every failed
        attempt, and `first_failures` one per trial, as flake rates do. `cause` is null where most of a job
        failed with no provider's error, and soon recovered.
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
    rest = collapses.failures_in(rest, sizes["trials"], times)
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
