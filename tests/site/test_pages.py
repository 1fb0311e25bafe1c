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
import pandas as pd
import pytest
import search_queries
import yaml
from support import RECIPES, ROOT, guides, program
from support.pages import listen, serious

from flakebook import releases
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
# The words in tables and API headings that lie across two lines, and the height in pixels of a figure's smallest print.
BROKEN_WORDS = """() => [...document.querySelectorAll("article table, .doc-heading")].flatMap(part => {
  const [texts, range, found] = [document.createTreeWalker(part, NodeFilter.SHOW_TEXT), new Range(), []];
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[a-z]{2,}/gi)) {
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (new Set([...range.getClientRects()].map(box => Math.round(box.top))).size > 1) found.push(word[0]);
  }
  return found;
})"""
SMALLEST_PRINT = """() => Math.min(99, ...[...document.querySelectorAll("article svg text")]
  .filter(text => text.checkVisibility()).map(text => [getComputedStyle(text).fontSize, text.getScreenCTM()])
  .map(([size, scale]) => parseFloat(size) * Math.hypot(scale.a, scale.b)))"""
DAY = re.compile(r'(?:(?<=until=")|(?<=until: "))\d{4}-\d\d-\d\d')
QUERIES = yaml.safe_load(Path(__file__).with_name("queries.yaml").read_text())
RIGHT_PAGES = search_queries.right_pages(Path(__file__).with_name("queries.yaml"))
# What is cut off and gives no sign of it, or cannot be scrolled by keyboard. It goes by what the browser draws.
# The sign is a label with a shadow, the theme's arrow on a row of tabs, or the shadow that a report draws.
CUT_OFF = """() => [...document.querySelectorAll("article *:not(svg, svg *, .katex *, input)")].flatMap(box => {
  const [style, wide] = [getComputedStyle(box), box.scrollWidth - box.clientWidth];
  const cuts = [[wide, style.overflowX], [box.scrollHeight - box.clientHeight, style.overflowY]]
    .filter(([hidden, overflow]) => hidden > 2 && overflow != "visible");
  if (!cuts.length || !box.checkVisibility() || box.clientWidth < 2) return [];
  const labelled = getComputedStyle(box, "::before").content.includes("Scroll") && style.boxShadow.includes("inset");
  const arrow = box.matches(".tabbed-labels")
    && (wide <= 16 /* the last tab's padding */ || box.parentNode.querySelector(".tabbed-control:not([hidden])"));
  const signed = labelled || arrow || style.backgroundAttachment.includes("local");
  const scrolls = cuts.every(([, overflow]) => overflow == "auto" || overflow == "scroll") && box.tabIndex == 0;
  return signed && scrolls ? [] : [`${box.tagName}.${box.className}: ${box.textContent.trim().slice(0, 40)}`];
})"""
FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(done))))"


def clean_build(root):
    for folder in ("docs", "notebooks", "scripts", "src"):
        shutil.copytree(ROOT / folder, root / folder, symlinks=True)
    for file in ("mkdocs.yml", "pyproject.toml", "README.md", "LICENSE", "CHANGELOG.md"):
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
    for name in guides.GUIDES:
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
        tab.evaluate(FRAMES)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        assert tab.evaluate(BROKEN_WORDS) == []
        assert tab.evaluate(SMALLEST_PRINT) >= 11
        found += serious(tab, ["scrollable-region-focusable", "button-name", "link-name"])
        assert not found + tab.faults, "\n".join(map(str, found + tab.faults))


@pytest.mark.parametrize("page", PAGES)
def test_whatever_is_cut_off_says_that_it_scrolls(visit, page):
    with visit(page, "phone") as tab:
        assert tab.locator("article").count() > 0
        tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        tab.add_style_tag(content=".tabbed-block { display: block !important }")
        for width in (390, 1280):
            tab.set_viewport_size({"width": width, "height": 900})
            tab.wait_for_function(f"innerWidth == {width}")
            tab.evaluate(FRAMES)
            assert tab.evaluate(CUT_OFF) == [], width


def test_a_wide_table_scrolls_by_keyboard_and_loses_its_sign_once_it_fits(visit):
    with visit("cheat-sheet/", "phone") as tab:
        wide = "<div class='fb-table' id='wide'><table class='wide' width='500'><tr><td>A</table></div>"
        tab.locator("article h1").evaluate(
            "(title, html) => title.insertAdjacentHTML('afterend', html)", wide
        )
        tab.locator("#wide[data-scrolls=sideways][data-more-right]:not([data-more-left])").press("ArrowRight")
        tab.wait_for_selector("#wide[data-more-left]")
        tab.set_viewport_size({"width": 1280, "height": 900})
        tab.wait_for_selector("#wide:not([data-scrolls], [tabindex])")


def test_a_line_that_nearly_fits_does_not_flicker(visit):
    with visit("cheat-sheet/", "phone") as tab:
        blocks = "".join(f"<pre><code>{'x' * length}</code></pre>" for length in range(30, 70))
        tab.locator("article h1").evaluate("(h1, html) => h1.insertAdjacentHTML('afterend', html)", blocks)
        tab.wait_for_selector("h1 ~ pre > code[data-scrolls]")
        count = f"{FRAMES}.then(() => document.querySelectorAll('[data-scrolls]').length)"
        assert len({tab.evaluate(count) for _ in range(10)}) == 1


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
        assert f"pip install --upgrade {home}wheels/pytest_flakebook.tar.gz" in tab.inner_text("#steps")
        tab.get_by_role("link", name="Quarantine a test").first.click()
        assert tab.url == home + "guides/quarantine/"
        assert tab.get_attribute("body", "data-md-color-scheme") == "default"


def test_search_finds_each_guide_by_its_symptom(visit):
    assert {f"guides/{name}" for name in guides.GUIDES} <= set(QUERIES)
    with visit("") as tab:
        found = {query: search_queries.results(tab, query)[:3] for query in RIGHT_PAGES}
        assert tab.faults == []
    missed = {query: pages for query, pages in found.items() if RIGHT_PAGES[query].isdisjoint(pages)}
    assert missed == {}


@pytest.mark.parametrize("name", guides.GUIDES)
def test_the_copy_button_gives_exactly_the_tested_file(visit, name):
    files = guides.INCLUDE.findall(guides.GUIDES[name].read_text())
    with visit(f"guides/{name}/") as tab:
        tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
        tab.add_style_tag(content=".tabbed-block { display: block !important }")
        tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        copied, home = [], tab.url.partition("guides/")[0]
        for button in tab.locator("[data-md-type=copy]").all():
            button.click()
            copied.append(tab.evaluate("navigator.clipboard.readText()").rstrip())
    assert len(copied) >= max(1, len(files))
    # A quarantine's last day follows the reader's clock, which tests/recipes/test_ageing.py checks.
    copied = [DAY.sub(example_dates.PLACEHOLDER, text).replace(home, "SITE-URL/") for text in copied]
    assert [path for path in files if guides.recipe(path).rstrip() not in copied] == []


def test_the_index_offers_every_recipe_for_download(site):
    links = lxml.html.parse(site / "recipes/index.html").xpath("//a[@download]/@href")
    files = [
        path for path in [*RECIPES.glob("*.txt"), *RECIPES.glob("*/[a-z]*.*")] if path.name != "ruff.toml"
    ]
    assert sorted(links) == sorted(path.relative_to(RECIPES).as_posix() for path in files)
    for link in links:
        served = (site / "recipes" / link).read_text(encoding="utf-8")
        assert served == guides.recipe(link).replace("SITE-URL/", releases.SERVED_FROM_A_CLONE)


def test_a_ci_recipe_is_downloaded_with_the_address_that_it_came_from(visit):
    with visit("recipes/") as tab:
        tab.wait_for_selector("a[download='gate.yml'][href^='blob:']")
        with tab.expect_download() as download:
            tab.locator("a[download='gate.yml']").click()
        archives = re.findall(r"\S+\.tar\.gz", download.value.path().read_text())
        assert archives == [
            tab.url.removesuffix("recipes/") + releases.archive(name)
            for name in ("pytest-flakebook", "flakebook")
        ]


def test_every_page_that_runs_flakebook_says_how_to_get_it(site):
    wanted = 0
    for path in site.rglob("index.html"):
        text = lxml.html.parse(path).xpath("//article")[0].text_content()
        assert not re.search(r"SITE-URL|FLAKEBOOK_GIT|install (pytest-)?flakebook$", text, re.MULTILINE), path
        assert all((site / archive).exists() for archive in re.findall(r"wheels/\S+\.tar\.gz", text))
        if re.search(
            r"^flakebook (gate|report|rank|check|baseline|compare|bisect|diff|cost|collect) |^import flakebook",
            text,
            re.MULTILINE,
        ):
            wanted += 1
            assert releases.archive("flakebook") in text, path
    assert wanted > 30


def test_every_guide_ends_with_a_next_step():
    for name, path in guides.GUIDES.items():
        heading, _, words = path.read_text().rpartition("\n## ")[2].partition("\n")
        assert heading == "Next" and "](" in words, name


def test_the_home_page_shows_it_all_within_one_screen(visit):
    with visit("") as tab:
        tab.set_viewport_size({"width": 1280, "height": 720})
        assert tab.locator(".fb-ways a").count() == 3
        assert "The last 46 builds are red" in tab.inner_text(".fb-glimpse")
        for part in (".fb-ways", ".fb-pair .fb-figure", ".fb-glimpse .chart"):
            box = tab.locator(part).bounding_box()
            assert box["height"] > 50 and box["y"] + box["height"] <= 720, part


def test_the_readmes_picture_is_the_notebooks(site):
    """If not, run scripts/site/readme_picture.py."""
    built = lxml.html.parse(site / "index.html").xpath("//figure//text/text()")
    assert built and lxml.html.parse(ROOT / ".github/gate.svg").xpath("//text/text()") == built


def test_the_ten_minute_page_works_from_an_empty_repository_and_environment(visit, tmp_path):
    """Every command is the page's own, as the browser shows it, and both packages come from the served site."""
    with visit("start/") as tab:
        home = tab.url.removesuffix("start/")
        for_pytest = tab.locator(".tabbed-block:first-child")
        plugin, *commands = for_pytest.locator("> .highlight code").all_text_contents()
        install = f"{tab.locator('article > .highlight code').first.text_content()}\n{plugin}"
        practice, commit = for_pytest.locator("details pre code").all_text_contents()
        (tmp_path / "test_practice.py").write_text(practice)
        (tmp_path / "conftest.py").write_text("import random\nrandom.seed(1)\n")
        script = [
            "uv venv -q --seed .venv",
            ". .venv/bin/activate",
            install,
            "export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=desk",
            commit.replace("git add", "git add conftest.py"),
            *commands,
            "flakebook report",
            "sed -i.old s/0.95/0/ test_practice.py",
            f"{commands[0].strip()} || echo exit $?",
        ]
        program("uv")
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTEST_", "FLAKEBOOK_", "GITHUB_", "PYTHON"))
        }
        command = [program("bash"), "-ec", "\n".join(script)]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    assert done.returncode == 0, done.stdout
    assert re.findall(r"^flakebook gate\n(\w+)", done.stdout, re.MULTILINE) == ["GREEN", "GREEN", "RED"]
    assert "This is main" in done.stdout and done.stdout.endswith("exit 1\n")
    page = (tmp_path / "report.html").read_text()
    assert (
        f"pip install --upgrade {home}wheels/pytest_flakebook.tar.gz" in page and "mkdocs serve" not in page
    )


# How pandas, numpy and Python print a table or a list with nothing in it.
EMPTY = re.compile(r"^(Empty DataFrame$|\w*(Series|Index|array)\(\[\]|(\[\]|\{\})\Z)", re.MULTILINE)


@pytest.mark.parametrize("name", notebooks.sources())
def test_no_notebook_shows_an_empty_table(site, name):
    notebook = nbformat.read(site / "notebooks" / name / f"{name}.ipynb", as_version=4)
    shown = [
        (cell.source, output.get("text") or output.get("data", {}).get("text/plain", ""))
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    ]
    assert shown
    assert [code for code, text in shown if EMPTY.search(text)] == []


def test_an_empty_table_would_be_found():
    rows = pd.DataFrame({"test": ["a"], "rate": [0.5]})
    for table in (rows, rows.rate, rows.rate.to_numpy(), list(rows.test)):
        assert EMPTY.search(repr(table[:0])) and not EMPTY.search(repr(table))
