"""Every answer that a test gave, whether as a first attempt, a retry or a vote: what the gate counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from flakebook.analysis.incidents import NEVER_THE_PROVIDER, incident_rows, signed_failures
from flakebook.analysis.provider_errors import is_outage, provider_cause
from flakebook.analysis.runs import on_main, run_order, runs
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.history.table import RAN

WINDOW = 100


class Job(NamedTuple):
    """A job's last runs on main. Each array has a row for each of its `tests`, and a column for each run."""

    name: str
    tests: list[str]
    failures: np.ndarray
    draws: np.ndarray
    first_failed: np.ndarray
    blocking: np.ndarray
    models: list[str]
    orders: np.ndarray  # each column's place among all runs

    def until(self, order: int) -> "Job":
        """Its last `WINDOW` runs before that one, with the tests that they had."""
        columns = np.flatnonzero(self.orders < order)[-WINDOW:]
        rows = np.flatnonzero(self.draws[:, columns].any(axis=1))
        failures, draws, first_failed, blocking = (values[np.ix_(rows, columns)] for values in self[2:6])
        tests = [self.tests[row] for row in rows]
        return Job(
            self.name, tests, failures, draws, first_failed, blocking, self.models, self.orders[columns]
        )


def on_main_lately(history: History, window: int = WINDOW) -> Iterator[Job]:
    """Each job that took part in main's last `window` runs, without provider errors and incidents."""
    rows = history.rows
    kept = (on_main(history, rows) & rows["outcome"].isin(RAN)).to_numpy(copy=True)
    kept[unanswered(history).index.union(incident_rows(history).index)] = False
    if not kept.any():
        where = f" on the branch {history.main_branch!r}" if history.main_branch else ""
        raise InputError(
            f"no test in the history has given an answer{where}, so there is nothing to judge against"
        )
    order, job = run_order(history, rows), rows["job"].cat.codes.to_numpy()
    ran = np.zeros((len(rows["job"].cat.categories), len(runs(history))), bool)
    ran[job[kept], order[kept]] = True
    age = ran[:, ::-1].cumsum(axis=1, dtype="int32")[:, ::-1]
    live = np.asarray(ran[:, np.flatnonzero(ran.any(axis=0))[-window:]].any(axis=1))
    kept &= (live[:, None] & (age <= window))[job, order]
    recent = rows.loc[kept, ["job", "test", "trial", "attempt", "outcome", "blocking", "model"]]
    for name, part in recent.assign(order=order[kept]).groupby("job"):
        yield _job(str(name), part)


def _job(name: str, rows: pd.DataFrame) -> Job:
    test, tests = pd.factorize(rows["test"], sort=True)
    run, orders = pd.factorize(rows["order"].to_numpy(), sort=True)
    shape = len(tests), len(orders)
    cell = test * len(orders) + run
    failed = (rows["outcome"] != "passed").to_numpy()

    def count(where: np.ndarray | slice) -> np.ndarray:
        return np.bincount(cell[where], minlength=shape[0] * shape[1]).reshape(shape)

    failures, draws = count(failed), count(slice(None))
    # The first answer need not be the first attempt, which may have met a provider's error.
    mixed = np.flatnonzero(((failures > 0) & (failures < draws)).ravel()[cell])
    mixed = mixed[np.lexsort((rows["attempt"].to_numpy()[mixed], rows["trial"].to_numpy()[mixed]))]
    first = mixed[np.unique(cell[mixed], return_index=True)[1]]
    first_failed = (count(first[failed[first]]) > 0) | ((failures == draws) & (draws > 0))
    models = sorted(rows.loc[run == len(orders) - 1, "model"].dropna().unique())
    return Job(
        name,
        list(tests),
        failures,
        draws,
        first_failed,
        count(rows["blocking"].to_numpy()) > 0,
        models,
        orders,
    )


def unanswered(history: History) -> pd.Series:
    """The provider's cause, for each row of the table that got no answer from it."""
    signature = signed_failures(history, NEVER_THE_PROVIDER)["signature"]
    causes = {name: provider_cause(name) for name in signature.cat.categories if is_outage(name)}
    return signature[signature.isin(list(causes))].astype("str").map(causes)
