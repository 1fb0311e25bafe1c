"""Type queries into a built site's search, in Chromium, and count how often a right page comes up.

uv run python scripts/benchmarks/searching.py tests/site/queries.yaml site

The file gives a list of queries for each page, such as `guides/retries: [how many retries]`. A query that is listed
under several pages is answered by any of them.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "site"))
import browsing
from search_queries import results, right_pages

SHOWN = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("queries", type=Path, help="a YAML file of page: [queries]")
    parser.add_argument("site", type=Path, help="the folder that mkdocs built")
    arguments = parser.parse_args()
    right = right_pages(arguments.queries)
    with browsing.serve(arguments.site) as address, browsing.browser() as chromium:
        tab = browsing.open_page(chromium, address, "light")
        found = {query: results(tab, query)[:SHOWN] for query in right}
    for query, pages in found.items():
        if right[query].isdisjoint(pages):
            print(
                f"missed {query!r}: wanted {' or '.join(sorted(right[query]))}, got {', '.join(pages) or 'nothing'}"
            )
    for words, places in (("first", 1), (f"among the first {SHOWN}", SHOWN)):
        hits = sum(not right[query].isdisjoint(pages[:places]) for query, pages in found.items())
        print(f"A right page is {words} for {hits} of {len(right)} queries ({hits / len(right):.0%}).")


if __name__ == "__main__":
    main()
