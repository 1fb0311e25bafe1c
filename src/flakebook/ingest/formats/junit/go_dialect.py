"""gotestsum's JUnit XML: an element for each execution, with the failures first."""

import re

from flakebook.ingest.formats.junit.dialect import Dialect, gather
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.parsing import values
from flakebook.ingest.parsing.ids import join
from flakebook.ingest.parsing.sequences import as_trials, ending, in_sequence

_FRAMING = re.compile(r"^\s*(=== [A-Z]+ |--- (FAIL|SKIP|PASS): ).*\n?", re.MULTILINE)


class Go(Dialect):
    test_runner = "go"

    @staticmethod
    def recognises(suite: Element) -> bool:
        return suite.find("properties/property[@name='go.version']") is not None

    def read(self, suite: Element, cases: list[Element], tests: list[str] | None = None) -> None:
        tests = tests or self.identify(suite, cases)
        groups = gather(tests, cases)
        ran = {test: [self.attempt(case) for case in group] for test, group in groups.items()}
        # -count repeats every test, even after a pass. --rerun-fails repeats a parent once for each subtest.
        parents = {test.rpartition("/")[0] for test in ran}
        passes = (sum(a.outcome == "passed" for a in ran[test]) for test in ran.keys() - parents)
        counted = all(len(each) > 1 for each in ran.values()) and any(count > 1 for count in passes)
        if len(ran) < len(cases):
            self.problems.append(
                f"repeated tests were taken for {'trials (-count)' if counted else 'retries (--rerun-fails)'}"
                ", and their order is lost: gotestsum's --jsonfile keeps it"
            )
        # A parent's pass is written last even if it was for one subtest, and another never passed.
        failed = [test for test, attempts in ran.items() if attempts[-1].outcome == "failed"]
        broken = {test[: slash.start()] for test in failed for slash in re.finditer("/", test)}
        for test, attempts in ran.items():
            if counted:
                self.rows.add(test, *as_trials([ending([attempt]) for attempt in attempts]))
            else:
                self.rows.add(
                    test, in_sequence(attempts), "failed" if test in broken else ending(attempts)[1]
                )

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        # Options shorten the package in either place.
        package = suite.get("name", "")
        return [
            join(max(package, case.get("classname", ""), key=len), case.get("name", "")) for case in cases
        ]

    def message(self, result: Element) -> str | None:
        return values.message(_FRAMING.sub("", (result.text or "").strip() or result.get("message", "")))
