"""How each test did in each run, as one letter a run."""

import numpy as np

from flakebook.analysis import builds
from flakebook.analysis.incidents import incident_rows
from flakebook.analysis.runs import run_order, runs
from flakebook.analysis.splitting import differing
from flakebook.analysis.units import unit_of, units
from flakebook.history import History
from flakebook.history.table import FAILURES

LETTERS = {
    "p": "passed",
    "r": "failed, but passed in the end",
    "f": "failed",
    "i": "failed in an incident",
    "s": "skipped",
    "n": "not run",
}


def strips(history: History, *, last: int) -> dict[str, str]:
    """By label, a letter of `LETTERS` for each of the `last` runs, oldest first. A test's worst job speaks for it."""
    split, rows, total = differing(history), history.rows, len(runs(history))
    known, start = units(history, split), max(total - last, 0)
    unit, column = unit_of(history, rows, split), run_order(history, rows) - start

    def cells(where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kept = np.asarray(where) & (column >= 0)
        return unit[kept], column[kept]

    failed, incident = (
        rows["outcome"].isin(FAILURES).to_numpy(),
        rows.index.isin(incident_rows(history).index),
    )
    grid = np.full((known.index.max() + 1, total - start), b"n", dtype="S1")
    grid[cells(rows["outcome"] == "skipped")] = b"s"
    grid[cells(rows["outcome"] == "passed")] = b"p"
    passed = grid == b"p"
    grid[cells(incident)] = b"i"
    grid[cells(failed & ~incident)] = b"f"
    grid[passed & (grid == b"f")] = b"r"
    red = builds.blockers(history).query(
        "order >= @start and cause != 'incident'", local_dict={"start": start}
    )
    grid[unit_of(history, red, split), red["order"].to_numpy() - start] = b"f"
    return {label: grid[number].tobytes().decode() for number, label in known["label"].items()}
