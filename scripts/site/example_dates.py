"""An mkdocs hook that gives the examples' quarantines a real last day, so that none expires in the repository.

An example says `IN-THREE-WEEKS`. Pages and copies of the example get that date, and on a page
`assets/site.js` keeps it three weeks ahead of the reader, however old the build is.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig

PLACEHOLDER, DAYS = "IN-THREE-WEEKS", 21


def last_day() -> str:
    return f"{datetime.now(UTC) + timedelta(days=DAYS):%Y-%m-%d}"


def on_page_content(html: str, **_: object) -> str:
    return html.replace(PLACEHOLDER, f'<span data-days-ahead="{DAYS}">{last_day()}</span>')


def on_post_build(config: MkDocsConfig) -> None:
    for path in Path(config.site_dir).glob("recipes/*/examples/**/*.*"):
        path.write_bytes(path.read_bytes().replace(PLACEHOLDER.encode(), last_day().encode()))
