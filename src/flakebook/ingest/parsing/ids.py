"""A test's id, and tests that share one: many runners allow two tests with one title."""

from collections import Counter

UNNAMED = "(unnamed)"


def join(group: str, name: str) -> str:
    """A test's id, from its class or file and its name."""
    group, name = group.strip(), name.strip()
    return f"{group}::{name}" if group and name else group or name or UNNAMED


class Namesakes:
    """Hands out the ids of one job, numbering each later holder of an id."""

    def __init__(self, problems: list[str]) -> None:
        self._problems = problems
        self._seen: set[str] = set()
        self._copies: Counter[str] = Counter()

    def tell_apart(self, test: str) -> str:
        name = test
        while name in self._seen:
            if not self._copies:
                self._problems.append(
                    f"tests share an id, such as {test:.100}; each was read as a test of its own, "
                    "marked #2, #3... in the report's order"
                )
            self._copies[test] += 1
            name = f"{test} #{self._copies[test] + 1}"
        self._seen.add(name)
        return name
