"""A part of a history that `flakebook collect` wrote: see docs/reference/store.md."""

import pandas as pd

from flakebook.history import table
from flakebook.history.store import about
from flakebook.ingest.parsing.file import File
from flakebook.ingest.parsing.parquet_files import opened
from flakebook.ingest.parsing.report import Options, Report


def recognises(file: File) -> bool:
    if not file.start.startswith(b"PAR1"):
        return False
    with opened(file) as (connection, path):
        return about(connection, path) is not None


def read(file: File, options: Options) -> Report:
    with opened(file) as (connection, path):
        problems, test_runners = about(connection, path) or ([], {})
        part = connection.read_parquet(path)
        part.create_view("part")
        texts = [name for name in table.TEXT if name in part.columns or name not in table.USAGE]
        # An enum reaches pandas as categories, without a Python string for each of a million cells.
        for name in texts:
            connection.execute(
                f'CREATE TYPE {name}_values AS ENUM (SELECT DISTINCT "{name}" FROM part WHERE "{name}" NOT NULL)'
            )
        casts = ", ".join(f'CAST("{name}" AS {name}_values) AS "{name}"' for name in texts)
        rows = connection.execute(f"SELECT * REPLACE ({casts}) FROM part").df()
    rows["started_at"] = rows["started_at"].astype("category")
    columns = {
        name: cells.array if isinstance(cells.dtype, pd.CategoricalDtype) else cells.to_numpy()
        for name, cells in rows.items()
    }
    return Report(columns, remembered=problems, remembered_runners=test_runners)
