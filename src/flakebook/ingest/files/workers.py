"""Reads files in order, on several cores where the caller says that forking is safe."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from flakebook.errors import Unreadable
from flakebook.ingest import formats
from flakebook.ingest.files.finding import Found
from flakebook.ingest.parsing.report import Options, Report

_WORTH_FORKING = 64  # files
_MOST_WORKERS = 4  # beyond this, joining the results is the slow part
_work: tuple[list[Found], Options]


def read_each(files: list[Found], options: Options, *, fork: bool) -> Iterator[Report | Unreadable]:
    """Each file's report, or why there is none."""
    # The members of an archive share one open file, which forked processes would fight over.
    unpacked = not any(found.shared for found in files)
    if fork and unpacked and sys.platform == "linux" and len(files) >= _WORTH_FORKING:
        workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
        if workers > 1:
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (files, options))
            try:
                yield from pool.map(_read_in_worker, range(len(files)), chunksize=8)
            finally:
                pool.shutdown(cancel_futures=True)
            return
    for found in files:
        yield _read(found, options)


def _read(found: Found, options: Options) -> Report | Unreadable:
    try:
        return formats.read(found.open(), options)
    except Unreadable as error:
        return error


def _start(files: list[Found], options: Options) -> None:
    global _work
    _work = files, options
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle


def _read_in_worker(position: int) -> Report | Unreadable:
    return _read(_work[0][position], _work[1])
