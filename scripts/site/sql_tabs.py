"""An mkdocs hook that turns a line `<!-- query: NAME -->` into that query, in a tab for each engine."""

import re
from textwrap import indent

import sqlglot

from flakebook import queries

ENGINES = {"DuckDB": "duckdb", "PostgreSQL": "postgres", "Spark SQL": "spark"}
MARKER = re.compile(r"^( *)<!-- query: (\S+) -->$", re.MULTILINE)


def translated(name: str, dialect: str) -> str:
    """The file itself for DuckDB. For the others, anything that sqlglot cannot translate is an error."""
    source = queries.text(name).strip()
    if dialect == "duckdb":
        return source
    # sqlglot moves comments away from what they explain, so only the source has them.
    return sqlglot.parse_one(source, read="duckdb").sql(
        dialect, pretty=True, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE
    )


def on_page_markdown(markdown: str, **_: object) -> str:
    def tabs(match: re.Match[str]) -> str:
        blocks = [
            f'=== "{engine}"\n\n' + indent(f"```sql\n{translated(match[2], dialect)}\n```", "    ")
            for engine, dialect in ENGINES.items()
        ]
        return indent("\n\n".join(blocks), match[1])

    return MARKER.sub(tabs, markdown)
