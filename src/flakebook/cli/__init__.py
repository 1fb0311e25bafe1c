"""The `flakebook` command. Each subcommand is thin, and imports what it needs only when it runs."""

import gc
import io
import sys
from typing import Annotated

import typer

from flakebook.cli import (
    baseline,
    bisect,
    check,
    collect,
    compare,
    cost,
    diff,
    notebooks,
    rank,
    report,
    stopping,
)
from flakebook.cli.common import warn
from flakebook.errors import InputError

app = typer.Typer(
    help="Find out what your CI history says about flaky tests.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("report")(report.command)
app.command("notebooks")(notebooks.command)
app.command("collect")(collect.command)
app.command("rank")(rank.command)
app.command("baseline")(baseline.command)
app.command("check")(check.command)
app.command("diff")(diff.command)
app.command("cost")(cost.command)
app.command("compare")(compare.command)
app.command("bisect")(bisect.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("flakebook", version("flakebook"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. Bad input gets one line and exit code 2."""
    gc.freeze()  # or the collector would walk through pandas again in each worker, and on the way out
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="replace")
    try:
        with stopping.on_signals():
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
