"""The commands that print an answer about a history: `rank`, `diff` and `cost`."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Annotated, Literal

import pandas as pd
import typer

import flakebook as fb
from flakebook import formatting
from flakebook.analysis import costs, ranking_rows, shifting
from flakebook.analysis.changes import MIN_RUNS
from flakebook.analysis.differences import MARGIN
from flakebook.analysis.ranking import why_none_flake
from flakebook.analysis.trials import first_attempts
from flakebook.cli.common import Columns, LogPattern, MainBranch, Pattern, Sample, open_either, open_history
from flakebook.display import spending

_RANK_HEADINGS = (
    "Test",
    "Status",
    "Flake rate\n(95% interval)",
    "Runs counted",
    "Red builds\nper 100 runs",
    "Failed attempts\nper 100 runs",
    "Minutes lost\nper 100 runs",
)
_RANK_LEGEND = (
    "The test that turns the most builds red comes first. Each figure per 100 runs is worked out as if the test had "
    f"passed {MIN_RUNS} more runs, so that a test with few runs does not top the list. For exact counts of red builds, "
    "use flakebook report."
)
_ROWS_FOR_PEOPLE, _MONEY = 25, "wasted_usd_per_100_runs"

_DIFF_EXIT_CODES = {"better": 0, "same": 0, "worse": 1, "undecided": 3}


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


def rank(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Reports, folders, archives or a stored history.")
    ] = None,
    form: Annotated[
        Format, typer.Option("--format", help="How to print the list. csv and json include every test.")
    ] = Format.TABLE,
    limit: Annotated[int | None, typer.Option(min=1, help="List at most this many tests.")] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
    sample: Sample = None,
    by_job: Annotated[bool, typer.Option("--by-job", help="Give each test a row for each job.")] = False,
) -> None:
    """List the tests that turn the most builds red, worst first."""
    history = open_either(sample, paths, pattern, columns, log_pattern, main_branch)
    ranked = fb.rank(history, by_job=by_job or ("auto" if form in (Format.TABLE, Format.MARKDOWN) else False))
    if form is Format.CSV:
        print(formatting.csv_text(ranked.iloc[:limit]), end="")
        return
    if form is Format.JSON:
        print(formatting.json_text(ranked.iloc[:limit]))
        return

    notable = ranked[(ranked["failures"] > 0) | ranked["status"].isin(["healed", "skipped"])]
    shown = notable.head(limit or _ROWS_FOR_PEOPLE)
    if shown.empty:
        print(f"No test has a failure to rank. {why_none_flake(history)}")
    elif form is Format.MARKDOWN:
        headings = [heading.replace("\n", " ") for heading in _headings(shown)]
        print(formatting.markdown_table(headings, _cells(shown, formatting.code_span)))
    else:
        _print_table(shown)
        print()
    notes = [] if shown.empty else [_RANK_LEGEND]
    if len(rest := notable.iloc[len(shown) :]):
        broken = f", {n:,} of them broken" if (n := (rest["status"] == "broken").sum()) else ""
        notes.append(f"Raise --limit to see {formatting.count(len(rest), 'more test')}{broken}.")
    if left_out := first_attempts(history)["in_incident"].sum():
        attempts = formatting.count(left_out, "failed first attempt")
        notes.append(
            f"In the whole history, the rates leave out {attempts} in incidents, when many tests failed at once."
        )
    if notes:
        print(*notes, sep="\n")
    for warning in _warnings(history, formatting.code_span if form is Format.MARKDOWN else _one_line):
        print(f"\n{warning}")


def _warnings(history: fb.History, name: Callable[[str], str]) -> Iterator[str]:
    """What no row of the table shows: tests that are skipped, and tests that rose together."""
    for reason, rows in ranking_rows.skipped(history).sort_values("skips").groupby("reason", dropna=False):
        tests, last = formatting.count(rows["test"].nunique(), "test"), rows["last_run"].iloc[-1]
        since = "in every run" if pd.isna(last) else f"since run {name(last)}"
        why = "The usual cause is an API key missing in CI." if pd.isna(reason) else f"Reason: {name(reason)}"
        yield f"Skipped {since}: {tests}. {why}"
    for shift in fb.shifts(history).query("ongoing").to_dict("records"):
        before, after = (formatting.percent(shift[side]) for side in ("before", "after"))
        model = (
            f", when the model changed to {name(shift['new_model'])}" if pd.notna(shift["new_model"]) else ""
        )
        tests = formatting.count(shifting.members(history, shift)["test"].nunique(), "test")
        tests += f" in {len(shift['jobs'])} jobs" if len(shift["jobs"]) > 1 else ""
        when = "on" if shifting.has_exact_date(shift) else "around"
        on = f" {when} {formatting.day(shift['started_at'])}," if pd.notna(shift["started_at"]) else ""
        yield (
            f"{tests} together went from failing {before} of first attempts to {after}{on} "
            f"in run {name(shift['run'])}{model}."
        )


def _one_line(text: str) -> str:
    return " ".join(formatting.printable(text, 300).split())


def _headings(ranked: pd.DataFrame) -> tuple[str, ...]:
    return (*_RANK_HEADINGS, "Money lost\nper 100 runs") if ranked[_MONEY].notna().any() else _RANK_HEADINGS


def _cells(ranked: pd.DataFrame, name: Callable[[str], str]) -> Iterator[list[str]]:
    priced = ranked[_MONEY].notna().any()
    for row in ranked.to_dict("records"):
        status = row["status"].replace("too_few_runs", "too new to judge")
        if row["quarantined"]:
            status += " (quarantined)"
        if pd.notna(row["shift_run"]):
            status += " (got worse with other tests)"
        on = f" on {formatting.day(row['changed_at'])}" if pd.notna(row["changed_at"]) else ""
        at = f" at {name(row['changed_commit'][:8])}" if pd.notna(row["changed_commit"]) else ""
        if on or at:
            status += f", rate changed{on}{at}"
        rate, low, high = (formatting.percent(row[key]) for key in ("fail_rate", "fail_low", "fail_high"))
        window = row["window"]
        if pd.notna(row["since_at"]):
            window = f"main since {formatting.day(row['since_at'])}"
        elif pd.notna(row["since_run"]):
            window = f"main since run {name(row['since_run'])}"
        costs = [row[f"{cost}_per_100_runs"] for cost in ("reds", "wasted_attempts", "wasted_minutes")]
        figures = ["–" if pd.isna(cost) else f"{cost:,.1f}" for cost in costs]
        figures += [formatting.money(row[_MONEY])] if priced else []
        yield [name(row["label"]), status, f"{rate} ({low}–{high})", window, *figures]


def _print_table(ranked: pd.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 5000  # in a log or a pipe, each test keeps to one line
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, heading in enumerate(_headings(ranked)):
        if place > 3:  # on a screen, a figure's heading wraps, to leave room for the test's name
            table.add_column(
                heading, justify="right", overflow="fold", max_width=9 if console.is_terminal else None
            )
        else:
            table.add_column(heading, overflow="fold")
    for cells in _cells(ranked, _one_line):
        table.add_row(*cells)
    console.print(table)


def diff(
    before: Annotated[
        str,
        typer.Argument(
            help="The reports from before the change. With --by, the name of the old model, branch, job, commit or run."
        ),
    ],
    after: Annotated[str, typer.Argument(help="The same, from after the change.")],
    by: Annotated[
        Literal["model", "branch", "job", "commit", "run"] | None,
        typer.Option(help="What the two names are, when both sides come from --history."),
    ] = None,
    history: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="One history that holds both sides. It needs --by."),
    ] = None,
    margin: Annotated[
        float,
        typer.Option(
            help="The smallest change that matters. 0.05 is 5 points of pass rate, or 5% of the range of scores."
        ),
    ] = MARGIN,
    scores: Annotated[
        bool, typer.Option(help="Compare a test's scores if it has any, and not just whether it passed.")
    ] = True,
    better: Annotated[
        Literal["higher", "lower"] | None,
        typer.Option(
            help="Whether a higher or a lower score is better. By default it is worked out from which scores pass."
        ),
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
) -> None:
    """Say whether a new prompt or model is worse than the old one.

    It prints Markdown. Exit codes: 0 better or the same, 1 worse, 2 bad input, 3 undecided.
    """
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
    result = fb.diff(old, new, margin=margin, scores=scores, better=better)
    print(differences.markdown(result), end="")
    raise typer.Exit(_DIFF_EXIT_CODES[result.verdict])


def cost(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Reports, folders, archives or a stored history.")
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL=IN,OUT",
            help="Your price for a model, in US dollars per million input and output tokens.",
        ),
    ] = None,
    by_job: Annotated[bool, typer.Option("--by-job", help="Give each test a row for each job.")] = False,
    form: Annotated[
        Literal["markdown", "csv"],
        typer.Option("--format", help="How to print the list. csv includes every test."),
    ] = "markdown",
    limit: Annotated[int, typer.Option(min=1, help="List at most this many tests, in Markdown.")] = 25,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    sample: Sample = None,
) -> None:
    """Say what each test's model calls cost.

    It also says how much was spent on retries, on tests that never fail and on tests that never pass.
    """
    history = open_either(sample, paths, pattern, columns, log_pattern, None)
    prices = costs.prices_from(price or [])
    if form == "csv":
        print(formatting.csv_text(fb.spend(history, by_job=by_job, prices=prices)), end="")
    else:
        print(spending.markdown(history, by_job=by_job, prices=prices, limit=limit), end="")
