"""Each test's status today, the runs that it is judged on, and the order in which to deal with the tests."""

from typing import Literal

import numpy as np
import pandas as pd

from flakebook import formatting
from flakebook.analysis import builds, costs, flake_rates, ranking_rows, shifting
from flakebook.analysis.changes import MIN_RUNS, differing_by_job, labelled, split_of_all_tests, stretches
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.incidents import signed_failures
from flakebook.analysis.ranking_rows import POOLED, Split, all_ranking_rows, pairs, ranking_row_of
from flakebook.analysis.runs import job_sizes, on_main, run_order, runs
from flakebook.analysis.shifting import SAME_MOMENT
from flakebook.analysis.signatures import is_outage
from flakebook.analysis.trials import batches, counted, counts_per_ranking_row, counts_per_run, first_attempts
from flakebook.arithmetic import drift
from flakebook.errors import InputError
from flakebook.history import History, once_per_history
from flakebook.history.table import FAILURES, plain

_HEALED_UNDER, _LATEST_RUNS, _RELAPSE = 0.01, 3, 0.1
_HEALED_PER_RUN = 0.05  # failures: a test that each run tries 50 times fails many runs at a rate under 1%
_AFTER_A_RISE = 30  # runs; a test in a rise gets no advice from its rate, so there is no hurry
_DOWN = 0.6  # of a test's trials, and of the rest of its job's

FLAKING = ("flaky", "worsened")
_RATE = [
    "runs",
    "trials",
    "failures",
    "fail_rate",
    "fail_low",
    "fail_high",
    "incident_failures",
    "branch_failures",
]


def rank(history: History, *, by_job: bool | Literal["auto"] = False) -> pd.DataFrame:
    """List every test, starting with the one that turns the most builds red. Retired tests come last.

    A test whose failure rate changed is judged on its runs on main since then, and any other on all its runs. Figures
    per 100 runs are worked out after adding 10 green runs, so that one failure of a new test does not top the list.

    Args:
        history: A CI history.
        by_job: True gives a row for each test in each job. `"auto"` does so only for tests whose jobs differ by more
            than chance, as the report does. Either adds `job`, which is null for a test that is not split, and a
            `label` that names the test and the job.

    Returns:
        A row for each `test`, with these columns:

        - `status`: stable, flaky, worsened, broken, healed, too_few_runs, skipped or retired.
        - `window`: the runs that it is judged on, in words. They start at `since_run`, at the time `since_at`.
        - The columns of `flake_rate`, over those runs.
        - `reds_per_100_runs`: the builds that it turns red. The list is sorted by this.
        - `wasted_attempts_per_100_runs`, `wasted_minutes_per_100_runs`, `wasted_usd_per_100_runs`: its failed
          attempts, their time and their price. `call_usd` is the mean price of one attempt, or null if unknown.
        - `changed_run`, `changed_at`, `changed_commit`, `fail_rate_before`: its last change of rate, or null.
        - `next_low`, `next_high`: its failure rate in the next 30 runs falls in this range four times in five.
        - `shift_run`: the first run of a rise that it shares with other tests and that has not ended, or null.
        - `quarantined`, `jobs_differ`: whether it cannot block a build, and whether its rate depends on the job.
    """
    found = _rank(history, _split(history, by_job))
    return found if by_job else found.drop(columns=["job", "label"])


def ranked(history: History) -> pd.DataFrame:
    """The ranking that all advice starts from: `rank` with `by_job="auto"`."""
    return rank(history, by_job="auto")


def changes(history: History, *, by_job: bool | Literal["auto"] = "auto") -> pd.DataFrame:
    """Find the runs on main at which a test's failure rate changed by more than chance explains.

    Args:
        history: A CI history.
        by_job: As for `rank`.

    Returns:
        A row for each change, oldest first, with these columns:

        - `test`, `job`, `label`: as in `rank`.
        - `run`, `started_at`, `commit`: the first run after the change. `order` is its place in time, from 0.
        - `before`, `after`: the failure rate on each side, as far as the test's neighbouring changes.
        - `runs`: how many runs `after` was measured on.
        - `previous_run`: the run of the test's previous change, or null.
        - `kind`: what the test was afterwards, which is broken, worsened or usual.
    """
    split = _split(history, by_job)
    found = (
        stretches(history, split)
        .query("start >= 0")
        .astype({"start": int})
        .sort_values("start", kind="stable")
    )
    found = found.join(all_ranking_rows(history, split), on="unit").join(plain(runs(history)), on="start")
    found = found.assign(
        before=found["previous"], after=found["rate"], previous_run=found.groupby("unit")["run"].shift()
    ).reset_index()
    return found[
        [
            "test",
            "job",
            "label",
            "run",
            "started_at",
            "commit",
            "order",
            "before",
            "after",
            "runs",
            "previous_run",
            "kind",
        ]
    ]


def newest_break(history: History) -> str | None:
    """The label of the test that most lately broke on its own. So few runs have followed that it ranks low."""
    broken = ranked(history).query("status == 'broken' and changed_run.notna() and shift_run.isna()")
    order = broken["changed_run"].map(plain(runs(history)).set_index("run")["order"])
    return str(broken.loc[order.idxmax(), "label"]) if len(broken) else None


def why_none_flake(history: History) -> str:
    """For a history in which no test is flaky or worsened: why not, and what to collect."""
    first, total = first_attempts(history), len(runs(history))
    if first.empty and len(ranking_rows.skipped(history)):
        return "No test ran: every result is a skip."
    if total < MIN_RUNS:
        return (
            f"The history holds only {formatting.count(total, 'run')}. Collect at least {MIN_RUNS}, "
            "and a hundred or so to see rare failures."
        )
    if not first["failed"].any():
        return f"No first attempt failed in {total:,} runs. If your runner retries, check that its reports show it."
    return "Its failures belong to broken, healed, new or retired tests, to incidents, or to a branch's own change."


@once_per_history
def basis(history: History) -> pd.DataFrame:
    """By label, what lies behind `ranked`: its `red_runs`, its `wasted` attempts, their `wasted_s` and `wasted_usd`.

    `wasted_usd` adds up only those that have a price, so it is part of what `spend` counts.
    """
    split = differing_by_job(history)
    found = measures(history, split)[["label"]].join(_costs(history, split))
    cost = costs.priced(history)[history.rows["outcome"].isin(FAILURES)].dropna()
    lost = history.rows.loc[cost.index]
    lost = lost[["job", "test"]].assign(order=run_order(history, lost), usd=cost)
    usd = _failed_runs(history, split).merge(lost).groupby("unit")["usd"].sum()
    return found.assign(wasted_usd=usd.reindex(found.index, fill_value=0.0)).set_index("label")


@once_per_history
def current(history: History) -> pd.DataFrame:
    """The first attempts behind the rates of `ranked`, each with its `label`."""
    kept, split = counted(history), differing_by_job(history)
    since = measures(history, split)["since"]
    inside = in_window(since, ranking_row_of(history, kept, split), kept.assign(main=on_main(history, kept)))
    return labelled(history, kept[inside])


@once_per_history
def measures(history: History, split: Split) -> pd.DataFrame:
    """`all_ranking_rows`, with each one's `status`, and the columns of `flake_rate` over its window.

    Returns:
        Also the run order `since` which it is judged, null for all runs; the order at which it `changed`, and its rate
        `before`; the ongoing `shift` that it is in; and whether it is `quarantined`, and has `timed` attempts.
    """
    last = stretches(history, split).drop_duplicates("unit", keep="last").set_index("unit")
    found = all_ranking_rows(history, split).join(
        [last[["kind", "changed", "before"]], ranking_rows.activity_of_rows(history, split)]
    )
    found["since"] = last["start"].where(last["start"] >= 0)
    counts = counts_per_ranking_row(history, split).query("main")
    shifts = _latest_shifts(history, split)
    # A test that broke well after a shift has a cause of its own.
    broke_later = (found["kind"] == "broken") & (
        found["since"] > shifts["start"].reindex(found.index) + SAME_MOMENT
    )
    found["shift"] = shifts["shift"].reindex(found.index).mask(broke_later)
    shifts = shifts.drop(last.index[last["kind"] == "broken"])
    # A shift moves a test's rate too, though its own runs may be too few to show that.
    runs_since = (counts["order"] >= counts["unit"].map(shifts["start"])).groupby(counts["unit"]).sum()
    found["since"] = np.fmax(
        found["since"],
        shifts["start"]
        .where(runs_since.reindex(shifts.index) >= np.where(shifts["shift"].isna(), MIN_RUNS, _AFTER_A_RISE))
        .reindex(found.index),
    )

    found = found.join(
        pd.concat(_measure(history, first, split, found["since"]) for _, first in batches(history))
    )
    whole = ["runs", "trials", "failures", "incident_failures", "branch_failures"]
    flags = ["quarantined", "timed", "retired", "skipped"]
    found = found.fillna(
        dict.fromkeys([*whole, "fail_low"], 0) | dict.fromkeys(flags, False) | {"fail_high": 1}
    )
    found = found.astype(dict.fromkeys(whole, int) | dict.fromkeys(flags, bool))

    latest = counts.groupby("unit").tail(_LATEST_RUNS).groupby("unit")[["failures", "trials"]].sum()
    healed = (last["rate"] < last["before"]) & (last["rate"] < _HEALED_UNDER)
    healed &= last["failures"] < _HEALED_PER_RUN * last["runs"]
    healed &= (latest["failures"] < _RELAPSE * latest["trials"]).reindex(last.index)
    # Going back to about the rate that it had before a bad period is no cure.
    earlier = stretches(history, split).groupby("unit").nth(-3).set_index("unit")["rate"].reindex(last.index)
    healed &= ~((last["failures"] > 0) & (2 * last["rate"] >= earlier))
    statuses = {
        "retired": found["retired"],
        "skipped": found["skipped"],
        "broken": found["kind"] == "broken",
        "worsened": found["kind"] == "worsened",
        "healed": found.index.isin(
            last.index[healed].difference(_out_of_an_outage(history, split, last.index[healed]))
        ),
        "too_few_runs": found["runs"] < MIN_RUNS,
        "flaky": found["failures"] > 0,
    }
    return found.assign(status=np.select(list(statuses.values()), list(statuses), "stable"))


def in_window(since: pd.Series, unit: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """Which rows, with `order` and `main`, lie in their unit's window. A branch may have been cut before a change."""
    start = (
        since.reindex(range(max(unit.max(initial=0), since.index.max()) + 1)).to_numpy()[unit]
        if len(unit)
        else np.zeros(0)
    )
    return np.asarray(np.isnan(start) | ((rows["order"].to_numpy() >= start) & rows["main"].to_numpy()))


def _measure(history: History, first: pd.DataFrame, split: Split, since: pd.Series) -> pd.DataFrame:
    unit = ranking_row_of(history, first, split)
    first = first[["order", "main", "blocking", "failed", "in_incident", "branch_broke"]].assign(
        unit=unit, timed=first["duration_s"].notna()
    )
    soft = first[first["unit"].isin(first.loc[~first["blocking"], "unit"].unique())]
    latest = soft.sort_values(["main", "order", "blocking"], ascending=[True, True, False])
    found = rate_of(first[in_window(since, unit, first)], "unit").set_index("unit")
    return found.assign(
        quarantined=~latest.groupby("unit")["blocking"].last(),
        timed=np.bincount(unit, first["timed"])[found.index] > 0,
    )


def _latest_shifts(history: History, split: Split) -> pd.DataFrame:
    """By unit, the `start` of the latest shift that moved it in every job, and the ongoing `shift` that it is in."""
    members, shifts = shifting.shifted_tests(history), shifting.shifts(history)
    ongoing = members[members["shift"].isin(shifts.index[shifts["ongoing"]]) & np.isinf(members["stop"])]
    own = pd.Series(ranking_row_of(history, pairs(history), differing_by_job(history)))
    each = {
        "start": members.groupby("unit")["start"].last(),
        "shift": ongoing.groupby("unit")["shift"].last(),
    }
    found = pd.DataFrame({name: own.map(values) for name, values in each.items()}, dtype=float)
    return found.groupby(ranking_row_of(history, pairs(history), split)).min(skipna=False)


def _out_of_an_outage(history: History, split: Split, fallen: pd.Index) -> pd.Index:
    """Those of these units whose bad stretch was mostly the provider's errors, or a time when their job was down too."""
    if fallen.empty:
        return fallen
    spells = (
        stretches(history, split).groupby("unit").nth(-2).set_index("unit").loc[fallen, ["start", "stop"]]
    )

    def during(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.assign(unit=ranking_row_of(history, rows, split)).join(spells, on="unit", how="inner")
        return rows.query("start <= order < stop")

    counts = counts_per_run(history)
    counts = counts.assign(job_failures=counts.groupby(["job", "order"])["failures"].transform("sum"))
    counts = during(counts).join(job_sizes(history)["trials"].rename("job_trials"), on=["job", "order"])
    sums = counts.groupby("unit")[["failures", "trials", "job_failures", "job_trials"]].sum()
    down = sums["job_failures"] - sums["failures"] > _DOWN * (sums["job_trials"] - sums["trials"])
    down &= sums["failures"] > _DOWN * sums["trials"]
    failures = signed_failures(history)
    failures = during(failures.assign(order=run_order(history, failures)))
    theirs = failures["signature"].map(is_outage).astype(bool).groupby(failures["unit"]).mean() > 0.5
    return sums.index[down].union(theirs.index[theirs])


def _split(history: History, by_job: bool | str) -> Split:
    if by_job not in (True, False, "auto"):
        raise InputError(f'by_job is True, False or "auto", not {by_job!r}')
    return (
        differing_by_job(history) if by_job == "auto" else split_of_all_tests(history) if by_job else POOLED
    )


@once_per_history
def _rank(history: History, split: Split) -> pd.DataFrame:
    found = measures(history, split).join(_costs(history, split))
    status, known = found["status"], plain(runs(history))
    # Ten imagined green runs, and a new test's first red forgiven, keep small counts off the top of the list.
    per_100_runs = 100 / (found["runs"] + MIN_RUNS)
    red_runs = (found["red_runs"] - (status == "too_few_runs")).clip(lower=0)
    harmless = found["quarantined"] | status.isin(["healed", "skipped", "retired"])
    change, start = known.reindex(found["changed"]), known.reindex(found["since"])
    since = start["started_at"].dt.strftime("%Y-%m-%d").fillna("run " + start["run"])
    low, high = drift.next_range(
        fail_rate=found["fail_rate"],
        trials=found["trials"],
        next_trials=flake_rates.NEXT_RUNS * found["trials"] / found["runs"],
        drift=flake_rates.drift_of(history),
    )
    call_usd = _per_call(history, split).reindex(found.index)
    table = found[["test", "job", "status", *_RATE]].assign(
        reds_per_100_runs=red_runs.mask(harmless, 0) * per_100_runs,
        wasted_attempts_per_100_runs=found["wasted"] * per_100_runs,
        wasted_minutes_per_100_runs=found["wasted_s"].where(found["timed"]) / 60 * per_100_runs,
        fail_rate_before=found["before"],
        changed_at=change["started_at"].array,
        changed_commit=change["commit"].array,
        changed_run=change["run"].array,
        quarantined=found["quarantined"],
        window=("main since " + since).fillna("all runs").array,
        since_run=start["run"].array,
        since_at=start["started_at"].array,
        next_low=low,
        next_high=high,
        shift_run=shifting.shifts(history)["run"].reindex(found["shift"]).array,
        jobs_differ=found["test"].isin(differing_by_job(history)),
        label=found["label"],
        wasted_usd_per_100_runs=found["wasted"] * per_100_runs * call_usd,
        call_usd=call_usd,
    )
    # Quarantine hides a broken test from the build, so it keeps the place that it would have if it could block.
    score = table["reds_per_100_runs"].mask(
        found["quarantined"] & (status == "broken"), found["runs"] * per_100_runs
    )
    # Among tests that retries keep green, the one that surely fails most is the likeliest to run out of them.
    ties = [-found["fail_low"], -found["fail_low"].mask(harmless, 0), status != "skipped"]
    return table.iloc[np.lexsort([*ties, -score, status == "retired"])].reset_index(drop=True)


def _per_call(history: History, split: Split) -> pd.Series:
    """By unit, the mean cost of an attempt. Null where none is known."""
    cost = costs.priced(history).dropna()
    return cost.groupby(ranking_row_of(history, history.rows.loc[cost.index], split)).mean()


@once_per_history
def _costs(history: History, split: Split) -> pd.DataFrame:
    """By unit, over its window: the `red_runs` of its counted failures, its `wasted` attempts and their `wasted_s`."""
    counts = _failed_runs(history, split)
    red = counts.merge(builds.blockers(history)[["order", "job", "test"]]).groupby("unit")["order"].nunique()
    found = counts.groupby("unit")[["wasted", "wasted_s"]].sum().assign(red_runs=red)
    return found.reindex(measures(history, split).index).fillna(0).astype({"red_runs": int})


def _failed_runs(history: History, split: Split) -> pd.DataFrame:
    """The rows of `counts_per_run` that have a failure and lie in the window of their `unit`."""
    counts = counts_per_run(history).query("failures > 0")
    counts = counts.assign(unit=ranking_row_of(history, counts, split))
    return counts[in_window(measures(history, split)["since"], counts["unit"].to_numpy(), counts)]
