"""Short names for runs and jobs that are known only by a path."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from flakebook.ingest.parsing.values import storable


def short_names(
    paths: Collection[Path], files: Collection[Path], taken: Collection[str] = ()
) -> dict[Path, str]:
    """The shortest end of each path that no other shares. Those in `files` lose their suffix if they can."""
    choices = {}
    for path in paths:
        ends = [storable("/".join(path.parts[-depth:])) for depth in range(1, len(path.parts))]
        ends.append(storable(path.as_posix()))
        suffixes = (path.suffix, "") if path in files else ("",)
        choices[path] = list(dict.fromkeys(end.removesuffix(suffix) for end in ends for suffix in suffixes))
    uses = Counter(name for names in choices.values() for name in names) + Counter(taken)
    return {
        path: next((name for name in names if uses[name] == 1), names[-1]) for path, names in choices.items()
    }
