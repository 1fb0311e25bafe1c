"""A sequential gate for pytest.

Paste this file as conftest.py, or name it in `pytest_plugins`.
"""

import json
from collections.abc import Callable

import pytest

# From flakebook: voting.sequential(
#     healthy_pass=0.9, broken_pass=0.5, false_alarm=0.01, miss=0.05).table()
# Row f is for f failures so far: (fail below, pass at) this many passes.
RULE = [
    (0, 5), (0, 8), (0, 11), (2, 13), (4, 16),
    (7, 19), (10, 21), (13, 24), (16, 26), (19, 27),
]  # fmt: skip
RECORD = "flakebook.draw"


def record(item: pytest.Item, outcome: str, error: Exception | None = None) -> None:
    # A retry may have recorded attempts at this trial already.
    earlier = [json.loads(v) for name, v in item.user_properties if name == RECORD]
    trial = item.flakebook_trial
    attempt = 1 + sum(draw["trial"] == trial for draw in earlier)
    draw = {"v": 1, "trial": trial, "attempt": attempt, "outcome": outcome}
    if error is not None:
        draw["message"] = f"{type(error).__name__}: {error}"[:2000]
    item.user_properties.append((RECORD, json.dumps(draw)))


@pytest.fixture
def gate(request: pytest.FixtureRequest) -> Callable[[Callable[[], None]], None]:
    """Call a function that asserts, again and again, until RULE decides."""
    item = request.node

    def run(draw: Callable[[], None]) -> None:
        passes = 0
        failures: list[BaseException] = []
        while len(failures) < len(RULE) and passes >= RULE[len(failures)][0]:
            if passes >= RULE[len(failures)][1]:
                return
            # Other recipes read this.
            item.flakebook_trial = getattr(item, "flakebook_trial", 0) + 1
            try:
                # A returned False, or a coroutine, must not count as a pass.
                if draw() is not None:
                    raise TypeError("gate needs a plain function that asserts")
            except AssertionError as error:
                failures.append(error)
                record(item, "failed", error)
            except Exception as error:
                record(item, "error", error)
                raise
            else:
                passes += 1
                record(item, "passed")
        tally, last = f"{passes} passed, {len(failures)} failed", failures[-1]
        raise AssertionError(f"gate lost, {tally}: {last}") from last

    return run
