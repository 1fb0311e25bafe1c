"""The stored history, a folder of Parquet parts: its names and its version. See docs/reference/store.md."""

import json
import re
from typing import TYPE_CHECKING, NamedTuple

from flakebook.errors import Unreadable

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

VERSION, WITHOUT_USAGE = 2, 1  # version 2 adds the columns of tokens and cost
METADATA_KEY = "flakebook"
PARTS = "part-*.parquet"
# A run with no stated id is `auto-` and a digest. A second account of a run is its id, `~` and a digest.
FROM_CONTENT = "auto-"
VARIANT = "~"
DIGEST_LENGTH = 12


def original(run: str) -> str:
    """The id of the run that a variant is another account of. Any other id is its own."""
    return re.sub(rf"{VARIANT}[\da-f]{{{DIGEST_LENGTH}}}$", "", run)


class About(NamedTuple):
    """What a part's metadata holds."""

    problems: list[tuple[str, str]]
    test_runners: dict[str, str]
    versions: set[int]


def about(connection: "DuckDBPyConnection", path: str) -> About | None:
    """None for a Parquet file that is no part. Raises `Unreadable` for a later version."""
    return about_all(connection, [path])


def about_all(connection: "DuckDBPyConnection", paths: list[str]) -> About | None:
    """The same for several files together, in one query. None unless all are parts."""
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = encode(?) ORDER BY file_name"
    found = connection.execute(query, [paths, METADATA_KEY]).fetchall()
    if len(found) < len(paths):
        return None
    joined = About([], {}, set())
    try:
        for (text,) in found:
            said = json.loads(text)
            if said["version"] not in (VERSION, WITHOUT_USAGE):
                raise Unreadable(
                    f"it is stored in format {said['version']!r:.20}, and this flakebook reads up to {VERSION}; "
                    "upgrade it"
                )
            joined.versions.add(said["version"])
            joined.problems.extend((source, problem) for source, problem in said["problems"])
            joined.test_runners.update(said.get("test_runners", {}))
    except (ValueError, TypeError, KeyError):
        raise Unreadable("its flakebook metadata is damaged") from None
    return joined


def remembered(connection: "DuckDBPyConnection", path: str) -> list[tuple[str, str]] | None:
    """The problems of `about`."""
    found = about(connection, path)
    return found.problems if found else None
