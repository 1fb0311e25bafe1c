"""A file's content, fetched and decoded only as far as a reader asks, and only once."""

import codecs
import json
from collections.abc import Callable
from functools import cached_property
from typing import IO, Any

from flakebook.errors import Unreadable
from flakebook.ingest.parsing import limits

_HEAD_BYTES = 65_536


def _as_cp1252(bad: Any) -> tuple[str, int]:
    return bad.object[bad.start : bad.end].decode("cp1252", "replace"), bad.end


codecs.register_error("as-cp1252", _as_cp1252)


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
        return json.detect_encoding(self.start)

    @cached_property
    def head(self) -> str:
        """The start of the text without leading space: enough to tell the format."""
        return self.start.decode(self.encoding, "replace").lstrip("\ufeff").lstrip()

    @cached_property
    def text(self) -> str:
        text = self.data.decode(self.encoding, "as-cp1252")
        if self.encoding == "utf-8" and len(text.encode()) != len(self.data):
            self.problems.append("bytes that are not UTF-8 were read as Windows-1252")
        return text.lstrip("\ufeff")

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
