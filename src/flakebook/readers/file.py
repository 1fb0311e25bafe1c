"""A file's content, fetched and decoded only as far as a reader asks, and only once."""

import codecs
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import IO, Any

from flakebook.readers import limits
from flakebook.readers.report import Unreadable

_HEAD_BYTES = 65_536
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")


class File:
    """`name` is the path as the user knows it; `opener` gives the bytes, from a disk or from anywhere else."""

    def __init__(self, name: str, opener: Callable[[], IO[bytes]]) -> None:
        self.name = name
        self.opener = opener
        self.problems: list[str] = []

    @cached_property
    def start(self) -> bytes:
        """The first bytes."""
        with self.opener() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def data(self) -> bytes:
        if len(self.start) < _HEAD_BYTES:
            return self.start
        with self.opener() as stream:
            return stream.read()

    @cached_property
    def encoding(self) -> str:
        """What the first bytes show. They outrank a declaration, which shell redirection leaves wrong."""
        for marks, encoding in _MARKS:
            if self.start.startswith(marks):
                return encoding
        zeros = [byte == 0 for byte in self.start[:4]]
        if zeros == [False, True, False, True]:
            return "utf-16-le"
        return "utf-16-be" if zeros == [True, False, True, False] else "utf-8"

    @cached_property
    def head(self) -> str:
        """The start of the text without leading space: enough to tell the format."""
        return self.start.decode(self.encoding, "replace").lstrip("\ufeff").lstrip()

    @cached_property
    def text(self) -> str:
        with suppress(UnicodeError):
            return self.data.decode(self.encoding).lstrip("\ufeff")
        if declared := _DECLARED.match(self.start):
            with suppress(UnicodeError, LookupError):
                return self.data.decode(declared[1].decode())
        text = self.data.decode(self.encoding, "replace").lstrip("\ufeff")
        # Any valid sequence of several bytes means UTF-8 with damage, and not an older encoding.
        if self.encoding == "utf-8" and text.replace("\ufffd", "").isascii():
            self.problems.append("not UTF-8, so it was read as Windows-1252")
            return self.data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
        self.problems.append(f"bytes that are not valid {self.encoding.upper()} were replaced")
        return text

    @cached_property
    def json(self) -> Any:
        """The text as one JSON document. Raises `Unreadable` if it is not."""
        try:
            document = json.loads(self.text)
        except ValueError as error:
            raise Unreadable(f"not valid JSON: {error}") from error
        except RecursionError:
            raise limits.too_deep() from None
        limits.check_depth(document)
        return document
