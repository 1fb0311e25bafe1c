"""Build the site with only the named guides, and take pictures of pages: light, dark and at 390 px.

uv run python scripts/preview.py guides/retries notebooks/retries
"""

import argparse
import logging
import shutil
from pathlib import Path

from browsing import VIEWS, browser, open_page, serve
from mkdocs.commands.build import build
from mkdocs.config import load_config

ROOT = Path(__file__).parents[1]
SLICE_PX = 1900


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
    kept = [f"!/guides/{Path(page).name}.md" for page in pages]
    config.exclude_docs += type(config.exclude_docs).from_lines(["/guides/*.md", *kept])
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
                width, height = tab.evaluate("[innerWidth, document.documentElement.scrollHeight]")
                for number, top in enumerate(range(0, height, SLICE_PX), 1):
                    path = f"{stem}-{view}-{number}.png"
                    clip = {"x": 0, "y": top, "width": width, "height": SLICE_PX}
                    tab.screenshot(path=path, full_page=True, clip=clip)
                    print(path)


if __name__ == "__main__":
    main()
