"""How much one file may ask of the machine. docs/reference/limits.md states the same figures."""

from typing import Any

from flakebook.errors import Unreadable

FILE_BYTES = 4_000_000_000
# Everything in one compressed file or archive may come to the greater of these two.
EXPANDED_BYTES = 500_000_000
EXPANSION_RATIO = 200
ARCHIVE_MEMBERS = 500_000
ARCHIVE_DEPTH = 5
JSON_DEPTH = 200
XML_DEPTH = 2048  # libxml2's own, which cannot be set
ATTEMPTS = 10_000  # where a file gives only a count, each attempt still takes a row
MESSAGE_LENGTH = 2000


def size(count: int) -> str:
    for unit, name in ((10**9, "GB"), (10**6, "MB")):
        if count >= unit:
            return f"{count / unit:,.4g} {name}"
    return f"{count:,} bytes"


def check_size(count: int) -> None:
    if count > FILE_BYTES:
        raise Unreadable(f"it is over the limit of {size(FILE_BYTES)} for one file")


def too_deep(kind: str = "JSON") -> Unreadable:
    levels = {"JSON": JSON_DEPTH, "XML": XML_DEPTH}[kind]
    return Unreadable(f"its {kind} is nested past the limit of {levels:,} levels")


def check_depth(document: Any) -> None:
    """Refuse parsed JSON so deep that a reader which follows it could run out of stack."""
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(JSON_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise too_deep()


class ExpansionLimit:
    """What a file of `packed` bytes on disk may still expand to, with every archive inside it."""

    def __init__(self, packed: int) -> None:
        self._limit = max(EXPANDED_BYTES, EXPANSION_RATIO * packed)
        self._bytes = self._members = 0

    def spend(self, count: int, members: int = 0) -> None:
        self._bytes += count
        self._members += members
        if self._bytes > self._limit:
            raise Unreadable(f"it expands past the limit of {size(self._limit)} for an archive of its size")
        if self._members > ARCHIVE_MEMBERS:
            raise Unreadable(f"it is over the limit of {ARCHIVE_MEMBERS:,} files in one archive")
