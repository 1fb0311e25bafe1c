"""JUnit XML. Runners share its tags but not their meaning, so each suite is read by its runner's dialect."""

import re
from itertools import groupby

from flakebook.readers.file import File
from flakebook.readers.junit import document
from flakebook.readers.junit.dialect import Dialect
from flakebook.readers.junit.document import Element
from flakebook.readers.junit.pytest_dialect import Pytest
from flakebook.readers.report import Options, Report, Rows
from flakebook.readers.values import Clock

# The first to recognise a suite reads it. The plain dialect recognises all.
DIALECTS: tuple[type[Dialect], ...] = (
    Pytest,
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
    dialects: dict[tuple[type[Dialect], str | None], Dialect] = {}
    for suite, members in suites.items():
        kind = next(kind for kind in DIALECTS if kind.recognises(suite))
        job = (suite.get("hostname") or None) if by_host else None
        stamps = (element.get("timestamp") for element in (suite, *suite.iterancestors()))
        rows.share(job=job, started_at=next(filter(None, map(clock.read, stamps)), None))
        dialects.setdefault((kind, job), kind(rows, problems)).read(suite, members)
    return Report(rows.columns(), list(dict.fromkeys(problems)), clock.zoneless)


def _repeats_on_other_hosts(suites: list[Element]) -> bool:
    """Whether one suite is there under two host names, which is how Playwright writes its projects."""
    names = [suite.get("name") for suite in suites]
    return len({(suite.get("name"), suite.get("hostname")) for suite in suites}) > len(set(names))
