"""Numbers several executions of one test as attempts and trials, and gives their verdict."""

from flakebook.history import table
from flakebook.ingest.parsing.report import Attempt

Result = tuple[list[Attempt], str | None]  # the attempts and the verdict

_WORST_FIRST = ("failed", "error", "passed", "skipped", None)


def retries(attempts: list[Attempt]) -> list[Attempt]:
    """The same attempts, numbered in order."""
    return [attempt._replace(attempt=number) for number, attempt in enumerate(attempts, 1)]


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
    """Join the repeats of one test, in order. Any repeat that fails turns the build red."""
    joined: list[Attempt] = []
    for attempts, _ in results:
        done = joined[-1].trial if joined else 0  # a repeat that is itself a vote has several trials
        joined += [attempt._replace(trial=done + attempt.trial) for attempt in attempts]
    return joined, min((verdict for _, verdict in results), key=_WORST_FIRST.index)


def ending(attempts: list[Attempt]) -> Result:
    """The attempts, with the last as the verdict."""
    return attempts, None if attempts[-1].outcome == "unknown" else attempts[-1].outcome
