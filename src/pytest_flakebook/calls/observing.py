"""The model calls of each draw: which were made, and whether their replies are new to the test."""

from collections import Counter
from collections.abc import Collection, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from pytest_flakebook.calls import in_a_draw, watching
from pytest_flakebook.calls.call import Call, is_sampled, server_of
from pytest_flakebook.calls.errors import describe_as
from pytest_flakebook.calls.expecting import note_expected
from pytest_flakebook.calls.keeping import Keeper, Keepers
from pytest_flakebook.calls.usage import Charge, ledger
from pytest_flakebook.gate.baseline_file import SWALLOWED
from pytest_flakebook.loop.internals import functions_of

_OBSERVER = "pytest_flakebook.calls:observer"


class NotTried(pytest.fail.Exception):  # type: ignore[misc, name-defined]
    """The provider is down, so a call was not sent. Not an Exception, so an SDK does not retry it."""


def _sampled(calls: list[Call]) -> list[Call]:
    return [call for call in calls if is_sampled(call) and not call.withheld]


class Observer:
    """Hears of every model call in this process, and knows on whose behalf it was made."""

    def __init__(self, config: pytest.Config) -> None:
        self.calls: list[Call] = []  # of the test under way
        self.mocked: list[Call] = []  # the same, for those that a cassette or a mock answered
        self.begun_by_its_end: dict[Call, int] = {}
        self.holding_replies: set[Any] = set()  # the fixtures, wider than one test, that have called a model
        self.made_by: dict[Call, Any] = {}  # the one of those that made a call
        self.called_on_import: set[Path] = set()
        self.answering: set[str] = set()  # the servers that have answered in this run
        self.down: set[str] = set()  # those that are no longer asked
        self.expected: set[Call] = set()  # those that the test made inside `pytest.raises`
        self.keepers = Keepers()
        self.ledger = ledger(config)
        self.watch = watching.start(self._begun, self._ended, mocked=self.mocked.append)
        config.add_cleanup(self.watch.stop)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        stop = note_expected(self.calls, self.expected)
        try:
            return (yield)
        finally:
            stop()

    def _begun(self, call: Call) -> None:
        self.calls.append(call)
        if self.down and server_of(call) in self.down:
            raise NotTried("not tried, because the provider is not answering", pytrace=False)
        self.ledger.add(Charge(call))
        self.watch.tell(lambda _: self.keepers.call_begun(), call)

    def _ended(self, call: Call) -> None:
        self.begun_by_its_end[call] = len(self.calls)
        if call.status == 200 and call.stand_in is None:
            self.answering.add(server_of(call))

    def pytest_runtest_logstart(self) -> None:
        self.keepers.settle(self.calls)
        for kept in (self.calls, self.mocked, self.begun_by_its_end, self.made_by, self.expected):
            kept.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        before = len(self.calls)
        report = yield
        if isinstance(collector, pytest.File) and _sampled(self.calls[before:]):
            self.called_on_import.add(collector.path)
        if isinstance(collector, pytest.File):
            for charge in self.ledger.unwritten:
                charge.file = charge.file or collector.path
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        before = len(self.calls)
        self.holding_replies.discard(fixturedef)
        try:
            return (yield)
        finally:
            if request.scope != "function" and _sampled(self.calls[before:]):
                self.holding_replies.add(fixturedef)
                self.keepers.settle(self.calls[before:], fixturedef)
                self.made_by |= dict.fromkeys(self.calls[before:], fixturedef)


def observer(config: pytest.Config) -> Observer:
    """Start watching, once."""
    if not config.pluginmanager.has_plugin(_OBSERVER):
        config.pluginmanager.register(Observer(config), _OBSERVER)
    found: Observer = config.pluginmanager.get_plugin(_OBSERVER)  # type: ignore[assignment]
    return found


@dataclass
class Seen:
    """One draw's calls.

    Attributes:
        own: Those that were made for this test, and not by a fixture that every test gets unasked.
        unrecovered: Those that failed, with no good call begun afterwards, as an SDK's own retry would be.
        repeated: Why its reply is not a new one. Empty if it is.
        expected: Those that were made inside `pytest.raises`.
    """

    calls: list[Call] = field(default_factory=list)
    own: list[Call] = field(default_factory=list)
    unrecovered: list[Call] = field(default_factory=list)
    repeated: str = ""
    expected: Collection[Call] = ()

    @property
    def unanswered(self) -> list[Call]:
        return in_a_draw.unanswered(self.own)

    @property
    def swallowed(self) -> str:
        """For a draw that passed: the calls that failed though it did not ask them to. Empty if there are none."""
        failed = {
            call.request_key: f"{call.status if (call.status or 0) >= 400 else call.failure.cause} from {call.model}"
            for call in self.unanswered
            if call.failure and call not in self.expected
        }
        counts = sorted(Counter(failed.values()).items())
        said = ", ".join(what + f" in {times} calls" * (times > 1) for what, times in counts)
        return f"{SWALLOWED} ({said})" if said else ""

    @property
    def endpoints(self) -> str:
        """Who answered it, as the table's `endpoints` has it."""
        answered = [call for call in self.calls if call.status == 200]
        asked = {f"{server_of(call)} {call.timeout or 0:g} {call.model or '?'}" for call in answered}
        return ", ".join(sorted(asked))


class Replies:
    """Follows one test from draw to draw, to tell a new reply from one that it has had."""

    def __init__(self, item: pytest.Item) -> None:
        self.item, self.observer = item, observer(item.config)
        self.answered: list[list[Call]] = []  # the calls of each draw that got its answer
        self.begin()

    def begin(self) -> None:
        self._first, self._first_mocked = len(self.observer.calls), len(self.observer.mocked)
        self.observer.keepers.draw_begun()

    def kept(self, error: BaseException | None = None) -> list[Keeper]:
        """The variables from which this draw has read a reply. One that had a mock's reply needed none."""
        if self.observer.mocked or not self.observer.keepers.found:
            return []
        return self.observer.keepers.read_by(
            functions_of(self.item), describe_as(error, None) if error else ""
        )

    def look(self, unasked: Collection[Any] = ()) -> Seen:
        """What has happened since `begin`. The calls of the `unasked` fixtures are not the test's own."""
        calls, later = self.observer.calls, self.observer.begun_by_its_end
        made = calls[self._first :]
        own = [call for call in made if self.observer.made_by.get(call) not in unasked]
        last_good = max(
            (n for n, call in enumerate(calls) if call.status == 200 and not call.failure), default=-1
        )
        failed = [
            call
            for call in made
            if call.withheld or (call.failure and later.get(call, len(calls)) > last_good)
        ]
        return Seen(made, own, failed, self._why_repeated(_sampled(own)), self.observer.expected)

    def _why_repeated(self, calls: list[Call]) -> str:
        is_mocked = self.observer.mocked[self._first_mocked :] or self.item.get_closest_marker("vcr")
        if self.answered and not calls and is_mocked:
            return "its replies come from a cassette or a mock"
        return in_a_draw.why_repeated(calls, self.answered[-1] if self.answered else [])

    def note_answer(self, seen: Seen) -> None:
        self.answered.append(_sampled(seen.own))
