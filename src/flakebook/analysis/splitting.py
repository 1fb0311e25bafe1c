"""Which tests behave so differently from job to job that pooling their results would mislead."""

import numpy as np
import pandas as pd
from scipy.special import betainc

from flakebook.analysis.changes import stretches
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.tallies import tallies
from flakebook.analysis.units import POOLED, Split, pairs, unit_of, units
from flakebook.arithmetic import rates
from flakebook.history import History

_FALSE_ALARM, _BLOCK_RUNS, _LEAST_FAILING = 0.02, 20, 5


@once_per_history
def differing(history: History) -> Split:
    """The tests whose jobs differ beyond chance, over the whole history or since one job's latest rise."""
    counts = tallies(history).query("trials > 0")
    counts = counts[counts.groupby("test")["job"].transform("nunique") > 1]
    if counts.empty:
        return POOLED
    counts = counts.assign(share=counts["failures"] / counts["trials"])
    return frozenset([*_always(counts), *_lately(history, counts[counts["main"]])])


def labelled(history: History, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that have the table's `test` and `job`, with their `label` when the `differing` tests are split."""
    split = differing(history)
    known = units(history, split)["label"]
    codes, labels = pd.factorize(known)
    place = known.index.get_indexer(unit_of(history, rows, split))
    return rows.assign(label=pd.Categorical.from_codes(codes[place], labels))


def every(history: History) -> Split:
    """The split that gives every test a row for each job."""
    return frozenset(pairs(history)["test"].unique())


def _always(counts: pd.DataFrame) -> pd.Series:
    """Jobs are set against those of the same run, or else of the same few runs, so a change in time splits nothing."""
    together = counts.duplicated(["test", "order"], keep=False)
    when = counts["order"].where(together, -1 - 2 * (counts["order"] // _BLOCK_RUNS) - counts["main"])
    share = counts["share"].groupby([counts["test"], when])
    low, high = share.transform("min"), share.transform("max")
    worse = ((counts["share"] - low) / (high - low)).dropna()
    found = pd.DataFrame(
        {"seen": worse, "expected": worse.groupby([counts["test"], when]).transform("mean"), "runs": 1}
    )
    found = found.groupby([counts["test"], counts["job"]]).sum()
    found = found[found["seen"].groupby("test").transform("sum") >= _LEAST_FAILING]
    seen, runs, rate = found["seen"], found["runs"], found["expected"] / found["runs"]
    chance = betainc(seen.clip(lower=1e-9), runs - seen + 1, rate)
    return found[chance < _FALSE_ALARM / max(len(found), 1)].reset_index()["test"]


def _lately(history: History, counts: pd.DataFrame) -> pd.Series:
    """A job that broke a few runs ago has too few runs to differ in, but its own record shows the change."""
    split = frozenset(counts["test"].unique())
    risen = (
        stretches(history, split)
        .query("kind != 'usual' and stop == inf")
        .join(units(history, split), on="unit")
    )
    others = counts.astype({"test": "str", "job": "str"}).merge(
        risen[["unit", "test", "job", "start"]], on="test"
    )
    others = others[(others["job_x"] != others["job_y"]) & (others["order"] >= others["start"])]
    others = others.groupby("unit")["share"].agg(others_failed="sum", others="size")
    found = risen.join(others, on="unit", how="inner")
    low = rates.interval(failures=found["rate"] * found["runs"], trials=found["runs"], confidence=0.99)[0]
    high = rates.interval(failures=found["others_failed"], trials=found["others"], confidence=0.99)[1]
    return found.loc[
        np.asarray((found["others_failed"] / found["others"] < low) & (high < found["rate"])), "test"
    ]
