"""Finds the testsuites that are a round of retries, and puts their cases with those that they repeat."""

from flakebook.history import table
from flakebook.ingest.formats.junit.dialect import Dialect, Suites
from flakebook.ingest.formats.junit.document import Element
from flakebook.ingest.parsing import repeats
from flakebook.ingest.parsing.ids import UNNAMED
from flakebook.ingest.parsing.values import Clock


def identify(dialect: Dialect, suites: Suites) -> list[tuple[list[str], list[Element]]]:
    """For each suite of one job, its ids and its cases. A round of retries is left with none."""
    groups = [(dialect.identify(suite, cases), cases) for suite, cases in suites]
    everything = [test for tests, _ in groups for test in tests]
    if not dialect.repeats_retried_tests or len(set(everything)) == len(everything):
        return groups
    files = [
        case.get("file") or suite.get("file") or suite.get("filepath") or ""
        for suite, cases in suites
        for case in cases
    ]
    apart = iter(repeats.by_file(everything, files))
    groups = [([next(apart) for _ in tests], list(cases)) for tests, cases in groups]
    if len(groups) > 1:
        _join(dialect, [suite for suite, _ in suites], groups)
    return groups


def _join(dialect: Dialect, suites: list[Element], groups: list[tuple[list[str], list[Element]]]) -> None:
    stamps = {
        place: stamp for place, suite in enumerate(suites) if (stamp := Clock().read(suite.get("timestamp")))
    }
    order = sorted(stamps, key=stamps.__getitem__) if len(stamps) == len(suites) else range(len(suites))
    homes: dict[str, int] = {}
    failed: set[str] = set()
    for place in order:
        tests, cases = groups[place]
        last = dict(zip(tests, cases, strict=True))
        firsts = {homes[test] for test in last if test in homes}
        name = suites[place].get("name", "")
        named_so = bool(repeats.AGAIN.search(name)) or all(
            suites[first].get("name") == name for first in firsts
        )
        ran = {test for first in firsts for test in groups[first][0]}
        if repeats.is_second_pass(last.keys(), ran=ran, failed=failed, named_so=named_so):
            dialect.problems.append(repeats.ASSUMED)
            for test, case in zip(tests, cases, strict=True):
                groups[homes[test]][0].append(test)
                groups[homes[test]][1].append(case)
            groups[place] = [], []
        else:
            homes |= dict.fromkeys(last, place)
        failed -= last.keys()
        failed |= {
            test
            for test, case in last.items()
            if test != UNNAMED and dialect.attempt(case).outcome in table.FAILURES
        }
