"""One self-contained page about a history: a plan, then what each notebook found."""

from collections.abc import Callable
from importlib.resources import files

import jinja2

from flakebook.history import History
from flakebook.report import opening, sections


def build(history: History, on_progress: Callable[[str, float], None]) -> tuple[str, list[str]]:
    """The page's HTML, and a line for each section that failed. `on_progress` hears a title and the share done."""
    found = sections.run(history, on_progress)
    template = (files("flakebook.report") / "page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        history=history,
        styles=(files("flakebook.display") / "outputs.css").read_text(encoding="utf-8"),
        opening=opening.html(history),
        sections=found,
    )
    return page, [f"{section.title}: {section.error}" for section in found if section.error]
