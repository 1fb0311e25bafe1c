"""A notebook's values, written into a guide. CONTRIBUTING.md gives the syntax."""

import ast
import pickle
import re
from collections import Counter
from html import unescape
from pathlib import Path
from string import Formatter
from typing import Any

import pandas as pd
from mkdocs.exceptions import PluginError
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from flakebook.display import markup

# GitHub's ${{ }} is left alone.
VALUE = re.compile(r"(?<!\$)\{\{ (\w+\.\w+(?:\.\w+|\[[^]]+\])*)(?::(.+?))? \}\}")
TABLE = re.compile(r"^( *)```table (\S+)(?: rows=(\d+))?\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
TOKEN = re.compile(r"<p>FBBLOCK(\d+)X(.*?)</p>|FB(?:BLOCK|VALUE)(\d+)X", re.DOTALL)
LANGUAGES = ("sql", "sh", "text")


class Values:
    """What one notebook left in its variables."""

    def __init__(self, notebook: NotebookNode, saved: Path) -> None:
        self._packed = pickle.loads(saved.read_bytes())
        self._cells = Counter(
            name for cell in notebook.cells if cell.cell_type == "code" for name in _set_in(cell.source)
        )

    def get(self, path: str) -> Any:
        name = re.match(r"\w+", path)[0]
        if self._cells[name] > 1:
            raise LookupError(f"{name} is set in several cells, so a reader could not tell which is meant")
        return Formatter().get_field(path, (), {name: pickle.loads(self._packed[name])})[0]


class Splicer:
    """Swaps each placeholder for a token, so that Markdown never sees the value, and then swaps them back."""

    def __init__(self, page: str, notebooks: dict[str, Values]) -> None:
        self.page, self.notebooks, self.spliced = page, notebooks, []

    def before(self, markdown: str) -> str:
        return VALUE.sub(self._value, TABLE.sub(self._table, markdown))

    def after(self, html: str) -> str:
        def written(match: re.Match[str]) -> str:
            text = self.spliced[int(match[1] or match[3])]
            if match[3] and match[0].startswith("FBVALUE"):
                return text
            if text.startswith("<svg") and match[1] and match[2].strip():
                caption = self.after(match[2]).strip()
                return f'<figure class="fb-figure"><figcaption>{caption}</figcaption>{text}</figure>'
            if text.startswith("<svg") or match[3] or match[2].strip():
                raise PluginError(
                    f"{self.page}: a figure needs a caption after it, and code a paragraph of its own"
                )
            return text

        return TOKEN.sub(written, html)

    def _get(self, path: str) -> Any:
        notebook, _, rest = path.partition(".")
        try:
            return self.notebooks[notebook].get(rest)
        except (LookupError, AttributeError, TypeError) as error:
            raise PluginError(f"{self.page}: no notebook has a value {path} ({error})") from None

    def _token(self, kind: str, html: str) -> str:
        self.spliced.append(html)
        return f"FB{kind}{len(self.spliced) - 1}X"

    def _value(self, match: re.Match[str]) -> str:
        value, spec = self._get(match[1]), match[2] or ""
        if isinstance(value, dict) and "svg" in value:
            return self._token("BLOCK", value["svg"])
        if spec == "comment":
            return self._token("BLOCK", markup.comment_html(value))
        if spec in LANGUAGES:
            return self._token(
                "BLOCK", highlight(value, get_lexer_by_name(spec), HtmlFormatter(wrapcode=True))
            )
        if spec not in ("tests", "codes") and not (pd.api.types.is_scalar(value) and pd.notna(value)):
            raise PluginError(f"{self.page}: {match[1]} is not one known value, but {value!r:.80}")
        return self._token("VALUE", markup.value_html(value, spec))

    def _table(self, match: re.Match[str]) -> str:
        rows = self._get(match[2])
        if rows.columns.nlevels > 1:
            rows = rows.set_axis(["_".join(column) for column in rows.columns], axis=1)
        rows = rows.reset_index().head(int(match[3] or len(rows)))
        lines = VALUE.sub(lambda one: unescape(markup.value_html(self._get(one[1]), one[2] or "")), match[4])
        columns = dict(line.strip().replace(" // ", "\n").split(" = ", 1) for line in lines.splitlines())
        try:
            return match[1] + self._token("BLOCK", markup.table_html(rows, columns, limit=len(rows)))
        except KeyError as error:
            raise PluginError(f"{self.page}: {match[2]} has no column {error}") from None


def _set_in(source: str) -> set[str]:
    """The names that a cell binds afresh. `rows = rows.sort_values(...)` only goes on with one."""
    found = set()
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            targets = {
                node.id
                for target in statement.targets
                for node in ast.walk(target)
                if isinstance(node, ast.Name)
            }
            found |= targets - {node.id for node in names if isinstance(node.ctx, ast.Load)}
    return found
