"""Give a built site its search. It reads only the built pages, so it can follow any site generator.

The theme keeps its search box and list of results. Its index is replaced with the one made here, and its worker with
`docs/assets/search/worker.js`.
"""

import json
import re
from pathlib import Path
from typing import Any

import lxml.html
import yaml
from lxml.html import HtmlElement

SYNONYMS = Path(__file__).with_name("synonyms.yaml")
INDEX = "search/search_index.json"
THEMES_WORKER = re.compile(rb"assets/javascripts/workers/search\.\w+\.min\.js")
WORKER = b"assets/search/worker.js"
# Someone with a symptom wants a guide, and the reference only if it fits much better.
WEIGHTS = {"guides/": 1.0, "start/": 1.0, "reference/": 0.7, "": 0.85}
# The search finds a notebook's guide instead, which says the same in words.
LEFT_OUT = ("notebooks/",)
NOT_READ = (
    ".//*[self::svg or self::script or self::style or self::form or self::label or @data-search-exclude"
    " or contains(@class, 'headerlink') or contains(@class, 'arithmatex') or contains(@class, 'fb-rest')]"
)
HEADINGS = ("h1", "h2", "h3", "h4")
LINES = ("p", "li", "tr", "dt", "dd", "figcaption", "summary")
SENTENCE_END = re.compile(r"(?<=[.?!]) (?=[A-Z“\"])")


def install(site: Path, synonyms: Path = SYNONYMS) -> None:
    """Write the index, and point every page at the worker."""
    (site / INDEX).parent.mkdir(exist_ok=True)
    contents = index(site, yaml.safe_load(synonyms.read_text(encoding="utf-8")))
    (site / INDEX).write_text(json.dumps(contents, ensure_ascii=False, separators=(",", ":")), "utf-8")
    for path in site.rglob("*.html"):
        html, changed = THEMES_WORKER.subn(WORKER, path.read_bytes())
        if changed:
            path.write_bytes(html)


def index(site: Path, synonyms: dict[str, Any]) -> dict[str, Any]:
    """Every page's sections, with the words that a reader may use for it."""
    pages = []
    for path in sorted(site.rglob("index.html")):
        location = path.relative_to(site).as_posix().removesuffix("index.html")
        if location.startswith(LEFT_OUT):
            continue
        article = lxml.html.fromstring(path.read_text(encoding="utf-8")).find(".//article")
        pages.append(
            {
                "location": location,
                "weight": next(weight for start, weight in WEIGHTS.items() if location.startswith(start)),
                "synonyms": phrases(synonyms["pages"].get(location.rstrip("/") or "index", "")),
                "sections": sections(article),
            }
        )
    # The theme passes only these two keys to the worker. It reads `separator`, to mark a query's words on a page.
    return {"config": {"separator": r"\s+", "alike": list(map(phrases, synonyms["alike"]))}, "docs": pages}


def phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",") if phrase.strip()]


def sections(article: HtmlElement) -> list[dict[str, Any]]:
    """Each heading with its sentences, which a result may show, and the names in its code, which it never shows."""
    for element in article.xpath(NOT_READ):
        element.drop_tree()
    for element in article.iter("td", "th", "small", "br", "b", "i", "strong", *LINES):
        element.tail = " " + (element.tail or "")
    for cell in article.xpath(".//td[normalize-space()][following-sibling::td[normalize-space()]]"):
        cell.tail = " · "
    found: list[dict[str, Any]] = []

    def read(element: HtmlElement) -> None:
        if element.tag in HEADINGS:
            found.append({"id": element.get("id", ""), "title": _text(element), "lines": [], "code": []})
        elif element.tag == "pre" and found:
            names = re.findall(r"[A-Za-z][\w.-]+\w", element.text_content())
            found[-1]["code"] = list(dict.fromkeys(found[-1]["code"] + names))
        elif element.tag in LINES and element.find(".//pre") is None and found:
            found[-1]["lines"] += filter(None, SENTENCE_END.split(_text(element)))
        else:
            for child in element:
                read(child)

    read(article)
    return found


def _text(element: HtmlElement) -> str:
    return re.sub(r" (?=[,.:;](?: |$))", "", " ".join(element.text_content().split()))
