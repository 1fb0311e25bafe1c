"""Work out each derived table once per history, however many notebooks ask for it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import pandas as pd

from flakebook.history import History

_Compute = TypeVar("_Compute", bound=Callable[..., Any])


def once_per_history(compute: _Compute) -> _Compute:
    """Remember each result for as long as the history lives. Each caller gets a copy of a table, which it may change."""
    known: WeakKeyDictionary[History, dict[Any, Any]] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(history: History, *arguments: Any) -> Any:
        results = known.setdefault(history, {})
        if arguments not in results:
            results[arguments] = compute(history, *arguments)
        result = results[arguments]
        return result.copy(deep=False) if isinstance(result, pd.DataFrame) else result

    return cast(_Compute, remembered)
