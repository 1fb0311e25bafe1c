"""The line of commits to search, and the lines inside a merge."""

from contextlib import suppress

from flakebook.errors import InputError
from flakebook.rerun.git import Repository


def between(repository: Repository, *, good: str, bad: str) -> list[str]:
    """`good`, then the commits that contain it on the first-parent line of `bad`, oldest first."""
    start, end = repository.commit(good), repository.commit(bad)
    if start == end:
        raise InputError(f"{good} and {bad} are the same commit")
    # A commit that lacks `good` may lack a fix too, and would fail for a reason that is not the one sought.
    descendants = set(repository.git("rev-list", "--ancestry-path", end, f"^{start}", "--").split())
    if not descendants:
        base = _merge_base(repository, start, end)
        hint = (
            "; give the good commit first" if base == end else f"; they part at {base[:12]}" if base else ""
        )
        raise InputError(f"{good} is not an ancestor of {bad}{hint or repository.shallow_hint()}")
    line = repository.git("rev-list", "--first-parent", "--reverse", end, f"^{start}", "--").split()
    return [start, *(commit for commit in line if commit in descendants)]


def parents(repository: Repository, commit: str) -> list[str]:
    return repository.git("rev-parse", f"{commit}^@").split()


def inside(repository: Repository, *, merge: str, last_good: str) -> list[tuple[str, str]]:
    """(good, bad) for each line of commits that a merge adds to `last_good`."""
    sides = [(_merge_base(repository, last_good, parent), parent) for parent in parents(repository, merge)]
    return [(base, parent) for base, parent in sides if base and base != parent]


def _merge_base(repository: Repository, one: str, other: str) -> str:
    with suppress(InputError):
        return repository.git("merge-base", one, other)
    return ""
