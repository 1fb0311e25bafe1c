"""Each test's status, and the order in which to deal with them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from flakebook import formatting
from flakebook.analysis.changes import evidence_needed, last_changes
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, reds, runs
from flakebook.analysis.trials import among, counted, first_attempts, first_attempts_in
from flakebook.history import History
from flakebook.history.table import FAILURES, RESULT, TRIAL

MIN_RUNS = 10
FLAKING = ("flaky", "worsened")
_BATCH_ROWS = 1_000_000
_NEEDED = [*TRIAL, "attempt", "outcome", "blocking", "duration_s", "branch", "commit", "tree"]
_RATE = ["runs", "trials", "failures", "fail_rate", "fail_low", "fail_high"]
_LEFT_OUT = ["incident_failures", "branch_failures"]


@once_per_history
def rank(history: History) -> pd.DataFrame:
    """Every test, worst first.

    A test whose rate changed is judged on its runs on main since then, and any other on all its runs.

    Returns:
        `test`; `status` (stable, flaky, worsened, broken, healed or too_few_runs); the columns of `flake_rate`; the
        score, `reds_per_100_runs`; `wasted_attempts_per_100_runs`, the attempts that failed, and
        `wasted_minutes_per_100_runs`, their time; `fail_rate_before`, `changed_at`, `changed_commit` and
        `changed_run`, where a change was found; and whether the test is `quarantined`.
    """
    found = _measures(history)
    status = _status(found)
    # Ten imagined green runs, and a new test's first red forgiven, keep small counts off the top of the list.
    per_100_runs = 100 / (found["runs"] + MIN_RUNS)
    red_runs = (found["red_runs"] - (status == "too_few_runs")).clip(lower=0)
    harmless = found["quarantined"] | (status == "healed")
    change = runs(history).set_index("order").reindex(found["since"])
    ranked = found[_RATE + _LEFT_OUT].assign(
        reds_per_100_runs=red_runs.mask(harmless, 0) * per_100_runs,
        wasted_attempts_per_100_runs=found["wasted"] * per_100_runs,
        wasted_minutes_per_100_runs=found["wasted_s"] / 60 * per_100_runs,
        fail_rate_before=found["before"],
        changed_at=change["started_at"].array,
        changed_commit=change["commit"].astype("str").array,
        changed_run=change["run"].astype("str").array,
        quarantined=found["quarantined"],
    )
    ranked.insert(0, "status", status)
    # Among tests that retries keep green, the one that surely fails most is the likeliest to run out of them.
    worst = np.lexsort(
        [-found["fail_low"], -found["fail_low"].mask(harmless, 0), -ranked["reds_per_100_runs"]]
    )
    return ranked.iloc[worst].reset_index()


def why_none_flake(history: History) -> str:
    """For a history in which no test is flaky or worsened: why not, and what to collect."""
    first, total = first_attempts(history), len(runs(history))
    if total < MIN_RUNS:
        return (
            f"The history holds only {formatting.count(total, 'run')}. Collect at least {MIN_RUNS}, "
            "and a hundred or so to see rare failures."
        )
    if not first["failed"].any():
        return f"No first attempt failed in {total:,} runs. If your runner retries, check that its reports show it."
    return "Its failures belong to broken, healed or new tests, to provider incidents, or to a branch's own change."


def basis(history: History) -> pd.DataFrame:
    """By test, two numbers behind `rank`: its `red_runs`, and the `order` of the run `since` which it is judged."""
    return _measures(history)[["red_runs", "since"]]


@once_per_history
def current(history: History) -> pd.DataFrame:
    """The first attempts behind `rank`'s rates: those that the flake rate counts, since each test last changed."""
    kept = counted(history)
    since = _measures(history)["since"].to_numpy()[kept["test"].cat.codes]
    return kept[np.isnan(since) | ((kept["order"] >= since) & on_main(history, kept))]


def _status(found: pd.DataFrame) -> np.ndarray:
    rate, before = found["fail_rate"], found["before"]
    enough = (found["runs"] >= 3) & (before.notna() | (found["wasted"] >= MIN_RUNS))
    statuses = {
        "broken": enough & ~found["ever_passed"],
        "worsened": enough & (rate > before),
        "healed": (rate < before) & (rate < 0.01),
        "too_few_runs": found["runs"] < MIN_RUNS,
        "flaky": found["failures"] > 0,
    }
    return np.select(list(statuses.values()), list(statuses), "stable")


@once_per_history
def _measures(history: History) -> pd.DataFrame:
    """What `rank` needs to know of each test, in the order of the category codes."""
    rows = history.rows
    tests = rows["test"].cat.categories
    failures = rows.loc[rows["outcome"].isin(FAILURES), "test"].value_counts()
    excused = incident_rows(history)["test"].value_counts().reindex(failures.index, fill_value=0)
    needed = evidence_needed(int((failures > excused).sum()))
    found = pd.concat(_measure(history, batch, needed) for batch in _batches(rows))
    found = found.reindex(range(len(tests))).set_axis(tests).rename_axis("test")
    counts = ["runs", "trials", "failures", *_LEFT_OUT, "red_runs", "wasted"]
    flags = ["ever_passed", "quarantined"]
    found = found.fillna(dict.fromkeys([*counts, *flags, "fail_low"], 0) | {"fail_high": 1})
    return found.astype(dict.fromkeys(counts, int) | dict.fromkeys(flags, bool))


def _batches(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The table, some whole tests at a time, so that a long history is never copied whole."""
    count = len(rows) // _BATCH_ROWS + 1
    batch = rows["test"].cat.codes.to_numpy().astype("int32") % count
    for number in range(count):
        yield rows[_NEEDED] if count == 1 else rows[_NEEDED].take(np.flatnonzero(batch == number))


def _measure(history: History, rows: pd.DataFrame, needed: float) -> pd.DataFrame:
    """`_measures` for one batch, by category code."""
    first = first_attempts_in(history, rows)
    first["main"] = on_main(history, first)
    first["code"] = code = first["test"].cat.codes
    kept = ~first["in_incident"] & ~first["branch_broke"]
    failing = code.isin(code[kept & first["failed"]].unique())
    changes = last_changes(first[kept & failing], needed)

    changed = first[code.isin(changes.index)]
    since, previous = (changed["code"].map(changes[name]) for name in ("since", "previous"))
    earlier = changed[changed["main"] & (changed["order"] >= previous) & (changed["order"] < since)]
    # A branch may have been cut before the change, so only main is known to carry it.
    recent = pd.Series(True, index=first.index)
    recent[changed.index] = changed["main"] & (changed["order"] >= since)
    found = rate_of(first[recent], "code").set_index("code")

    now = first[recent & kept & failing]
    failed = now[now["failed"]]
    judged = now["main"] | ~now["code"].isin(now.loc[now["main"], "code"].unique())
    passed = now.loc[judged & (~now["failed"] | now["recovered"]), "code"].unique()
    red = failed[among(failed, reds(history), RESULT)]
    lost = rows[rows["outcome"].isin(FAILURES)].merge(failed[[*TRIAL, "code"]].drop_duplicates())
    # Some reports give no time for an attempt that was retried, so the test's usual time stands in.
    usual_s = rows["duration_s"].groupby(rows["test"].cat.codes).mean()
    lost_s = lost["duration_s"].fillna(lost["code"].map(usual_s)).groupby(lost["code"]).sum()
    soft = first[code.isin(code[~first["blocking"]].unique())]
    latest = soft.sort_values(["main", "order", "blocking"], ascending=[True, True, False])
    return found.assign(
        since=changes["since"],
        before=rate_of(earlier, "code").set_index("code")["fail_rate"],
        ever_passed=(found["failures"] == 0) | found.index.isin(passed),
        red_runs=red.groupby("code")["order"].nunique(),
        wasted=lost.groupby("code").size(),
        wasted_s=lost_s.reindex(usual_s.index, fill_value=0).where(usual_s.notna()),
        quarantined=~latest.groupby("code")["blocking"].last(),
    ).astype(float)
