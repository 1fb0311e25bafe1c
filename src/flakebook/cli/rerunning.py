"""The commands that run the user's tests again: `compare` and `bisect`."""

import re
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from flakebook.cli.common import Columns, LogPattern, MainBranch, Pattern, open_history, warn
from flakebook.errors import InputError
from flakebook.formatting import code_span, count, printable

if TYPE_CHECKING:
    from flakebook.rerun.comparing.comparison import Comparison


_COMPARE_EXIT_CODES = {"no regression": 0, "regression": 1, "undecided": 3}

_BISECT_EXIT_CODES = {"found": 0, "no_change": 1, "undecided": 3}


def compare(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BASE HEAD -- COMMAND...]",
            help="The old commit, the new commit, and a command that runs the test once.",
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="FAILURES/RUNS", help="Results that you already have on the old commit, such as 1/20."
        ),
    ] = None,
    head: Annotated[
        str | None, typer.Option(metavar="FAILURES/RUNS", help="The same for the new commit.")
    ] = None,
    margin: Annotated[
        float,
        typer.Option(
            help="The smallest rise in the failure rate that matters. 0.15 is 15 percentage points."
        ),
    ] = 0.15,
    risk: Annotated[
        float, typer.Option(help="The highest chance of a false alarm, and also of missing such a rise.")
    ] = 0.05,
    max_runs: Annotated[int, typer.Option(help="The most runs to make, on both commits together.")] = 300,
) -> None:
    """Say whether one commit fails a test more often than another.

    Give it counts of failures, or a command. It runs the command on each commit in turn until the answer is clear.

    Exit codes: 0 no regression, 1 regression, 2 bad input, 3 undecided.
    """
    from flakebook.rerun.comparing.comparison import Comparison

    if (base is None) != (head is None) or (len(words) < 3 if words else base is None):
        raise InputError("give both counts, as in --base 1/20 --head 8/20, or BASE HEAD -- COMMAND...")
    if not 0.0001 <= margin < 1:
        raise InputError(f"--margin {margin:g}: give a share from 0.0001 to below 1, such as 0.15")
    if not 0 < risk < 0.5:
        raise InputError(f"--risk {risk:g}: give a chance above 0 and below 0.5, such as 0.05")
    if max_runs < 2:
        raise InputError(f"--max-runs {max_runs}: one run of each commit already makes 2")
    found = Comparison(_counts("--base", base), _counts("--head", head), margin, risk)
    if words:
        found = _rerun(found, words, max_runs)
    else:
        _refuse_if_never_passed(found)
        print(found.markdown())
    raise typer.Exit(_COMPARE_EXIT_CODES[found.verdict])


def _counts(option: str, text: str | None) -> tuple[int, int]:
    if text is None:
        return 0, 0
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"{option} {text}: write it as failures/runs, such as 1/20")
    return int(match[1]), int(match[2])


def _refuse_if_never_passed(found: "Comparison") -> None:
    if found.verdict == "no regression" and all(
        failures == runs for failures, runs in (found.base, found.head)
    ):
        raise InputError(
            f"the command never passed on either commit ({found.options}), so nothing was compared"
        )


def _rerun(found: "Comparison", words: list[str], max_runs: int) -> "Comparison":
    from flakebook.rerun import git
    from flakebook.rerun.comparing import comparison

    repository = git.Repository()
    base, head = map(repository.commit, words[:2])
    commits = repository.describe(base), repository.describe(head)
    if repository.has_uncommitted_changes():
        warn("uncommitted changes are not tested")
    if repository.tree(base) == repository.tree(head):
        print(
            f"**No regression.** {' and '.join(map(code_span, commits))} have identical trees. Nothing was run."
        )
        raise typer.Exit(0)
    most = max_runs // 2 if found.verdict == "undecided" else 0
    dropped = ran = passes = 0
    unanswered: list[str] = []

    def on_drop(commit: str, line: str) -> None:
        unanswered.append(commit)
        warn(line)

    try:
        with closing(
            comparison.rerun_pairs(
                repository, base=base, head=head, command=words[2:], most=most, on_drop=on_drop
            )
        ) as pairs:
            for pair in pairs:
                dropped += pair is None
                found = found.after(*pair) if pair else found
                warn(
                    f"so far {found.options}"
                    if pair
                    else "the command could not run on one commit, so this pair of runs is not counted"
                )
                ran, passes = (ran + 1, passes + pair.count(False)) if pair else (ran, passes)
                # Failing alike on both commits is no clearance: go on, until it passes or is given up.
                if found.verdict != "undecided" and passes:
                    break
    except KeyboardInterrupt:
        warn("interrupted")
    except git.NoAnswer as error:
        print(f"**Undecided.** Could not tell, because {error}. Those runs were not counted.")
        print(f"\nTo carry on, run the command again with `{found.options}` before the `--`.")
        raise typer.Exit(_COMPARE_EXIT_CODES["undecided"]) from None
    except comparison.CannotRun as error:
        if not found.head[1]:
            raise
        warn(str(error))
    if ran and not passes and found.verdict != "undecided":
        raise InputError(f"the command never passed on either commit, in {count(ran, 'run')} of each")
    _refuse_if_never_passed(found)
    on_base, on_head = unanswered.count(base), unanswered.count(head)
    if found.verdict == "no regression" and comparison.is_lopsided(base=on_base, head=on_head):
        print(
            f"**Undecided.** Could not tell, because a provider's error stopped {on_head:,} runs on head, and only "
            f"{on_base:,} on base. The change may cause those errors, as a shorter timeout would."
        )
        raise typer.Exit(_COMPARE_EXIT_CODES["undecided"])
    print(found.markdown(commits))
    if dropped:
        print(f"\nDropped {count(dropped, 'pair')} in which the command could not run.")
    if unanswered:
        print(
            f"\nRuns dropped for a provider's error, and tried again: {on_base:,} on base, and {on_head:,} on head."
        )
    if found.verdict == "undecided":
        print(f"\nTo carry on, run the command again with `{found.options}` before the `--`.")
    return found


def bisect(
    good: Annotated[str, typer.Argument(help="A commit from before the failures rose.")],
    bad: Annotated[str, typer.Argument(help="A later commit, on which the test fails more often.")],
    command: Annotated[list[str], typer.Argument(help="After --, a command that runs the test once.")],
    history: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A CI history of the test. With it, the search needs fewer runs."),
    ] = None,
    test: Annotated[str | None, typer.Option(metavar="ID", help="The test's id in that history.")] = None,
    max_runs: Annotated[int, typer.Option(help="The most runs to make, counting earlier ones.")] = 400,
    confidence: Annotated[
        float, typer.Option(help="How likely the answer must be before the search stops.")
    ] = 0.95,
    restart: Annotated[bool, typer.Option("--restart", help="Discard this search's earlier runs.")] = False,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
) -> None:
    """Find the commit that made a flaky test fail more often.

    Exit codes: 0 it found the commit, 1 no commit changed the rate, 2 bad input, 3 undecided.
    """
    from flakebook.rerun import bisecting
    from flakebook.rerun.git import NoAnswer, Repository

    if bool(history) != bool(test):
        raise InputError("--history and --test go together")
    if not 0.5 <= confidence < 1:
        raise InputError(f"--confidence {confidence}: give at least 0.5 and less than 1, such as 0.95")
    if max_runs < 1:
        raise InputError(f"--max-runs {max_runs}: give at least 1")
    repository = Repository()
    line = bisecting.commits_between(repository, good=good, bad=bad)
    before = after = None
    if history and test:
        loaded = open_history(history, pattern, columns, log_pattern, main_branch)
        before, after = bisecting.before_and_after(loaded, test, repository, good=line[0], bad=line[-1])
        for (failures, trials), where in ((before, f"up to {good}"), (after, f"from {bad} on")):
            known = (
                f"{failures} of {count(trials, 'trial')} failed"
                if trials
                else "the test has no results on commits"
            )
            warn(f"in the history, {known} {where}")
    if repository.has_uncommitted_changes():
        warn("your uncommitted changes to tracked files are left alone, and are not tested")
    record = bisecting.Record(repository, line, command, restart=restart)
    if not record.confirmed and bisecting.failure_streak(record) >= bisecting.LONG_STREAK:
        record.drop_unconfirmed()  # nothing in them says that the command can pass
    resuming = f", going on from {count(len(record.runs), 'earlier run')} (--restart discards them)"
    warn(f"searching {count(len(line) - 1, 'commit')}{resuming if record.runs else ''}")
    try:
        result = bisecting.run_search(
            repository,
            record,
            command,
            confidence=confidence,
            max_runs=max_runs,
            good=before,
            bad=after,
            progress=warn,
        )
    except bisecting.Outage as error:
        print(printable("\n".join(bisecting.explain_outage(str(error)))))
        raise typer.Exit(_BISECT_EXIT_CODES["undecided"]) from None
    except NoAnswer as error:
        print("\n".join(bisecting.explain_no_answer(str(error))))
        raise typer.Exit(_BISECT_EXIT_CODES["undecided"]) from None
    except KeyboardInterrupt:
        warn(f"stopped after {count(len(record.runs), 'run')}; the same command goes on from here")
        raise typer.Exit(130) from None
    print(printable("\n".join(bisecting.explain(repository, record, result, command, max_runs=max_runs))))
    raise typer.Exit(_BISECT_EXIT_CODES[result.status])
