"""The search, in Chromium, on a small site that the real mkdocs builds. test_pages.py searches the real site."""

import subprocess
import sys

import browsing
import pytest
import search_index
import yaml
from search_queries import page_name, results
from support import ROOT, program
from support.pages import listen, serious

CONFIG = """
site_name: test
theme:
  name: material
  font: false
  features: [search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: custom, accent: custom}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: custom, accent: custom}
extra_css: [assets/site.css]
extra_javascript: [assets/site.js]
"""
PAGES = {
    "index": "# Home\n\nWelcome.",
    "guides/varying": "# It varies\n\nThe output is non-deterministic, and its behaviour is hard to summarise.",
    "guides/errors": "# No reply\n\nRead it.\n\n## Too fast\n\nYou hit a rate limit. A timeout is another matter.",
    "guides/parking": "# Park it\n\nA quarantine keeps the color of the build, and retries it.",
    "guides/long": f"# Long\n\n{'Before that, ' * 40}a zebra {'walks and ' * 50}stops.\n\n```\ngiraffe_count = 1\n```",
    "guides/markup": "# A `<b>` tag\n\nAn `<img src=x onerror=alert(1)>` is only text.",
    "reference/parking": "# Park it\n\nA quarantine keeps the color of the build, and retries it.",
    "notebooks/parking": "# Park it\n\nA quarantine in a notebook.",
}
SYNONYMS = {"alike": ["reply, completion"], "pages": {"guides/parking": "disable a test, mute"}}


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    program(*browsing.BROWSERS)
    root = tmp_path_factory.mktemp("site")
    files = {f"docs/{name}.md": text for name, text in PAGES.items()}
    for path, text in (files | {"mkdocs.yml": CONFIG, "synonyms.yaml": yaml.dump(SYNONYMS)}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "docs/assets").symlink_to(ROOT / "docs/assets")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q"], cwd=root, check=True)
    search_index.install(root / "site", root / "synonyms.yaml")
    with browsing.serve(root / "site") as address, browsing.browser() as chromium:
        yield lambda view="light": browsing.open_page(
            chromium, address + "guides/long/", view, lambda tab: listen(tab, address)
        )


@pytest.fixture(scope="module")
def tab(visit):
    with visit() as opened:
        yield opened
        assert opened.faults == []


def test_every_page_has_synonyms_and_no_others_are_listed():
    pages = {page_name(path.relative_to(ROOT / "docs").as_posix()) for path in ROOT.glob("docs/**/*.md")}
    assert set(yaml.safe_load(search_index.SYNONYMS.read_text())["pages"]) == pages


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "queries"),
    [
        ("varying", ["nondeterministic", "non deterministic", "NON-DETERMINISTIC", "nón‑deterministic"]),
        ("errors", ["ratelimit", "rate_limit", "RateLimitError", "time-out", "timed out"]),
        ("varying", ["behavior", "summarize", "summarization"]),
        ("parking", ["colour", "retry", "retrying", "quarantined", "quaran tine", "quara"]),
        ("parking", ["quarentine", "qaurantine", "quarantne", "quarrantine", "wuarantine"]),
        ("parking", ["mute", "How do I disable one of my tests?"]),
        ("errors", ["completion", 'openai.RateLimitError: 429 - {"error": "slow down"}', "-rate +limit^2 ~"]),
        ("long", ["giraffe_count", "zebra " + "and then some more " * 500]),
    ],
)
def test_spelling_does_not_matter(tab, page, queries):
    assert {query: results(tab, query)[:1] for query in queries} == {
        query: [f"guides/{page}"] for query in queries
    }


@pytest.mark.slow
def test_a_guide_comes_before_the_reference_and_notebooks_are_left_out(tab):
    assert results(tab, "quarantine") == ["guides/parking", "reference/parking"]


@pytest.mark.slow
@pytest.mark.parametrize("query", ["xylophone", "(*[\\", "constructor", "__proto__", "日本語", "x" * 5000])
def test_a_query_that_matches_nothing_says_so(tab, query):
    assert results(tab, query) == []
    assert tab.inner_text(".md-search-result__meta") == "No matching documents"


@pytest.mark.slow
def test_a_result_shows_a_line_or_two_and_no_code(tab):
    results(tab, "zebra")
    assert tab.inner_text(".md-search-result__item p mark") == "zebra"
    assert len(tab.inner_text(".md-search-result__item p")) < 160
    results(tab, "giraffe_count")
    assert "giraffe" not in tab.inner_text(".md-search-result__item")


@pytest.mark.slow
def test_queries_and_pages_are_shown_as_text(tab):
    assert results(tab, "<img src=x onerror=alert(1)>") == ["guides/markup"]
    assert tab.locator(".md-search-result :is(img, b)").count() == 0
    assert "<img src=x onerror=alert(1)>" in tab.inner_text(".md-search-result__item")


@pytest.mark.slow
@pytest.mark.parametrize("view", ["light", "dark"])
def test_it_works_by_keyboard(visit, view):
    with visit(view) as tab:
        tab.add_style_tag(content="* { transition: none !important }")
        tab.keyboard.press("/")
        tab.keyboard.type("ratelimit")
        tab.wait_for_selector(".md-search-result__item h2:has-text('Too fast')")
        assert [fault for fault in serious(tab, ["color-contrast"]) if "search" in str(fault)] == []
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            tab.keyboard.press(key)
        tab.wait_for_url("**/flakebook/guides/errors/?h=*#too-fast")
        assert tab.faults == []


@pytest.mark.slow
def test_text_pasted_on_a_phone_is_searched_for(visit):
    with visit("phone") as tab:
        tab.click(".md-header__button[for=__search]")
        tab.locator(".md-search__input").focus()
        tab.wait_for_selector(".md-search-result__meta:has-text('Type to start')")
        tab.keyboard.insert_text("quarantine")  # no key is pressed
        tab.locator(".md-search-result__link").first.click()
        tab.wait_for_url("**/flakebook/guides/parking/?h=*")
