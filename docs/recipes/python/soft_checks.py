"""Check what the model tends to do, and record the result without failing the test.

    def test_reply(soft):
        with soft("apologises"):
            assert "sorry" in reply

Paste this file as conftest.py, or save it as soft_checks.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later. Only an AssertionError inside the block
is excused. Each check becomes a non-blocking test of its own in the JUnit report, such
as `test_reply[soft: apologises]`, so its misses never count against the hard assertions.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pytest

RECORD, SOFT = "flakebook.draw", "flakebook.soft"
# Each check's records, by its id. Filled from reports, which xdist's workers send back.
CHECKS: dict[str, list[dict[str, Any]]] = {}


@pytest.fixture
def soft(request: pytest.FixtureRequest) -> Callable[[str], AbstractContextManager]:
    """`with soft(name):`. The name identifies the check from run to run."""

    @contextmanager
    def soft(name: str) -> Iterator[None]:
        if not isinstance(name, str) or not name.strip():
            raise ValueError('soft needs a name, as in soft("apologises")')
        result = {"name": name, "outcome": "passed"}
        try:
            yield
        except AssertionError as error:
            message = f"{type(error).__name__}: {error}"[:2000]
            result |= {"outcome": "failed", "message": message}
        request.node.user_properties.append((SOFT, json.dumps(result)))

    return soft


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    found: dict[str, list[dict[str, Any]]] = {}
    for result in (json.loads(v) for key, v in report.user_properties if key == SOFT):
        draws = found.setdefault(f"{report.nodeid}[soft: {result.pop('name')}]", [])
        # A check made again, in a loop, a vote or a rerun, is a further trial.
        place = {"v": 1, "trial": len(draws) + 1, "attempt": 1}
        draws.append(place | result | {"blocking": False})
    CHECKS.update(found)  # a later report repeats all that an earlier one held


def as_reports(check: str, draws: list[dict[str, Any]]) -> list[pytest.TestReport]:
    """What pytest would report if the check were a test with a non-strict xfail."""
    records = [(RECORD, json.dumps(draw)) for draw in draws]
    place = (check.partition("::")[0], None, check)
    call, teardown = (
        pytest.TestReport(
            check, place, {}, "passed", None, when, user_properties=records
        )
        for when in ("call", "teardown")
    )
    if draws[-1]["outcome"] == "failed":
        call.outcome, call.wasxfail = "skipped", draws[-1]["message"]
    return [call, teardown]


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    # Only the JUnit writer hears of these: other plugins expect collected tests.
    for plugin in session.config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":  # private API
            for check, draws in CHECKS.items():
                for report in as_reports(check, draws):
                    plugin.pytest_runtest_logreport(report)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    made = [(check, draw) for check, draws in CHECKS.items() for draw in draws]
    missed = [(check, draw) for check, draw in made if draw["outcome"] == "failed"]
    if made:
        terminalreporter.section(f"soft checks: {len(missed)} of {len(made)} missed")
    for check, draw in missed:
        terminalreporter.line(f"{check} - {draw['message'].splitlines()[0]}")
