"""`flakebook bisect`"""

from typing import Annotated

import typer

from flakebook.cli.common import Columns, LogPattern, MainBranch, Pattern, open_history, warn
from flakebook.errors import InputError
from flakebook.formatting import count, printable

_EXIT_CODES = {"found": 0, "no_change": 1, "undecided": 3}


def command(
    good: Annotated[str, typer.Argument(help="A commit from before the failures rose.")],
    bad: Annotated[str, typer.Argument(help="A later commit, on which the test fails more often.")],
    command: Annotated[list[str], typer.Argument(help="After --, a command that runs the test once.")],
    history: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A CI history, whose counts save runs.")
    ] = None,
    test: Annotated[str | None, typer.Option(metavar="ID", help="The test's id in that history.")] = None,
    max_runs: Annotated[int, typer.Option(help="The most runs to make, counting earlier ones.")] = 400,
    confidence: Annotated[float, typer.Option(help="How sure to be before stopping.")] = 0.95,
    restart: Annotated[bool, typer.Option("--restart", help="Discard this search's earlier runs.")] = False,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
) -> None:
    """Find the commit that made a flaky test fail more often.

    Exits with 0 if it names one, 1 if no commit changed the rate, and 3 if undecided.
    """
    from flakebook.rerun.bisecting import commits, counts, outages, running, verdict
    from flakebook.rerun.bisecting.record import Record
    from flakebook.rerun.git import Repository

    if bool(history) != bool(test):
        raise InputError("--history and --test go together")
    if not 0.5 <= confidence < 1:
        raise InputError(f"--confidence {confidence}: give at least 0.5 and less than 1, such as 0.95")
    if max_runs < 1:
        raise InputError(f"--max-runs {max_runs}: give at least 1")
    repository = Repository()
    line = commits.between(repository, good=good, bad=bad)
    before = after = None
    if history and test:
        loaded = open_history(history, pattern, columns, log_pattern, main_branch)
        before, after = counts.before_and_after(loaded, test, repository, good=line[0], bad=line[-1])
        for (failures, trials), where in ((before, f"up to {good}"), (after, f"from {bad} on")):
            known = f"{failures} of {count(trials, 'trial')} failed" if trials else "no trials on commits"
            warn(f"in the history, {known} {where}")
    if repository.has_uncommitted_changes():
        warn("your uncommitted changes to tracked files are left alone, and are not tested")
    record = Record(repository, line, command, restart=restart)
    if not record.confirmed and outages.streak(record) >= outages.LONG_STREAK:
        record.drop_unconfirmed()  # nothing in them says that the command can pass
    resuming = f", going on from {count(len(record.runs), 'earlier run')} (--restart discards them)"
    warn(f"searching {count(len(line) - 1, 'commit')}{resuming if record.runs else ''}")
    try:
        result = running.search(
            repository,
            record,
            command,
            confidence=confidence,
            max_runs=max_runs,
            good=before,
            bad=after,
            progress=warn,
        )
    except running.Outage as error:
        print(printable("\n".join(verdict.outage(str(error)))))
        raise typer.Exit(_EXIT_CODES["undecided"]) from None
    except KeyboardInterrupt:
        warn(f"stopped after {count(len(record.runs), 'run')}; the same command goes on from here")
        raise typer.Exit(130) from None
    print(printable("\n".join(verdict.explain(repository, record, result, command, max_runs=max_runs))))
    raise typer.Exit(_EXIT_CODES[result.status])
