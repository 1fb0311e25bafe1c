"""Makes SIGTERM and SIGHUP unwind as Ctrl-C does, so that every clean-up runs, and ends without a traceback."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CLEANING_S = 5  # a further signal within this time would only cut the clean-up short


@contextmanager
def on_signals() -> Iterator[None]:
    """Exit with 128 and the signal's number. A command may give a result of its own for Ctrl-C."""
    received: list[tuple[int, float]] = []

    def stop(number: int, _: object) -> None:
        if not received or time.monotonic() - received[-1][1] > _CLEANING_S:
            received.append((number, time.monotonic()))
            raise KeyboardInterrupt

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        # One that is ignored, as under nohup, stays so.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            with suppress(ValueError):  # off the main thread, which alone hears signals
                signal.signal(number, stop)
    try:
        yield
    except BaseException as error:  # DuckDB and others turn an interrupt into errors of their own
        own_result = isinstance(error, SystemExit) and error.code == 3
        if not received or (own_result and received[0][0] == signal.SIGINT):
            raise
        sys.exit(128 + received[0][0])
