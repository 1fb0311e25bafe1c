"""Numbers, names and other people's text, spelled one safe way for pages, terminals, Markdown and CSV.

The plugin carries this file too, so it imports only the standard library.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# CI services obey what a job prints: `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in one.
_STARTS_A_COMMAND = re.compile(r"(?m)^([^\S\n]*:)(?=:)")
_HOLDS_A_COMMAND = re.compile(r"##(?=\w*\[)")


def percent(share: float) -> str:
    """0.875 as "87.5%". Only 0 and 1 are shown as "0%" and "100%"; a near miss gets more digits."""
    gap = 100 * min(abs(share), abs(1 - share))
    if 0 < gap < 0.0001:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    places = 1 if gap == 0 or gap >= 1 else 1 - math.floor(math.log10(gap))
    return _trim(f"{100 * share:,.{places}f}") + "%"


def number(value: float) -> str:
    """Whole from 100 up, with thousands marked; below that, three significant digits."""
    if math.isinf(value):
        return "∞"
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    return _trim(f"{value:.{2 - math.floor(math.log10(abs(value)))}f}")


def money(dollars: float) -> str:
    """To the cent, or to two significant digits below ten cents. What is not known is never shown as zero."""
    if math.isnan(dollars):
        return "unknown"
    places = 2 if dollars == 0 or abs(dollars) >= 0.1 else 1 - math.floor(math.log10(abs(dollars)))
    return f"${dollars:,.{places}f}"


def count(value: float, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 run", "1,200 runs"."""
    text = number(value)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def day(when: date) -> str:
    """A date for people to read: "5 Nov 2026"."""
    return f"{when.day} {when:%b %Y}"


def printable(text: str, limit: int | None = None) -> str:
    """Make someone else's text, such as a test's name, safe to print.

    Returns:
        The text without colour codes or control characters, cut to `limit` characters if that is given. Whatever a
        CI service would obey as a command, such as `::error::` or `##[error]`, is broken by a space.
    """
    text = _HOLDS_A_COMMAND.sub("## ", _STARTS_A_COMMAND.sub(r"\1 ", _CONTROL.sub("", text)))
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def printable_line(text: str, limit: int | None = None) -> str:
    """`printable`, on one line."""
    return printable(" ".join(text.splitlines()), limit)


def split_id(test: str) -> tuple[str, str]:
    """A test id as (file or class, name). The first is empty where the id has only a name."""
    place, separator, name = test.partition("::")
    return (place, name) if separator and name and "[" not in place else ("", test)


def short_names(tests: Iterable[str]) -> list[str]:
    """Each test's name alone, or its whole id where two tests share a name."""
    names = [(test, split_id(test)[1]) for test in tests]
    owners = Counter(name for _, name in set(names))
    return [name if owners[name] == 1 else test for test, name in names]


def _trim(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def csv_text(rows: "pd.DataFrame") -> str:
    """CSV in which all text is `printable`, and none is a formula: what would start one gets a leading apostrophe."""

    def defused(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = printable(cell)
        return f"'{text}" if re.match(r"\s*[=+\-@＝＋－＠]|\t", text) else text

    text = {
        name: rows[name].astype(object).map(defused)
        for name in rows.select_dtypes(["object", "str", "category"])
    }
    # Quoting all text keeps a cell whole where the spreadsheet splits on semicolons.
    return str(rows.assign(**text).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"))


def json_text(rows: "pd.DataFrame") -> str:
    """JSON that gives back every text exactly, though it holds no control character and no command for a CI service."""
    text = rows.to_json(orient="records", date_format="iso", indent=1).replace("\x7f", r"\u007f")
    return _HOLDS_A_COMMAND.sub(r"#\\u0023", text)


def code_span(text: str) -> str:
    """Markdown code, in which GitHub renders no link, mention, image or tag."""
    text = " ".join(printable(text, 300).split()) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are already Markdown."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def code_block(text: str, language: str) -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"
