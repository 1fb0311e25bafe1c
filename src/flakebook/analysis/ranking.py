"""Each test's status, and the order in which to deal with them."""

from typing import Literal

import numpy as np
import pandas as pd

from flakebook import formatting
from flakebook.analysis import activity, builds, costs, outlook, shifting, splitting, statuses
from flakebook.analysis.changes import MIN_RUNS as MIN_RUNS
from flakebook.analysis.changes import stretches
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import on_main, runs
from flakebook.analysis.tallies import tallies
from flakebook.analysis.trials import counted, first_attempts
from flakebook.analysis.units import POOLED, Split, unit_of, units
from flakebook.arithmetic import drift
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.history.table import plain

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
    """Every test, worst first, with retired tests last.

    A test whose rate changed is judged on its runs on main since then, and any other on all its runs.

    Args:
        history: A CI history.
        by_job: True gives a row for each test in each job. `"auto"` does so only for tests whose jobs differ beyond
            chance, as the report does. Either adds `job`, null for a pooled test, and a `label` that names both.

    Returns:
        `test`; `status` (stable, flaky, worsened, broken, healed, too_few_runs, skipped or retired); the columns of
        `flake_rate`, over the runs that `window` names, which start at `since_run` and `since_at`;
        the score, `reds_per_100_runs`;
        `wasted_attempts_per_100_runs`, the attempts that failed, and `wasted_minutes_per_100_runs`, their time;
        `wasted_usd_per_100_runs`, their price at the test's mean `call_usd`, which is null if no cost is known;
        `fail_rate_before`, `changed_at`, `changed_commit` and `changed_run`, where a change was found; whether the
        test is `quarantined`; `next_low` to `next_high`, which holds its failure rate in the next 30 runs four times
        in five; the `shift_run` of an ongoing shift that it is part of; and whether its `jobs_differ`.
    """
    found = _rank(history, _split(history, by_job))
    return found if by_job else found.drop(columns=["job", "label"])


def ranked(history: History) -> pd.DataFrame:
    """The ranking that all advice starts from: `rank` with `by_job="auto"`."""
    return rank(history, by_job="auto")


def changes(history: History, *, by_job: bool | Literal["auto"] = "auto") -> pd.DataFrame:
    """Every change of every test's failure rate on main, oldest first. `by_job` is as for `rank`.

    Returns:
        `test`, `job` and `label`; the first `run` after the change, with its `started_at`, `commit` and `order`; the
        rates `before` and `after`, each as far as the test's next change, and the `runs` behind the second; the
        `previous_run` at which it had changed, if it had; and its `kind` afterwards: broken, worsened or usual.
    """
    split = _split(history, by_job)
    found = (
        stretches(history, split)
        .query("start >= 0")
        .astype({"start": int})
        .sort_values("start", kind="stable")
    )
    found = found.join(units(history, split), on="unit").join(plain(runs(history)), on="start")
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


def why_none_flake(history: History) -> str:
    """For a history in which no test is flaky or worsened: why not, and what to collect."""
    first, total = first_attempts(history), len(runs(history))
    if first.empty and len(activity.skipped(history)):
        return "No test ran: every result is a skip."
    if total < MIN_RUNS:
        return (
            f"The history holds only {formatting.count(total, 'run')}. Collect at least {MIN_RUNS}, "
            "and a hundred or so to see rare failures."
        )
    if not first["failed"].any():
        return f"No first attempt failed in {total:,} runs. If your runner retries, check that its reports show it."
    return "Its failures belong to broken, healed, new or retired tests, to incidents, or to a branch's own change."


def basis(history: History) -> pd.DataFrame:
    """By label, what lies behind `ranked`: its `red_runs`, and the run order `since` which it is judged."""
    split = splitting.differing(history)
    return (
        statuses.measures(history, split)
        .join(_costs(history, split))
        .set_index("label")[["red_runs", "since"]]
    )


@once_per_history
def current(history: History) -> pd.DataFrame:
    """The first attempts behind the rates of `ranked`, each with its `label`."""
    kept, split = counted(history), splitting.differing(history)
    since = statuses.measures(history, split)["since"]
    inside = statuses.in_window(
        since, unit_of(history, kept, split), kept.assign(main=on_main(history, kept))
    )
    return splitting.labelled(history, kept[inside])


def _split(history: History, by_job: bool | str) -> Split:
    if by_job not in (True, False, "auto"):
        raise InputError(f'by_job is True, False or "auto", not {by_job!r}')
    return (
        splitting.differing(history) if by_job == "auto" else splitting.every(history) if by_job else POOLED
    )


@once_per_history
def _rank(history: History, split: Split) -> pd.DataFrame:
    found = statuses.measures(history, split).join(_costs(history, split))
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
        next_trials=outlook.NEXT_RUNS * found["trials"] / found["runs"],
        drift=outlook.drift_of(history),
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
        jobs_differ=found["test"].isin(splitting.differing(history)),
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
    return cost.groupby(unit_of(history, history.rows.loc[cost.index], split)).mean()


@once_per_history
def _costs(history: History, split: Split) -> pd.DataFrame:
    """By unit, over its window: the `red_runs` of its counted failures, its `wasted` attempts and their `wasted_s`."""
    since, counts = statuses.measures(history, split)["since"], tallies(history).query("failures > 0")
    counts = counts.assign(unit=unit_of(history, counts, split))
    counts = counts[statuses.in_window(since, counts["unit"].to_numpy(), counts)]
    red = counts.merge(builds.blockers(history)[["order", "job", "test"]]).groupby("unit")["order"].nunique()
    found = counts.groupby("unit")[["wasted", "wasted_s"]].sum().assign(red_runs=red)
    return found.reindex(since.index).fillna(0).astype({"red_runs": int})
