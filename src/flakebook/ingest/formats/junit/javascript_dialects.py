"""The JUnit XML of Vitest, Jest, Mocha and Node: one element for each test, whatever its retries."""

import re

from flakebook.ingest.formats.junit.dialect import Dialect, Suites, root_name
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.parsing import values
from flakebook.ingest.parsing.ids import join
from flakebook.ingest.parsing.javascript import base_name, full_title, is_mocha_hook
from flakebook.ingest.parsing.report import Attempt, NeedsOtherFormat

# Each reporter's name can be changed, but not the order in which it writes a suite's attributes.
_VITEST = ["name", "timestamp", "hostname", "tests", "failures", "errors", "skipped", "time"]
_JEST = ["name", "errors", "failures", "skipped", "timestamp", "time", "tests"]
_MOCHA_XUNIT = ["name", "tests", "failures", "errors", "skipped", "timestamp", "time"]
_MOCHA_JUNIT = ["name", "timestamp", "tests", "file", "time", "failures"]
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_CAUSE = re.compile(r"^ *cause: (\w*(?:Error|Exception)\b.*)", re.MULTILINE)


class Vitest(Dialect):
    test_runner = "vitest"
    hides = NeedsOtherFormat(
        "Vitest's JUnit XML hides retries: --reporter=json shows which tests passed on one"
    )
    repeats_retried_tests = False

    @staticmethod
    def recognises(suite: Element) -> bool:
        script = bool(_SCRIPT.search(suite.get("name", "")))
        return root_name(suite) == "vitest tests" or (script and suite.keys() == _VITEST)

    @staticmethod
    def arrange(suites: Suites) -> Suites:
        """By path, so that namesakes are numbered alike whichever file finished first."""
        return sorted(suites, key=lambda each: each[0].get("name", "").replace("\\", "/"))

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        path = suite.get("name", "")
        file = base_name(path)
        return [join(file, "" if case.get("name") == path else case.get("name", "")) for case in cases]

    def attempt(self, case: Element) -> Attempt:
        attempt, suite = super().attempt(case), case.getparent()
        # A file that could not be loaded is a test named after itself.
        if attempt.outcome == "failed" and suite is not None and case.get("name") == suite.get("name"):
            return attempt._replace(outcome="error")
        return attempt


class Jest(Dialect):
    test_runner = "jest"
    hides = NeedsOtherFormat("jest-junit hides retries: Jest's --json --outputFile=FILE shows them")
    repeats_retried_tests = False

    @staticmethod
    def recognises(suite: Element) -> bool:
        return root_name(suite) == "jest tests" or suite.keys() == _JEST

    @staticmethod
    def arrange(suites: Suites) -> Suites:
        return sorted(suites, key=lambda each: each[1][0].get("file", "").replace("\\", "/"))

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        tests = []
        for case in cases:
            group, name = case.get("classname", ""), case.get("name", "")
            if group != name and _SCRIPT.search(group):  # classNameTemplate is the file
                tests.append(join(group.replace("\\", "/"), name))
            else:
                tests.append(full_title(name) if group == name else full_title(group, name))
        return tests


class Mocha(Dialect):
    test_runner = "mocha"
    hides = NeedsOtherFormat("Mocha's XML hides retries: --reporter json shows them")
    repeats_retried_tests = False

    @staticmethod
    def recognises(suite: Element) -> bool:
        built_in = suite.keys() == _MOCHA_XUNIT and suite.get("timestamp", "").endswith(" GMT")
        return root_name(suite) == "Mocha Tests" or built_in or suite.keys() == _MOCHA_JUNIT

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        names = [(case.get("classname", ""), case.get("name", "")) for case in cases]
        if suite.getparent() is None:  # the built-in reporter
            return [full_title(*pair) for pair in names]
        # mocha-junit-reporter writes the title and the full title, either way round.
        return [full_title(max(pair, key=len)) for pair in names]

    def attempt(self, case: Element) -> Attempt:
        attempt = super().attempt(case)
        hook = attempt.outcome == "failed" and is_mocha_hook(case.get("name", ""))
        return attempt._replace(outcome="error") if hook else attempt

    def message(self, result: Element) -> str | None:
        # The built-in reporter writes the message, and then the stack, which starts with its type.
        text = (result.text or "").lstrip()
        first = re.escape(text.partition("\n")[0][:200])
        stack = None if result.get("message") else re.search(rf"^\w+( \[\w+\])?: {first}", text, re.MULTILINE)
        return values.message(text[stack.start() :]) if stack else super().message(result)


class Node(Dialect):
    test_runner = "node"
    repeats_retried_tests = False

    @staticmethod
    def recognises(suite: Element) -> bool:
        case = suite.find("testcase")
        if case is None or suite.getroottree().getroot().keys():
            return False
        own = case.get("classname") == "test" or suite.keys()[:3] == ["name", "time", "disabled"]
        return own and case.keys()[:3] == ["name", "time", "classname"]

    def identify(self, suite: Element, cases: list[Element]) -> list[str]:
        titles = [each.get("name", "") for each in (suite, *suite.iterancestors()) if each.tag == "testsuite"]
        return [
            join(base_name(case.get("file", "")), " > ".join([*reversed(titles), case.get("name", "")]))
            for case in cases
        ]

    def attempt(self, case: Element) -> Attempt:
        attempt = super().attempt(case)
        if case.find("failure[@type='hookFailed']") is not None:
            attempt = attempt._replace(outcome="error")
        if case.find("skipped[@type='todo']") is None:
            return attempt
        # A todo test runs, but cannot fail the build.
        if attempt.outcome == "skipped":
            return Attempt("passed", None, attempt.duration_s, inferred=True, blocking=False)
        return attempt._replace(blocking=False)

    def message(self, result: Element) -> str | None:
        if cause := _CAUSE.search(result.text or ""):
            return values.message(cause[1])
        return None if result.get("message") == "true" else super().message(result)
