"""The data that the page's script works from: every test, and every table in full."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from markupsafe import Markup

from flakebook.display import markup

SHOWN = 8


class Embedded:
    """Collects tables and lists of tests as the page is written. A test is known by its place in `names`."""

    def __init__(self, tests: pd.DataFrame) -> None:
        # After the labels come the ids of tests that are split by job, which no label has.
        self.names = pd.Index([*tests["label"], *tests["test"]]).unique()
        self.tables: list[dict[str, Any]] = []
        self.sets: list[list[int]] = []

    def to_test(self, test: str) -> str:
        return "#test=" + quote(test, safe=":/", errors="replace")

    def to_tests(self, tests: Sequence[str]) -> str:
        self.sets.append(self.names.get_indexer(tests).tolist())
        return f"#tests?only={len(self.sets) - 1}"

    def table(
        self,
        rows: pd.DataFrame,
        columns: Mapping[str, str],
        *,
        by: str = "",
        about: str = "",
        shown: int = SHOWN,
    ) -> Markup:
        """A table's first rows, with a button for the rest. An empty table is nothing.

        Args:
            rows: All of them.
            columns: As for `markup.table_html`.
            by: The column that names each row's test, which is shown first.
            about: The heading under which a test's own view repeats its rows. Without one, it does not.
            shown: How many rows the page holds as HTML.
        """
        if rows.empty:
            return Markup()
        first = {"Test": f"{{{by}:test}}"} if by else {}
        html = (
            markup.table_html(rows.head(shown), {**first, **columns}, limit=shown, links=self)
            if shown
            else ""
        )
        if len(rows) > shown or about:
            self.tables.append(self.encoded(rows, columns, by=by) | {"about": about})
        if shown and len(rows) > shown:
            html += f'<p><button data-table="{len(self.tables) - 1}">Show all {len(rows):,} rows</button></p>'
        return Markup(html)

    def encoded(self, rows: pd.DataFrame, columns: Mapping[str, str], *, by: str) -> dict[str, Any]:
        return {
            "length": len(rows),
            "who": self.names.get_indexer(rows[by]).tolist() if by else None,
            "columns": [self._column(rows, heading, template) for heading, template in columns.items()],
        }

    def packed(self, **more: Any) -> str:
        """Gzipped, so that 20,000 tests fit, and in Base64, in which no name can end the element that holds it."""
        everything = {"names": list(self.names), "tables": self.tables, "sets": self.sets, **more}
        text = json.dumps(everything, separators=(",", ":"), allow_nan=False)
        return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()

    def _column(self, rows: pd.DataFrame, heading: str, template: str) -> dict[str, Any]:
        """Each distinct cell is written once, as HTML, and `at` gives each row's."""
        values = rows[markup.fields(template)]
        at = values.groupby(list(values), sort=False, dropna=False).ngroup().to_numpy()
        distinct = values.iloc[np.unique(at, return_index=True)[1]].to_dict("records")
        return {
            "heading": markup.cell(heading, {}),
            "number": markup.is_number(rows, template),
            "cells": [markup.cell(template, row, self) for row in distinct],
            "at": at.tolist(),
        }
