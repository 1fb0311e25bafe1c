"""The commands that write files from a history: `report`, `notebooks` and `collect`."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Annotated

import typer

import flakebook as fb
from flakebook.analysis.ranking_rows import ABOUT_A_KEY
from flakebook.analysis.signatures import without_words
from flakebook.cli.common import (
    Columns,
    LogPattern,
    MainBranch,
    Pattern,
    Sample,
    column_names,
    open_either,
    open_history,
    open_sample,
    progress,
    warn,
    warn_of,
)
from flakebook.formatting import count
from flakebook.gate.baseline_file import common_ways
from flakebook.history import store
from flakebook.ingest import collecting
from flakebook.ingest.parsing.masking import mask

_AT_ONCE = 2  # each holds the whole history in memory


def write_report(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            help="Reports, folders, archives or a stored history. By default, the simulated sample."
        ),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML file to write.")] = Path(
        "report.html"
    ),
    summary: Annotated[
        Path | None,
        typer.Option(help="Also append the main findings and the plan to this file, as Markdown."),
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
    sample: Sample = None,
) -> None:
    """Write an HTML page on why builds go red and what to do.

    The page needs no server or network, and has the details of every test.
    """
    for file, name in [(output, "report.html"), *([(summary, "summary.md")] if summary else [])]:
        if file.is_dir():
            raise fb.InputError(f"{file}: is a folder; name a file, such as {file / name}")
        if any(file.resolve() == Path(path).resolve() for path in paths or []):
            raise fb.InputError(f"{file}: is one of the reports to read; write somewhere else")
    if summary and summary.resolve() == output.resolve():
        raise fb.InputError(f"{summary}: is also the page; give the summary a file of its own")
    if sample:
        history = open_sample(sample, paths)
    elif paths:
        history = open_history(paths, pattern, columns, log_pattern, main_branch)
    else:
        history = fb.sample()
        print(f"No path given, so this is the sample: {history}", file=sys.stderr)
    output.parent.mkdir(parents=True, exist_ok=True)

    from flakebook import report

    if summary:
        summary.parent.mkdir(parents=True, exist_ok=True)
        with summary.open("a", encoding="utf-8") as stream:
            # The blank line ends whatever an earlier command left open.
            stream.write("\n" + report.summary(history))

    with progress("Making the plan") as on_progress:
        page, failures = report.build(history, on_progress)
    output.write_text(page, encoding="utf-8")
    print(output)
    for failure in failures:
        warn(f"a finding could not be made, which is a bug in flakebook. {failure}")
    raise typer.Exit(1 if failures else 0)


def write_notebooks(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")],
    force: Annotated[bool, typer.Option("--force", help="Replace copies that you have changed.")] = False,
    history: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Your reports or stored history. By default, the sample."),
    ] = None,
    run: Annotated[bool, typer.Option("--run", help="Run them too, and save their outputs.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Write only this notebook, such as retries. It may be repeated."),
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
    sample: Sample = None,
) -> None:
    """Write the guides' notebooks, set up to read your history."""
    from flakebook.display import notebooks

    options = {
        "pattern": pattern,
        "columns": column_names(columns),
        "log_pattern": log_pattern,
        "main_branch": main_branch,
    }
    given, code = "".join(f", {name}={value!r}" for name, value in options.items() if value), None
    if history or sample:
        # A history that cannot be read is said once here, and not by every notebook.
        open_either(sample, history, pattern, columns, log_pattern, main_branch)
        paths = [str(Path(path).expanduser().absolute()) for path in history or []]
        code = (
            f"fb.sample({sample!r})"
            if sample
            else f"fb.load({paths if paths[1:] else paths[0]!r}{given}, quiet=True)"
        )
    elif given:
        raise fb.InputError("those options say how to read a history; give it with --history PATH")
    written = notebooks.write_all(folder, overwrite=force, history=code, only=only or ())
    print(*written, sep="\n")
    if run and (failures := _run(written)):
        for failure in failures:
            warn(failure)
        raise typer.Exit(1)


def _run(paths: list[Path]) -> list[str]:
    from flakebook.display import notebooks
    from flakebook.rerun import git

    done, stopped = dict.fromkeys(paths, 0.0), threading.Event()
    with progress("Starting") as on_progress, ThreadPoolExecutor(min(_AT_ONCE, os.cpu_count() or 1)) as pool:

        def run(path: Path) -> str | None:
            def on_cell(share: float) -> None:
                done[path] = share
                on_progress(path.stem, sum(done.values()) / len(done))

            error = notebooks.run_file(path, on_cell)
            if stopped.is_set():
                return None
            on_cell(1)
            print(f"Ran {list(done.values()).count(1)} of {len(done)}: {path.stem}", file=sys.stderr)
            return error and f"{path}: it stopped early. {error}"

        futures = [pool.submit(run, path) for path in paths]
        try:
            return [error for future in futures if (error := future.result())]
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
            # A thread hears no signal, and waits for as long as its kernel lives.
            while wait([future for future in futures if not future.cancelled()], timeout=0.1).not_done:
                git.stop_processes(git.own_processes())


def stand_in(message: str) -> str:
    """All that the analyses and the gate read from a message, without its text. `store.STAND_IN` matches it."""
    if store.STAND_IN.match(message) or not message.strip():
        return message
    message = mask(message)  # an earlier release may have stored it, and the gate compares masked messages
    (way,) = common_ways([message])
    kind = f"{way['type']}: " if "type" in way else ""
    label = f"[text not stored {store.message_digest(message)}: {without_words(message)}]"
    about_a_key = ["(mentions a secret)"] if ABOUT_A_KEY.search(message) else []
    return " ".join([kind + label, way["shape"], *way["values"], *about_a_key])


def collect_reports(
    paths: Annotated[list[str], typer.Argument(help="Reports, folders, archives or globs.")],
    into: Annotated[Path, typer.Option(help="The history's folder. It is created if it does not exist.")],
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    messages: Annotated[
        bool | None,
        typer.Option(
            "--messages/--no-messages",
            help="Whether to store the text of messages. By default it is stored, unless git tracks the history.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Add test reports to a stored history.

    The history is a folder of Parquet files. What is already in it is left alone.
    """
    in_git = messages is None and store.is_in_git(into.expanduser())
    done = collecting.collect(
        paths,
        into,
        pattern=pattern,
        columns=column_names(columns),
        log_pattern=log_pattern,
        stand_in=stand_in if in_git or messages is False else None,
    )
    warn_of(done.problems)
    found = (
        f"{count(len(done.runs), 'run')}, {count(len(done.tests), 'test')}, {count(done.attempts, 'attempt')}"
    )
    added = f"{count(done.added_attempts, 'attempt')} of {count(len(done.added_runs), 'run')}"
    print(
        f"Found {found}. "
        + (f"Added {added} to {into}." if done.added_runs else f"All were already in {into}.")
    )
    if in_git and done.added_runs:
        print("Git tracks this history, so the text of messages was left out. To store it, give --messages.")
    if done.of_no_branch:
        print(
            f"The reports name no branch for {count(len(done.of_no_branch), 'run')}. "
            "A run with no branch counts as a run on main."
        )
