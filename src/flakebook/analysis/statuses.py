"""Each test's status today, the window of runs that it is judged on, and its failure rate there."""

import numpy as np
import pandas as pd

from flakebook.analysis import activity, shifting
from flakebook.analysis.changes import MIN_RUNS, stretches
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.incidents import signed_failures
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.provider_errors import is_outage
from flakebook.analysis.runs import job_sizes, run_order
from flakebook.analysis.shift_search import SAME_MOMENT
from flakebook.analysis.splitting import differing
from flakebook.analysis.tallies import per_unit, tallies
from flakebook.analysis.trials import batches
from flakebook.analysis.units import Split, pairs, unit_of, units
from flakebook.history import History

_HEALED_UNDER, _LATEST_RUNS, _RELAPSE = 0.01, 3, 0.1
_AFTER_A_RISE = 30  # runs; a test in a rise gets no advice from its rate, so there is no hurry
_DOWN = 0.6  # of a test's trials, and of the rest of its job's


@once_per_history
def measures(history: History, split: Split) -> pd.DataFrame:
    """`units`, with each one's `status`, and the columns of `flake_rate` over its window.

    Returns:
        Also the run order `since` which it is judged, null for all runs; the order at which it `changed`, and its rate
        `before`; the ongoing `shift` that it is in; and whether it is `quarantined`, and has `timed` attempts.
    """
    last = stretches(history, split).drop_duplicates("unit", keep="last").set_index("unit")
    found = units(history, split).join(
        [last[["kind", "changed", "before"]], activity.of_units(history, split)]
    )
    found["since"] = last["start"].where(last["start"] >= 0)
    counts = per_unit(history, split).query("main")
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
    healed &= (latest["failures"] < _RELAPSE * latest["trials"]).reindex(last.index)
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
    unit = unit_of(history, first, split)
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
    members, shifts = shifting.members(history), shifting.shifts(history)
    ongoing = members[members["shift"].isin(shifts.index[shifts["ongoing"]]) & np.isinf(members["stop"])]
    own = pd.Series(unit_of(history, pairs(history), differing(history)))
    each = {
        "start": members.groupby("unit")["start"].last(),
        "shift": ongoing.groupby("unit")["shift"].last(),
    }
    found = pd.DataFrame({name: own.map(values) for name, values in each.items()}, dtype=float)
    return found.groupby(unit_of(history, pairs(history), split)).min(skipna=False)


def _out_of_an_outage(history: History, split: Split, fallen: pd.Index) -> pd.Index:
    """Those of these units whose bad stretch was mostly the provider's errors, or a time when their job was down too."""
    if fallen.empty:
        return fallen
    spells = (
        stretches(history, split).groupby("unit").nth(-2).set_index("unit").loc[fallen, ["start", "stop"]]
    )

    def during(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.assign(unit=unit_of(history, rows, split)).join(spells, on="unit", how="inner")
        return rows.query("start <= order < stop")

    counts = tallies(history)
    counts = counts.assign(job_failures=counts.groupby(["job", "order"])["failures"].transform("sum"))
    counts = during(counts).join(job_sizes(history)["trials"].rename("job_trials"), on=["job", "order"])
    sums = counts.groupby("unit")[["failures", "trials", "job_failures", "job_trials"]].sum()
    down = sums["job_failures"] - sums["failures"] > _DOWN * (sums["job_trials"] - sums["trials"])
    down &= sums["failures"] > _DOWN * sums["trials"]
    failures = signed_failures(history)
    failures = during(failures.assign(order=run_order(history, failures)))
    theirs = failures["signature"].map(is_outage).astype(bool).groupby(failures["unit"]).mean() > 0.5
    return sums.index[down].union(theirs.index[theirs])
