"""Runs a test command so that stopping flakebook stops it too, with whatever it has started."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_GRACE_S = 2


def call(words: Sequence[str], *, folder: Path, environment: Mapping[str, str], log: IO[bytes]) -> int:
    """The command's exit code."""
    process = subprocess.Popen(
        words,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        return process.wait()
    except BaseException:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGINT)  # so that the test runner's teardown runs
                process.wait(_GRACE_S)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        raise
