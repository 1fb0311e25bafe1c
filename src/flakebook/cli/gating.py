"""The commands that judge a change against main: `baseline` and `check`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import typer

import flakebook as fb
from flakebook.cli.common import (
    Columns,
    LogPattern,
    MainBranch,
    Pattern,
    column_names,
    warn_of,
)
from flakebook.formatting import count, number, printable_line
from flakebook.gate import comment, main_record, refreshing
from flakebook.gate.baseline_file import digest
from flakebook.gate.checking import retired_here, run_notes
from flakebook.history import guess_main_branch
from flakebook.ingest import loading
from flakebook.ingest.reading import Reading

_SHOWN, _FEW_DRAWS, _MUCH_MORE = 20, 20, 1.5
_EXIT_CODES = {"pass": 0, "regression": 1, "undecided": 3}


class _MainsRuns:
    """Main's history. Of a store, only the runs that a baseline needs are ever in memory."""

    def __init__(self, reading: Reading, main_branch: str | None, previous: fb.Gate | None = None) -> None:
        self._reading, self._given, self._whole = reading, main_branch, None
        outline = reading.outline()
        if outline is None:
            self._whole = loading.history_of(
                loading.read_all(reading, quiet=False, fork=True), main_branch, quiet=False
            )
            warn_of(list(self._whole.problems.itertuples(index=False, name=None)))
            outline = main_record.outline(self._whole)
        self._outline, skeleton = outline, main_record.skeleton_of(outline, main_branch)
        sizes = outline.groupby("branch")["rows"].sum().sort_values(ascending=False, kind="stable")
        skeleton.main_branch = main_branch or guess_main_branch(sizes)
        self._main = refreshing.on_the_same_main(skeleton, previous).main_branch
        self._also = {previous.contents["last_run"]} if previous else set()

    def latest(self, spare: int = 0) -> fb.History:
        """Those for a baseline, with `spare` more, and the earlier baseline's last run."""
        if self._whole is not None:
            return self._whole
        needed = main_record.runs_needed(self._outline, self._main, spare=spare)
        history = self._read(needed | self._also if needed else set(self._outline["run"][-1:]))
        stored = count(self._outline["run"].nunique(), "run")
        print(f"Read {history!r}, from a store of {stored}. {history.assumed}".rstrip(), file=sys.stderr)
        warn_of(list(history.problems.itertuples(index=False, name=None)))
        return history

    def older_baseline(self, chance_red: float | None) -> fb.Gate | None:
        """The baseline as it would have been before those, if there were runs then."""
        older = main_record.before_the_record(self._outline, self._main)
        if older.empty or not (needed := main_record.runs_needed(older, self._main)):
            return None
        history = self._read(needed)
        with suppress(fb.InputError):  # no test gave an answer
            return fb.baseline(history, chance_red)
        return None

    def _read(self, runs: set[str]) -> fb.History:
        if self._whole is not None:
            history = main_record.with_runs(self._whole, runs)
        else:
            batch = self._reading.only(self._outline[self._outline["run"].isin(runs)])
            history = loading.history_of(batch, self._given, quiet=True)
        history.main_branch = self._main
        return history


def baseline(
    paths: Annotated[
        list[str], typer.Argument(help="Main's runs: a stored history, reports, folders, archives or globs.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The file to write. If it exists, the failure rates that it accepts as normal are kept.",
        ),
    ] = Path("flakebook-baseline.json"),
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEST", help="Accept this test's current failure rate as normal. * matches anything."
        ),
    ] = None,
    chance_red: Annotated[
        float | None,
        typer.Option(
            help=(
                "The share of healthy builds that chance may turn red. By default, what the existing file says, "
                "or else 0.01."
            )
        ),
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
) -> None:
    """Write a file of how often each test fails on main.

    `flakebook check` and the runners' plugins judge a change against that file.
    """
    retired = retired_here()
    counts = main_record.suite_gate_counts(Path(paths[0])) if len(paths) == 1 else None
    with _alone_with(output):
        previous = fb.Gate.load(output) if output.exists() else None
        if counts is None:
            reading = Reading(paths, pattern=pattern, columns=column_names(columns), log_pattern=log_pattern)
            main = _MainsRuns(reading, main_branch, previous)
            older = None if previous else main.older_baseline(chance_red)
            history = main.latest()
            gate = fb.baseline(history, chance_red, previous=previous, accept=accept or [], retired=retired)
            named = history.main_branch is not None
            where = (
                f"on {gate.contents['main_branches'][0]}"
                if named
                else "(no report names a branch, so all count as main)"
            )
            source, remarks = (
                f"as of run {gate.contents['last_run']} {where}",
                _on_what_came_before(history, gate, previous, older),
            )
        else:
            about, earlier = (
                refreshing.about_run(Path(paths[0]).name, main_branch),
                refreshing.Earlier(previous, retired),
            )
            gate = refreshing.from_jobs([counts], chance_red, about, earlier, accept or [])
            source, remarks = f"from the counts in {paths[0]}", []
        gate.save(output)
    for line in [*_summary(gate, output, accept or [], source), *remarks]:
        print(printable_line(line))


@contextmanager
def _alone_with(file: Path) -> Iterator[None]:
    """Wait for any other refresh, or the slower one would write over what the faster one accepted."""
    from filelock import FileLock  # slow to import

    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{file.name}.lock")):
        yield


def _on_what_came_before(
    history: fb.History, gate: fb.Gate, previous: fb.Gate | None, older: fb.Gate | None
) -> list[str]:
    if previous is None:
        better = _listed(
            "These tests failed less often in older runs, so check whether they have broken:",
            refreshing.better_before(history, gate, older) if older else gate.tests[:0],
            was="before that it had failed",
        )
        but = ", apart from those listed as worse" * (not refreshing.worse_than_accepted(gate).empty)
        return [f"There was no earlier file, so the present rates are accepted as normal{but}.", *better]
    if refreshing.is_continued(previous, history):
        return []
    return [
        f"This history lacks run {previous.contents['last_run']}, the latest run in the earlier file. "
        "Check that you gave the whole history. All accepted rates have been kept."
    ]


def _summary(gate: fb.Gate, output: Path, accept: list[str], source: str) -> list[str]:
    tests = gate.tests
    lines = [f"Wrote {output}: {count(tests['test'].nunique(), 'test')}, {source}."]
    if (drawn := tests["now"].str.rpartition(" ")[2].astype(int).median()) < _FEW_DRAWS:
        lines.append(
            f"A typical test has only {count(drawn, 'result')} on record, "
            "so judging a change will take more calls and catch fewer regressions. "
            "Aim for 30 runs on main."
        )
    of_pytest = [line for line in gate.contents["tests"].values() if "runner" not in line]
    if unwatched := sum("now" in line.get("unwatched", ()) for line in of_pytest):
        lines.append(
            f"The records of {count(unwatched, 'test')} come from reports that may hide retries, such as pytest's "
            "--reruns. The gate allows for that where it sees a sign of them. Run main with --flakebook-watch "
            "or the gate to record every draw."
        )
    taken = tests[tests["test"].isin(refreshing.tests_named(accept, gate.contents["tests"]))]
    lines += _listed("Accepted:", taken)
    lines += _listed(
        "These tests now fail more often than was accepted as normal. "
        "Main stays red until you fix them or name them with --accept:",
        worse := refreshing.worse_than_accepted(gate),
    )
    doubted = [gate.entry(row["test"], row["job"]).get("unwatched") for row in worse.to_dict("records")]
    if ["accepted"] in doubted:
        lines.append(
            "Some of those were accepted from reports that may hide retries. If yours did, the test may be no worse."
        )
    accepted, now = refreshing.failures_a_run(gate)
    if now >= max(_MUCH_MORE * accepted, accepted + 1):
        lines.append(
            f"The suite is worse as a whole: about {number(now)} tests fail their first try in each run, where "
            f"{number(accepted)} were accepted as normal. Fix the cause, or accept the new rates with --accept '*'."
        )
    return lines


def _listed(heading: str, tests: pd.DataFrame, was: str = "when accepted it had failed") -> list[str]:
    lines = [
        f"  {row['test']}{'' if pd.isna(row['job']) else ' in ' + row['job']}: has failed {row['now']} tries"
        + (
            ""
            if row["accepted"] == row["now"]
            else "; nothing has been accepted for it"
            if row["accepted"] == "new"
            else f"; {was} {row['accepted']}"
        )
        for row in tests.head(_SHOWN).to_dict("records")
    ]
    return [heading, *lines, *[f"  and {len(tests) - _SHOWN} more"] * (len(tests) > _SHOWN)] if lines else []


def check(
    head: Annotated[list[str], typer.Argument(help="The reports of the run to judge, and of any reruns.")],
    baseline: Annotated[Path | None, typer.Option(help="The file that `flakebook baseline` wrote.")] = None,
    history: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Main's history, to use if you have no baseline file."),
    ] = None,
    on: Annotated[
        Literal["main", "change"] | None,
        typer.Option(
            help="Whether the run is of main or of a change. By default it is of a change, unless its reports say main."
        ),
    ] = None,
    subset: Annotated[
        bool, typer.Option("--subset", help="Only some of the tests were meant to run.")
    ] = False,
    chance_red: Annotated[
        float | None,
        typer.Option(help="With --history, the share of healthy builds that chance may turn red."),
    ] = None,
    pattern: Pattern = None,
    columns: Columns = None,
    log_pattern: LogPattern = None,
    main_branch: MainBranch = None,
) -> None:
    """Say from a run's reports whether a change broke anything.

    It prints Markdown. Exit codes: 0 pass, 1 regression, 2 bad input, 3 undecided.
    """
    run = fb.load(head, columns=column_names(columns), log_pattern=log_pattern, quiet=True, fork=True)
    print(f"Judging {run}.", file=sys.stderr)
    warn_of(list(run.problems.itertuples(index=False, name=None)))
    gate = fb.Gate.load(baseline) if baseline else _baseline_used_by(run)
    if gate and chance_red not in (None, gate.contents.get("chance_red")):
        raise fb.InputError(
            f"--chance-red is {chance_red}, but the baseline was made with {gate.contents.get('chance_red')}; "
            "give it to `flakebook baseline` instead"
        )
    if not (gate or history):
        raise fb.InputError("give --baseline FILE, or --history PATH to make a baseline from main's runs")
    main: fb.Gate | fb.History
    if gate:
        main = gate
    else:
        reading = Reading(
            history or [], pattern=pattern, columns=column_names(columns), log_pattern=log_pattern
        )
        main = _MainsRuns(reading, main_branch).latest(spare=run.rows["run"].nunique())
    result = fb.check(run, main, chance_red, main=None if on is None else on == "main", subset=subset)
    print(comment.markdown(result), end="")
    raise typer.Exit(_EXIT_CODES[result.verdict])


def _baseline_used_by(run: fb.History) -> fb.Gate | None:
    """The file that the tests were drawn against, if it is still there and has not changed."""
    for note in run_notes(run):
        with suppress(fb.InputError, OSError, ValueError):
            gate = fb.Gate.load(note.file) if Path(note.file).is_file() else None
            if gate and digest(gate.contents) == note.baseline:
                return gate
    return None
