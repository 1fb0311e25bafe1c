"""promptfoo's JUnit XML, which numbers each repeat as a test of its own."""

import re

from flakebook.ingest.formats.junit.dialect import Dialect, gather, root_name
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.parsing import values
from flakebook.ingest.parsing.ids import join
from flakebook.ingest.parsing.sequences import as_trials

_NUMBER = re.compile(r"\Atest \d+: ")
# The score is not kept: only failures have one here, which would bias the mean.
_SCORE = re.compile(r"\s*(?:Score: \S+\s*)?(?:Reason: )?")


class Promptfoo(Dialect):
    test_runner = "promptfoo"
    repeats_retried_tests = False

    @staticmethod
    def recognises(suite: Element) -> bool:
        return root_name(suite) == "promptfoo"

    def read(self, suite: Element, cases: list[Element], tests: list[str] | None = None) -> None:
        tests = tests or self.identify(suite, cases)
        groups = gather(tests, cases)
        if len({len(group) for group in groups.values()}) > 1:
            self.problems.append("tests with one description were taken for repeats of one test")
        for test, group in groups.items():
            self.rows.add(test, *as_trials([self.result(test, [case]) for case in group]))

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        return [join(case.get("classname", ""), _NUMBER.sub("", case.get("name", ""))) for case in cases]

    def message(self, result: Element) -> str | None:
        return values.message(_SCORE.sub("", result.text or "", count=1)) or super().message(result)
