"""The store's files. A part is written aside, flushed, then renamed into place, and never touched again."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb
import pandas as pd
from filelock import FileLock

from flakebook.errors import InputError, Unreadable
from flakebook.history import Problems, database, store, table
from flakebook.history.store import checksum

_Result = TypeVar("_Result")


class Parts:
    """The parts in one folder, for the one writer that holds its lock."""

    def __init__(self, folder: Path, scratch: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.folder, self.connection, self._scratch = folder, connection, scratch
        self.paths = sorted(folder.glob(store.PARTS))
        # Without every part, there is no telling what is new.
        self.checked(self.paths, self._check)

    def checked(self, paths: list[Path], read: Callable[[list[Path]], _Result]) -> _Result:
        """`read` of all these parts at once. If that fails, the error names the first part that fails alone."""
        try:
            return read(paths)
        except (Unreadable, duckdb.Error) as error:
            if isinstance(error, duckdb.OutOfMemoryException):
                raise MemoryError from error
            if len(paths) > 1:
                for half in (paths[: len(paths) // 2], paths[len(paths) // 2 :]):
                    self.checked(half, read)
                raise InputError(f"{self.folder}: its parts do not fit together: {error!s:.200}") from error
            raise InputError(
                f"{paths[0]}: {error if isinstance(error, Unreadable) else checksum.DAMAGED}"
            ) from error

    def _check(self, paths: list[Path]) -> None:
        for path in paths:
            checksum.verify(path.read_bytes())
        if paths and store.about_all(self.connection, list(map(database.literal, paths))) is None:
            raise Unreadable("it is not part of a flakebook history; collect into another folder")

    def add(
        self, rows: pd.DataFrame, problems: Problems, test_runners: Mapping[str, str] | None = None
    ) -> Path:
        # The number keeps runs that have no time in order. The rest lets copies of a store be merged.
        numbers = [int(number) for path in self.paths if (number := path.name.split("-")[1]).isdecimal()]
        name = f"part-{max(numbers, default=0) + 1:06}-{secrets.token_hex(4)}.parquet"
        draft = self._scratch / "draft"
        # A team that records no usage keeps a store which earlier releases can open.
        used = any(rows[name].notna().any() for name in table.AMOUNTS)
        sources = set(rows["source"].unique())
        test_runners = {source: name for source, name in (test_runners or {}).items() if source in sources}
        version = store.VERSION if used else store.WITHOUT_USAGE
        about = json.dumps(
            {
                "version": version,
                "problems": problems,
                "test_runners": test_runners,
                checksum.KEY: checksum.BLANK,
            }
        )
        columns = "*" if used else f"* EXCLUDE ({', '.join(table.USAGE)})"
        self.connection.register("new_rows", rows)
        self.connection.execute(
            f"COPY (SELECT {columns} FROM (SELECT {table.SQL_COLUMNS} FROM new_rows)) TO {_quoted(str(draft))} "
            f"(FORMAT parquet, COMPRESSION zstd, KV_METADATA {{{store.METADATA_KEY}: {_quoted(about)}}})"
        )
        self.connection.unregister("new_rows")
        draft.write_bytes(checksum.seal(draft.read_bytes()))
        _flush(draft)
        self.paths.append(draft.rename(self.folder / name))
        if os.name == "posix":
            _flush(self.folder)
        return self.paths[-1]


@contextmanager
def locked(folder: Path) -> Iterator[Parts]:
    """Wait for any other writer. The system frees the lock of one that was killed."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and a history needs a folder")
    private = folder.absolute() / ".flakebook"
    scratch = private / "scratch"
    private.mkdir(parents=True, exist_ok=True)
    with FileLock(private / "lock"):
        (private / ".gitignore").write_text("*\n")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            with database.connect(threads=2, temp_directory=str(scratch)) as connection:
                yield Parts(folder.absolute(), scratch, connection)
        except duckdb.IOException as error:
            raise InputError(
                f"{folder}: {str(error).splitlines()[0]}; what was stored before is unharmed"
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
