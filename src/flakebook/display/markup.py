"""Sentences and tables as HTML in which a user's text stays text.

A template looks like `"{test:test} fails {rate:%} of {runs:#run}"`. It is the author's, and may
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

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from html import escape
from numbers import Real
from string import Formatter
from typing import Any, Protocol

import pandas as pd
from markdown_it import MarkdownIt

from flakebook import formatting

LISTED = 5
# Jupyter would otherwise read a pair of dollar signs in a test's name as maths.
NO_MATHS = "tex2jax_ignore mathjax_ignore"
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


class Links(Protocol):
    """Gives addresses, on a page that can show tests."""

    def to_test(self, test: str) -> str: ...

    def to_tests(self, tests: Sequence[str]) -> str: ...


def fill(
    template: str, values: Mapping[str, Any], *, in_table: bool = False, links: Links | None = None
) -> tuple[str, dict[str, str]]:
    """The filled template as HTML, and each value as it was written there."""
    pieces: list[str] = []
    parts: dict[str, str] = {}
    for literal, name, spec in _pieces(template):
        pieces.append(literal)
        if name is not None:
            pieces.append(value_html(values[name], spec, in_table, links))
            parts.setdefault(name, pieces[-1])
    return "".join(pieces), parts


def fields(template: str) -> list[str]:
    """The names that a template uses."""
    return list(dict.fromkeys(name for _, name, _ in _pieces(template) if name))


def is_number(rows: pd.DataFrame, template: str) -> bool:
    """Whether that column is set to the right."""
    return any(pd.api.types.is_numeric_dtype(rows[name]) for name in fields(template)[:1])


def table_html(
    rows: pd.DataFrame, columns: Mapping[str, str], *, limit: int, links: Links | None = None
) -> str:
    """The first `limit` rows, and how many are left. `columns` maps a heading to a cell's template."""
    aligned = [
        (heading, each, ' class="number"' * is_number(rows, each)) for heading, each in columns.items()
    ]
    head = "".join(f'<th scope="col"{side}>{cell(heading, {})}</th>' for heading, _, side in aligned)
    body = "".join(
        "<tr>" + "".join(f"<td{side}>{cell(each, row, links)}</td>" for _, each, side in aligned) + "</tr>"
        for row in rows.head(limit).to_dict("records")
    )
    rest = len(rows) - limit
    note = f'<p class="fb-rest">And {formatting.count(rest, "more row")}.</p>' if rest > 0 else ""
    return (
        f'<div class="fb-table {NO_MATHS}" tabindex="0"><table class="fb">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}</div>"
    )


def cell(template: str, row: Mapping[str, Any], links: Links | None = None) -> str:
    """Whatever follows a line break is set small, underneath: the place for an interval."""
    main, *below = (fill(line, row, in_table=True, links=links)[0] for line in template.split("\n"))
    return main + "".join(f" <small>{line}</small>" for line in below)


def comment_html(markdown: str) -> str:
    """A command's Markdown as a pull request shows it, but with its heading kept out of the page's outline."""
    html: str = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image").render(markdown)
    for old, new in {
        "<h3>": "<p><strong>",
        "</h3>": "</strong></p>",
        "<table>": '<div class="fb-table" tabindex="0"><table class="fb">',
        "</table>": "</table></div>",
    }.items():
        html = html.replace(old, new)
    return f'<div class="fb-comment {NO_MATHS}">{html}</div>'


def value_html(value: Any, spec: str, in_table: bool = False, links: Links | None = None) -> str:
    """One value, in one of the formats above."""
    if spec == "tests":
        tests = list(value)
        shown = tests[:LISTED]
        names = [
            _test(test, _text(name), links)
            for test, name in zip(shown, formatting.short_names(shown), strict=True)
        ]
        if links and len(tests) > LISTED:
            more = f'<a href="{escape(links.to_tests(tests))}">{len(tests) - LISTED:,} more</a>'
            return listed([*names, more], LISTED + 1)
        return listed(names, len(tests))
    if spec == "codes":
        return listed([value_html(each, "code") for each in value[: None if links else LISTED]], len(value))
    if spec == "$":
        return formatting.money(value)
    if pd.isna(value):
        return "–"
    if spec == "test":
        place, name = formatting.split_id(str(value))
        below = f" <small>{_breakable(place)}</small>" if in_table and place else ""
        return _test(str(value), _breakable(name) if in_table else _text(name), links) + below
    if spec in ("code", "commit"):
        return f"<code>{(_breakable if in_table else _text)(str(value)[:8] if spec == 'commit' else value)}</code>"
    if spec == "%":
        return _text(formatting.percent(value))
    if spec.startswith("#"):
        return _text(formatting.count(value, *spec[1:].split("/")))
    if isinstance(value, date) and spec in ("", "time"):
        day = formatting.day(value).replace(" ", "\xa0" if in_table else " ")
        return day + (f", {value:%H:%M} UTC" if spec else "")
    if isinstance(value, Real) and not spec:
        return formatting.number(float(value))
    return _text(format(value, spec))


def listed(names: list[str], total: int) -> str:
    """The first few of `total` names, as "a, b and 3 more"."""
    names = names + [f"{total - len(names):,} more"] * (total > len(names))
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "none"


@cache
def _pieces(template: str) -> list[tuple[str, str | None, str]]:
    return [
        (text, name, spec or "")
        for text, name, spec, _ in Formatter().parse(_MARKDOWN.renderInline(template))
    ]


def _test(test: str, name_html: str, links: Links | None) -> str:
    code = f'<code class="fb-test" title="{_text(test)}">{name_html}</code>'
    return f'<a href="{escape(links.to_test(test))}">{code}</a>' if links else code


def _breakable(name: object) -> str:
    """A narrow column may then break a name between its words, and not inside one."""
    return re.sub(r"[_./](?=\w)", r"\g<0><wbr>", _text(name))


def _text(value: object) -> str:
    return escape(formatting.printable(str(value), 400))
