"""`flakebook compare`"""

import re
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from flakebook.cli.common import warn
from flakebook.errors import InputError
from flakebook.formatting import count

if TYPE_CHECKING:
    from flakebook.rerun.comparing.comparison import Comparison

_EXIT_CODES = {"no regression": 0, "regression": 1, "undecided": 3}


def command(
    words: Annotated[list[str] | None, typer.Argument(metavar="[BASE HEAD -- COMMAND...]")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="FAILURES/RUNS", help="Counts on the old commit.")
    ] = None,
    head: Annotated[
        str | None, typer.Option(metavar="FAILURES/RUNS", help="Counts on the new commit.")
    ] = None,
    margin: Annotated[float, typer.Option(help="The rise in the failure rate to rule out.")] = 0.15,
    risk: Annotated[float, typer.Option(help="The chance allowed for each wrong verdict.")] = 0.05,
    max_runs: Annotated[int, typer.Option(help="The most runs to make, on both commits together.")] = 300,
) -> None:
    """Flake or regression? Judge counts, or run a command on two commits by turns until it is clear.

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
    raise typer.Exit(_EXIT_CODES[found.verdict])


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
    from flakebook.display.plaintext import code_span
    from flakebook.rerun import git
    from flakebook.rerun.comparing import reruns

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
    try:
        with closing(reruns.pairs(repository, base=base, head=head, command=words[2:], most=most)) as pairs:
            for pair in pairs:
                dropped += pair is None
                found = found.after(*pair) if pair else found
                warn(f"so far {found.options}" if pair else "a commit could not run, so the pair is dropped")
                ran, passes = (ran + 1, passes + pair.count(False)) if pair else (ran, passes)
                # Failing alike on both commits is no clearance: go on, until it passes or is given up.
                if found.verdict != "undecided" and passes:
                    break
    except KeyboardInterrupt:
        warn("interrupted")
    except reruns.CannotRun as error:
        if not found.head[1]:
            raise
        warn(str(error))
    if ran and not passes and found.verdict != "undecided":
        raise InputError(f"the command never passed on either commit, in {count(ran, 'run')} of each")
    _refuse_if_never_passed(found)
    print(found.markdown(commits))
    if dropped:
        print(f"\nDropped {count(dropped, 'pair')} in which the command could not run.")
    if found.verdict == "undecided":
        print(f"\nTo carry on, run the command again with `{found.options}` before the `--`.")
    return found
