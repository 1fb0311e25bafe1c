"""Run a test up to n times and require k passes: `@pytest.mark.k_of_n(k=3, n=5)`.

Paste this file as conftest.py, or save it as k_of_n.py and name it in `pytest_plugins`.
It needs pytest 8.4 or later. Each draw gets fresh per-test fixtures and leaves a record
in the JUnit report. The vote stops as soon as it is decided. Options:

    timeout=30          seconds for each draw's body, and for each per-test fixture
    redraws=2           redraws in a row after an overrun or a transient provider error
    after_failure=True  a first pass is enough; a first failure starts a fresh vote

An overrun or a provider error is not a vote. If the redraws run out, the test errors.
xfail applies to the verdict. pytest-timeout's limit applies afresh to each draw's
set-up, body and teardown (on Windows, to the whole vote). --reruns leaves votes alone.
"""

import json
import signal
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

PAUSE_S = 1.0  # before a first redraw; it doubles each time
# Matched by class name, so that no SDK is imported. Add your own client's here.
PROVIDER = {"APIError", "ConnectionError", "TimeoutError", "DrawTimeout"}
PROVIDER |= {"TimeoutException", "NetworkError", "RemoteProtocolError"}
# These come as a 429, like a rate limit, but waiting cannot help.
NO_CREDIT = ("insufficient_quota", "credit_balance", "spend_limit", "usage_limit")

RECORD = "flakebook.draw"
HAS_ALARM = hasattr(signal, "SIGALRM")
BODY_LIMIT, FIXTURE_LIMIT = pytest.StashKey[float](), pytest.StashKey[float]()


class VoteLost(pytest.fail.Exception, AssertionError):
    """Too few draws passed."""


class NoVerdict(pytest.fail.Exception):
    """The provider gave too few valid draws to decide."""


class DrawTimeout(pytest.fail.Exception):
    """Not an Exception, so an SDK's own retry loop cannot swallow it."""


@dataclass(kw_only=True)
class Vote:
    k: int
    n: int
    timeout: float | None = None
    redraws: int = 2
    after_failure: bool = False

    def __post_init__(self) -> None:
        if {type(self.k), type(self.n), type(self.redraws)} != {int}:
            raise ValueError("k, n and redraws must be whole numbers")
        if not 1 <= self.k <= self.n or self.redraws < 0:
            raise ValueError("it needs 1 <= k <= n and redraws >= 0")
        if not isinstance(self.after_failure, bool):
            raise ValueError("after_failure must be True or False")
        if self.timeout is not None:
            if type(self.timeout) not in (int, float) or not 0 < self.timeout < 1e8:
                raise ValueError("timeout must be a positive number of seconds")
            if not HAS_ALARM:
                raise ValueError("timeout needs SIGALRM; set one on the client instead")
        self.passes: list[bool] = []  # one entry per valid draw
        self.errors = 0  # invalid draws since the last valid one
        self.notes: list[str] = []
        self.traceback = ""
        self.seconds = 0.0

    @property
    def counted(self) -> list[bool]:
        return self.passes[1:] if self.after_failure else self.passes

    def won(self) -> bool:
        first_pass = self.after_failure and self.passes == [True]
        return first_pass or sum(self.counted) >= self.k

    def lost(self) -> bool:
        return self.counted.count(False) > self.n - self.k

    def explain(self, headline: str) -> str:
        tally = f"{sum(self.counted)} passed, {self.counted.count(False)} failed"
        if self.after_failure and self.passes:
            tally += " after a first failure"
        first = f"{headline}: {tally}; needs {self.k} of {self.n}"
        return "\n".join([first, *self.notes, "", "The last of these:", self.traceback])


def read_marker(item: pytest.Item) -> Vote | None:
    marker = item.get_closest_marker("k_of_n")
    if marker is None:
        return None
    try:
        if marker.args:
            raise ValueError("name the arguments, as in k_of_n(k=3, n=5)")
        if item.get_closest_marker("flaky"):
            raise ValueError("remove the flaky marker: reruns would weaken the vote")
        if "subtests" in item.fixturenames:
            raise ValueError("subtests report outside the vote; use parametrize")
        return Vote(**marker.kwargs)
    except (TypeError, ValueError) as error:
        problem = str(error).removeprefix("Vote.__init__() ")
    pytest.fail(f"k_of_n: {problem}", pytrace=False)


def provider_error(error: BaseException | None) -> BaseException | None:
    """The provider's error, even if other code has wrapped it with `raise ... from`."""
    for _ in range(10):  # `raise error from error` makes an endless chain
        if error is None or isinstance(error, AssertionError):
            break
        if any(cls.__name__ in PROVIDER for cls in type(error).__mro__):
            return error
        error = error.__cause__
    return None


def worth_redrawing(error: BaseException) -> bool:
    status = getattr(error, "status_code", None) or 200  # a stream fails after its 200
    refused = 400 <= status < 500 and status not in (408, 429)
    text = f"{error} {getattr(error, 'body', '')}"
    return not refused and not any(code in text for code in NO_CREDIT)


def record(item: pytest.Item, **fields: Any) -> None:
    # Other recipes may have recorded attempts at this trial already.
    earlier = [json.loads(v) for name, v in item.user_properties if name == RECORD]
    trial = item.flakebook_trial
    attempt = 1 + sum(draw["trial"] == trial for draw in earlier)
    draw = {"v": 1, "trial": trial, "attempt": attempt, **fields}
    item.user_properties.append((RECORD, json.dumps(draw)))


def amend(item: pytest.Item, which: slice, **fields: Any) -> None:
    places = [i for i, (name, _) in enumerate(item.user_properties) if name == RECORD]
    for i in places[which]:
        draw = json.loads(item.user_properties[i][1]) | fields
        item.user_properties[i] = (RECORD, json.dumps(draw))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]


@contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    def expire(*_: object) -> None:
        __tracebackhide__ = True
        raise DrawTimeout(f"the draw took more than {seconds:g} s")

    if not seconds:
        yield
        return
    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds, max(seconds, 1))  # repeats if caught
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@dataclass
class Phase:
    call: pytest.CallInfo[None]
    report: pytest.TestReport

    @property
    def error(self) -> BaseException | None:
        """Read from the call, because xfail and quarantines rewrite the report."""
        if self.call.excinfo:
            return self.call.excinfo.value
        text = self.report.longreprtext  # soft-assertion plugins fail without raising
        failed = self.report.failed and not text.startswith("[XPASS")
        return AssertionError(text) if failed else None


def run(item: pytest.Item, when: str, action: Callable[[], object]) -> Phase:
    def limited() -> None:
        with deadline(None if when == "call" else item.stash.get(FIXTURE_LIMIT, None)):
            action()

    stop = (pytest.exit.Exception, KeyboardInterrupt)
    call = pytest.CallInfo.from_call(limited, when, reraise=stop)
    return Phase(call, item.ihook.pytest_runtest_makereport(item=item, call=call))


def count(item: pytest.Item, vote: Vote, draw: Phase) -> Phase | None:
    """Record and count one draw. Return what to report once the vote is over."""

    def verdict(when: str, error: BaseException | None = None) -> Phase:
        def conclude() -> None:
            if error:
                raise error

        return run(item, when, conclude)

    error, seconds = draw.error, round(draw.call.duration, 3)
    if error is None:
        record(item, outcome="passed", duration_s=seconds)
        vote.passes.append(True)
        vote.errors = 0
        return verdict("call") if vote.won() else None

    cause = provider_error(error)
    skipped = draw.report.skipped and not hasattr(draw.report, "wasxfail")
    broken = draw.call.when == "setup"
    outcome = "skipped" if skipped else "error" if cause or broken else "failed"
    message = describe(error if skipped else cause or error)
    record(item, outcome=outcome, message=message, duration_s=seconds)
    if skipped or isinstance(error, pytest.xfail.Exception) or (broken and not cause):
        return draw

    vote.notes.append(f"  trial {item.flakebook_trial}: {message.splitlines()[0]}")
    vote.traceback = draw.report.longreprtext
    if cause:
        vote.errors += 1
        if vote.errors <= vote.redraws and worth_redrawing(cause):
            return None
        # pytest shows an error, rather than a failure, only outside the call phase.
        text = vote.explain(f"no verdict because of {type(cause).__name__}")
        return verdict("setup", NoVerdict(text, pytrace=False))
    vote.passes.append(False)
    vote.errors = 0
    if vote.lost():
        return verdict("call", VoteLost(vote.explain("vote lost"), pytrace=False))
    return None


def publish(item: pytest.Item, phase: Phase) -> None:
    phase.report.user_properties = list(item.user_properties)
    item.ihook.pytest_runtest_logreport(report=phase.report)
    if phase.report.failed and phase.call.excinfo:
        item.ihook.pytest_exception_interact(node=item, **vars(phase))


def take_draw(item: pytest.Item, vote: Vote, nextitem: pytest.Item | None) -> bool:
    """Set up, call and tear down once. Return whether the vote is over."""
    hooks, session = item.ihook, item.session
    item.flakebook_trial = len(vote.passes) + 1  # other recipes read this
    draw = setup = run(item, "setup", lambda: hooks.pytest_runtest_setup(item=item))
    if setup.error is None:
        draw = run(item, "call", lambda: hooks.pytest_runtest_call(item=item))
    vote.seconds += draw.call.duration
    result = count(item, vote, draw)
    if result:
        if hasattr(result.report, "wasxfail"):
            amend(item, slice(None), blocking=False)
        if result.call.when == "call":
            publish(item, setup)
        result.report.duration = vote.seconds
        publish(item, result)
    if session.shouldfail or session.shouldstop:
        nextitem = None

    def tear_down() -> None:
        # Naming the parent as what comes next keeps class, module and session fixtures.
        keep = nextitem if result else item.parent
        try:
            hooks.pytest_runtest_teardown(item=item, nextitem=keep)
        except BaseException:
            session._setupstate.teardown_exact(nextitem)  # private API
            raise

    teardown = run(item, "teardown", tear_down)
    if teardown.error and not draw.error:
        amend(item, slice(-1, None), outcome="error", message=describe(teardown.error))
    if teardown.error and not result:
        publish(item, setup)
    if over := bool(result or teardown.error):
        publish(item, teardown)

    # Private API: forget this draw's fixture values and its `self`.
    item._initrequest()
    if item.cls:
        vars(item).pop("_instance", None)
        item._obj = None
    return over


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(
    item: pytest.Item, nextitem: pytest.Item | None
) -> bool | None:
    try:
        vote = read_marker(item)
    except pytest.fail.Exception:
        return None  # pytest_runtest_setup reports it, as this test's error
    if vote is None or item.config.getoption("setuponly"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    while not take_draw(item, vote, nextitem):
        if vote.errors:
            time.sleep(min(PAUSE_S * 2 ** (vote.errors - 1), 30))
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_runtest_setup(item: pytest.Item) -> None:
    read_marker(item)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    vote = read_marker(item)
    with deadline(vote and (vote.timeout or item.stash.get(BODY_LIMIT, None))):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    # Wider fixtures are exempt: starting a server may take far longer than a draw.
    vote = read_marker(request.node) if request.scope == "function" else None
    limit = vote and vote.timeout
    if limit and signal.getitimer(signal.ITIMER_REAL)[0]:
        limit = None  # a deadline is running already
    with deadline(limit):
        return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> bool | None:
    """Take over pytest-timeout's timer, which would span all the draws."""
    if not (HAS_ALARM and item.get_closest_marker("k_of_n")):
        return None
    item.stash[BODY_LIMIT] = settings.timeout
    item.stash[FIXTURE_LIMIT] = 0 if settings.func_only else settings.timeout
    return True


def pytest_configure(config: pytest.Config) -> None:
    usage = "k_of_n(k, n, timeout=None, redraws=2, after_failure=False)"
    config.addinivalue_line("markers", f"{usage}: pass if k of n draws pass")
