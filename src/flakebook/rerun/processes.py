"""Runs a test command so that stopping flakebook stops it too, with whatever it has started."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

_GRACE_S = 2
# Marks the command's processes, so that one whose parent has died is still found.
_MARK = "FLAKEBOOK_CHECKOUT"


def call(words: Sequence[str], *, folder: Path, environment: Mapping[str, str], log: IO[bytes]) -> int:
    """The command's exit code. It stays in our process group, so that a kill of the group reaches it."""
    marked = {**environment, _MARK: str(folder)}
    process = None
    try:
        process = subprocess.Popen(
            words, cwd=folder, env=marked, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        return process.wait()
    except KeyboardInterrupt:
        everyone = psutil.process_iter(["environ"])
        started = {each for each in everyone if (each.info["environ"] or {}).get(_MARK) == str(folder)}
        if process:
            with suppress(psutil.Error):
                command = psutil.Process(process.pid)
                started |= {command, *command.children(recursive=True)}
        stop(started)
        if process:
            process.wait()
        raise


def ours() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def stop(processes: set[psutil.Process]) -> None:
    """Ask them to end, and kill those that do not."""
    for each in processes:
        with suppress(psutil.Error):
            each.terminate()
    for each in psutil.wait_procs(processes, timeout=_GRACE_S)[1]:
        with suppress(psutil.Error):
            each.kill()
