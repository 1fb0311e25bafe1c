"""What a repeated id means: another test, or a retry. Every format that cannot say asks here.

A retry follows only a failure, of the same test in the same file. Anything else is another test, since a wrong
"retry" turns a real failure into a flake.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence, Set

from flakebook.ingest.parsing.ids import Namesakes

# How people name the suite, file or folder of a second pass.
AGAIN = re.compile(
    r"[\W_]*(?<![a-z])(last[\W_]?failed|lf|re-?runs?|retry|retries|retried|second[\W_]?pass)(?![a-z])[\W_]*\d*\)?",
    re.IGNORECASE,
)
ASSUMED = "an id that is repeated only after a failure was taken for a retry"


def by_file(tests: Sequence[str], files: Sequence[str]) -> list[str]:
    """The ids, with the file added to those that several files share, and to no others."""
    files = [file.replace("\\", "/").removeprefix("./") for file in files]
    homes: dict[str, set[str]] = defaultdict(set)
    for test, file in zip(tests, files, strict=True):
        homes[test].add(file)
    return [
        f"{file} > {test}" if file and len(homes[test] - {""}) > 1 else test
        for test, file in zip(tests, files, strict=True)
    ]


def executions(
    tests: Sequence[str], failed: Callable[[int], bool], namesakes: Namesakes, problems: list[str]
) -> dict[str, list[int]]:
    """Each test's id, and its places among the entries of one suite. `failed` is asked about a place.

    Repeats are retries, unless one of them follows no failure, as in a data-driven test.
    """
    places: dict[str, list[int]] = defaultdict(list)
    for place, test in enumerate(tests):
        places[test].append(place)
    if len(places) < len(tests) and all(failed(place) for each in places.values() for place in each[:-1]):
        problems.append(ASSUMED)
        return {namesakes.tell_apart(test): each for test, each in places.items()}
    return {namesakes.tell_apart(test): [place] for place, test in enumerate(tests)}


def is_second_pass(later: Set[str], *, ran: Set[str], failed: Set[str], named_so: bool) -> bool:
    """Whether a later suite or report, with these tests, retries those that `ran` before it.

    It must hold only failures. If every test had failed, another platform would look the same, so its name must tell.
    """
    return bool(later) and later <= failed and (named_so or later < ran)
