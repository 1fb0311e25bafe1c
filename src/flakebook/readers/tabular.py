"""Cells under a header, as the table's columns. Shared by every format that is already a table."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from flakebook import table
from flakebook.errors import InputError
from flakebook.readers import values
from flakebook.readers.report import Options, Report, Unreadable

_REQUIRED = ("test", "outcome")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# A bad cell in these is null. In any other column it would change the counts, so it stops the file.
_MEASURES = ("started_at", "duration_s", "score")
_NULLS = ("na", "n/a", "nan", "nat", "null", "none", "-")
_AN_OUTCOME = "one of " + ", ".join(table.OUTCOMES)


def renames(columns: Mapping[str, str]) -> dict[str, str]:
    """`columns=` as the table's name -> the file's, whichever way round it was written."""
    if not isinstance(columns, Mapping) or not all(isinstance(name, str) for name in columns.values()):
        raise InputError('columns: expected a mapping such as {"test": "their name"}')
    if all(name in table.COLUMNS for name in columns):
        return dict(columns)
    names: dict[str, str] = {}
    for key, value in columns.items():
        ours, theirs = (value, key) if value in table.COLUMNS else (key, value)
        if ours not in table.COLUMNS:
            raise InputError(f"columns: neither {key!r} nor {value!r} is one of {', '.join(table.COLUMNS)}")
        if names.setdefault(ours, theirs) != theirs:
            raise InputError(f"columns: both {names[ours]!r} and {theirs!r} are given as {ours!r}")
    return names


def read(header: list[str], cells: pd.DataFrame, options: Options) -> Report:
    """`cells` holds text, with "" for an empty cell. Its index is the row number that messages give."""
    report = Report({})
    positions = _positions(header, options.columns, report.problems)
    blank = cells[cells.iloc[:, positions["test"]] == ""]
    cells = cells.drop(blank.index[(blank == "").all(axis=1)])
    clock = values.Clock()
    parsers: dict[str, tuple[Callable[[str], Any], str]] = {
        "outcome": (_outcome, _AN_OUTCOME),
        "verdict": (_outcome, _AN_OUTCOME),
        "trial": (_count, "a whole number"),
        "attempt": (_count, "a whole number"),
        "blocking": (lambda text: _TRUTH.get(text.lower()), "true or false"),
        "inferred": (lambda text: _TRUTH.get(text.lower()), "true or false"),
        "started_at": (clock.read, "a time such as 2026-03-01T14:30:00Z"),
        "duration_s": (values.seconds, "a number of seconds"),
        "score": (values.number, "a number"),
        "message": (values.message, ""),
    }
    for name, position in positions.items():
        column = _column(name, cells.iloc[:, position], *parsers.get(name, (str, "")), report.problems)
        if column is not None:
            report.columns[name] = column
    report.zoneless = clock.zoneless
    return report


def _positions(header: list[str], renamed: Mapping[str, str], problems: list[str]) -> dict[str, int]:
    """Where each of the table's columns is. Case and space around a heading do not matter."""
    headings = [_plain(heading) for heading in header]
    taken = {_plain(heading) for heading in renamed.values()}
    positions = {}
    for name in table.COLUMNS:
        heading = _plain(renamed.get(name, name))
        if name in renamed and heading not in headings:
            problems.append(f"no column {renamed[name]!r}, which columns= gives as {name}")
            heading = name
        if headings.count(heading) > 1:
            raise Unreadable(f"two columns are called {heading!r}")
        if heading in headings and (name in renamed or heading not in taken):
            positions[name] = headings.index(heading)
    for name in _REQUIRED:
        if name not in positions:
            raise Unreadable(
                f"no column {renamed.get(name, name)!r} among {', '.join(map(repr, header)):.200}; the first row "
                f'must be a comma-separated header, and columns={{"{name}": "..."}} gives another name'
            )
    return positions


def _column(
    name: str, cells: pd.Series, parse: Callable[[str], Any], expected: str, problems: list[str]
) -> pd.Categorical | None:
    """The column's values, parsing each distinct cell once; None if an optional column is empty."""
    codes, distinct = pd.factorize(cells)
    texts = [text.strip() for text in distinct]
    if name not in (*_REQUIRED, "source") and not any(texts):  # a null source must survive an export
        return None
    parsed: list[Any] = [parse(text) if text else table.DEFAULTS.get(name) for text in texts]
    for code, (text, value) in enumerate(zip(texts, parsed, strict=True)):
        if value is not None:
            continue
        if not text and name in (*_REQUIRED, "run"):
            raise Unreadable(f"row {cells.index[np.argmax(codes == code)]} has no {name}")
        if text and expected and (name == "outcome" or name in table.DEFAULTS or text.lower() not in _NULLS):
            row = cells.index[np.argmax(codes == code)]
            cause = f"row {row} has {text!r:.60} as its {name}, which is not {expected}"
            if name not in _MEASURES:
                raise Unreadable(cause)
            problems.append(f"{cause}; such cells were left empty")
            break
    if name in ("trial", "attempt") and 0 in parsed:
        problems.append(f"{name} counts from 0, so 1 was added")
        parsed = [value + 1 if text else 1 for text, value in zip(texts, parsed, strict=True)]
    recoded, categories = pd.factorize(np.array(parsed, dtype=object))
    return pd.Categorical.from_codes(recoded[codes], pd.Index(categories, dtype=object))


def _plain(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").split())


def _outcome(text: str) -> str | None:
    return text.lower() if text.lower() in table.OUTCOMES else None


def _count(text: str) -> int | None:
    value = values.number(text)
    return int(value) if value is not None and value.is_integer() and 0 <= value < 2**30 else None
