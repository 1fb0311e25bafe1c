"""What holds for JavaScript's runners whichever format reports them, and the checks on their JSON."""

import re
from typing import Any

from flakebook.readers import values
from flakebook.readers.file import File

_MOCHA_HOOK = re.compile(r'"(before|after) (each|all)" hook')
_MOST_ATTEMPTS = 10_000


def base_name(path: str) -> str:
    """All that an absolute path and a relative one share on every checkout."""
    return path.replace("\\", "/").rpartition("/")[2]


def full_title(*titles: str) -> str:
    """Jest's and Mocha's id. It has no file, because their JUnit reporters do not always give one."""
    return " ".join(" ".join(titles).replace(" \u203a ", " ").split()) or "(unnamed)"


def is_mocha_hook(title: str) -> bool:
    return bool(_MOCHA_HOOK.search(title))


def has_keys(file: File, *keys: str) -> bool:
    return file.head.startswith("{") and all(re.search(rf'"{key}"\s*:', file.head) for key in keys)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r:.40} is not text")
    return values.storable(value)


def items(value: Any) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError(f"{value!r:.40} is not a list")
    return value or []


def count(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= _MOST_ATTEMPTS:
        raise ValueError(f"{value!r:.40} is not a count of attempts up to {_MOST_ATTEMPTS:,}")
    return value


def outcome(status: Any, outcomes: dict[str, str]) -> str:
    if text(status) not in outcomes:
        raise ValueError(f"{status!r:.40} is not a known status")
    return outcomes[status]


def seconds(milliseconds: Any) -> float | None:
    value = values.seconds(str(milliseconds))
    return None if value is None else value / 1000
