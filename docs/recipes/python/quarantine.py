"""Keep a flaky test running and visible, but stop it from failing the build.

    @pytest.mark.quarantine(reason="...", owner="...", until="YYYY-MM-DD", ticket="...")

Paste this file as conftest.py, or save it as quarantine.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later. A failure shows as an xfail, and the real
outcome goes into the JUnit report. The ticket is optional. These still fail the run: a
missing field, a date that has passed, too long a list, a broken import or fixture.
"""

import json
import time
from collections.abc import Generator
from dataclasses import dataclass
from datetime import date
from typing import Any

import pytest

MAX_TESTS = 10  # the cases of a parametrised test count as one

RECORD = "flakebook.draw"
TODAY = date(*time.gmtime()[:3])  # in UTC, and taken before a test can fake it
# Matched by class name, so that no SDK is imported. Add your own client's here.
PROVIDER = {"APIError", "ConnectionError", "TimeoutError", "RetriesExhausted"}


@dataclass
class Entry:
    label: str
    draw: dict[str, Any] | None = None  # what really happened
    blocks: bool = False
    records: int = 0  # as of the last teardown


ENTRY = pytest.StashKey[Entry]()


def read_marker(marker: pytest.Mark) -> Entry:
    fields, required = marker.kwargs, ("reason", "owner", "until")
    if marker.args or fields.keys() - {*required, "ticket"}:
        raise ValueError("quarantine takes only reason=, owner=, until= and ticket=")
    for name in required:
        if not isinstance(fields.get(name), str) or not fields[name].strip():
            raise ValueError(f"quarantine needs {name}=, as a string")
    try:
        until = date.fromisoformat(fields["until"])
    except ValueError:
        raise ValueError(f"until must be YYYY-MM-DD, not {fields['until']!r}") from None
    ticket = f", {fields['ticket']}" if fields.get("ticket") else ""
    label = f"{fields['reason']} ({fields['owner']}, until {until}{ticket})"
    if until < TODAY:
        raise ValueError(f"quarantine expired: {label}. Fix, release or renew it")
    return Entry(label)


class ListProblems(pytest.Item):
    """A failing test, because that reaches every reporter and survives xdist."""

    text = ""

    def runtest(self) -> None:
        pytest.fail(self.text, pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Generator[None, None, None]:
    """Check the list before -m and -k shorten it, so that every job enforces it."""
    listed, problems = set(), set()
    for item in items:
        if marker := item.get_closest_marker("quarantine"):
            test = item.nodeid.removesuffix(item.name) + item.name.partition("[")[0]
            listed.add(test)
            try:
                item.stash[ENTRY] = read_marker(marker)
            except ValueError as error:
                problems.add(f"{test}: {error}")
    if len(listed) > MAX_TESTS:
        problems.add(f"{len(listed)} tests are in quarantine; the cap is {MAX_TESTS}")
    yield
    if problems:
        name = "quarantine_list"
        items.append(check := ListProblems.from_parent(session, name=name, nodeid=name))
        check.text = "\n".join(sorted(problems))


@pytest.hookimpl(wrapper=True, tryfirst=True)  # so other plugins see the real result
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if (entry := item.stash.get(ENTRY, None)) is None:
        return report
    error = call.excinfo.value if call.excinfo else None
    kinds = {cls.__name__ for cls in type(error).__mro__}
    # k_of_n's draws come through here too. Only its verdict is ever shown.
    voting = hasattr(item, "flakebook_trial") and bool(item.get_closest_marker("k_of_n"))
    verdict = kinds & {"VoteLost", "NoVerdict"}
    if call.when == "setup":  # a fresh draw, a rerun, or a vote's word on an outage
        entry.draw, entry.blocks = None, False
    broken = call.when != "call" or kinds & {"ImportError", "FixtureLookupError"}
    entry.blocks |= bool(report.failed and broken and not verdict)

    if report.failed or (error and not broken and hasattr(report, "wasxfail")):
        text = f"{type(error).__name__}: {error}" if error else report.longreprtext
        outcome = "error" if broken or kinds & PROVIDER else "failed"
        entry.draw = {"outcome": outcome, "message": text[:2000]}
    elif report.skipped or (call.when == "call" and not entry.draw):
        entry.draw = {"outcome": report.outcome}
    if call.when == "call":
        entry.draw["duration_s"] = round(call.duration, 3)

    if report.failed and not entry.blocks and (verdict or not voting):
        report.outcome, report.wasxfail = "skipped", f"quarantined: {entry.label}"
    if call.when == "teardown" and entry.draw:
        record(item, entry, voting)
        report.user_properties = list(item.user_properties)
        report.quarantine = (entry.draw["outcome"], entry.label)  # xdist carries this
    return report


def record(item: pytest.Item, entry: Entry, voting: bool) -> None:
    """Write the outcome, unless a vote or a retry has. Then mark the records."""
    properties = item.user_properties
    if [name for name, _ in properties].count(RECORD) == entry.records:
        draw = {"v": 1, "trial": 1, "attempt": entry.records + 1, **entry.draw}
        properties.append((RECORD, json.dumps(draw)))
    places = [i for i, (name, _) in enumerate(properties) if name == RECORD]
    for i in places if voting else places[entry.records :]:  # old ones are reported
        draw = json.loads(properties[i][1]) | {"blocking": entry.blocks}
        properties[i] = (RECORD, json.dumps(draw))
    entry.records = len(places)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = [report for group in terminalreporter.stats.values() for report in group]
    seen = {r.nodeid: r.quarantine for r in reports if hasattr(r, "quarantine")}
    if seen:
        terminalreporter.section("quarantine")
    for test, (outcome, label) in sorted(seen.items()):
        terminalreporter.line(f"{outcome:7} {test}: {label}")


def pytest_configure(config: pytest.Config) -> None:
    usage = "quarantine(reason, owner, until, ticket=None)"
    config.addinivalue_line("markers", f"{usage}: run the test, but do not block")
