"""What the readers of JSON records share: lines, checked values, and a cause where the shape is wrong."""

import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flakebook.readers import values
from flakebook.readers.file import File
from flakebook.readers.report import Unreadable

MOST_ATTEMPTS = 10_000  # where a file gives only a count, each attempt still takes a row


@contextmanager
def expecting(kind: str) -> Iterator[None]:
    """Turn whatever a document of the wrong shape raises into `Unreadable`."""
    try:
        yield
    except KeyError as error:
        raise Unreadable(f"not {kind} as expected: {error!s:.60} is missing or unknown") from error
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise Unreadable(f"not {kind} as expected: {error!s:.200}") from error


def lines(file: File) -> Iterator[dict[str, Any]]:
    """Each line's object. Other lines are passed over: redirection mixes in what went to stderr."""
    if re.match(r"\[\s*\{", file.head):  # gathered into one list, as by jq --slurp
        yield from file.json
        return
    for place, line in enumerate(io.StringIO(file.text, newline=None), 1):
        if line.lstrip().startswith("{"):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError) as error:
                raise Unreadable(f"line {place} is cut short or is not valid JSON") from error


def text(value: Any) -> str:
    return "" if value is None else values.storable(str(value))


def number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None


def seconds(value: Any, per_second: int = 1) -> float | None:
    amount = number(value)
    return None if amount is None or amount < 0 else amount / per_second


def count(value: Any) -> int:
    if not 0 <= int(value) <= MOST_ATTEMPTS:
        raise ValueError(f"a count of {value} is outside 0 to {MOST_ATTEMPTS:,}")
    return int(value)
