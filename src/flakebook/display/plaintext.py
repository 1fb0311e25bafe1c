"""Someone else's text, made safe to put where a spreadsheet or GitHub will read it."""

import csv
import re
from collections.abc import Iterable, Sequence

import pandas as pd

from flakebook import formatting


def csv_text(rows: pd.DataFrame) -> str:
    """CSV in which no cell is a formula: text that would start one gets a leading apostrophe."""

    def defused(cell: object) -> object:
        risky = isinstance(cell, str) and re.match(r"\s*[=+\-@＝＋－＠]|[\t\r]", cell)
        return f"'{cell}" if risky else cell

    text = {name: rows[name].astype(object).map(defused) for name in rows.select_dtypes(["object", "str"])}
    # Quoting all text keeps a cell whole where the spreadsheet splits on semicolons.
    return str(rows.assign(**text).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"))


def code_span(text: str) -> str:
    """Markdown code, in which GitHub renders no link, mention, image or tag."""
    text = " ".join(formatting.printable(text, 300).split()) or " "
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
