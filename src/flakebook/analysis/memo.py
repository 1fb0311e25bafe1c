"""Work out each derived table once per history, however many notebooks ask for it."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

import pandas as pd

from flakebook.history import History


def once_per_history(compute: Callable[[History], pd.DataFrame]) -> Callable[[History], pd.DataFrame]:
    """Remember the result for as long as the history lives. Each caller gets a copy that it may change."""
    known: WeakKeyDictionary[History, pd.DataFrame] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(history: History) -> pd.DataFrame:
        if history not in known:
            known[history] = compute(history)
        return known[history].copy(deep=False)

    return remembered
