"""Several executions of one test, where the file does not number them."""

from flakebook import table
from flakebook.readers import pytest_results
from flakebook.readers.report import Attempt

Result = tuple[list[Attempt], str | None]  # the attempts and the verdict


def in_sequence(attempts: list[Attempt]) -> list[Attempt]:
    """Number executions: one that follows a failure is a retry, and any other starts a trial."""
    numbered = attempts[:1]
    for attempt in attempts[1:]:
        last = numbered[-1]
        retried = last.outcome in table.FAILURES
        trial, number = (last.trial, last.attempt + 1) if retried else (last.trial + 1, 1)
        numbered.append(attempt._replace(trial=trial, attempt=number))
    return numbered


def as_trials(results: list[Result]) -> Result:
    """Join the repeats of one test, in order."""
    return pytest_results.as_trials([(number, *result) for number, result in enumerate(results)])


def ending(attempts: list[Attempt]) -> Result:
    """The attempts, with the last as the verdict."""
    return attempts, None if attempts[-1].outcome == "unknown" else attempts[-1].outcome
