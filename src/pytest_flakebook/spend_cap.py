"""`pytest --flakebook-max-spend DOLLARS` stops making calls once those that `record_usage` saw have cost that much."""

import json
import math
import os
from collections.abc import Generator

import pytest

from pytest_flakebook.calls import Call, cost_of
from pytest_flakebook.prices import VARIABLE, own_prices
from pytest_flakebook.sharing import SharedFolder

COULD_NOT_TELL = 3


def pytest_configure(config: pytest.Config) -> None:
    try:
        own_prices()
        limit = float(config.getoption("flakebook_max_spend").removeprefix("$"))
        if not 0 < limit < math.inf:
            raise ValueError("it must be above zero")
    except ValueError as error:
        raise pytest.UsageError(f"--flakebook-max-spend takes US dollars, such as 2.50: {error}") from None
    vars(config)["flakebook_cap"] = cap = Cap(limit, SharedFolder(config, "spend"))
    config.pluginmanager.register(cap)


class Cap:
    """Each process keeps its own total in the shared folder, and reads the others'."""

    def __init__(self, limit: float, folder: SharedFolder) -> None:
        self.limit, self.folder = limit, folder
        self.dollars, self.calls = 0.0, 0

    def spend(self, call: Call) -> None:
        stopped, cost = self.reason(), cost_of(call)
        if cost is None:
            self.folder.write("unpriced", call["billed_model"] or "a response with no model or usage")
        self.dollars, self.calls = self.dollars + (cost or 0), self.calls + 1
        self.folder.write(f"{os.getpid()}.total", json.dumps([self.dollars, self.calls]))
        if stopped:  # a loop inside one test must end too
            pytest.skip(stopped)

    def total(self) -> tuple[float, int]:
        totals = [json.loads(path.read_bytes()) for path in self.folder.path.glob("*.total")]
        return sum(dollars for dollars, _ in totals), sum(calls for _, calls in totals)

    def reason(self) -> str | None:
        if model := self.folder.read("unpriced"):
            return f"the cap on spend cannot be kept, as {model} has no known price"
        reached = self.total()[0] >= self.limit * (1 - 1e-9)
        return f"the cap on spend, ${self.limit:g}, has been reached" if reached else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if reason := self.reason():
            pytest.skip(reason)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        if session.exitstatus == pytest.ExitCode.OK and self.reason():
            session.exitstatus = COULD_NOT_TELL
        yield

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        (dollars, calls), unpriced = self.total(), self.folder.read("unpriced")
        terminalreporter.section("flakebook spend")
        if reason := self.reason():
            terminalreporter.line(
                f"STOPPED: {reason}. Any tests that were left are skipped, so this is no pass."
            )
        if unpriced:
            terminalreporter.line(
                f"Install genai-prices, or set {VARIABLE} to MODEL=IN,OUT, in dollars a million tokens."
            )
        elif calls:
            terminalreporter.line(
                f"Spent ${dollars:.4g} of ${self.limit:g}, on {calls:,} call{'s' * (calls > 1)}."
            )
        else:
            terminalreporter.line("Warning: no test called record_usage, so the cap had nothing to count.")
