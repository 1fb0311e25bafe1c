"""Reads files in order, on several cores where the caller says that forking is safe."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np

from flakebook.errors import InputError, Unreadable
from flakebook.ingest import formats
from flakebook.ingest.files.finding import Found
from flakebook.ingest.parsing.report import Options, Report

_WORTH_FORKING = 64  # files
_MOST_WORKERS = 4  # beyond this, joining the results is the slow part
_work: tuple[list[Found], Options]
_last_tests: list[str] = []


def read_each(files: list[Found], options: Options, *, fork: bool) -> Generator[Report | Unreadable]:
    """Each file's report, or why there is none."""
    # The members of an archive share one open file, which forked processes would fight over.
    unpacked = not any(found.shared for found in files)
    if fork and unpacked and sys.platform == "linux" and len(files) >= _WORTH_FORKING:
        workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
        if workers > 1:
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (files, options))
            try:
                yield from pool.map(_read_in_worker, range(len(files)), chunksize=16)
            except BrokenExecutor as error:
                raise InputError(
                    "a process that was reading reports was killed, perhaps for want of memory"
                ) from error
            finally:
                pool.shutdown(cancel_futures=True)
            return
    for found in files:
        yield formats.attempt(found.open(), options)


def _start(files: list[Found], options: Options) -> None:
    global _work
    _work = files, options
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # stopping is the parent's to handle
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed parent would hold its pipes open for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _read_in_worker(position: int) -> Report | Unreadable:
    global _last_tests
    report = formats.attempt(_work[0][position].open(), _work[1])
    if isinstance(report, Report) and isinstance(tests := report.columns["test"], list):
        # Cheaper to send: run after run has the same ids, and one list is pickled once for its whole chunk.
        report.columns["test"] = _last_tests = _last_tests if tests == _last_tests else tests
        if isinstance(durations := report.columns.get("duration_s"), list):
            report.columns["duration_s"] = np.array(durations, dtype=float)
    return report
