"""How many attempts each flaky test needs."""

from typing import Any

import pandas as pd

from flakebook.analysis import flake_rates
from flakebook.analysis.retrying import independence
from flakebook.arithmetic import drift, retries
from flakebook.history import History

TARGET, MOST_ATTEMPTS = 0.005, 5


def attempts_per_test(history: History, *, target: float, most: int = MOST_ATTEMPTS) -> pd.DataFrame:
    """The fewest attempts that keep each flaking test's chance of a red at or under `target`.

    Returns:
        `independence`'s rows, with `attempts`, which allows for where the rate may wander, and `attempts_high`, for the
        top of the range for its next 30 runs, `next_high`. Sticky retries are taken at their own rate. Either is null
        where it would be more than `most`.
    """
    found = independence(history)
    wander = flake_rates.drift_of(history)

    def counts(test: Any) -> list[int | None]:
        if test.sticky:
            pairs = (test.fail_rate, test.retry_rate), (test.next_high, test.retry_high)
            return [
                retries.attempts_needed(fail_rate=first, target=target, retry_fail_rate=again)
                for first, again in pairs
            ]
        usual = drift.attempts_needed(
            fail_rate=test.fail_rate, trials=test.trials, drift=wander, target=target, most=most
        )
        high = retries.attempts_needed(fail_rate=test.next_high, target=target)
        return [usual, usual and high and max(usual, high)]

    needed = pd.DataFrame(map(counts, found.itertuples()), columns=["attempts", "attempts_high"], dtype=float)
    found = found.join(needed.where(needed <= most))
    return found.sort_values("fail_rate", ascending=False, kind="stable", ignore_index=True)
