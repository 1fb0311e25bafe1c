"""Repeat one model call until its reply is the kind that the test needs.

    def test_tool(until):
        reply = until(lambda: ask(...), has_tool_call, wanted="a tool call")

Paste this file as conftest.py, or save it as retry_until.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later. With an async client, await the result.
A stream is read to its end, then judged and returned as a list of events. An exception
is never retried. Each rejected reply is a failed attempt in the JUnit report, and the
test's outcome is the last attempt.
"""

import inspect
import json
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any

import pytest

RECORD = "flakebook.draw"
USES_UNTIL = pytest.StashKey[bool]()
# Matched by class name, so that no SDK is imported. Add your own client's here.
PROVIDER = {"APIError", "ConnectionError", "TimeoutError", "TransportError"}


class NeverArrived(Exception):
    """No attempt gave the wanted reply. Not an AssertionError, so it is never soft."""


def records(item: pytest.Item) -> list[dict[str, Any]]:
    return [json.loads(text) for key, text in item.user_properties if key == RECORD]


def record(item: pytest.Item, outcome: str, error: BaseException | None) -> None:
    trial = getattr(item, "flakebook_trial", 1)  # a vote or a gate sets it
    attempt = 1 + sum(draw["trial"] == trial for draw in records(item))
    draw = {"v": 1, "trial": trial, "attempt": attempt, "outcome": outcome}
    if error is not None:
        draw["message"] = f"{type(error).__name__}: {error}"[:2000]
    item.user_properties.append((RECORD, json.dumps(draw)))


@pytest.fixture
def until(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`until(call, accept, wanted="...", attempts=3)` gives the first accepted reply."""
    request.node.stash[USES_UNTIL] = True

    def until(
        call: Callable[[], Any],
        accept: Callable[[Any], object],
        *,
        wanted: str,
        attempts: int = 3,
    ) -> Any:
        if not callable(call) or attempts < 1:
            raise ValueError("until needs a function to call, and attempts >= 1")
        rejected: list[str] = []

        def accepted(reply: Any) -> bool:
            __tracebackhide__ = True
            if accept(reply):
                return True
            # The end of a stream says more than its start.
            seen = reply[-1] if isinstance(reply, list) and reply else reply
            rejected.append(f"{seen!r:.1000}")
            if len(rejected) >= attempts:  # recorded later, as the test's own outcome
                headline = f"wanted {wanted}, but {attempts} of {attempts} were not:"
                raise NeverArrived("\n".join([headline, *rejected]))
            miss = AssertionError(f"wanted {wanted}, got {rejected[-1]}")
            record(request.node, "failed", miss)
            return False

        async def keep_awaiting(reply: Any) -> Any:
            while True:
                reply = await reply
                if isinstance(reply, AsyncIterator):
                    reply = [event async for event in reply]
                if accepted(reply):
                    return reply
                reply = call()

        while True:
            reply = call()
            if inspect.isawaitable(reply):
                return keep_awaiting(reply)
            if isinstance(reply, Iterator):
                reply = list(reply)
            if accepted(reply):
                return reply

    return until


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Record the test's outcome as its last attempt, unless another recipe does."""
    before = len(records(item))
    report = yield
    theirs = len(records(item)) > before or hasattr(item, "flakebook_trial")
    over = call.when == "call" or (call.when == "setup" and call.excinfo)
    if theirs or not over or USES_UNTIL not in item.stash:
        return report

    error = call.excinfo.value if call.excinfo else None
    excused = hasattr(report, "wasxfail")
    if report.skipped and not excused:
        record(item, "skipped", error)
    elif call.when == "setup" or PROVIDER & {c.__name__ for c in type(error).__mro__}:
        record(item, "error", error)
    else:
        record(item, "failed" if error or report.failed else "passed", error)
    if excused:
        draws = [json.dumps(draw | {"blocking": False}) for draw in records(item)]
        others = [pair for pair in item.user_properties if pair[0] != RECORD]
        item.user_properties[:] = others + [(RECORD, draw) for draw in draws]
    report.user_properties = list(item.user_properties)
    return report
