"""`flakebook report`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import flakebook as fb
from flakebook.cli.common import (
    Columns,
    LogPattern,
    MainBranch,
    Pattern,
    Sample,
    open_history,
    open_sample,
    progress,
    warn,
)


def command(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Reports or folders. With none, the sample.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    summary: Annotated[
        Path | None, typer.Option(help="Also append the opening and the steps to this file, as Markdown.")
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
    sample: Sample = None,
) -> None:
    """Turn a CI history into a plan, with a view of every test, on one self-contained page."""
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
            stream.write("\n" + report.opening.markdown(history))

    with progress("Making the plan") as on_progress:
        page, failures = report.build(history, on_progress)
    output.write_text(page, encoding="utf-8")
    print(output)
    for failure in failures:
        warn(f"a finding could not be made, which is a bug in flakebook. {failure}")
    raise typer.Exit(1 if failures else 0)
