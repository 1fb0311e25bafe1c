"""The real site: built from nothing, then opened in Chromium."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import browsing
import example_dates
import lxml.html
import nbformat
import pytest
from support import RECIPES, ROOT, guides, program
from support.pages import listen, serious

from flakebook.display import notebooks

pytestmark = pytest.mark.slow

PAGES = [
    "sample-report.html",
    "gptme-report.html",
    *sorted(
        f"{path.relative_to(ROOT / 'docs').with_suffix('')}/".removesuffix("index/")
        for path in ROOT.glob("docs/**/*.md")
    ),
    *(f"notebooks/{name}/" for name in notebooks.sources()),
]
DAY = re.compile(r'(?:(?<=until=")|(?<=until: "))\d{4}-\d\d-\d\d')
SYMPTOMS = {
    "diff": "new prompt worse",
    "judge": "answer or the judge",
    "cost": "tests cost",
    "regression": "flake or regression",
    "gate": "judge against main",
    "no_answer": "429 rate limit",
    "local_ci": "passes locally",
    "provider": "provider or my code",
    "bisecting": "which commit bisect",
    "proving": "did the fix work",
    "retries": "how many retries",
    "voting": "3 of 5 must pass",
    "quarantine": "quarantine flaky test",
    "properties": "fails on wording",
    "hard_soft": "soft assertion",
    "determinism": "temperature 0 deterministic",
    "freezing": "record and replay",
    "dashboard": "flaky trend dashboard",
    "budget": "acceptable flake rate",
    "fix_first": "fix first",
    "grouping": "group failure messages",
    "case_study": "retry hid a defect",
    "nightly": "nightly evals always red",
}


def clean_build(root):
    for folder in ("docs", "notebooks", "scripts", "src"):
        shutil.copytree(ROOT / folder, root / folder)
    for file in ("mkdocs.yml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, root)
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return root / "site"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A clean build, unless FLAKEBOOK_SITE names one that is already there."""
    built = os.environ.get("FLAKEBOOK_SITE")
    return Path(built).resolve() if built else clean_build(tmp_path_factory.mktemp("first"))


@pytest.fixture(scope="module")
def visit(site):
    """Open a page. What went wrong while it loaded is in the tab's `faults`."""
    program(*browsing.BROWSERS)
    with browsing.serve(site) as address, browsing.browser() as chromium:
        yield lambda page, view="light": browsing.open_page(
            chromium, address + page, view, lambda tab: listen(tab, address)
        )


def test_two_clean_builds_give_identical_guides(site, tmp_path):
    again = clean_build(tmp_path)
    for name in notebooks.sources():
        first = (site / "guides" / name / "index.html").read_text()
        assert 'class="fb-figure' in first
        assert first == (again / "guides" / name / "index.html").read_text()


@pytest.mark.parametrize("name", notebooks.sources())
def test_each_notebook_can_be_downloaded(site, name):
    page = (site / "notebooks" / name / "index.html").read_text()
    assert (
        page.index(f'href="{name}.ipynb"') < page.index(f"jupyter lab {name}.ipynb") < page.index("briefly")
    )
    nbformat.validate(nbformat.read(site / "notebooks" / name / f"{name}.ipynb", as_version=4))


@pytest.mark.parametrize("page", PAGES)
def test_a_page_is_sound_in_light_in_dark_and_on_a_phone(visit, page):
    with visit(page) as tab:
        tab.add_style_tag(content="* { transition: none !important }")
        assert tab.locator(".arithmatex:not(:has(.katex))").count() == 0
        assert not re.search(r"\\\(|\\\[|--8<--", "".join(tab.locator("article p").all_inner_texts()))
        assert tab.evaluate("document.documentElement.scrollWidth") <= 1280
        found = serious(tab)

        tab.emulate_media(color_scheme="dark")
        tab.evaluate("document.body.dataset.mdColorScheme = 'slate'")
        found += serious(tab, ["color-contrast", "link-in-text-block"])

        tab.set_viewport_size({"width": 390, "height": 900})
        tab.wait_for_function("innerWidth == 390")
        tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        found += serious(tab, ["scrollable-region-focusable", "button-name", "link-name"])
        assert not found + tab.faults, "\n".join(map(str, found + tab.faults))


def test_figures_follow_the_theme(visit):
    def ink(view):
        with visit("guides/retries/", view) as tab:
            fill = tab.locator(".fb-figure text").first.evaluate("text => getComputedStyle(text).fill")
            return int(re.findall(r"\d+", fill)[0])

    assert ink("light") < 100 < ink("dark")


def test_the_reports_are_in_the_menu_follow_the_theme_switch_and_link_back(visit):
    with visit("cheat-sheet/") as tab:
        home = tab.url.removesuffix("cheat-sheet/")
        tab.get_by_title("Switch to dark").click()
        tab.locator(".md-nav--primary label", has_text="Example reports").first.click()
        tab.get_by_role("link", name="A real project").click()
        tab.wait_for_selector("html[data-ready][data-theme=dark]")
        assert "gptme" in tab.inner_text("header")
        tab.get_by_role("button", name="Switch to light").click()
        tab.goto(home + "sample-report.html#steps")
        tab.wait_for_selector("html[data-ready][data-theme=light]")
        assert f"pip install {home}wheels/pytest_flakebook-" in tab.inner_text("#steps")
        tab.get_by_role("link", name="Quarantine a test").first.click()
        assert tab.url == home + "guides/quarantine/"
        assert tab.get_attribute("body", "data-md-color-scheme") == "default"


def test_search_finds_each_guide_by_its_symptom(visit):
    assert set(SYMPTOMS) == set(notebooks.sources())
    with visit("") as tab:
        box, missed = tab.get_by_role("textbox", name="Search"), {}
        for name, symptom in SYMPTOMS.items():
            box.fill("")
            box.press("Backspace")
            tab.wait_for_function("!document.querySelector('.md-search-result__item')")
            box.fill(symptom)
            box.press("End")
            tab.wait_for_selector(".md-search-result__item")
            top = tab.locator(".md-search-result__item > a").evaluate_all(
                "links => links.map(a => a.pathname)"
            )
            top = list(dict.fromkeys(top))[:3]
            if not any(path.endswith(f"/guides/{name}/") for path in top):
                missed[symptom] = top
    assert missed == {}


@pytest.mark.parametrize("name", notebooks.sources())
def test_the_copy_button_gives_exactly_the_tested_file(visit, name):
    files = guides.INCLUDE.findall(guides.GUIDES[name].read_text())
    with visit(f"guides/{name}/") as tab:
        tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
        tab.add_style_tag(content=".tabbed-block { display: block !important }")
        tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        copied = []
        for button in tab.locator("[data-md-type=copy]").all():
            button.click()
            copied.append(tab.evaluate("navigator.clipboard.readText()").rstrip())
    assert len(copied) >= max(1, len(files))
    # A quarantine's last day follows the reader's clock, which tests/recipes/test_ageing.py checks.
    copied = [DAY.sub(example_dates.PLACEHOLDER, text) for text in copied]
    assert [path for path in files if guides.recipe(path).rstrip() not in copied] == []


def test_the_index_offers_every_recipe_for_download(site):
    links = lxml.html.parse(site / "recipes/index.html").xpath("//a[@download]/@href")
    files = [
        path for path in [*RECIPES.glob("*.txt"), *RECIPES.glob("*/[a-z]*.*")] if path.name != "ruff.toml"
    ]
    assert sorted(links) == sorted(
        [*guides.built(), *(path.relative_to(RECIPES).as_posix() for path in files)]
    )
    assert all((site / "recipes" / link).read_text(encoding="utf-8") == guides.recipe(link) for link in links)
