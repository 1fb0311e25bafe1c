"""Opens a Parquet file in DuckDB, wherever its bytes come from."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from flakebook.errors import Unreadable
from flakebook.history import database
from flakebook.ingest.parsing.file import File

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def opened(file: File) -> Iterator[tuple["DuckDBPyConnection", str]]:
    """A connection, and a path to the file. DuckDB's errors become `Unreadable`."""
    import duckdb  # slow to import, and most loads never need it

    # A copy, because the file may be in an archive, and DuckDB would read a * or [ in its name as a glob.
    with tempfile.TemporaryDirectory() as folder, database.connect() as connection:
        path = Path(folder) / "file.parquet"
        with file.opener() as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        try:
            yield connection, str(path)
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(str(path), file.name)
            raise Unreadable(f"not a readable Parquet file: {cause:.200}") from error
