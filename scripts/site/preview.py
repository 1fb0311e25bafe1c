"""Build the site with only the named guides, and take pictures of pages: light, dark and at 390 px.

uv run python scripts/site/preview.py guides/retries notebooks/retries
"""

import argparse
import io
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from browsing import VIEWS, browser, open_page, serve
from mkdocs.commands.build import build
from mkdocs.config import load_config
from notebook_runs import page_of
from PIL import Image
from splicing import TABLE, VALUE

ROOT = Path(__file__).parents[2]
COLUMN_PX, SHEET_PX = 1900, 2300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", help="such as guides/retries, reference/table or index")
    parser.add_argument("--views", nargs="*", choices=VIEWS, default=list(VIEWS), help="none: text only")
    arguments = parser.parse_args()
    pages = [page.strip("/") for page in arguments.pages]
    out = ROOT / ".cache" / "preview"
    shutil.rmtree(out, ignore_errors=True)

    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(out / "site"), strict=False)
    config.validation.nav.not_found = logging.INFO
    kept = [f"!/{page}.md" for page in [*pages, *map(page_of, notebooks_for(pages))]]
    config.exclude_docs += type(config.exclude_docs).from_lines(
        ["/guides/*.md", "/reference/api.md", "/reference/methods.md", "/cheat-sheet.md", "/index.md", *kept]
    )
    config.plugins.on_startup(command="build", dirty=False)
    build(config)

    with serve(out / "site") as address, browser() as chromium:
        for page in pages:
            stem, url = out / page.replace("/", "-"), address + ("" if page == "index" else page + "/")
            tab = open_page(chromium, url, "light")
            stem.with_suffix(".txt").write_text(tab.inner_text("article"), encoding="utf-8")
            print(stem.with_suffix(".txt"))
            for view in arguments.views:
                tab = open_page(chromium, url, view)
                tab.add_style_tag(content=".md-header, .md-sidebar__inner { visibility: hidden }")
                for path in in_columns(tab.locator(".md-content").screenshot(), f"{stem}-{view}"):
                    print(path)


def notebooks_for(pages: list[str]) -> set[str]:
    """The pages' own notebooks and those that they quote. Each brings its guide, which may quote more."""
    found, pending = set(), list(pages)
    while pending:
        page = pending.pop()
        source = ROOT / "docs" / f"{page}.md"
        text = source.read_text(encoding="utf-8") if source.exists() else ""
        paths = [value[1] for value in VALUE.finditer(text)] + [table[2] for table in TABLE.finditer(text)]
        own = [Path(page).name] if page.startswith("notebooks/") else []
        new = {path.partition(".")[0] for path in paths + own} - found
        found |= new
        pending += [page_of(name) for name in new]
    return found


def in_columns(screenshot: bytes, stem: str) -> Iterator[str]:
    """Cut a tall picture into columns, side by side on as few sheets as stay legible."""
    page = Image.open(io.BytesIO(screenshot))
    tops = range(0, page.height, COLUMN_PX)
    across = SHEET_PX // page.width
    for number, first in enumerate(range(0, len(tops), across), 1):
        columns = tops[first : first + across]
        sheet = Image.new("RGB", ((page.width + 8) * len(columns), min(COLUMN_PX, page.height)), "grey")
        for place, top in enumerate(columns):
            sheet.paste(page.crop((0, top, page.width, top + COLUMN_PX)), (place * (page.width + 8), 0))
        sheet.save(f"{stem}-{number}.png")
        yield f"{stem}-{number}.png"


if __name__ == "__main__":
    main()
