"""The real site: built from nothing, then opened in Chromium."""

import re
import shutil
import subprocess
import sys

import browsing
import nbformat
import pytest
from support import ROOT, program

from flakebook import notebooks

PAGES = sorted(
    [str(path.relative_to(ROOT / "docs").with_suffix("")) + "/" for path in (ROOT / "docs").glob("*/*.md")]
    + [f"notebooks/{name}/" for name in notebooks.sources()]
)


def clean_build(root):
    for folder in ("docs", "notebooks", "scripts", "src"):
        shutil.copytree(ROOT / folder, root / folder)
    shutil.copy(ROOT / "mkdocs.yml", root)
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return root / "site"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return clean_build(tmp_path_factory.mktemp("first"))


@pytest.fixture(scope="module")
def visit(site):
    """Open a page. What went wrong while it loaded is in the tab's `faults`."""
    program(*browsing.BROWSERS)
    with browsing.serve(site) as address, browsing.browser() as chromium:

        def listen(tab):
            tab.faults = []
            tab.on("console", lambda message: message.type == "error" and tab.faults.append(message.text))
            tab.on("pageerror", lambda error: tab.faults.append(str(error)))
            tab.on(
                "request", lambda request: request.url.startswith(address) or tab.faults.append(request.url)
            )

        yield lambda page, view="light": browsing.open_page(chromium, address + page, view, listen)


def test_two_clean_builds_give_identical_guides(site, tmp_path):
    again = clean_build(tmp_path)
    for name in notebooks.sources():
        first = (site / "guides" / name / "index.html").read_text()
        assert 'class="fb-figure' in first
        assert first == (again / "guides" / name / "index.html").read_text()


@pytest.mark.parametrize("name", notebooks.sources())
def test_each_notebook_can_be_downloaded(site, name):
    assert f'href="{name}.ipynb"' in (site / "notebooks" / name / "index.html").read_text()
    nbformat.validate(nbformat.read(site / "notebooks" / name / f"{name}.ipynb", as_version=4))


@pytest.mark.parametrize("page", ["", *PAGES])
def test_a_page_loads_cleanly_and_fits_a_phone(visit, page):
    with visit(page, "phone") as tab:
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        assert tab.locator(".arithmatex:not(:has(.katex))").count() == 0
        assert not re.search(r"\\\(|\\\[|--8<--", "".join(tab.locator("article p").all_inner_texts()))
        assert tab.faults == []


def test_figures_follow_the_theme(visit):
    def ink(view):
        with visit("guides/retries/", view) as tab:
            fill = tab.locator(".fb-figure text").first.evaluate("text => getComputedStyle(text).fill")
            return int(re.findall(r"\d+", fill)[0])

    assert ink("light") < 100 < ink("dark")


def test_search_finds_a_guide(visit):
    with visit("") as tab:
        tab.get_by_role("textbox", name="Search").press_sequentially("retries")
        assert "guides/retries" in tab.locator(".md-search-result__link").first.get_attribute("href")


def test_the_copy_button_gives_exactly_the_tested_file(visit):
    with visit("guides/retries/") as tab:
        tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
        tab.locator("summary", has_text="conftest.py").click()
        tab.locator(".highlight", has_text="retry_transient.py").locator("[data-md-type=copy]").first.click()
        copied = tab.evaluate("navigator.clipboard.readText()")
    assert copied.rstrip() == (ROOT / "docs/recipes/python/retry_transient.py").read_text().rstrip()
