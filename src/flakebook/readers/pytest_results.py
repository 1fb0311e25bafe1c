"""What holds for pytest whichever format reports it."""

import re
from collections.abc import Collection, Mapping

from flakebook.readers import values
from flakebook.readers.report import Attempt, Rows

_REPEAT = re.compile(r"(?:(.*)-)?([1-9]\d{0,5})-([1-9]\d{0,5})\]", re.DOTALL)
_REPEAT_ENDING = re.compile(r"-\d+\]$", re.MULTILINE)
_WORST_FIRST = ("failed", "error", "passed", "skipped", None)


def identify(nodeid: str) -> str:
    """The id that pytest's XML gives: `tests/test_a.py::TestB::test_c` is `tests.test_a.TestB::test_c`."""
    address, bracket, parameters = values.storable(nodeid).partition("[")
    path, *names = address.split("::")
    *group, name = path.replace("/", ".").removesuffix(".py"), *names
    return "::".join(filter(None, [".".join(group), f"{name}{bracket}{parameters}".strip()])) or "(unnamed)"


def message(text: str) -> str | None:
    """pytest leaves the type off a bare `assert`."""
    return values.message(f"AssertionError: {text}" if text.startswith("assert ") else text)


def repeats(tests: Collection[str]) -> dict[str, tuple[str, int]]:
    """For each id that pytest-repeat made, `test[2-3]` or `test[case-2-3]`, the plain id and the trial.

    Parameters can look the same, so every case of a function must be there for each of 1 to n.
    """
    if not _REPEAT_ENDING.search("\n".join(tests)):  # one quick look clears nearly every suite
        return {}
    functions: dict[str, list[str]] = {}
    for test in tests:
        if test[-1] == "]":
            function, _, parameters = test.partition("[")
            functions.setdefault(function, []).append(parameters)
    found = {}
    for function, cases in functions.items():
        if not _REPEAT.fullmatch(cases[0]):
            continue
        matches = [match for match in map(_REPEAT.fullmatch, cases) if match]
        count = int(matches[0][3])
        regular = all(int(match[2]) <= count == int(match[3]) for match in matches)
        complete = len(cases) == len(matches) == count * len({match[1] for match in matches})
        if count > 1 and regular and complete:
            for match in matches:
                plain = function if match[1] is None else f"{function}[{match[1]}]"
                found[f"{function}[{match[0]}"] = (plain, int(match[2]))
    return found


def as_trials(results: list[tuple[int, list[Attempt], str | None]]) -> tuple[list[Attempt], str | None]:
    """Join the (number, attempts, verdict) of each repeat. Any repeat that fails turns the build red."""
    joined: list[Attempt] = []
    for _, attempts, _ in sorted(results, key=lambda result: result[0]):
        done = joined[-1].trial if joined else 0  # a repeat that is itself a vote has several trials
        joined += [attempt._replace(trial=done + attempt.trial) for attempt in attempts]
    return joined, min((verdict for _, _, verdict in results), key=_WORST_FIRST.index)


def add_all(rows: Rows, results: Mapping[str, tuple[list[Attempt], str | None]]) -> None:
    """Add each test's (attempts, verdict), with pytest-repeat's copies as the trials of one test."""
    copies = repeats(results)
    trials: dict[str, list[tuple[int, list[Attempt], str | None]]] = {}
    for test, result in results.items():
        if test in copies:
            trials.setdefault(copies[test][0], []).append((copies[test][1], *result))
        else:
            rows.add(test, *result)
    for test, each in trials.items():
        rows.add(test, *as_trials(each))
