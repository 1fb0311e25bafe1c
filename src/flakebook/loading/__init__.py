"""From paths to a history: find the files, place each in a run and job, read it, and join the rows."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping

from flakebook import readers, words
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.loading import finding, overlaps
from flakebook.loading.assembly import Assembly
from flakebook.loading.finding import Found, Problems
from flakebook.loading.pattern import Pattern
from flakebook.loading.places import Places
from flakebook.readers import tabular
from flakebook.readers.report import Options, Unreadable

_PATIENCE_S = 0.5


def load(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    main_branch: str | None = None,
    quiet: bool = False,
) -> History:
    """Read test reports into a history, and say on stderr what was found.

    Files that cannot be read are listed in the history's `problems`, and the rest still load.

    Args:
        paths: A file or folder, or several.
        pattern: What the parts of each path mean, such as `"{run}/{job}/*.xml"`.
        columns: A table's own names for columns, such as `{"test": "case", "outcome": "result"}`.
        main_branch: The branch whose code is believed good. By default, one with a usual name.
        quiet: Print neither the summary nor a progress bar.

    Raises:
        InputError: A path is missing, an argument is malformed, or nothing could be read.
    """
    options = Options(columns=tabular.renames(columns or {}))
    given = finding.given(paths)
    problems: Problems = []
    places = Places(Pattern(pattern) if pattern else None, problems)
    files = places.select(finding.find(given, problems))
    assembly = Assembly()
    skipped: Problems = []
    for found in files if quiet else _with_progress(files):
        try:
            report = readers.read(found.open(), options)
        except Unreadable as error:
            skipped.append((found.source, str(error)))
            problems.append((found.source, f"skipped: {error}"))
        else:
            problems += [(found.source, problem) for problem in report.problems]
            assembly.add(report, found, places.of(found))
    if not assembly.files:
        raise InputError(_nothing_read(", ".join(map(str, given[:3])), skipped or problems))
    if assembly.zoneless:
        others = len(assembly.zoneless) - 1
        where = f", here and in {words.count(others, 'other file')}" if others else ""
        problems.append((assembly.zoneless[0], f"times with no zone were taken as UTC{where}"))
    rows = overlaps.resolve(assembly.finish(), assembly.files, problems)
    history = History(rows, problems, main_branch=main_branch)
    if not quiet:
        print(f"Found {history!r}; {words.count(len(problems), 'problem')}.", file=sys.stderr)
    return history


def _with_progress(files: list[Found]) -> Iterator[Found]:
    """The files, with a bar once the load has proved long."""
    started = time.monotonic()
    for done, found in enumerate(files):
        if time.monotonic() - started > _PATIENCE_S and sys.stderr.isatty():
            from rich.console import Console  # slow to import, and most loads are short
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(files[done:], "Reading", len(files), done, console=console, transient=True)
            return
        yield found


def _nothing_read(where: str, problems: Problems) -> str:
    if not problems:
        return f"{where}: no reports found"
    # The cause that helps is that of a file which looks like a report.
    source, cause = min(problems, key=lambda problem: problem[1] == readers.UNKNOWN_FORMAT)
    more = f" (and {words.count(len(problems) - 1, 'other file')})" if len(problems) > 1 else ""
    prefix = where if where.endswith(source) else f"{where}: nothing could be read; {source}"
    return " ".join(f"{prefix}: {cause}{more}".splitlines())
