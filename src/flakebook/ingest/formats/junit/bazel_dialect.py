"""The JUnit XML that Bazel writes for a target whose own runner wrote none."""

from flakebook.ingest.formats.junit.dialect import Dialect
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.parsing.ids import join


class Bazel(Dialect):
    hides = (
        "Bazel's test.xml holds one attempt: with --flaky_test_attempts, "
        "the earlier ones are separate files in test_attempts/"
    )

    @staticmethod
    def recognises(suite: Element) -> bool:
        case = suite.find("testcase")
        return case is not None and case.keys() == ["name", "status", "duration", "time"]

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        return [join("", case.get("name", "")) for case in cases]
