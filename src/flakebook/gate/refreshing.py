"""Makes the baseline from main's recent runs, carrying over the rates that were accepted.

The share of builds that may be red by chance is divided among the tests, and each test gets boundaries that keep it
within its part. The tests' boundaries get 60% of that share, runs of 30 straight failures 15%, and the suite's early
failures 25%. The flakiest tests would overspend the 15%, so they are not judged on a change.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import cache
from itertools import compress
from pathlib import PurePath
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from flakebook import releases
from flakebook.analysis.runners import runners_by_test
from flakebook.analysis.runs import on_main, runs
from flakebook.errors import InputError
from flakebook.formatting import count
from flakebook.gate import boundaries, main_record
from flakebook.gate.baseline import Gate, name_of
from flakebook.gate.baseline_file import (
    ENDPOINT,
    NEW,
    SIDES,
    THOROUGH_DRAWS,
    VERSION,
    Contents,
    Entry,
    Record,
    common_ways,
    record_of,
)
from flakebook.gate.settings import is_named
from flakebook.history import USUAL_MAIN_BRANCHES, History, store
from flakebook.ingest.loading import hidden_retries, unread_reports
from flakebook.ingest.parsing.masking import mask
from flakebook.ingest.parsing.pytest_ids import identify

CHANCE_RED = 0.01
# How `chance_red` is spent.
_ON_TESTS, _ON_NEVER_PASSING, _ON_SUITE = 0.6, 0.15, 0.25
_ENDPOINT_RUNS = 25  # enough to take in a nightly job
_FRESH = timedelta(days=14)
_LIVE_RUNS, _JOBS_DIFFER, _MANY_SPELLS, _LEAST_EXTRA_CALLS = 5, 0.05, 3, 2 * boundaries.MAX_CALLS


class Earlier(NamedTuple):
    """What a refresh must not forget.

    Attributes:
        gate: The baseline that is being replaced.
        retired: Patterns for the tests that may be forgotten.
        continued: The history holds that baseline's last run, so a test that it lacks has really stopped running.
    """

    gate: Gate | None = None
    retired: Sequence[str] = ()
    continued: bool = False

    def lines_lacking(self, job: str | None, present: Collection[str]) -> dict[str, Entry]:
        """The accepted rates of the tests that the history lacks. One that comes back is judged against its own."""
        lines = (
            (self.gate.contents if job is None else self.gate.contents["jobs"][job])["tests"]
            if self.gate
            else {}
        )
        kept = {}
        for test, line in lines.items():
            worth_keeping = (
                "accepted_at" in line or line.get("calls_model") or record_of(line["accepted"])[1] > 1
            )
            if test not in present and worth_keeping and not is_named(test, self.retired):
                stale = (
                    ()
                    if line["now"] == line["accepted"]
                    else ("failing", "passed_last", "worse", "estimated")
                )
                kept[test] = {name: said for name, said in line.items() if name not in stale} | {
                    "now": line["accepted"]
                }
                if self.continued and not self.still_expects(test):
                    kept[test]["gone"] = True
        return kept

    def line(self, test: str, job: str | None) -> Entry:
        """What a test answers to. Where its jobs differ, their shared rate says nothing about a job that is new."""
        if self.gate is None:
            return {"accepted": NEW}
        apart = [name for name, own in self.gate.contents["jobs"].items() if test in own["tests"]]
        return {"accepted": NEW} if apart and job not in (None, *apart) else self.gate.entry(test, job)

    def still_expects(self, test: str) -> bool:
        """A model test that main has stopped running is missed until someone retires it."""
        line = self.gate.entry(test) if self.gate else {}
        return bool(line.get("calls_model") and not line.get("gone") and not is_named(test, self.retired))


def required_jobs(contents: Contents, retired: Sequence[str]) -> set[str]:
    """The jobs that must report in every run."""
    return {
        name
        for name, job in contents["jobs"].items()
        if not (job.get("occasional") or _is_retired_job(name, retired))
    }


def _is_retired_job(name: str, retired: Sequence[str]) -> bool:
    return any(each.startswith("job:") and _pattern(each).fullmatch(f"job:{name}") for each in retired)


def _pattern(name: str) -> re.Pattern[str]:
    """Only * is special."""
    return re.compile(".*".join(map(re.escape, name.split("*"))), re.DOTALL)


def _with_todays_ids(gate: Gate, present: set[str]) -> Gate:
    """An earlier release masked less of an id, and the accepted rate must follow the test."""

    def masked(part: Contents) -> Contents:
        lines = part["tests"].items()
        return part | {"tests": {t if t in present else mask(t, keep_distinct=True): own for t, own in lines}}

    return Gate(
        masked(gate.contents) | {"jobs": {name: masked(job) for name, job in gate.contents["jobs"].items()}}
    )


class _Seen(NamedTuple):
    """A test's row of `main_record.Records`."""

    usual: Record
    now: Record
    worse: bool
    spells: int
    shared: bool
    habits: main_record.Habits | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it calls no model and is not flaky, so that one run settles it."""
        return bool(self.habits and self.habits.calls_model is False and not self.habits.flaky)


def baseline(
    history: History,
    chance_red: float | None = None,
    *,
    previous: Gate | None = None,
    accept: Iterable[str] = (),
    retired: Iterable[str] = (),
) -> Gate:
    """Work out, from main's last 100 runs, how many failures would show that each test has got worse.

    Args:
        history: Only its runs on main are used, without provider errors.
        chance_red: The share of builds that may be red by chance, for the whole suite and all its jobs. By default
            it is that of `previous`, or else 0.01.
        previous: The gate that this one replaces. Its accepted rates carry over, so that a regression stays one
            however long it lasts.
        accept: Tests whose present rate is to become the accepted one: ids, or patterns with `*`.
        retired: Tests that were deleted or switched off on purpose, as in `flakebook.toml`. Any other test of
            `previous` keeps its accepted rate, even if the history lacks it.

    Returns:
        The baseline. Write it to a file with `save`.

    Raises:
        InputError: The history is damaged, has no run on the main branch of `previous`, or has no test that gave an
            answer on main. Or there is no such test to accept.
    """
    for source, problem in history.problems.itertuples(index=False):
        if problem.startswith("skipped") and PurePath(source).match(store.PARTS):
            raise InputError(
                f"{source}: {problem.removeprefix('skipped: ')}. A baseline needs the whole history"
            )
    continued = is_continued(previous, history)
    unread = next(unread_reports(history), None)
    history = main_record.as_needed(on_the_same_main(history, previous))
    jobs = list(main_record.on_main_lately(history))
    fields = about(history)
    if unread and previous and not continued and fields["stale_after"] <= previous.contents["stale_after"]:
        raise InputError(
            f"{unread} could not be read, and the history has neither the earlier baseline's last run "
            "nor a later day's; restore that report, or remove it if it is lost"
        )
    suspected = previous and previous.contents.get("retries_suspected")
    if suspected or hidden_retries(history.rows, history.test_runners):
        fields["retries_suspected"] = True
    if previous and history.main_branch is None:
        fields["main_branches"] = previous.contents["main_branches"]
    previous = previous and _with_todays_ids(previous, set(history.rows["test"].unique()))
    earlier = Earlier(previous, list(retired), continued)
    names = [accept] if isinstance(accept, str) else accept
    return from_jobs(jobs, chance_red, fields, earlier, names, runners_by_test(history))


def is_continued(previous: Gate | None, history: History) -> bool:
    """Whether the history holds the last run that this baseline knew."""
    return bool(previous and previous.contents["last_run"] in history.rows["run"].cat.categories)


def on_the_same_main(history: History, previous: Gate | None) -> History:
    """A guess at the main branch gives way to the earlier baseline's, or a pull request could become main."""
    if previous is None or history.main_branch is None or history.main_was_given:
        return history
    known = previous.contents["main_branches"]
    branches = [history.main_branch, *history.rows["branch"].cat.categories]
    main = next((branch for branch in branches if branch.removeprefix("refs/heads/") in known), None)
    if main is None:
        raise InputError(
            f"the history has no run on {known[0]!r:.80}, which is the earlier baseline's main branch; "
            "if main has been renamed, give its name as --main-branch"
        )
    if main == history.main_branch:
        return history
    return History(history.rows, main_branch=main, test_runners=history.test_runners)


def about(history: History) -> dict[str, Any]:
    """The file's fields that say which main it describes."""
    in_order = runs(history).iloc[main_record.commit_order(history).argsort()]
    latest = in_order[on_main(history, in_order)].tail(_ENDPOINT_RUNS)
    last = latest.iloc[-1]
    since = None if pd.isna(last["started_at"]) else last["started_at"]
    rows = history.rows
    answered = (
        rows.loc[rows["run"].isin(latest["run"]) & (rows["outcome"] == "passed"), "endpoints"]
        .dropna()
        .unique()
    )
    endpoints = {each for asked in answered for each in asked.split(", ") if ENDPOINT.fullmatch(each)}
    return about_run(str(last["run"]), history.main_branch, since) | {"endpoints": sorted(endpoints)}


def about_run(run: str, main_branch: str | None, started_at: datetime | None = None) -> dict[str, Any]:
    """The same fields, given main's last run."""
    return {
        "main_branches": [main_branch.removeprefix("refs/heads/")]
        if main_branch
        else list(USUAL_MAIN_BRANCHES),
        "last_run": run,
        "stale_after": f"{(started_at or datetime.now(UTC)) + _FRESH:%Y-%m-%d}",
    }


def from_jobs(
    jobs: list[main_record.Job],
    chance_red: float | None,
    fields: dict[str, Any],
    earlier: Earlier = Earlier(),  # noqa: B008 (it cannot change)
    accept: Iterable[str] = (),
    runners: Mapping[str, str] = MappingProxyType({}),
) -> Gate:
    """`baseline`, from counts."""
    previous = earlier.gate
    if chance_red is None:
        chance_red = previous.contents.get("chance_red", CHANCE_RED) if previous else CHANCE_RED
    if not 0 < chance_red < 1:
        raise InputError(f"chance_red must be a share between 0 and 1, such as 0.01, not {chance_red!r}")
    seen: dict[str, dict[str, _Seen]] = defaultdict(dict)
    for job, read in zip(
        jobs,
        main_record.read_records([(job.failures, job.draws, job.first_failed) for job in jobs]),
        strict=True,
    ):
        found = (values.tolist() for values in read)
        habits: Sequence[main_record.Habits | None] = job.habits or [None] * len(job.tests)
        for test, usual, now, *rest in zip(job.tests, *found, habits, strict=True):
            seen[test][job.name] = _without_chance(_Seen(tuple(usual), tuple(now), *rest))
    # Only tests that can be drawn again share the chance reds and the extra calls.
    live = {
        job.name: [
            test
            for test in compress(job.tests, job.blocking[:, -_LIVE_RUNS:].sum(axis=1))
            if not seen[test][job.name].is_plain
        ]
        for job in jobs
    }
    # Jobs that once differed stay apart, or each would lose its accepted rate.
    split = (
        {test for job in previous.contents["jobs"].values() for test in job["tests"]} if previous else set()
    )
    split = {
        test for test, own in seen.items() if test in split or (len(own) > 1 and _differ(list(own.values())))
    }
    pooled = {test: _pooled(list(own.values())) for test, own in seen.items()}
    present = [(seen[test][job] if test in split else pooled[test]).now for job in live for test in live[job]]
    too_flaky, taken = _too_flaky(present, _ON_NEVER_PASSING * chance_red), tests_named(accept, seen)
    false_red = _ON_TESTS * chance_red / max(len(present), 1)
    clear_rise = math.log(max(len(present), 1) / chance_red)  # every test has its chance of looking worse

    @cache
    def judged(record: Record) -> bool:
        return record[0] < record[1] and bool(boundaries.never_passing(*record) < too_flaky)

    @cache
    def rule(name: str) -> dict[str, Any]:
        record = record_of(name)
        can_judge = name == NEW or judged(record)
        edges = boundaries.rule(*record, false_red=false_red) if can_judge else boundaries.Rule()
        cost = int(boundaries.points_for(*record)) if judged(record) else 0
        return {
            "says": _says(record),
            "points": cost,
            **{edge: list(at) for edge, at in vars(edges).items()},
        }

    def entry(test: str, job: str | None, own: _Seen) -> Entry:
        before = earlier.line(test, job)
        at = fields["last_run"] if test in taken else before.get("accepted_at")
        accepted = (
            own.now
            if test in taken
            else record_of(before["accepted"])
            if at is not None and not earlier.continued  # the runs may be from before it was accepted
            else (own.usual if judged(own.usual) else (0, 0))
            if previous is None
            else carried_over(
                record_of(before["accepted"]),
                on_purpose=at is not None,
                usual=own.usual,
                now=own.now,
                worse=own.worse,
                judged=judged,
            )
        )
        found: Entry = {"accepted": name_of(accepted) if accepted[1] else NEW, "now": name_of(own.now)}
        if at is not None and (accepted[0] or test in taken):
            found["accepted_at"] = at
        if own.habits and own.habits.unwatched and not own.is_plain:
            found["unwatched"] = list(SIDES)
        elif "unwatched" in before and found["accepted"] == before["accepted"] and test not in taken:
            found["unwatched"] = ["accepted"]
        if own.shared:
            found["estimated"] = "from the suite's drop"
        if own.spells >= _MANY_SPELLS:
            found["note"] = (
                f"Main has lately had {own.spells} periods of failures in this test, so see how main does now."
            )
        elif own.spells:
            found["note"] = (
                f"Main also had {count(own.spells, 'period', 'periods')} of failures in this test, now over."
            )
        if _is_worse(found, lambda name: bool(rule(name)["red"]), 0 if own.is_plain else clear_rise):
            found["worse"] = True
        elif accepted[1] < min(boundaries.WORTH, own.now[1]) and _fails_more(own.now, than=accepted):
            found["note"] = (
                f"Main has failed {found['now']} draws, and too few were accepted to tell whether that is a "
                "regression. If it is normal, use `flakebook baseline --accept`."
            )
        return found | (_habits_of(own.habits, own.now, can_judge=judged(own.now)) if own.habits else {})

    def suite(entries: list[Entry], share: float) -> dict[str, Any]:
        found: dict[str, Any] = {"extra_calls": _extra_calls([record_of(own["now"]) for own in entries])}
        for side in ("accepted", "now"):
            counted = np.array([record_of(own[side]) for own in entries if rule(own[side])["points"]])
            found[side] = [
                boundaries.points_allowed(counted, false_red=share, draws=n) for n in (1, THOROUGH_DRAWS)
            ]
        return found

    tests = {test: entry(test, None, pooled[test]) for test in sorted(seen)}
    # A job that main has stopped running is missed, as a test is, until someone retires it.
    usual_jobs = required_jobs(previous.contents, earlier.retired) if previous else set()
    usual_jobs |= {job.name for job in jobs if job.usual and not _is_retired_job(job.name, earlier.retired)}
    usual_jobs -= {job.name for job in jobs if job.renamed}
    absent_jobs = usual_jobs - {job.name for job in jobs}
    for test, line in tests.items():
        runs_it = [job for job, own in seen[test].items() if not own.habits or own.habits.expected]
        if previous and earlier.still_expects(test) and not runs_it:
            line["calls_model"], runs_it = True, previous.entry(test).get("jobs", list(seen[test]))
            if previous.entry(test).get("always_calls"):
                line["always_calls"] = True
        elif not usual_jobs.intersection(runs_it):
            line["gone"] = True
        if len(jobs) > 1 and line.get("calls_model") is not False:
            line["jobs"] = runs_it
        if runners.get(test, "pytest") != "pytest":
            line["runner"] = runners[test]
    per_job: dict[str, dict[str, Any]] = {}
    for job in jobs if len(jobs) > 1 or split or absent_jobs else []:
        own = {test: entry(test, job.name, seen[test][job.name]) for test in job.tests if test in split}
        entries = [own.get(test) or tests[test] for test in live[job.name]]
        per_job[job.name] = {
            "models": job.models,
            "suite": suite(entries, _ON_SUITE * chance_red / len(jobs)),
            "tests": own,
            **({} if job.name in usual_jobs else {"occasional": True}),
        }
    tests = dict(sorted((earlier.lines_lacking(None, tests) | tests).items()))
    for name, before in previous.contents["jobs"].items() if previous else []:
        lacking = earlier.lines_lacking(name, per_job.get(name, {}).get("tests", {}))
        if lacking or name in absent_jobs:
            excused = {} if name in usual_jobs else {"occasional": True}
            part = per_job.setdefault(name, before | {"tests": {}} | excused)
            part["tests"] = lacking | part["tests"]
    every = [*tests.values(), *(own for job in per_job.values() for own in job["tests"].values())]
    names = {own[side] for own in every for side in ("accepted", "now")} | {NEW}
    return Gate(
        {
            "flakebook_baseline": VERSION,
            "written_by": releases.VERSION,
            "chance_red": chance_red,
            "false_red": false_red,
            "max_calls": boundaries.MAX_CALLS,
            "models": sorted({model for job in jobs for model in job.models}),
            **fields,
            "suite": suite(
                [tests[test] for test in set().union(*live.values())], _ON_SUITE * chance_red / len(jobs)
            ),
            "tests": tests,
            "jobs": per_job,
            "rules": {name: rule(name) for name in sorted(names, key=record_of)},
        }
    )


def _without_chance(own: _Seen) -> _Seen:
    """A plain test needs no statistics: it is as its latest runs show it."""
    if not (own.habits and own.is_plain):
        return own
    streak = own.habits.streak
    return _Seen((0, 0) if streak[0] else streak, streak, bool(streak[0]), 0, False, own.habits)


def _habits_of(habits: main_record.Habits, now: Record, *, can_judge: bool) -> Entry:
    """The fields of a test's line that are not counts."""
    found: Entry = {} if habits.calls_model is None else {"calls_model": habits.calls_model}
    if habits.flaky or 0 < now[0] < now[1]:
        found["flaky"] = habits.flaky
    if habits.seconds and habits.calls_model is not False:
        found["seconds"] = float(f"{habits.seconds:.1g}")
    if habits.flaky:
        found["flakes"] = common_ways(habits.messages)
    if habits.always_calls:
        found["always_calls"] = True
    if habits.swallows:
        found["swallows"] = common_ways([habits.swallows])
    failed_last = habits.streak[0] > 0
    if failed_last or not can_judge:
        found["failing"] = common_ways(habits.messages[-(habits.streak[0] if can_judge else now[0]) :])
    if not (failed_last or can_judge):
        found["passed_last"] = True
    return found


def _differ(jobs: list[_Seen]) -> bool:
    failures, drawn = np.array([job.now for job in jobs]).T
    if not failures.any():
        return False
    gain = main_record.fit(failures, drawn).sum() - main_record.fit(failures.sum(), drawn.sum())
    return any(job.worse for job in jobs) or bool(chdtrc(len(jobs) - 1, 2 * gain) < _JOBS_DIFFER)


def _pooled(jobs: list[_Seen]) -> _Seen:
    if len(jobs) == 1:
        return jobs[0]
    usual, now = (
        (sum(r[0] for r in side), sum(r[1] for r in side)) for side in list(zip(*jobs, strict=True))[:2]
    )
    worse, shared = any(job.worse for job in jobs), any(job.shared for job in jobs)
    habits = [job.habits for job in jobs if job.habits]
    return _Seen(usual, now, worse, max(job.spells for job in jobs), shared, _pooled_habits(habits))


def _pooled_habits(jobs: list[main_record.Habits]) -> main_record.Habits | None:
    """Those of the job in which the test fares worst. It calls a model, or is flaky, if it does so in any."""
    if not jobs:
        return None
    watched = {job.calls_model for job in jobs}
    return max(jobs, key=lambda job: (job.streak[0], len(job.messages)))._replace(
        calls_model=True if True in watched else None if None in watched else False,
        flaky=any(job.flaky for job in jobs),
        always_calls=all(job.always_calls for job in jobs),
        seconds=max(job.seconds for job in jobs),
        unwatched=any(job.unwatched for job in jobs),
    )


def _too_flaky(present: list[Record], budget: float) -> float:
    """The chance of never passing from which a test cannot be judged, since those below it use up the budget."""
    chances = np.sort(boundaries.never_passing(*np.array(present).reshape(-1, 2).T))
    return float(chances[chances.cumsum() > budget].min(initial=budget))


def _extra_calls(present: list[Record]) -> int:
    """One more call for each test, or what its usual failures need with plenty to spare."""
    usual = sum(failures / drawn for failures, drawn in present if failures < drawn)
    return max(len(present), _LEAST_EXTRA_CALLS + round(boundaries.MAX_CALLS / 2 * usual))


def _says(record: Record) -> str:
    failures, drawn = record
    if not drawn:
        return f"fails about 1 in {round(1 / boundaries.NEW_FAIL_RATE)}"
    if not failures:
        return f"has not failed in {drawn} draws" if drawn > 1 else "has passed its one draw"
    if 3 * failures > drawn or drawn < boundaries.NEW_WORTH:
        return f"has failed {failures} of {drawn} draw{'s' * (drawn > 1)}"
    return f"fails about 1 in {round(drawn / failures)}"


# The rate that main answers to. It follows an improvement by itself, and a worsening only when someone accepts it.

_MOVED = 2.0  # a gain in log-likelihood: about 2 standard errors


def tests_named(names: Iterable[str], tests: Collection[str]) -> set[str]:
    """The tests that `--accept` names: by the table's id, by pytest's, or by a pattern in which only * is special."""
    found = set()
    for name in names:
        spellings = {name, identify(name)} | {
            mask(each, keep_distinct=True) for each in (name, identify(name))
        }
        matches = spellings.intersection(tests) or set(filter(_pattern(name).fullmatch, tests))
        if not matches:
            nearest = get_close_matches(name, tests, n=1, cutoff=0)[0]
            raise InputError(f"cannot accept {name!r}: main has no such test; the nearest is {nearest!r}")
        found |= matches
    return found


def carried_over(
    before: Record,
    *,
    on_purpose: bool,
    usual: Record,
    now: Record,
    worse: bool,
    judged: Callable[[Record], bool],
) -> Record:
    """The accepted record after a refresh. (0, 0) is none, which holds a test to a new one's rate.

    It moves to a clearly better rate by itself. A record of under 40 draws may grow, but not to a failure rate above
    both its own and a new test's. Nothing else moves it, except `--accept`.
    """
    if (
        before[1]
        and before != now
        and main_record.rise(before, now) <= -_MOVED
        and (judged(now) or on_purpose)
    ):
        return now
    # A short record may grow, and may shed runs that have turned out to be the start of a regression.
    fuller = now if on_purpose else usual
    may_move = before[1] < boundaries.WORTH and (fuller[1] > before[1] or (worse and not on_purpose))
    # It is too short to show a regression, so the lack of proof is no reason to move it.
    no_worse = not _fails_more(fuller, than=before) and main_record.rise(before, fuller) < _MOVED
    return fuller if may_move and no_worse and (on_purpose or judged(fuller)) else before


def _fails_more(record: Record, *, than: Record) -> bool:
    """Whether its rate is above the other's, and above what any new test is allowed."""
    return record[0] / max(record[1], 1) > max(than[0] / max(than[1], 1), boundaries.NEW_FAIL_RATE)


def _is_worse(entry: Entry, can_judge: Callable[[str], bool], clear_rise: float) -> bool:
    """Whether main now fails this test clearly more than was accepted, and not just as part of a drop in the suite."""
    accepted, now = entry["accepted"], entry["now"]
    if accepted == now or "estimated" in entry or not can_judge(accepted):
        return False
    if accepted == NEW:
        (failures, draws), rate = record_of(now), boundaries.NEW_FAIL_RATE
        gain = main_record.fit(failures, draws) - xlogy(failures, rate) - xlogy(draws - failures, 1 - rate)
        return not can_judge(now) or bool(failures > rate * draws and gain > clear_rise)
    return main_record.rise(record_of(accepted), record_of(now)) > clear_rise


def better_before(history: History, gate: Gate, older: Gate) -> pd.DataFrame:
    """For a first baseline: the rows of its `tests` that did clearly better in `older`, from the runs before its own."""
    # Without its problems, since a first baseline is not refused for a report that cannot be read.
    readable = History(history.rows, main_branch=history.main_branch, test_runners=history.test_runners)
    worse = worse_than_accepted(baseline(readable, previous=older))
    return worse[~worse["test"].isin(worse_than_accepted(gate)["test"])]


def worse_than_accepted(gate: Gate) -> pd.DataFrame:
    """The rows of `gate.tests` for which main's own build is liable to be red."""
    found = gate.tests
    return found.loc[
        ["worse" in gate.entry(test, job) for test, job in zip(found["test"], found["job"], strict=True)]
    ]


def failures_a_run(gate: Gate) -> tuple[float, float]:
    """The first draws expected to fail in a run, as accepted and now, among tests that have not worsened alone."""
    found = gate.tests.drop(worse_than_accepted(gate).index).query(f"accepted != '{NEW}'")
    accepted, now = (sum(f / n for f, n in map(record_of, found[side])) for side in ("accepted", "now"))
    return accepted, now
