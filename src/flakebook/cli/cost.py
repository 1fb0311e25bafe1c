"""`flakebook cost`"""

from typing import Annotated, Literal

import typer

import flakebook as fb
from flakebook.analysis import costs
from flakebook.cli.common import Columns, LogPattern, Pattern, Sample, open_either
from flakebook.display import plaintext, spending


def command(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Reports, folders, archives or a stored history.")
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL=IN,OUT", help="Your price, in dollars a million tokens."),
    ] = None,
    by_job: Annotated[bool, typer.Option("--by-job", help="A row for each test in each job.")] = False,
    form: Annotated[
        Literal["markdown", "csv"], typer.Option("--format", help="csv lists every test.")
    ] = "markdown",
    limit: Annotated[int, typer.Option(min=1, help="List at most this many tests, in Markdown.")] = 25,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    sample: Sample = None,
) -> None:
    """Say what each test costs, and how much goes on retries and on tests that never fail or never pass."""
    history = open_either(sample, paths, pattern, columns, log_pattern, None)
    prices = costs.prices_from(price or [])
    if form == "csv":
        print(plaintext.csv_text(fb.spend(history, by_job=by_job, prices=prices)), end="")
    else:
        print(spending.markdown(history, by_job=by_job, prices=prices, limit=limit), end="")
