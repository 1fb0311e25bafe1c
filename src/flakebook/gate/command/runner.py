"""A test runner at the other end of a loopback connection, which `VARIABLE` names. Each message is a line of JSON.

The runner speaks first, and waits for the answer to each message. So an order is the answer to its last report.

    The runner says                            The command answers
    hello, then collected with its tests       how main calls its models
    begin, then drew or cannot after a draw    another draw, or the test's verdict
    call, before a request leaves              one of main's replies, "send it" or "withhold it"
    over, if it ended the test itself          nothing
    next, on the base                          the next test to run
    finishing, then finished with its results  the tests that main runs
"""

import json
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from flakebook.gate.baseline_file import common_ways, fails_alike
from flakebook.gate.command.calls import Answering
from flakebook.gate.command.requests import Request, phrases_of, words_in, words_of
from flakebook.gate.command.state import Record, Tape

VARIABLE = "FLAKEBOOK_GATE"
Message = dict[str, Any]


class CannotDraw(Exception):
    """No further draw can be had. Its text says why."""


class TestOver(CannotDraw):
    """The runner has ended the test itself, as after a skip, and wants no verdict."""


@dataclass
class Drawn:
    """One draw.

    Attributes:
        calls: What became of its model calls.
        cause: The provider's part, if the draw got no answer. It is then neither a pass nor a failure.
        wait: The seconds to wait before another draw, if waiting can help.
        calls_model: Whether it called a model, seen or not.
        replies: For each live call: a reply, with the `failure` and its `blame`, and whether it is `whole`.
        endpoints: Who answered it.
        declared: The fields of `Test` that show only once it runs, as when its body asks for a vote.
    """

    calls: Answering
    passed: bool
    message: str = ""
    cause: str | None = None
    wait: float | None = None
    calls_model: bool = False
    score: float | None = None
    seconds: float = 0
    replies: list[dict[str, Any]] = field(default_factory=list)
    endpoints: list[str] = field(default_factory=list)
    declared: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def words(self) -> set[str]:
        """Those of its requests. With none of its own, it may use a reply that was asked for on import."""
        requests = self.calls.requests
        return set().union(*map(words_of, requests or self.calls.spending.between_tests))

    @cached_property
    def phrases(self) -> set[str]:
        return set().union(*map(phrases_of, self.calls.requests))

    @cached_property
    def reply_words(self) -> set[str]:
        replies = [*self.replies, *(reply for _, reply in self.calls.replayed)]
        return set().union(*(words_in(f"{reply['text']} {reply['body']}") for reply in replies))

    @property
    def accepted(self) -> bool:
        return self.passed and not self.calls.is_void

    def fails_with(self, message: str) -> bool:
        """Whether its failure is that one."""
        return fails_alike(self.message, common_ways([message]), replies_vary=False)

    def is_like(self, record: Record) -> bool:
        """Whether it asked what main asks, but for what varies there too."""
        return record.is_like(self.words, but_for=self.reply_words) and self.phrases >= set(record.phrases)

    def repeats(self, tape: Tape) -> bool:
        """Whether this replay sent the tape's requests, and came to its outcome."""
        return not self.calls.is_void and self.passed == tape.passed


class Side(Protocol):
    """One test, in the change or in the base, that can be drawn."""

    def draw(self, calls: Answering) -> Drawn: ...


class Runner:
    def __init__(self, connection: socket.socket) -> None:
        self._lines = connection.makefile("rwb")
        self._pending = False  # the runner is waiting for an answer
        self._put_back: Message | None = None

    def close(self) -> None:
        with suppress(OSError):
            self._lines.close()

    def hear(self) -> Message:
        if put_back := self._put_back:
            self._put_back = None
            return put_back
        try:
            message: Message = json.loads(self._lines.readline())
            self._pending = bool(message["says"])
        except (OSError, ValueError, LookupError, TypeError):
            message, self._pending = {"says": "gone"}, False
        return message

    def tell(self, **answer: Any) -> None:
        """Answer its last message, unless that has been done."""
        if self._pending and not self._put_back:
            self._pending = False
            with suppress(OSError):
                self._lines.write(json.dumps(answer).encode() + b"\n")
                self._lines.flush()

    def next_message(self, calls: Callable[[], Answering]) -> Message:
        """The next that is not a model call. Those are answered on the way."""
        while (message := self.hear())["says"] == "call":
            self.tell(**calls().answer(Request(**message["request"])))
        return message

    def draw(self, calls: Answering) -> Drawn:
        self.tell(draw=True)
        message = self.next_message(lambda: calls)
        if message["says"] == "drew":
            return Drawn(calls, **message["draw"])
        if message["says"] == "cannot":
            raise CannotDraw(message["why"])
        self._put_back = message
        raise TestOver(message.get("why") or "its process ended")


@contextmanager
def listening(serve: Callable[[Runner, Message], None]) -> Iterator[str]:
    """Serve each runner that greets with the password, in a thread of its own. Yields the value for `VARIABLE`."""
    password = secrets.token_hex(16)

    def greet(connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, closing(Runner(connection)) as runner:
            if (hello := runner.hear()).get("password") == password:
                serve(runner, hello)

    def accept() -> None:
        with suppress(OSError):  # the socket has been closed
            while True:
                threading.Thread(target=greet, args=server.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"{server.getsockname()[1]} {password}"
