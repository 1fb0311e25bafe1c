"""Queries with their right pages, and what the site's search makes of them, for its tests and its benchmark."""

from pathlib import Path

import yaml
from playwright.sync_api import Page

WAITING = "document.querySelector('.md-search-result__meta').textContent.includes('Type to start')"
PAGES = """items => items.map(item => item.querySelector("a").pathname.slice(__md_scope.pathname.length))"""


def right_pages(path: Path) -> dict[str, set[str]]:
    """Each query in the file, with the pages that answer it."""
    right: dict[str, set[str]] = {}
    for page, queries in yaml.safe_load(path.read_text(encoding="utf-8")).items():
        for query in queries:
            right.setdefault(str(query), set()).add(page_name(page))
    return right


def page_name(address: str) -> str:
    """One name for `recipes/`, `recipes/index` and `recipes/index.md`. The home page is `index`."""
    return address.strip("/").removesuffix(".md").removesuffix("/index") or "index"


def results(tab: Page, query: str) -> list[str]:
    """The pages that the search offers, best first."""
    box = tab.locator(".md-search__input")
    for text, answered in (("", WAITING), (query, f"!{WAITING}")):
        box.fill(text)
        box.press("End")
        tab.wait_for_function(answered)
    return [page_name(path) for path in tab.locator(".md-search-result__item").evaluate_all(PAGES)]
