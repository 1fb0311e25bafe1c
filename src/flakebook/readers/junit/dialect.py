"""JUnit XML as most runners mean it. A runner that means something else overrides the step that differs."""

import re
from collections import Counter

from flakebook.readers import draws, values
from flakebook.readers.junit.document import Element
from flakebook.readers.report import Attempt, Rows, retries

# In order of precedence: a test whose body and teardown both broke has failed.
_RESULTS = {"failure": "failed", "error": "error", "skipped": "skipped"}
_EARLIER = {"flakyFailure": "failed", "flakyError": "error"}
_LATER = {"rerunFailure": "failed", "rerunError": "error"}
_STATUSES = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "ignored"), "skipped"),
    **dict.fromkeys(("fail", "failed", "failure"), "failed"),
    "error": "error",
}
_EXCEPTION = re.compile(r"([\w$]+[.:\\]+)*(?=[A-Z])[\w$]*(Error|Exception|Failure|Timeout)\w*")


class Dialect:
    """Reads the suites of one job in one file into `rows`."""

    def __init__(self, rows: Rows, problems: list[str]) -> None:
        self.rows = rows
        self.problems = problems
        self._seen: set[str] = set()
        self._copies: Counter[str] = Counter()

    @staticmethod
    def recognises(suite: Element) -> bool:
        return True

    def read(self, suite: Element, cases: list[Element]) -> None:
        for test, case in zip(self.identify(suite, cases), cases, strict=True):
            if test in self._seen:
                test = self._tell_apart(test)
            self._seen.add(test)
            if len(case) or case.get("status") or not case.get("name"):
                self.rows.add(test, *self.result(test, [case]))
            else:
                self.rows.add_pass(test, values.seconds(case.get("time")))

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        """Each case's id. A name alone is not unique, so the file or suite stands in for a missing class."""
        fallback = suite.get("name", "") if suite.tag != "testcase" else ""
        return [
            join(case.get("classname") or case.get("file") or fallback, case.get("name", ""))
            for case in cases
        ]

    def result(self, test: str, cases: list[Element]) -> tuple[list[Attempt], str | None]:
        """The attempts and the verdict of the test that these elements describe."""
        attempts = retries(self.attempts(cases))
        records = [
            record.get("value", record.text or "")
            for case in cases
            for record in case.iter("property")
            if record.get("name") == draws.PROPERTY
        ]
        if records:
            try:
                return draws.overrule(draws.read(records), attempts[-1])
            except ValueError as error:
                self.problems.append(f"{test}: {error}, so the test was read without its records")
        return attempts, None if attempts[-1].outcome == "unknown" else attempts[-1].outcome

    def attempts(self, cases: list[Element]) -> list[Attempt]:
        """Surefire's scheme: flaky children came before the case's own result, and rerun children after."""
        (case,) = cases

        def children(outcomes: dict[str, str]) -> list[Attempt]:
            return [
                Attempt(outcomes[child.tag], self.message(child), values.seconds(child.get("time")))
                for child in case
                if child.tag in outcomes
            ]

        return [*children(_EARLIER), self.attempt(case), *children(_LATER)]

    def attempt(self, case: Element) -> Attempt:
        """The case's own result. Several failures in it are several complaints about one attempt."""
        duration = values.seconds(case.get("time"))
        for tag, outcome in _RESULTS.items():
            for child in case.iterchildren(tag):
                return Attempt(outcome, self.message(child), duration)
        if not case.get("name") and not case.get("classname"):
            self.problems.append("a test has no name and no result, as when a run is interrupted")
            return Attempt("unknown")
        return Attempt(_STATUSES.get(case.get("status", "").lower(), "passed"), None, duration)

    def message(self, result: Element) -> str | None:
        body = (result.findtext("stackTrace") or result.text or "").lstrip()
        text, kind = result.get("message", "").strip() or body, result.get("type", "")[:200]
        if kind and not text.startswith(kind) and (_EXCEPTION.fullmatch(kind) or body.startswith(f"{kind}:")):
            text = f"{kind}: {text}" if text else kind
        return values.message(text)

    def _tell_apart(self, test: str) -> str:
        """Number a later holder of an id: runners allow two tests with one title."""
        self.problems.append("tests share an id; each was read as a test of its own, marked #2, #3...")
        name = test
        while name in self._seen:
            self._copies[test] += 1
            name = f"{test} #{self._copies[test] + 1}"
        return name


def join(group: str, name: str) -> str:
    """A test's id, from its class or file and its name."""
    group, name = group.strip(), name.strip()
    return f"{group}::{name}" if group and name else group or name or "(unnamed)"
