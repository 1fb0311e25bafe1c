"""Retry a model call, but only after a named transient error.

    def test_reply(retry):
        reply = retry(lambda: client.chat.completions.create(...))
        reply = await retry(lambda: async_client.chat.completions.create(...))

Paste this file as conftest.py, or save it as retry_transient.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later. Make the client with `max_retries=0`, or
its own retries multiply these. Read a stream to its end inside the function you pass.
Each failed call is an attempt in the JUnit report, and the test's outcome is the last.
"""

import asyncio
import inspect
import json
import random
import time
from collections.abc import Awaitable, Callable, Generator
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import pytest

# Matched by class name, so that no SDK is imported. Add your own client's here.
TRANSIENT = {"APIConnectionError", "ConnectionError", "TimeoutError"}
TRANSIENT |= {"TimeoutException", "NetworkError", "RemoteProtocolError"}
# An error in the middle of a stream has no status of its own, only a type in its body.
IN_STREAM = ("server_error", "overloaded", "api_error", "rate_limit", "timeout_error")
# These come as a 429, like a rate limit, but waiting cannot help.
NO_CREDIT = ("insufficient_quota", "credit_balance", "spend_limit", "usage_limit")

RECORD = "flakebook.draw"
USES_RETRY = pytest.StashKey[bool]()
JITTER = random.Random()  # our own, since tests may seed the shared one


class RetriesExhausted(Exception):
    """Every attempt met a transient error."""


def class_names(error: BaseException) -> set[str]:
    return {cls.__name__ for cls in type(error).__mro__}


def is_transient(error: BaseException) -> bool:
    if "APIError" in class_names(error):
        status = getattr(error, "status_code", None) or 200
        text = f"{error} {getattr(error, 'body', '')}"
        if status == 429:
            return not any(code in text for code in NO_CREDIT)
        if status >= 400:
            return status == 408 or status >= 500
        if any(kind in text for kind in IN_STREAM):
            return True
    return bool(class_names(error) & TRANSIENT)


def retry_after(error: BaseException) -> float:
    """The seconds that the server asked us to wait, given as a number or a date."""
    headers = getattr(getattr(error, "response", None), "headers", {})
    value = headers.get("retry-after", "0")
    try:
        return float(value)
    except ValueError:
        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else 0


def add_attempt(
    item: pytest.Item, outcome: str, error: BaseException | None, seconds: float
) -> None:
    trial = getattr(item, "flakebook_trial", 1)  # a vote or a gate sets it
    tries = [json.loads(text) for key, text in item.user_properties if key == RECORD]
    draw = {
        "v": 1,
        "trial": trial,
        "attempt": 1 + [old["trial"] for old in tries].count(trial),
        "outcome": outcome,
        "duration_s": round(seconds, 3),
    }
    if error is not None:
        draw["message"] = f"{type(error).__name__}: {error}"[:2000]
    item.user_properties.append((RECORD, json.dumps(draw)))


@pytest.fixture
def retry(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`retry(call, attempts=4, wait=1.0, max_wait=30.0)`, with waits in seconds."""
    request.node.stash[USES_RETRY] = True

    def retry(
        call: Callable[[], Any],
        *,
        attempts: int = 4,
        wait: float = 1.0,
        max_wait: float = 30.0,
    ) -> Any:
        if not callable(call):
            raise TypeError("retry needs a function, as in retry(lambda: ask(...))")
        if attempts < 1 or wait < 0 or max_wait < 0:
            raise ValueError("retry needs attempts >= 1 and waits >= 0")
        failures, started = 0, time.monotonic()

        def pause_after(error: Exception) -> float:
            """Record a failed call and say how long to wait, or raise to give up."""
            __tracebackhide__ = True
            nonlocal failures, started
            failures += 1
            if not is_transient(error):
                raise error
            if failures >= attempts:  # recorded later, as the test's own outcome
                last = f"{type(error).__name__}: {error}"
                raise RetriesExhausted(f"{failures} attempts failed: {last}") from error
            add_attempt(request.node, "error", error, time.monotonic() - started)
            backoff = min(wait * 2 ** (failures - 1), max_wait) * JITTER.uniform(0.5, 1)
            pause = min(max(backoff, retry_after(error)), max_wait)
            started = time.monotonic() + pause
            return pause

        async def keep_awaiting(first: Awaitable[Any]) -> Any:
            pending = [first]
            while True:
                try:
                    return await (pending.pop() if pending else call())
                except Exception as error:
                    await asyncio.sleep(pause_after(error))

        while True:
            try:
                result = call()
            except Exception as error:
                time.sleep(pause_after(error))
            else:
                return keep_awaiting(result) if inspect.isawaitable(result) else result

    return retry


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Record the test's own outcome as its last attempt. A vote records its own."""
    report = yield
    ended = call.when == "call" or (call.when == "setup" and call.excinfo)
    if not ended or USES_RETRY not in item.stash or hasattr(item, "flakebook_trial"):
        return report

    error = call.excinfo.value if call.excinfo else None
    if isinstance(error, RetriesExhausted):
        error = error.__cause__
    expected = hasattr(report, "wasxfail")
    if error is None:
        outcome = "failed" if report.failed else "passed"
    elif report.skipped and not expected:
        outcome = "skipped"
    elif call.when == "setup" or class_names(error) & (TRANSIENT | {"APIError"}):
        outcome = "error"
    else:
        outcome = "failed"
    add_attempt(item, outcome, error, call.duration)

    for i, (key, text) in enumerate(item.user_properties):
        if expected and key == RECORD:
            draw = json.loads(text) | {"blocking": False}
            item.user_properties[i] = (key, json.dumps(draw))
    report.user_properties = list(item.user_properties)
    return report
