"""Renders the templates, and gives them their ways of showing a value."""

import base64
import hashlib
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from flakebook import releases
from flakebook.advice import backtest, plan
from flakebook.analysis import builds
from flakebook.display import gaps, markup, spending
from flakebook.history import History
from flakebook.report import blocks, charts, findings, first_screen, listing, steps
from flakebook.report.listing import Embedded

_FORMATS = {
    "pct": "%",
    "usd": "$",
    "num": "",
    "code": "code",
    "test": "test",
    "tests": "tests",
    "time": "time",
}
_SCRIPTS = ("data", "code", "tables", "list", "view", "theme", "routes")


class Page:
    """The report on one history."""

    def __init__(self, history: History) -> None:
        self.history, self.tests = history, listing.tests(history)
        self.data = data = Embedded(self.tests)
        self.templates = jinja2.Environment(
            loader=jinja2.PackageLoader("flakebook.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.filters |= {name: partial(self._shown, spec=spec) for name, spec in _FORMATS.items()}
        self.templates.filters |= {
            "count": lambda value, noun: self._shown(value, f"#{noun}"),
            "blocks": lambda parts: Markup(blocks.html(parts, data)),
            "inline": lambda text, linked=True: Markup(text.inline(data if linked else None)),
            "comment": lambda text: Markup(markup.comment_html(text)),
        }
        self.templates.tests["known"] = pd.notna
        self.templates.globals |= {
            "history": history,
            "tests": self.tests,
            "table": data.table,
            "frame": pd.DataFrame,
            "advised": self._advised,
            "lacks": lambda *needs: [blocks.Text(words) for words in gaps.missing(history, *needs)],
            "guide": releases.guide,
            "site_is_known": bool(releases.known_site()),
            "charts": charts,
            "spending": spending,
            "first_screen": first_screen,
            "to_collect": findings.to_collect,
            "notes": findings.notes_on_limits,
            "steps": steps,
            "builds": builds,
            "backtest": backtest,
            "plan": plan,
            "columns": listing.COLUMNS,
        }

    def part(self, name: str) -> Markup:
        return Markup(self.templates.get_template(f"{name}.html").render())

    def every_finding(self, on_progress: Callable[[str, float], None]) -> list[findings.Finding]:
        found = []
        for done, (name, title) in enumerate(findings.TITLES.items()):
            on_progress(title, done / len(findings.TITLES))
            found.append(findings.render(self.templates, self.history, name))
        return found

    def whole(self, found: list[findings.Finding]) -> str:
        parts = {name: self.part(name) for name in ("overview", "steps", "tests")}
        own = files("flakebook.report") / "static"
        script = "\n".join((own / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
        styles = [files("flakebook.display") / "outputs.css", own / "report.css", own / "chart.css"]
        return self.templates.get_template("page.html").render(
            **parts,
            findings=found,
            many_tries=self.tests["many_tries"].any(),
            site=releases.site(),
            styles=Markup("".join(path.read_text("utf-8") for path in styles)),
            script=Markup(script),
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            packed=self.data.packed(**listing.data(self.history, self.data)),
        )

    def _shown(self, value: Any, spec: str) -> Markup:
        return Markup(markup.value_html(value, spec, links=self.data))

    def _advised(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with what to `do` about each one's test."""
        by = "label" if "label" in rows else "test"
        return rows.assign(do=rows[by].map(self.tests.set_index("label")["do"]).fillna("differs by job"))
