"""A part of a history that `flakebook collect` wrote: see docs/reference/store.md."""

import json
import re
from typing import TYPE_CHECKING

import pandas as pd

from flakebook import table
from flakebook.readers.file import File
from flakebook.readers.parquet_files import opened
from flakebook.readers.report import Options, Report, Unreadable

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

VERSION = 1
METADATA_KEY = "flakebook"
PARTS = "part-*.parquet"
# A run with no stated id is `auto-` and a digest. A second account of a run is its id, `~` and a digest.
FROM_CONTENT = "auto-"
VARIANT = "~"
DIGEST_LENGTH = 12


def original(run: str) -> str:
    """The id of the run that a variant is another account of. Any other id is its own."""
    return re.sub(rf"{VARIANT}[\da-f]{{{DIGEST_LENGTH}}}$", "", run)


def recognises(file: File) -> bool:
    if not file.start.startswith(b"PAR1"):
        return False
    with opened(file) as (connection, path):
        return remembered(connection, path) is not None


def read(file: File, options: Options) -> Report:
    with opened(file) as (connection, path):
        problems = remembered(connection, path)
        connection.read_parquet(path).create_view("part")
        # An enum reaches pandas as categories, without a Python string for each of a million cells.
        for name in table.TEXT:
            connection.execute(
                f'CREATE TYPE {name}_values AS ENUM (SELECT DISTINCT "{name}" FROM part WHERE "{name}" NOT NULL)'
            )
        casts = ", ".join(f'CAST("{name}" AS {name}_values) AS "{name}"' for name in table.TEXT)
        rows = connection.execute(f"SELECT * REPLACE ({casts}) FROM part").df()
    rows["started_at"] = rows["started_at"].astype("category")
    columns = {
        name: cells.array if isinstance(cells.dtype, pd.CategoricalDtype) else cells.to_numpy()
        for name, cells in rows.items()
    }
    return Report(columns, remembered=problems)


def remembered(connection: "DuckDBPyConnection", path: str) -> list[tuple[str, str]] | None:
    """A part's problems, or None for any other Parquet file. Raises `Unreadable` for a later version."""
    query = "SELECT decode(value) FROM parquet_kv_metadata(?) WHERE key = encode(?)"
    found = connection.execute(query, [path, METADATA_KEY]).fetchall()
    if not found:
        return None
    try:
        about = json.loads(found[0][0])
        if about["version"] != VERSION:
            raise Unreadable(
                f"it is stored in format {about['version']!r:.20}, and this flakebook reads {VERSION}; upgrade it"
            )
        return [(source, problem) for source, problem in about["problems"]]
    except (ValueError, TypeError, KeyError):
        raise Unreadable("its flakebook metadata is damaged") from None
