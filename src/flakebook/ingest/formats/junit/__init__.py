"""JUnit XML. Runners share its tags but not their meaning, so each suite is read by its runner's dialect."""

import re
from itertools import groupby

from flakebook.ingest.formats.junit import document, rounds
from flakebook.ingest.formats.junit.bazel_dialect import Bazel
from flakebook.ingest.formats.junit.dialect import Dialect, Suites
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.formats.junit.go_dialect import Go
from flakebook.ingest.formats.junit.javascript_dialects import Jest, Mocha, Node, Vitest
from flakebook.ingest.formats.junit.playwright_dialect import Playwright
from flakebook.ingest.formats.junit.promptfoo_dialect import Promptfoo
from flakebook.ingest.formats.junit.pytest_dialect import Pytest
from flakebook.ingest.parsing.file import File
from flakebook.ingest.parsing.report import Options, Report, Rows
from flakebook.ingest.parsing.values import Clock

# The first to recognise a suite reads it. The plain dialect recognises all.
DIALECTS: tuple[type[Dialect], ...] = (
    Pytest,
    Promptfoo,
    Go,
    Playwright,
    Vitest,
    Jest,
    Mocha,
    Node,
    Bazel,
    Dialect,
)

_TAG = re.compile(r"<(\w+:)?test(suites?|case)[\s/>]")


def recognises(file: File) -> bool:
    return file.head.startswith("<") and bool(_TAG.search(file.head))


def read(file: File, options: Options) -> Report:
    problems: list[str] = []
    root = document.parse(file, problems)
    suites: dict[Element, list[Element]] = {}
    for parent, cases in groupby(root.iter("testcase"), key=Element.getparent):
        suites.setdefault(root if parent is None else parent, []).extend(cases)
    by_host = _repeats_on_other_hosts(list(suites))
    rows, clock = Rows(), Clock()
    kinds: dict[type[Dialect], Suites] = {}
    for suite, members in suites.items():
        kind = next(kind for kind in DIALECTS if kind.recognises(suite))
        kinds.setdefault(kind, []).append((suite, members))
    for kind, its_suites in kinds.items():
        jobs: dict[str | None, Suites] = {}
        for suite, members in kind.arrange(its_suites):
            job = (suite.get("hostname") or None) if by_host else kind.job(suite)
            jobs.setdefault(job, []).append((suite, members))
        for job, of_job in jobs.items():
            dialect = kind(rows, problems)
            for (suite, _), (tests, members) in zip(of_job, rounds.identify(dialect, of_job), strict=True):
                stamps = (element.get("timestamp") for element in (suite, *suite.iterancestors()))
                rows.share(job=job, started_at=next(filter(None, map(clock.read, stamps)), None))
                if members:
                    dialect.read(suite, members, tests)
    test_runner = next(iter(kinds)).test_runner if len(kinds) == 1 else None
    return Report(rows.columns(), problems, clock.zoneless, test_runner=test_runner)


def _repeats_on_other_hosts(suites: list[Element]) -> bool:
    """Whether one suite is there under two host names, as in a report merged from several jobs."""
    names = [suite.get("name") for suite in suites]
    return len({(suite.get("name"), suite.get("hostname")) for suite in suites}) > len(set(names))
