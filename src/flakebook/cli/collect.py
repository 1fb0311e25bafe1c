"""`flakebook collect`"""

from pathlib import Path
from typing import Annotated

import typer

from flakebook.cli.common import Columns, LogPattern, Pattern, column_names, warn_of
from flakebook.formatting import count


def command(
    paths: Annotated[list[str], typer.Argument(help="Reports, folders, archives or globs.")],
    into: Annotated[Path, typer.Option(help="The history's folder. It is made if need be.")],
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
) -> None:
    """Add reports to a lasting Parquet history. What is already there is left alone."""
    from flakebook.ingest import collecting

    done = collecting.collect(
        paths, into, pattern=pattern, columns=column_names(columns), log_pattern=log_pattern
    )
    warn_of(done.problems)
    found = (
        f"{count(len(done.runs), 'run')}, {count(len(done.tests), 'test')}, {count(done.attempts, 'attempt')}"
    )
    added = f"{count(done.added_attempts, 'attempt')} of {count(len(done.added_runs), 'run')}"
    print(
        f"Found {found}. "
        + (f"Added {added} to {into}." if done.added_runs else f"All were already in {into}.")
    )
    if done.of_no_branch:
        print(
            f"No branch is named in {count(len(done.of_no_branch), 'run')} of those. Such a run counts as a run on main."
        )
