"""When each test's failure rate changed on main, and what the stretches between the changes were like."""

import numpy as np
import pandas as pd

from flakebook.analysis.memo import once_per_history
from flakebook.analysis.tallies import COUNTS, per_unit
from flakebook.analysis.units import Split
from flakebook.arithmetic import change_points
from flakebook.history import History

MIN_RUNS = 10
# A steady test reaches this about once in two thousand.
_EVIDENCE, _TESTS_ALLOWED_FOR, _LEAST_ODDS = 12.0, 50, 1.5
_DEAD_SHARE, _DEAD_RUNS, _LEAST_RUNS = 0.9, 30, 3
_STILL_WORSE = 10.0


def evidence_needed(tests: int) -> float:
    """The bar rises with the number of tests examined, so that false changes stay as rare in a large suite."""
    return float(_EVIDENCE + 2 * np.log(max(tests / _TESTS_ALLOWED_FOR, 1)))


@once_per_history
def stretches(history: History, split: Split) -> pd.DataFrame:
    """Each unit that has failed on main, cut wherever its rate changed. One row per stretch, in order.

    Returns:
        `unit`; `start` and `stop`, as run orders, with -1 and infinity for the history's ends; its `runs` on main,
        their `COUNTS` and their `rate`; the `previous` stretch's rate; and its `kind`: broken, worsened or usual. The
        rate `before` and the run at which it `changed` are those of the change that explains the kind.
    """
    counts = per_unit(history, split)
    record = _record(counts)
    record["starts"] = _starts(record, evidence_needed(counts.loc[counts["failures"] > 0, "unit"].nunique()))
    stretch = record["starts"].cumsum()
    record["streak"] = (record["dead"] == record["trials"])[::-1].groupby(stretch).cummin()
    record["share"] = record["failures"] / record["trials"]
    groups = record.groupby(stretch)
    found = groups[[*COUNTS, "streak", "share"]].sum().assign(unit=groups["unit"].first(), runs=groups.size())
    found["rate"] = found["failures"] / found["trials"]
    found["changed"] = groups["order"].first().where(found["unit"].duplicated())
    earlier, earliest = (found.groupby("unit").shift(n) for n in (1, 2))
    found = found.assign(start=found["changed"].fillna(-1), previous=earlier["rate"], before=earlier["rate"])
    found["stop"] = found.groupby("unit")["start"].shift(-1).fillna(np.inf)

    enough = (found["runs"] >= _LEAST_RUNS) & (found["changed"].notna() | (found["wasted"] >= MIN_RUNS))
    broken = enough & ((found["dead"] >= _DEAD_SHARE * found["trials"]) | (found["streak"] >= _DEAD_RUNS))
    # A fall that only partly undoes a rise leaves the test worse than it was.
    gap = change_points.evidence(found["share"], found["runs"], earliest["share"], earliest["runs"])
    partly = (earlier["rate"] > found["rate"]) & (found["rate"] > 2 * earliest["rate"]) & (gap > _STILL_WORSE)
    found.loc[partly, "before"], found.loc[partly, "changed"] = earliest["rate"], earlier["changed"]
    found["kind"] = np.select(
        [broken, enough & (found["rate"] > found["before"])], ["broken", "worsened"], "usual"
    )
    return found.drop(columns="share").reset_index(drop=True)


def last_changes(first: pd.DataFrame, needed: float) -> pd.DataFrame:
    """By test code, for first attempts with `main`: where the last stretch starts (`since`) and the `previous` one."""
    rows = first.assign(
        unit=first["test"].cat.codes,
        trials=1,
        failures=first["failed"],
        dead=first["failed"] & ~first["recovered"],
    )
    counts = rows.groupby(["unit", "order"])[["trials", "failures", "dead", "main"]].sum().reset_index()
    record = _record(counts.astype({"main": bool}))
    found = record.loc[_starts(record, needed), ["unit", "order"]].set_axis(["test", "since"], axis=1)
    return (
        found.assign(previous=found.groupby("test")["since"].shift())
        .drop_duplicates("test", keep="last")
        .dropna()
        .set_index("test")
    )


def _record(counts: pd.DataFrame) -> pd.DataFrame:
    """The runs on main of each unit that failed there. Each has the runs on branches, up to the next, on its `side`."""
    counts = counts[counts["unit"].isin(counts.loc[counts["main"] & (counts["failures"] > 0), "unit"])]
    counts = counts[counts["main"].groupby(counts["unit"]).cummax()]
    main = counts["main"].to_numpy()
    place, share = main.cumsum() - 1, counts["failures"] / counts["trials"]
    side = {"side_failures": np.bincount(place, share * ~main), "side_runs": np.bincount(place, ~main)}
    return counts[main].reset_index(drop=True).assign(**side)


def _starts(record: pd.DataFrame, needed: float) -> np.ndarray:
    heads = record["unit"].diff().ne(0).to_numpy()
    columns = record[["failures", "trials", "side_failures", "side_runs"]].to_numpy(float).T
    starts = change_points.find(change_points.Records(heads, *columns), needed=needed, least_odds=_LEAST_ODDS)

    # A test that broke may have failed and recovered in the runs just before, which puts the change too early.
    stretch = starts.cumsum()
    final = (record["dead"] == record["trials"])[::-1].groupby(record["unit"]).cummin()[::-1]
    late = final & (final.groupby(stretch).transform("mean") >= 0.5) & ~np.isin(stretch, stretch[heads])
    late &= (record["failures"] == record["trials"]).groupby(stretch).transform("all")
    starts[np.isin(stretch, stretch[late])] = False
    starts[record[late].drop_duplicates("unit").index] = True
    return starts
