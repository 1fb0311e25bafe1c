"""How many attempts each flaky test needs."""

import pandas as pd

from flakebook.analysis.retrying import independence
from flakebook.arithmetic import retries
from flakebook.history import History

TARGET, MOST_ATTEMPTS = 0.005, 5


def attempts_per_test(history: History, *, target: float, most: int = MOST_ATTEMPTS) -> pd.DataFrame:
    """The fewest attempts that keep each flaking test's chance of a red at or under `target`.

    Returns:
        `independence`'s rows, with `attempts` at the flake rate and `attempts_high` at the top of its interval. Sticky
        retries are taken at their own rate. Either is null where it would be more than `most`.
    """
    found = independence(history)

    def needed(rate: str, retry_rate: str) -> pd.Series:
        counts = [
            retries.attempts_needed(fail_rate=first, target=target, retry_fail_rate=again if sticky else None)
            for first, again, sticky in zip(found[rate], found[retry_rate], found["sticky"], strict=True)
        ]
        return pd.Series(counts, dtype=float).where(lambda count: count <= most)

    found = found.assign(
        attempts=needed("fail_rate", "retry_rate"), attempts_high=needed("fail_high", "retry_high")
    )
    return found.sort_values("fail_rate", ascending=False, kind="stable", ignore_index=True)
