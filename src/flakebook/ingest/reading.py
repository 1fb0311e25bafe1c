"""Reads the files that were found, all at once or a few whole runs at a time."""

import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from flakebook import formatting
from flakebook.errors import InputError, Unreadable
from flakebook.history import Problems, store
from flakebook.ingest.files import finding, small_parts, workers
from flakebook.ingest.files.finding import Found
from flakebook.ingest.formats import job_log
from flakebook.ingest.parsing.report import Options, Report
from flakebook.ingest.problems import nothing_read, without_repeats
from flakebook.ingest.runs import collected, overlaps, twins
from flakebook.ingest.runs.assembly import Assembly
from flakebook.ingest.runs.pattern import Pattern
from flakebook.ingest.runs.places import Place, Places
from flakebook.ingest.tables import headings

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_PATIENCE_S = 0.5


@dataclass
class Batch:
    """Rows of the table. `unnamed` are the runs that only a path names, and a path is not an identity."""

    rows: pd.DataFrame
    problems: Problems
    unnamed: set[str]
    test_runners: dict[str, str] = field(default_factory=dict)


class Reading:
    """The files under `paths`, apart from the parts of the store `without`. The arguments are those of `load`."""

    def __init__(
        self,
        paths: Paths,
        *,
        pattern: str | None,
        columns: Mapping[str, str] | None,
        log_pattern: str | None,
        without: Path | None = None,
    ) -> None:
        self._options = Options(headings.renames(columns or {}), job_log.checked(log_pattern))
        self._given = finding.given(paths)
        self._problems: Problems = []
        places = Places(Pattern(pattern) if pattern else None, self._problems)
        files = finding.find(self._given, self._problems)
        if without is not None:
            files = [found for found in files if not _is_part(found.path, without)]
        self._files = [(found, places.of(found)) for found in places.select(files)]

    def batches(self, *, quiet: bool, rows: float = math.inf, fork: bool = False) -> Iterator[Batch]:
        """At least one batch, each ending with the run that takes it past `rows`."""
        assembly, run = Assembly(), None
        skipped: Problems = []
        for found, place, report in self._reports(quiet, fork):
            if isinstance(report, Unreadable):
                skipped.append((found.source, str(report)))
                self._problems.append((found.source, f"skipped: {report}"))
                continue
            # Loose files may prove to be one run in two formats, so those with one stem stay together.
            previous, run = run, twins.stem(found) if place.run == found.path else place.run
            if len(assembly) >= rows and run != previous:
                yield self._finish(assembly)
                assembly = Assembly()
            assembly.add(report, found, place)
            self._problems += report.remembered or []
        if not assembly.files:
            where = ", ".join(map(str, self._given[:3]))
            raise InputError(nothing_read(where, skipped or self._problems))
        yield self._finish(assembly)

    def _reports(self, quiet: bool, fork: bool) -> Iterator[tuple[Found, Place, Report | Unreadable]]:
        files = small_parts.grouped(self._by_run())
        alone = [found for found, _ in files if not found.together]
        with closing(workers.read_each(alone, self._options, fork=fork)) as reports:
            for found, place in _with_progress(files, quiet):
                read = (
                    small_parts.read(found.together, self._options)
                    if found.together
                    else [(found, next(reports))]
                )
                yield from ((each, place, report) for each, report in read)

    def _by_run(self) -> list[tuple[Found, Place]]:
        first: dict[str | Path, int] = {}
        return sorted(self._files, key=lambda pair: first.setdefault(pair[1].run, len(first)))

    def _finish(self, assembly: Assembly) -> Batch:
        problems = self._problems.copy()
        self._problems.clear()
        rows = twins.count_once(assembly.finish(), assembly.files)
        rows = collected.count_once(rows, assembly.files, assembly.unnamed)
        problems += [(file.source, problem) for file in assembly.files for problem in file.problems]
        if zoneless := [file.source for file in assembly.files if file.zoneless]:
            where = (
                f", here and in {formatting.count(len(zoneless) - 1, 'other file')}" if zoneless[1:] else ""
            )
            problems.append((zoneless[0], f"times with no zone were taken as UTC{where}"))
        rows = overlaps.resolve(rows, assembly.files, problems)
        return Batch(rows, without_repeats(problems), assembly.unnamed, assembly.test_runners)


def _is_part(path: Path, folder: Path) -> bool:
    return path.match(store.PARTS) and path.resolve().parent == folder


def _with_progress(files: list[tuple[Found, Place]], quiet: bool) -> Iterator[tuple[Found, Place]]:
    """The files, with a bar once the load has proved long."""
    started = time.monotonic()
    watched = not quiet and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    for done, pair in enumerate(files):
        if watched and time.monotonic() - started > _PATIENCE_S:
            from rich.console import Console  # slow to import, and most loads are short
            from rich.progress import track

            # In a notebook, Rich's own display would need ipywidgets.
            console = Console(stderr=True, force_jupyter=False, force_terminal=True)
            yield from track(files[done:], "Reading", len(files), done, console=console, transient=True)
            return
        yield pair
