"""`flakebook notebooks`"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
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
    column_names,
    open_either,
    progress,
    warn,
)

_AT_ONCE = 2  # each holds the whole history in memory


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")],
    force: Annotated[bool, typer.Option("--force", help="Replace copies that you have changed.")] = False,
    history: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Your reports or stored history. By default, the sample."),
    ] = None,
    run: Annotated[bool, typer.Option("--run", help="Run them too, and save their outputs.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Just this one, such as retries.")
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
    sample: Sample = None,
) -> None:
    """Write the notebooks out as .ipynb files, pointed at your history."""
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
    from flakebook.rerun import processes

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
                processes.stop(processes.ours())
