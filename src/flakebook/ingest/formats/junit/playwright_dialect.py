"""Playwright's JUnit XML. Projects are host names, and retries are children or headings in a failure's text."""

import re
from textwrap import dedent

from flakebook.ingest.formats.junit.dialect import Dialect, Suites, gather
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.parsing import values
from flakebook.ingest.parsing.ids import join
from flakebook.ingest.parsing.report import Attempt, NeedsOtherFormat
from flakebook.ingest.parsing.sequences import as_trials

_ATTRIBUTES = ["name", "timestamp", "hostname", "tests", "failures", "skipped", "time", "errors"]
_RETRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_RETRY_HEADING = re.compile(r"^ *Retry #\d+ ─+$", re.MULTILINE)
_TITLE = re.compile(r"\A\s*.*:\d+:\d+ \u203a .*\n?")


class Playwright(Dialect):
    test_runner = "playwright"
    repeats_retried_tests = False
    _checked = False

    @staticmethod
    def recognises(suite: Element) -> bool:
        return suite.keys() == _ATTRIBUTES

    @staticmethod
    def arrange(suites: Suites) -> Suites:
        """--repeat-each writes a file's suite once for each repeat."""
        merged: dict[tuple[str | None, str | None], tuple[Element, list[Element]]] = {}
        for suite, cases in suites:
            merged.setdefault((suite.get("hostname"), suite.get("name")), (suite, []))[1].extend(cases)
        return list(merged.values())

    @staticmethod
    def job(suite: Element) -> str | None:
        return suite.get("hostname") or None

    def read(self, suite: Element, cases: list[Element], tests: list[str] | None = None) -> None:
        tests = tests or self.identify(suite, cases)
        if not self._checked and next(suite.getroottree().iter(*_RETRIES), None) is None:
            self.problems.append(
                "Playwright's JUnit XML hides the retries of a test that passed, "
                "unless the reporter has includeRetries: true; --reporter=json shows them too"
            )
        self._checked = True
        if any(
            case.find("properties/property[@name='serial']") is not None and _is_retried(case)
            for case in cases
        ):
            self.problems.append(
                NeedsOtherFormat(
                    "a serial group is retried whole, and Playwright's XML leaves out the passes and their order, "
                    "so first attempts may be misread; --reporter=json has them"
                )
            )
        # Playwright refuses two tests with one title, so a repeated id is a repeat.
        for test, group in gather(tests, cases).items():
            self.rows.add(test, *as_trials([self.result(test, [case]) for case in group]))

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        file = suite.get("name", "").replace("\\", "/")
        project = f"[{suite.get('hostname')}] "  # from includeProjectInTestName
        return [join(file, case.get("name", "").removeprefix(project)) for case in cases]

    def attempts(self, cases: list[Element]) -> list[Attempt]:
        (case,) = cases
        attempts = super().attempts(cases)
        result = next(case.iterchildren("failure", "error"), None)
        first, *later = _RETRY_HEADING.split("" if result is None else result.text or "")
        if result is not None and len(attempts) == 1:
            messages = [attempts[0].message, *(values.message(dedent(text)) for text in later)]
            # The time is that of all attempts together.
            attempts = [Attempt("failed", message) for message in messages]
            attempts[-1] = attempts[-1]._replace(duration_s=values.seconds(case.get("time")))
        # In a serial group the first round may not have reached the test, and the failure only sums up its retries.
        if later and not _TITLE.sub("", first).strip() and len(attempts) > 1:
            attempts = attempts[1:]
        # Any thrown Error is an <error>, which Playwright's JSON calls failed.
        attempts = [a._replace(outcome="failed") if a.outcome == "error" else a for a in attempts]
        if attempts[-1].outcome == "passed" and case.find("properties/property[@name='fail']") is not None:
            attempts[-1] = attempts[-1]._replace(outcome="failed", blocking=False, inferred=True)
        return attempts

    def message(self, result: Element) -> str | None:
        first = _RETRY_HEADING.split(result.text or "", maxsplit=1)[0]
        return values.message(dedent(_TITLE.sub("", first))) or super().message(result)


def _is_retried(case: Element) -> bool:
    return any(child.tag in _RETRIES or _RETRY_HEADING.search(child.text or "") for child in case)
