"""The options that every command reading a history takes, and the way that commands speak on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import flakebook as fb
from flakebook import formatting

_PROBLEMS_SHOWN = 20

Pattern = Annotated[
    str | None,
    typer.Option(
        help='Which parts of a report\'s path name its run and its job, such as "{run}/{job}/*.xml".'
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="OURS=YOURS",
        help="If your table has another name for one of flakebook's columns, such as test=case_id.",
    ),
]
LogPattern = Annotated[
    str | None, typer.Option(help="A regular expression for the lines of a job log that report an attempt.")
]
MainBranch = Annotated[
    str | None, typer.Option(help="The name of your main branch. By default it is guessed.")
]
Sample = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Use a built-in history in place of your own: gptme, supabase, watsonx or simulated.",
    ),
]


def open_sample(name: str, paths: list[str] | None) -> fb.History:
    """`fb.sample`, with its credit and its problems on stderr."""
    if paths:
        raise fb.InputError(f"--sample {name} takes the place of paths; give one or the other")
    history = fb.sample(name)
    credit = f", from {history.credit}" if history.credit else ""
    print(f"This is the sample: {history}{credit}", file=sys.stderr)
    warn_of(list(history.problems.itertuples(index=False, name=None)))
    return history


def open_history(
    paths: list[str],
    pattern: str | None,
    columns: list[str] | None,
    log_pattern: str | None,
    main_branch: str | None,
) -> fb.History:
    """`fb.load`, from a command's options, with its problems on stderr."""
    history = fb.load(
        paths,
        pattern=pattern,
        columns=column_names(columns),
        log_pattern=log_pattern,
        main_branch=main_branch,
        fork=True,
    )
    warn_of(list(history.problems.itertuples(index=False, name=None)))
    return history


def open_either(
    sample: str | None,
    paths: list[str] | None,
    pattern: str | None,
    columns: list[str] | None,
    log_pattern: str | None,
    main_branch: str | None,
) -> fb.History:
    if sample:
        return open_sample(sample, paths)
    if not paths:
        raise fb.InputError("give the path of your reports, or try --sample gptme")
    return open_history(paths, pattern, columns, log_pattern, main_branch)


@contextmanager
def progress(title: str) -> Iterator[Callable[[str, float], None]]:
    """Yields a function that takes what is being done, and the share done. A terminal gets a bar; a log gets nothing."""
    if not sys.stderr.isatty():
        yield lambda title, done: None
        return
    from rich.console import Console  # slow to import
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda title, done: bar.update(task, description=title, completed=done)


def warn_of(problems: list[tuple[str, str]]) -> None:
    """A line for each of the first few problems."""
    for source, problem in problems[:_PROBLEMS_SHOWN]:
        warn(f"{source}: {problem}")
    if rest := problems[_PROBLEMS_SHOWN:]:
        warn(f"and {formatting.count(len(rest), 'more problem')}")


def column_names(options: list[str] | None) -> dict[str, str] | None:
    """`--column test=case_id` as `fb.load` takes it."""
    for option in options or []:
        if "=" not in option:
            raise fb.InputError(f"--column {option}: write it as OURS=YOURS, such as test=case_id")
    return dict(option.split("=", 1) for option in options) if options else None


def warn(message: str) -> None:
    """One line on stderr, with nothing in it that a terminal would act on."""
    print("flakebook:", formatting.printable_line(message), file=sys.stderr)
