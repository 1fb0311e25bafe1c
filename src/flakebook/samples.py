"""The simulated history that ships with the package, and the truth that was planted in it."""

import json
from importlib import resources
from typing import Any

from flakebook import database
from flakebook.history import History

_DATA = resources.files("flakebook") / "_data"


def sample() -> History:
    """About 90 days of simulated CI for a support-desk assistant. The guides draw their figures from it."""
    with resources.as_file(_DATA / "sample.parquet") as path, database.connect() as connection:
        rows = connection.read_parquet(str(path)).df()
    return History(rows, main_branch="main", simulated=True)


def truth() -> dict[str, Any]:
    """What the simulation planted in `sample()`: true rates, changes, incidents and each failure's cause."""
    planted: dict[str, Any] = json.loads((_DATA / "sample_truth.json").read_bytes())
    return planted
