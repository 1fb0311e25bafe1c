"""Reads a store's small parts many at a time, since opening one costs far more than its rows do."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from flakebook.errors import Unreadable
from flakebook.history import store
from flakebook.ingest import formats
from flakebook.ingest.files.finding import Found
from flakebook.ingest.formats import stored
from flakebook.ingest.parsing.report import Options, Report
from flakebook.ingest.runs.places import Place

_SMALL_BYTES, _GROUP_BYTES = 500_000, 8_000_000


def grouped(files: list[tuple[Found, Place]]) -> list[tuple[Found, Place]]:
    """The files, with each stretch of small parts as its first, which holds the others in `together`."""
    kept: list[tuple[Found, Place]] = []
    sized = ((found, place, _size(found)) for found, place in files)
    for small, stretch in groupby(sized, key=lambda each: each[2] < _SMALL_BYTES):
        room = 0
        for found, place, size in stretch:
            if small and size <= room:
                kept[-1][0].together.append(found)
                room -= size
            else:
                kept.append((replace(found, together=[found]) if small else found, place))
                room = _GROUP_BYTES - size
    return kept


def read(parts: list[Found], options: Options) -> Iterator[tuple[Found, Report | Unreadable]]:
    """One report for all, or where that fails, as few as it takes to name the parts at fault."""
    if len(parts) == 1:
        yield parts[0], formats.attempt(parts[0].open(), options)
        return
    try:
        report = stored.read_together([found.path for found in parts])
    except (Unreadable, OSError, MemoryError):
        middle = len(parts) // 2
        yield from read(parts[:middle], options)
        yield from read(parts[middle:], options)
    else:
        report.format = formats.RICHEST_FIRST.index(stored)
        yield parts[0], report


def _size(found: Found) -> int:
    plain = found.path.name.startswith("part-") and found.path.match(store.PARTS) and not found.shared
    return found.path.stat().st_size if plain and found.path.is_file() else _SMALL_BYTES
