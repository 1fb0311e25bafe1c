"""Results that get a test of their own in the JUnit report, beside the test that made them."""

import json
from typing import Any

import pytest

from pytest_flakebook.internals import junit_writers
from pytest_flakebook.recorder import RECORD


def as_reports(check: str, draws: list[dict[str, Any]]) -> list[pytest.TestReport]:
    """What pytest would report if the check were a test with a non-strict xfail."""
    properties = [(RECORD, json.dumps(draw)) for draw in draws]
    place = (check.partition("::")[0], None, check)
    call, teardown = (
        pytest.TestReport(check, place, {}, "passed", None, when, user_properties=properties)
        for when in ("call", "teardown")
    )
    if draws[-1]["outcome"] != "passed":
        call.outcome, call.wasxfail = "skipped", draws[-1]["message"]
    return [call, teardown]


def report_apart(config: pytest.Config, checks: dict[str, list[dict[str, Any]]]) -> None:
    """Only the JUnit writer hears of these: other plugins expect collected tests."""
    for writer in junit_writers(config):
        for check, draws in checks.items():
            for report in as_reports(check, draws):
                writer.pytest_runtest_logreport(report)
