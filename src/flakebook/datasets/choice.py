"""Which history a notebook runs on."""

import os

from flakebook.datasets.samples import sample
from flakebook.history import History
from flakebook.ingest.loading import load


def choose(path: str | os.PathLike[str] | None = None) -> History:
    """The history at `path`; failing that, at `$FLAKEBOOK_HISTORY`; failing that, the simulated sample."""
    path = path or os.environ.get("FLAKEBOOK_HISTORY")
    if path:
        return load(path)
    history = sample()
    print(f"The sample history: {history}")
    return history
