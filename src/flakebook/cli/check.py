"""`flakebook check`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

import flakebook as fb
from flakebook.cli.common import ChanceRed, Columns, LogPattern, MainBranch, Pattern, open_history

_EXIT_CODES = {"pass": 0, "regression": 1, "undecided": 3}


def command(
    head: Annotated[list[str], typer.Argument(help="The reports of the run in question, and of any reruns.")],
    history: Annotated[list[str], typer.Option(metavar="PATH", help="Main's history: a store, or reports.")],
    on: Annotated[
        Literal["main", "change"] | None,
        typer.Option(help="Whose build it is. By default, a change's, unless the reports name main."),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="The file whose accepted rates main answers to.")
    ] = None,
    chance_red: ChanceRed = 0.01,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
) -> None:
    """Say, in Markdown, whether a change broke anything. Exits with 0 for a pass, 1 for a regression, 3 if undecided."""
    from flakebook.display import verdicts

    previous = fb.Gate.load(baseline) if baseline else None
    run = open_history(head, None, columns, log_pattern, None)
    before = open_history(history, pattern, columns, log_pattern, main_branch)
    result = fb.check(run, before, chance_red, main=None if on is None else on == "main", previous=previous)
    print(verdicts.markdown(result), end="")
    raise typer.Exit(_EXIT_CODES[result.verdict])
