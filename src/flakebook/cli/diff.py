"""`flakebook diff`"""

from typing import Annotated, Literal

import typer

import flakebook as fb
from flakebook.analysis.differences import MARGIN
from flakebook.cli.common import Columns, LogPattern, Pattern, open_history

_EXIT_CODES = {"better": 0, "same": 0, "worse": 1, "undecided": 3}


def command(
    before: Annotated[str, typer.Argument(help="The old side's reports; or, with --by, its name.")],
    after: Annotated[str, typer.Argument(help="The new side's.")],
    by: Annotated[
        Literal["model", "branch", "job", "commit", "run"] | None,
        typer.Option(help="Split --history by this column."),
    ] = None,
    history: Annotated[list[str] | None, typer.Option(metavar="PATH", help="The history to split.")] = None,
    margin: Annotated[
        float, typer.Option(help='"Same" rules out a change of this share of the scale.')
    ] = MARGIN,
    scores: Annotated[bool, typer.Option(help="Use scores where there are any, in place of passes.")] = True,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
) -> None:
    """Say, in Markdown, whether a new prompt or model is worse. Exits with 1 if it is, and 3 if undecided."""
    from flakebook.display import differences

    if bool(by) != bool(history):
        raise fb.InputError(
            "--by and --history go together, as in: diff old new --by model --history reports/"
        )
    if by and history:
        whole = open_history(history, pattern, columns, log_pattern, None)
        old, new = (whole.where(**{by: name}) for name in (before, after))
    else:
        old, new = (open_history([path], pattern, columns, log_pattern, None) for path in (before, after))
    result = fb.diff(old, new, margin=margin, scores=scores)
    print(differences.markdown(result), end="")
    raise typer.Exit(_EXIT_CODES[result.verdict])
