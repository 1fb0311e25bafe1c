"""An mkdocs hook that gives the site its search, and puts the install line where a page first needs it."""

import re
from pathlib import Path

import lxml.html
import search_index
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.pages import Page

NEEDS_IT = re.compile(
    r"^\s*(flakebook (baseline|bisect|check|collect|compare|cost|diff|gate|notebooks|rank|report)\b"
    r"|(import|from) flakebook\b|python check_budget|bash diff-sides)",
    re.MULTILINE,
)
INSTALL = (
    '<div class="fb-install" data-search-exclude><p>That needs flakebook, and Python 3.11 or later:</p>'
    '<div class="highlight"><pre><code>{line}</code></pre></div></div>'
)


@event_priority(-100)  # after the theme has written its own index
def on_post_build(config: MkDocsConfig) -> None:
    search_index.install(Path(config.site_dir))


@event_priority(-25)  # after the notebooks' values are in, and before the site's address is
def on_page_content(html: str, page: Page, files: object, **_: object) -> str:
    line = files.get_file_from_path("recipes/install.sh").content_string.strip()
    if page.file.src_uri.endswith(".ipynb") or line.split()[-1] in html:
        return html
    blocks = lxml.html.fragment_fromstring(html, create_parent="div")
    # A block to copy is where it is needed. A command in a sentence will do on a page that has no such block.
    for path in (".//pre/code", "self::p/code | self::p/node()[1][self::a]/code"):
        for block in blocks:
            if any(NEEDS_IT.search(code.text_content()) for code in block.xpath(path)):
                block.addnext(lxml.html.fragment_fromstring(INSTALL.format(line=line)))
                return (
                    lxml.html.tostring(blocks, encoding="unicode")
                    .removeprefix("<div>")
                    .removesuffix("</div>")
                )
    return html
