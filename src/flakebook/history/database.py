"""DuckDB, set up the same way wherever the package uses it."""

import glob
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(**config: Any) -> "DuckDBPyConnection":
    """An empty database in memory that works in UTC and prints nothing."""
    import duckdb  # slow to import, and most commands never need it

    connection = duckdb.connect(config=config)
    connection.execute("SET TimeZone = 'UTC'")
    # In a notebook without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def literal(path: Path) -> str:
    """A path for DuckDB, which reads every path as a glob."""
    return glob.escape(str(path))
