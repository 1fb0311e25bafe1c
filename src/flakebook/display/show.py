"""Shows sentences, tables and figures in a notebook. `markup` lists the formats that their templates may use."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from flakebook import formatting
from flakebook.display.markup import NO_MATHS, fill, table_html
from flakebook.display.plots.svg import inline_svg


def briefly() -> None:
    """Have this notebook print each number to four digits, with no type's name around it."""
    np.set_printoptions(precision=4, legacy="1.25")
    pd.set_option("display.float_format", _brief, "display.max_colwidth", 70)
    if (shell := get_ipython()) and shell.display_formatter:
        for kind in (float, np.float64):
            shell.display_formatter.formatters["text/plain"].for_type(
                kind, lambda value, out, _: out.text(_brief(value))
            )


def _brief(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def say(template: str, /, **values: Any) -> None:
    """Show a sentence."""
    text, parts = fill(template, values)
    _emit(f'<p class="{NO_MATHS}">{text}</p>', parts)


def table(rows: pd.DataFrame, columns: Mapping[str, str], *, limit: int = 12) -> None:
    """Show the first `limit` rows, and say how many are left. `columns` maps a heading to a cell's template.

    In either, whatever follows a line break is set small, underneath: the place for an interval.
    """
    _emit(table_html(rows, columns, limit=limit), {})


def figure(picture: Figure, caption: str, /, **values: Any) -> None:
    """Show a figure from `plots`, under a caption that states its point."""
    text, parts = fill(caption, values)
    _emit(
        f'<figure class="fb-figure {NO_MATHS}"><figcaption>{text}</figcaption>{inline_svg(picture)}</figure>',
        parts,
    )


def code(text: str, language: str = "text") -> None:
    """Show a query, a snippet or a command's output exactly as it is."""
    text = escape(formatting.printable(text))
    block = f'<pre tabindex="0"><code class="language-{escape(language)}">{text}</code></pre>'
    _emit(f'<div class="highlight {NO_MATHS}">{block}</div>', {})


def _emit(html: str, parts: Mapping[str, str]) -> None:
    display({"text/html": html}, raw=True, metadata={"flakebook": dict(parts)})
