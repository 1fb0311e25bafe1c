"""A report that only runs an earlier one's failures again holds retries, and is no job of its own."""

from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from flakebook.history import Problems, table
from flakebook.ingest.parsing.repeats import AGAIN, is_second_pass
from flakebook.ingest.runs.assembly import Added

_WHOSE = ["run", "job", "file"]


@dataclass
class _Pass:
    """The reports of one pass over a suite: its shards, and their retries so far."""

    path: str
    model: object
    ran: set[str]
    failed: set[str]
    rows: pd.Index


def join(rows: pd.DataFrame, files: list[Added], problems: Problems, *, clashing: bool) -> pd.DataFrame:
    """`rows` with each second pass numbered on from its first. `clashing` says whether any key is repeated."""
    jobs = [_plain_job(job) for job in rows["job"].cat.categories]
    homes = _homes(files, set(rows["file"].unique()))
    if not (clashing or homes or jobs != list(rows["job"].cat.categories)):
        return rows
    runs = rows["run"].cat.codes.to_numpy().copy()
    for file, home in homes.items():
        runs[rows["file"] == file] = runs[rows["file"] == home][0]
    part = rows[["file", "test", "started_at", "model", "verdict"]].assign(
        run=runs, job=pd.factorize(np.array(jobs))[0][rows["job"].cat.codes]
    )
    part = part[~np.array([file.whole_history for file in files])[rows["file"]]]
    sources = part.drop_duplicates(_WHOSE)
    several = pd.MultiIndex.from_frame(sources.loc[sources.duplicated(["run", "job"]), ["run", "job"]])
    part = part[pd.MultiIndex.from_frame(part[["run", "job"]]).isin(several)]
    read_from = rows["file"].copy()
    not_run: list[int] = []
    for _, job in part.groupby(["run", "job"], sort=False):
        not_run += _join_job(rows, job, files, problems)
    # Each retry goes after the rows of the report that it has joined.
    moved = (rows["file"] != read_from).to_numpy()
    order = np.lexsort((rows["attempt"] * moved, rows["trial"] * moved, rows["file"]))
    rows = rows.iloc[order].drop(not_run).reset_index(drop=True)
    return rows.assign(**{name: rows[name].cat.remove_unused_categories() for name in ("run", "job")})


def _plain_job(job: str) -> str:
    return AGAIN.sub("", job).strip("/") or str(table.DEFAULTS["job"])


def _homes(files: list[Added], present: set[int]) -> dict[int, int]:
    """For a loose file such as `junit-rerun.xml`, the position of the `junit.xml` beside it."""
    loose = {file.path: position for position, file in enumerate(files) if file.loose and position in present}
    homes = {
        position: loose.get(path.parent / (AGAIN.sub("", path.stem) + path.suffix), position)
        for path, position in loose.items()
    }
    return {position: home for position, home in homes.items() if home != position}


def _join_job(rows: pd.DataFrame, job: pd.DataFrame, files: list[Added], problems: Problems) -> list[int]:
    """Join one job's reports. Gives the rows of tests that a second pass listed only as skipped."""
    reports = [report for _, report in job.groupby("file")]
    if all(report["started_at"].notna().any() for report in reports):
        reports.sort(key=lambda report: (report["started_at"].min(), -report["test"].nunique()))
    else:
        reports.sort(key=lambda report: (_named_so(files[report["file"].iloc[0]]), -report["test"].nunique()))
    passes: list[_Pass] = []
    not_run: list[int] = []
    for report in reports:
        file, model = files[report["file"].iloc[0]], report["model"].cat.codes.iloc[0]
        done = report[report["verdict"] != "skipped"]
        tests, failed = set(done["test"]), set(done.loc[done["verdict"].isin(table.FAILURES), "test"])
        firsts = [
            each
            for each in passes
            if each.model == model
            and is_second_pass(tests, ran=each.ran, failed=each.failed, named_so=_named_so(file))
        ]
        if firsts:
            first = max(firsts, key=lambda each: SequenceMatcher(None, each.path, str(file.path)).ratio())
            _number_on(rows, first.rows, done.index)
            first.failed, first.rows = first.failed - tests | failed, first.rows.append(done.index)
            skipped = report.drop(done.index)
            not_run += list(skipped.index[skipped["test"].isin(rows.loc[first.rows, "test"])])
            problems.append(
                (file.source, "it holds only tests that had just failed, and was read as their retries")
            )
        elif shard := next((each for each in passes if each.model == model and not each.ran & tests), None):
            shard.ran, shard.failed = shard.ran | tests, shard.failed | failed
            shard.rows = shard.rows.append(report.index)
        else:
            if passes and _named_so(file):
                problems.append(
                    (
                        file.source,
                        "its name suggests a re-run, but it holds tests that had not failed, so it was kept apart; "
                        "put each re-run of a whole job in a folder such as attempt-2",
                    )
                )
            passes.append(_Pass(str(file.path), model, tests, failed, report.index))
    return not_run


def _named_so(file: Added) -> bool:
    return bool(AGAIN.search(file.source))


def _number_on(rows: pd.DataFrame, earlier: pd.Index, later: pd.Index) -> None:
    new = rows.loc[later]
    old = rows.loc[earlier]
    old = old[old["test"].isin(new["test"])].sort_values(["trial", "attempt"])
    last = old.drop_duplicates("test", keep="last").set_index("test").loc[new["test"]].set_axis(later)
    # A vote that is taken again has further trials, since no one draw of it is being retried.
    single = (last["trial"] == 1) & (new.groupby("test")["trial"].transform("max") == 1)
    rows.loc[later, "attempt"] = new["attempt"] + last["attempt"].where(single, 0)
    rows.loc[later, "trial"] = new["trial"] + last["trial"].where(~single, 0)
    for name in _WHOSE:
        rows.loc[later, name] = last[name]
    verdicts = new.drop_duplicates("test").set_index("test")["verdict"]
    rows.loc[old.index, "verdict"] = verdicts.loc[old["test"]].set_axis(old.index)
