"""The `flakebook` command: its subcommands, its exit codes for bad input, and how it stops on a signal.

Each subcommand is thin, and imports a slow library only when it runs.
"""

import gc
import io
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from flakebook import releases
from flakebook.cli import gate_command, gating, questions, rerunning, writing
from flakebook.cli.common import warn
from flakebook.errors import InputError

app = typer.Typer(
    help="Find out what your CI history says about flaky tests.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(
    "gate",
    short_help="Run your tests, and say whether this change made them worse.",
    context_settings={"allow_interspersed_args": False},
)(gate_command.gate)
app.command("report")(writing.write_report)
app.command("notebooks")(writing.write_notebooks)
app.command("collect")(writing.collect_reports)
app.command("rank")(questions.rank)
app.command("baseline")(gating.baseline)
app.command("check")(gating.check)
app.command("diff")(questions.diff)
app.command("cost")(questions.cost)
app.command("compare")(rerunning.compare)
app.command("bisect")(rerunning.bisect)

_CLEANING_S = 5  # a further signal within this time would only cut the clean-up short


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("flakebook", version("flakebook"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    if misfit := releases.misfit():
        warn(misfit)


def main() -> None:
    """Run the command. Bad input gets one line and exit code 2."""
    gc.freeze()  # or the collector would walk through pandas again in each worker, and on the way out
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="replace")
    try:
        with on_signals():
            app()
    except InputError as error:
        warn(str(error))
        sys.exit(2)
    except MemoryError:
        warn("out of memory; load fewer runs, or collect them first")
        sys.exit(2)
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(2)


@contextmanager
def on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, so that every clean-up runs and no traceback is shown.

    The exit code is 128 plus the signal's number. A command may give a result of its own for Ctrl-C.
    """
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
