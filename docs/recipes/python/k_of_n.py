"""Run a test up to n times and require k passes: `@pytest.mark.k_of_n(k=3, n=5)`.

Paste this as conftest.py, or name it in `pytest_plugins`. It needs pytest 8.4 or later.
With `after_failure=True`, a first pass is enough and a first failure starts the vote.
Any exception fails its draw. The plugin pytest-flakebook does more, and takes over.
"""

import json
from unittest import TestCase

import pytest
from _pytest.runner import runtestprotocol
from pytest import Item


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


def vote_refusal(item: Item, marker: pytest.Mark) -> str | None:
    k, n = marker.kwargs.get("k"), marker.kwargs.get("n")
    if marker.args or {type(k), type(n)} != {int} or not 1 <= k <= n:
        return "it needs whole numbers with 1 <= k <= n, as in k_of_n(k=3, n=5)"
    if not isinstance(marker.kwargs.get("after_failure", False), bool):
        return "after_failure must be True or False"
    if others := marker.kwargs.keys() - {"k", "n", "after_failure"}:
        return f"this file has no {min(others)}=. See the plugin pytest-flakebook"
    if not isinstance(item, pytest.Function) or item.get_closest_marker("flaky"):
        return "it needs a test function, with no flaky marker"
    unusual = "subtests" in item.fixturenames or item.get_closest_marker("xfail")
    if unusual or issubclass(item.cls or object, TestCase):
        return "xfail, unittest and subtests need the plugin pytest-flakebook"
    return None


def hold_vote(item: Item, k: int, n: int, after_failure: bool = False) -> list:
    """Draw until the vote is decided. Return the reports of the draw that shows how."""
    passes, failures, last_red = 0, 0, None
    while failures <= (n - k + 1 if after_failure else n - k):
        if limit := getattr(item, "time_limit", None):  # pytest-timeout's starts afresh
            item.ihook.pytest_timeout_cancel_timer(item=item)
            item.ihook.pytest_timeout_set_timer(item=item, settings=limit)
        item.flakebook_trial, item.draw_errors = passes + failures + 1, []
        # Naming the parent as what comes next renews only the per-test fixtures.
        reports = runtestprotocol(item, log=False, nextitem=item.parent)
        if item.cls:  # a method gets a new `self`
            item._obj = None
            vars(item).pop("_instance", None)
        last_red = reports if any(report.failed for report in reports) else last_red
        *_, body, teardown = reports
        skipped = body.skipped and not hasattr(body, "wasxfail")
        if body.when != "call" or skipped or not teardown.passed:
            break
        passes, failures = passes + body.passed, failures + (not body.passed)
        if passes >= k or (after_failure and not failures):
            return reports
    tally = f"{passes} passed, {failures} failed; needs {k} of {n}"
    (last_red or reports)[-2].sections.append(("vote not won", tally))
    return last_red or reports  # a skip does not excuse an earlier failure


class Votes:
    @pytest.fixture
    def flakebook_k_of_n(self) -> None:
        """A test that uses this is an error wherever the marker would be ignored."""

    @pytest.hookimpl(tryfirst=True)  # before an xfail can excuse the refusal
    def pytest_runtest_setup(self, item: Item) -> None:
        marker = item.get_closest_marker("k_of_n")
        if marker and (refusal := vote_refusal(item, marker)):
            pytest.fail(f"k_of_n: {refusal}", pytrace=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Item, nextitem: object) -> object:
        marker = item.get_closest_marker("k_of_n")
        if marker is None or vote_refusal(item, marker):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = hold_vote(item, **marker.kwargs)
        tear_down = item.session._setupstate.teardown_exact  # the wider fixtures
        rest = pytest.CallInfo.from_call(lambda: tear_down(nextitem), "teardown")
        if rest.excinfo:
            reports[-1] = item.ihook.pytest_runtest_makereport(item=item, call=rest)
        for report in reports:
            report.user_properties = list(item.user_properties)
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: Item, settings: tuple) -> None:
        item.time_limit = None if settings.func_only else settings

    def pytest_runtest_makereport(self, item: Item, call: pytest.CallInfo) -> None:
        if call.excinfo and hasattr(item, "draw_errors"):
            item.draw_errors.append(call.excinfo.value)

    def pytest_runtest_teardown(self, item: Item) -> None:
        if hasattr(item, "draw_errors"):
            record_draw(item, *item.draw_errors)


@pytest.hookimpl(specname="pytest_configure")  # so that you can have your own too
def pytest_configure_votes(config: pytest.Config) -> None:
    plugins = config.pluginmanager
    installed = any(map(plugins.has_plugin, ["flakebook", "pytest_flakebook.plugin"]))
    if not installed or plugins.is_blocked("pytest_flakebook.k_of_n"):
        config.addinivalue_line("markers", "k_of_n(k, n): pass if k of n draws pass")
        plugins.register(Votes())
