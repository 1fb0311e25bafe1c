"""Keep a flaky test running, but stop it from failing the build until a date.

Paste this as conftest.py, or name it in `pytest_plugins`. It needs pytest 8.4 or later.
Write `@pytest.mark.quarantine(reason="...", owner="...", until="YYYY-MM-DD")` on a test.
Its failures show as xfails. The plugin pytest-flakebook does more, and takes over.
"""

import json
from collections.abc import Generator
from datetime import UTC, date, datetime

import pytest
from pytest import Item

MAX_TESTS = 10  # the cases of a parametrised test count as one
TODAY = datetime.now(UTC).date()  # taken before a test can fake it


def record_draw(item: Item, *errors: BaseException) -> None:
    """Write one attempt into the JUnit report, where flakebook reads it."""
    trial = getattr(item, "flakebook_trial", 1)  # a vote sets it
    past = [json.loads(v) for key, v in item.user_properties if key == "flakebook.draw"]
    attempt = 1 + sum(draw["trial"] == trial for draw in past)
    draw = {"v": 1, "trial": trial, "attempt": attempt, "outcome": "passed"}
    if failures := [e for e in errors if not isinstance(e, pytest.skip.Exception)]:
        wrong = isinstance(failures[0], AssertionError | pytest.fail.Exception)
        draw["outcome"] = "failed" if wrong else "error"
        draw["message"] = f"{type(failures[0]).__name__}: {failures[0]}"[:2000]
    elif errors:
        draw["outcome"] = "skipped"
    item.user_properties.append(("flakebook.draw", json.dumps(draw)))


def quarantine_label(marker: pytest.Mark) -> str:
    fields, required = marker.kwargs, ("reason", "owner", "until")
    if marker.args or fields.keys() - {*required, "ticket"}:
        raise ValueError("quarantine takes only reason=, owner=, until= and ticket=")
    for name in required:
        if not isinstance(fields.get(name), str) or not fields[name].strip():
            raise ValueError(f"quarantine needs {name}=, as a string")
    ticket = f", {fields['ticket']}" if fields.get("ticket") else ""
    label = f"{fields['reason']} ({fields['owner']}, until {fields['until']}{ticket})"
    try:
        until = date.fromisoformat(fields["until"])
    except ValueError:
        raise ValueError(f"until must be YYYY-MM-DD, not {fields['until']!r}") from None
    if until < TODAY:
        raise ValueError(f"quarantine expired: {label}. Fix, release or renew it")
    return label


class ListProblems(Item):
    def runtest(self) -> None:
        pytest.fail(self.text, pytrace=False)


class Quarantine:
    def __init__(self) -> None:
        self.labels, self.errors, self.blocking = {}, {}, set()  # by the test's id

    @pytest.fixture
    def flakebook_quarantine(self) -> None:
        """A test that uses this is an error wherever the marker would be ignored."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Item]) -> Generator:
        collected, listed, problems = list(items), set(), set()
        yield  # the whole list is checked, whatever -m and -k select
        for item in collected:
            if marker := item.get_closest_marker("quarantine"):
                listed.add(test := f"{item.parent.nodeid}::{item.name.split('[')[0]}")
                try:
                    self.labels[item.nodeid] = quarantine_label(marker)
                except ValueError as error:
                    problems.add(f"{test}: {error}")
        if len(listed) > MAX_TESTS:
            cap = f"the cap is {MAX_TESTS}"
            problems.add(f"{len(listed)} tests are in quarantine; {cap}")
        if problems:
            name, session = "quarantine_list", collected[0].session
            items.append(ListProblems.from_parent(session, name=name, nodeid=name))
            items[-1].text = "\n".join(sorted(problems))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Item, call: pytest.CallInfo) -> Generator:
        report, test = (yield), item.nodeid
        if test not in self.labels:
            return report
        error = call.excinfo and call.excinfo.value
        broken = isinstance(error, ImportError | pytest.FixtureLookupError)
        if report.failed and (broken or call.when != "call"):
            self.blocking.add(test)
        elif report.failed:
            report.outcome = "skipped"
            report.wasxfail = f"quarantined: {self.labels[test]}"
        if error is not None:
            self.errors.setdefault(test, []).append(error)
        return report

    def pytest_runtest_teardown(self, item: Item) -> None:
        recorded = hasattr(item, "flakebook_trial") or hasattr(item, "retry_errors")
        if item.nodeid in self.labels and not recorded:  # by a vote, or by `retry`
            record_draw(item, *self.errors.pop(item.nodeid, []))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid in self.labels.keys() - self.blocking:
            for place, (key, text) in enumerate(report.user_properties):
                if key == "flakebook.draw":
                    draw = json.loads(text) | {"blocking": False}
                    report.user_properties[place] = (key, json.dumps(draw))


@pytest.hookimpl(specname="pytest_configure")  # so that you can have your own too
def pytest_configure_quarantine(config: pytest.Config) -> None:
    plugins = config.pluginmanager
    installed = any(map(plugins.has_plugin, ["flakebook", "pytest_flakebook.plugin"]))
    if not installed or plugins.is_blocked("pytest_flakebook.quarantine"):
        config.addinivalue_line("markers", "quarantine: run it, but do not block")
        plugins.register(Quarantine())
