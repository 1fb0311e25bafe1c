"""What a notebook shows: sentences, tables and figures, as HTML in which a user's text stays text.

All three take templates such as `"{test:test} fails {rate:%} of {runs:#run}"`. The template is the author's, and may
hold `code` and **bold**. The values are data, and are always escaped.

| format | shows |
|---|---|
| none | a number to three digits, a date, or text |
| `%` | a share as a percentage |
| `$` | US dollars, or "unknown" |
| `#run`, `#retry/retries` | a number and its noun |
| `test`, `tests` | a test's name, or the names in a list |
| `code`, `codes`, `commit` | text as code, or a list of such; the first 8 characters of a hash |
| `time` | a date with its UTC time |
| `.1f` and the like | as Python's `format` |
"""

from collections.abc import Mapping
from datetime import date
from functools import cache
from html import escape
from numbers import Real
from string import Formatter
from typing import Any

import pandas as pd
from IPython.display import display
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from flakebook import formatting
from flakebook.display.plots.svg import inline_svg

LISTED = 5
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
# Jupyter would otherwise read a pair of dollar signs in a test's name as maths.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def say(template: str, /, **values: Any) -> None:
    """Show a sentence. A guide can quote all of it, or any one of its values."""
    text, parts = fill(template, values)
    _emit(f'<p class="{_NO_MATHS}">{text}</p>', parts)


def table(rows: pd.DataFrame, columns: Mapping[str, str], *, limit: int = 12) -> None:
    """Show the first `limit` rows, and say how many are left. `columns` maps a heading to a cell's template.

    In either, whatever follows a line break is set small, underneath: the place for an interval.
    """
    _emit(table_html(rows, columns, limit=limit), {})


def figure(picture: Figure, caption: str, /, **values: Any) -> None:
    """Show a figure from `plots`, under a caption that states its point."""
    text, parts = fill(caption, values)
    _emit(
        f'<figure class="fb-figure {_NO_MATHS}"><figcaption>{text}</figcaption>{inline_svg(picture)}</figure>',
        parts,
    )


def code(text: str, language: str = "text") -> None:
    """Show a query, a snippet or a command's output exactly as it is."""
    text = escape(formatting.printable(text))
    block = f'<pre tabindex="0"><code class="language-{escape(language)}">{text}</code></pre>'
    _emit(f'<div class="highlight {_NO_MATHS}">{block}</div>', {})


def comment(markdown: str) -> None:
    """Show a command's Markdown as a pull request would, but for its heading, which stays out of the page's outline."""
    html = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image").render(markdown)
    for old, new in {
        "<h3>": "<p><strong>",
        "</h3>": "</strong></p>",
        "<table>": '<div class="fb-table" tabindex="0"><table class="fb">',
        "</table>": "</table></div>",
    }.items():
        html = html.replace(old, new)
    _emit(f'<div class="fb-comment {_NO_MATHS}">{html}</div>', {})


def fill(template: str, values: Mapping[str, Any], *, in_table: bool = False) -> tuple[str, dict[str, str]]:
    """The filled template as HTML, and each value as it was written there."""
    pieces: list[str] = []
    parts: dict[str, str] = {}
    for literal, name, spec, _ in Formatter().parse(_inline(template)):
        pieces.append(literal)
        if name is not None:
            pieces.append(_format(values[name], spec or "", in_table))
            parts.setdefault(name, pieces[-1])
    return "".join(pieces), parts


def table_html(rows: pd.DataFrame, columns: Mapping[str, str], *, limit: int) -> str:
    """The HTML behind `table`."""

    def align(template: str) -> str:
        first = next((name for _, name, _, _ in Formatter().parse(template) if name), None)
        return ' class="number"' if first and pd.api.types.is_numeric_dtype(rows[first]) else ""

    aligned = [(heading, cell, align(cell)) for heading, cell in columns.items()]
    head = "".join(f'<th scope="col"{side}>{_cell(heading, {})}</th>' for heading, _, side in aligned)
    body = "".join(
        "<tr>" + "".join(f"<td{side}>{_cell(cell, row)}</td>" for _, cell, side in aligned) + "</tr>"
        for row in rows.head(limit).to_dict("records")
    )
    rest = len(rows) - limit
    note = f'<p class="fb-rest">And {formatting.count(rest, "more row")}.</p>' if rest > 0 else ""
    return (
        f'<div class="fb-table {_NO_MATHS}" tabindex="0"><table class="fb">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}</div>"
    )


@cache
def _inline(template: str) -> str:
    return str(_MARKDOWN.renderInline(template))


def _cell(template: str, row: Mapping[str, Any]) -> str:
    main, *below = (fill(line, row, in_table=True)[0] for line in template.split("\n"))
    return main + "".join(f" <small>{line}</small>" for line in below)


def _format(value: Any, spec: str, in_table: bool) -> str:
    if spec == "tests":
        tests = list(value)[:LISTED]
        return listed(list(map(_test, tests, formatting.short_names(tests))), len(value))
    if spec == "codes":
        return listed([_format(each, "code", in_table) for each in value[:LISTED]], len(value))
    if spec == "$":
        return formatting.money(value)
    if pd.isna(value):
        return "–"
    if spec == "test":
        place, name = formatting.split_id(str(value))
        below = f" <small>{_text(place)}</small>" if in_table and place else ""
        return _test(str(value), name) + below
    if spec in ("code", "commit"):
        return f"<code>{_text(str(value)[:8] if spec == 'commit' else value)}</code>"
    if spec == "%":
        return _text(formatting.percent(value))
    if spec.startswith("#"):
        return _text(formatting.count(value, *spec[1:].split("/")))
    if isinstance(value, date) and spec in ("", "time"):
        day = f"{value.day} {value:%b %Y}".replace(" ", "\xa0" if in_table else " ")
        return day + (f", {value:%H:%M} UTC" if spec else "")
    if isinstance(value, Real) and not spec:
        return formatting.number(float(value))
    return _text(format(value, spec))


def listed(names: list[str], total: int) -> str:
    """The first few of `total` names, as "a, b and 3 more"."""
    names = names + [f"{total - len(names):,} more"] * (total > len(names))
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "none"


def _test(test: str, name: str) -> str:
    return f'<code class="fb-test" title="{_text(test)}">{_text(name)}</code>'


def _text(value: object) -> str:
    return escape(formatting.printable(str(value), 400))


def _emit(html: str, parts: Mapping[str, str]) -> None:
    display({"text/html": html}, raw=True, metadata={"flakebook": dict(parts)})
