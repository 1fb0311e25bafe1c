"""Main's record: what each test did in main's last runs, and whether it does worse than that now."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import xlogy

from flakebook.analysis.incidents import incident_rows, unanswered
from flakebook.analysis.runs import on_main, run_order, runs
from flakebook.errors import InputError
from flakebook.gate import boundaries
from flakebook.gate.baseline_file import FRESH, MOCKED, NO_CALL, REPEATED
from flakebook.history import History
from flakebook.history.table import DEFAULTS, FAILURES, RAN, RESULT, only, plain, stretch_starts
from flakebook.ingest.loading import from_unwatched_xml
from flakebook.ingest.parsing.pytest_ids import identify

WINDOW = 100
_LAST_RUNS = 5  # those that show what main runs today, and how
_PIPELINE_AND_ATTEMPT = r"\A(\d{1,15})\.(\d{1,3})(?:~|\Z)"  # how the recipes name a run
_TOO_UNLIKELY = 0.01
_AROUND_A_COLLAPSE = 20  # the runs on each side that tell an incident from a regression


class Habits(NamedTuple):
    """What main's last runs show of a test, apart from its counts.

    Attributes:
        calls_model: None if the plugin has not watched it pass.
        always_calls: Each pass that was watched had a fresh reply.
        flaky: It both passes and fails, which one break and its fix do not show.
        streak: Its failures and draws since its result last changed.
        expected: Main still runs it.
        messages: Its latest failures, oldest first.
        seconds: How long a pass usually takes.
        unwatched: Its counts include passes that may each be the last of several attempts.
        swallows: The message of its last pass, if that names failed calls, and no recent pass had all its replies.
    """

    calls_model: bool | None
    always_calls: bool
    flaky: bool
    streak: tuple[int, int]
    expected: bool
    messages: list[str]
    seconds: float
    unwatched: bool = False
    swallows: str = ""


class Job(NamedTuple):
    """A job's last runs on main. Each array has a row for each of its `tests`, and a column for each run."""

    name: str
    tests: list[str]
    failures: np.ndarray
    draws: np.ndarray
    first_failed: np.ndarray
    blocking: np.ndarray
    models: list[str]
    orders: np.ndarray  # each column's place among all runs
    habits: Sequence[Habits] = ()  # for each of its tests, unless only the counts are known
    usual: bool = True  # it took part in most of main's runs, lately or in all, as a nightly job does not
    renamed: bool = False  # it stopped in the run in which another job started

    def until(self, order: int) -> "Job":
        """Its last `WINDOW` runs before that one, with the tests that they had."""
        columns = np.flatnonzero(self.orders < order)[-WINDOW:]
        rows = np.flatnonzero(self.draws[:, columns].any(axis=1))
        failures, draws, first_failed, blocking = (values[np.ix_(rows, columns)] for values in self[2:6])
        tests = [self.tests[row] for row in rows]
        return Job(
            self.name, tests, failures, draws, first_failed, blocking, self.models, self.orders[columns]
        )


def is_draw(rows: pd.DataFrame) -> pd.Series:
    """Every attempt counts as a draw. But where the plugin marked a test's draws, a call retried inside one does not."""
    marked = rows["model_call"].notna()
    return (
        marked | ~marked.groupby([rows[name] for name in RESULT]).transform("any")
        if marked.any()
        else ~marked
    )


def commit_order(history: History) -> np.ndarray:
    """Each run's place, when a rerun of an old commit of main is put with that commit's first run.

    If that run was lost, the id still tells: a second attempt at pipeline 101 belongs before the first at 102.
    """
    known = runs(history)
    main = known[on_main(history, known)]
    pipeline, attempt = main["run"].astype(str).str.extract(_PIPELINE_AND_ATTEMPT).astype(float).to_numpy().T
    newest = np.maximum.accumulate(np.where(attempt == 1, pipeline, -1))
    overtaken = np.where(attempt > 1, newest.searchsorted(pipeline, side="right") - 0.5, np.inf)
    began = pd.Series(np.minimum(np.arange(len(main)), overtaken), index=main.index)
    first_seen = began.groupby(main["commit"]).transform("min").fillna(began).to_numpy()
    places = known["order"].to_numpy(copy=True)
    places[main["order"].to_numpy()[first_seen.argsort(kind="stable")]] = main["order"]
    return np.asarray(places)


def skeleton_of(outlined: pd.DataFrame, main_branch: str | None) -> History:
    """An `outline` as a history, which knows the runs and their order, but no test."""
    return History(outlined.assign(test="", outcome="passed"), main_branch=main_branch)


def outline(history: History) -> pd.DataFrame:
    """A row for each `run` and `job`, with its `started_at`, `commit` and `branch`, and what it holds.

    That is its `rows`, its `passes` that are no repeated reply, its `trials`, and their first attempts' `failures`.
    """
    rows = history.rows
    first, starts = rows["attempt"] == 1, stretch_starts(rows, "run", "job", "started_at", "commit", "branch")
    counted = {
        "passes": (rows["outcome"] == "passed") & (rows["model_call"] != REPEATED),
        "trials": first & (rows["outcome"] != "skipped"),
        "failures": first & rows["outcome"].isin(FAILURES),
    }
    sums = {name: np.add.reduceat(cells.to_numpy(), starts, dtype="int32") for name, cells in counted.items()}
    found = rows[["run", "job", "started_at", "commit", "branch"]].iloc[starts]
    return plain(found).assign(rows=np.diff(starts, append=len(rows)), **sums)


def runs_needed(outlined: pd.DataFrame, main_branch: str | None, *, spare: int = 0) -> set[str]:
    """The runs that main's record rests on, so that no others need be read.

    Args:
        outlined: The `outline` of the whole history. A run's job may take several rows.
        main_branch: The branch whose code is believed good.
        spare: Take this many more runs, in place of some that are to be left out.
    """
    outlined = outlined.reset_index(drop=True)
    skeleton = skeleton_of(outlined, main_branch)
    known, rows = runs(skeleton), skeleton.rows
    order, main = run_order(skeleton, rows), on_main(skeleton, rows).to_numpy()
    jobs = (
        outlined[["passes", "trials", "failures"]]
        .assign(job=rows["job"].array, order=order, place=commit_order(skeleton)[order], main=main)
        .groupby(["job", "order"], as_index=False)
        .agg({"place": "first", "main": "any", "passes": "sum", "trials": "sum", "failures": "sum"})
    )
    own = jobs[jobs["main"] & (jobs["trials"] > 0)].sort_values("place", ascending=False)
    # A run in which nothing passed may prove to be an outage, which does not use up the window.
    answered = own["passes"] > 0
    latest = own.loc[answered, "place"].unique()[: WINDOW + spare]
    live = own.loc[own["place"] >= (latest[-1] if len(latest) == WINDOW + spare else 0), "job"]
    own = own[own["job"].isin(live) & (answered.groupby(own["job"]).cumsum() - answered < WINDOW + spare)]

    collapsed = jobs.index.isin(own.index[2 * own["failures"] > own["trials"]])
    near = (
        pd.Series(collapsed, dtype=float)
        .groupby(jobs["job"])
        .rolling(2 * _AROUND_A_COLLAPSE + 1, center=True, min_periods=1)
        .max()
        .to_numpy()
    )
    needed = known["order"].isin([*own["order"], *jobs.loc[near > 0, "order"]])
    # `commit_order` puts a rerun with its commit's first run.
    commits = known["commit"].where(on_main(skeleton, known))
    needed |= commits.isin(commits[needed].dropna()) & ~commits.duplicated()
    return set(known.loc[needed, "run"])


def before_the_record(outlined: pd.DataFrame, main_branch: str | None) -> pd.DataFrame:
    """The rows of an `outline` for the runs that came before main's last `WINDOW`."""
    skeleton = skeleton_of(outlined, main_branch)
    place = commit_order(skeleton)[run_order(skeleton, skeleton.rows)]
    answered = on_main(skeleton, skeleton.rows).to_numpy() & (outlined["passes"].to_numpy() > 0)
    return outlined.loc[place < min(np.unique(place[answered])[-WINDOW:], default=0)]


def as_needed(history: History) -> History:
    """The history with only its `runs_needed`, so that it gives the same baseline as a store's last runs do."""
    if history.rows.empty:
        return history
    return with_runs(history, runs_needed(outline(history), history.main_branch))


def with_runs(history: History, names: set[str]) -> History:
    """The history with only those runs, if there are any."""
    kept = history.rows["run"].isin(names)
    if kept.all() or not kept.any():
        return history
    return History(
        only(history.rows, kept), main_branch=history.main_branch, test_runners=history.test_runners
    )


def on_main_lately(history: History, window: int = WINDOW) -> Iterator[Job]:
    """Each job that took part in main's last `window` runs, without provider errors, incidents and repeated replies."""
    rows = history.rows
    tried = (on_main(history, rows) & rows["outcome"].isin(RAN)).to_numpy()
    kept = tried & (is_draw(rows) & (rows["model_call"] != REPEATED)).to_numpy()
    kept[unanswered(history).index.union(incident_rows(history).index)] = False
    if not kept.any():
        where = f" on the branch {history.main_branch!r}" if history.main_branch else ""
        raise InputError(
            f"no test in the history has given an answer{where}, so there is nothing to judge against"
        )
    order, job = commit_order(history)[run_order(history, rows)], rows["job"].cat.codes.to_numpy()
    ran = np.zeros((len(rows["job"].cat.categories), len(runs(history))), bool)
    ran[job[kept], order[kept]] = True
    age = ran[:, ::-1].cumsum(axis=1, dtype="int32")[:, ::-1]
    live = np.asarray(ran[:, np.flatnonzero(ran.any(axis=0))[-window:]].any(axis=1))
    kept &= (live[:, None] & (age <= window))[job, order]
    columns = [
        "job",
        "test",
        "trial",
        "attempt",
        "outcome",
        "blocking",
        "model",
        "model_call",
        "message",
        "duration_s",
    ]
    recent = rows.loc[kept, columns].assign(order=order[kept])
    recent["unwatched"] = from_unwatched_xml(rows, history.test_runners)[kept]
    # A test that got no answer is still one that main runs, and one that calls a model.
    lately = tried & (age <= _LAST_RUNS)[job, order]
    latest = rows.loc[lately, columns].assign(order=order[lately])
    took_part = ran[:, ran.any(axis=0)]
    usual = _mostly(took_part[:, -_LAST_RUNS:]) | (took_part[:, -window:].mean(axis=1) > 0.5)
    renamed = _handed_over(took_part)
    for name, part in recent.groupby("job"):
        part = _first_draws_preferred(part)
        counts = _job(str(name), part)
        habits = _habits(counts, part, latest[latest["job"] == name])
        own = rows["job"].cat.categories.get_loc(name)
        yield counts._replace(habits=habits, usual=bool(usual[own]), renamed=bool(renamed[own]))


def _handed_over(took_part: np.ndarray) -> np.ndarray:
    """For each job: whether it has stopped, and the next run had a new job for each that stopped with it."""
    some, runs = took_part.any(axis=1), took_part.shape[1]
    starts, stops = took_part.argmax(axis=1), runs - took_part[:, ::-1].argmax(axis=1)
    started, stopped = (np.bincount(at[some], minlength=runs + 1) for at in (starts, stops))
    # A nightly job's first run follows the last of the usual jobs, and replaces none of them.
    return np.asarray((started >= stopped)[stops] & ~_mostly(took_part[:, -_LAST_RUNS:]))


def _first_draws_preferred(rows: pd.DataFrame) -> pd.DataFrame:
    """A job's rows, with `unwatched` left true only where retries may be hidden.

    A test that has a whole record's worth of other draws does without those rows.
    """
    doubtful = rows["unwatched"]
    if len(showing := rows.loc[doubtful & (rows["attempt"] > 1), "order"].unique()):
        # Reports that show a retry hide none. Nor do earlier ones, unless too many in a row have shown none.
        orders, began = rows.loc[doubtful, "order"].unique(), showing.min()
        showing_none = 1 - len(showing) / ((orders >= began).sum() + 1)
        doubtful = (
            doubtful & (rows["order"] < began) & (showing_none ** (orders < began).sum() < _TOO_UNLIKELY)
        )
    if doubtful.all() or not doubtful.any():
        return rows.assign(unwatched=doubtful)
    enough = (~doubtful).groupby(rows["test"]).transform("sum") >= boundaries.WORTH
    return rows.assign(unwatched=doubtful)[~(doubtful & enough)]


def suite_gate_counts(path: Path) -> Job | None:
    """The counts in a `suite-gate.json`, as one run. None for another kind of file, unless it has that name."""
    try:
        counts = json.loads(path.read_bytes()) if path.suffix.lower() == ".json" else {}
        for test, (failed, ran) in counts.items():
            if {type(failed), type(ran)} != {int} or not 0 <= failed <= ran < 2**31:
                raise ValueError(f"{test!r:.200} has {failed!r:.20} failures in {ran!r:.20} runs")
        counts = {identify(test): pair for test, pair in counts.items() if pair[1]}
        if not counts:
            raise ValueError("it counts no run of any test")
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        if path.name.lower() != "suite-gate.json":
            return None
        raise InputError(f'{path} must hold {{"test id": [failures, runs]}}: {error}') from None
    failures, draws = np.array(list(counts.values())).T[..., None]
    return Job(
        str(DEFAULTS["job"]),
        list(counts),
        failures,
        draws,
        failures == draws,
        draws > 0,
        [],
        np.zeros(1, int),
    )


def _job(name: str, rows: pd.DataFrame) -> Job:
    test, tests = pd.factorize(rows["test"], sort=True)
    run, orders = pd.factorize(rows["order"].to_numpy(), sort=True)
    shape = len(tests), len(orders)
    cell = test * len(orders) + run
    failed = (rows["outcome"] != "passed").to_numpy()

    def count(where: np.ndarray | slice) -> np.ndarray:
        return np.bincount(cell[where], minlength=shape[0] * shape[1]).reshape(shape)

    failures, draws = count(failed), count(slice(None))
    # The first answer need not be the first attempt, which may have met a provider's error.
    mixed = np.flatnonzero(((failures > 0) & (failures < draws)).ravel()[cell])
    mixed = mixed[np.lexsort((rows["attempt"].to_numpy()[mixed], rows["trial"].to_numpy()[mixed]))]
    first = mixed[np.unique(cell[mixed], return_index=True)[1]]
    first_failed = (count(first[failed[first]]) > 0) | ((failures == draws) & (draws > 0))
    models = sorted(rows.loc[run == len(orders) - 1, "model"].dropna().unique())
    return Job(
        name,
        list(tests),
        failures,
        draws,
        first_failed,
        count(rows["blocking"].to_numpy()) > 0,
        models,
        orders,
    )


def _habits(job: Job, rows: pd.DataFrame, latest: pd.DataFrame) -> list[Habits]:
    """`rows` are the job's draws, and `latest` all that it tried in its last few runs."""
    ran, failed, place = job.draws > 0, job.failures > 0, np.arange(len(job.orders))
    last = np.where(ran, place, -1).argmax(axis=1)[:, None]
    failing = np.take_along_axis(failed, last, axis=1)
    same = place > np.where(ran & (failed != failing), place, -1).max(axis=1, keepdims=True)
    streaks = np.stack([(job.failures * same).sum(axis=1), (job.draws * same).sum(axis=1)], axis=1)
    begins = _begins(failed, ran)
    blips = begins & _begins(failed[:, ::-1], ran[:, ::-1])[:, ::-1] & ~same
    mixed = failed & (job.failures < job.draws)
    flaky = (blips | mixed).any(axis=1) | ((begins & ~same).sum(axis=1) > 1)

    tests = pd.Index(job.tests)
    number = tests.get_indexer(latest["test"].cat.categories)[latest["test"].cat.codes]
    latest, number = latest[number >= 0], number[number >= 0]

    def some(where: pd.Series) -> np.ndarray:
        return np.bincount(number[where], minlength=len(tests)) > 0

    passed, called = latest["outcome"] == "passed", latest["model_call"]
    calls_model = np.full(len(tests), None)
    calls_model[some(passed & (called == NO_CALL))] = False
    calls_model[some(called.notna() & (called != NO_CALL))] = True
    seconds = latest["duration_s"][passed].groupby(number[passed]).median().reindex(range(len(tests)))
    run, orders = pd.factorize(latest["order"], sort=True)
    blocked = np.zeros((len(tests), len(orders)), bool)
    blocked[number[latest["blocking"]], run[latest["blocking"]]] = True
    since_added = orders.to_numpy() >= job.orders[ran.argmax(axis=1)][:, None]

    failures = rows[rows["outcome"] != "passed"].sort_values(["order", "trial", "attempt"], kind="stable")
    failures = plain(failures.groupby("test").tail(boundaries.MAX_CALLS)[["test", "message"]]).fillna("")
    messages = defaultdict(list)
    for test, message in failures.itertuples(index=False):
        messages[test].append(message)
    passes = latest[passed & called.notna() & ~some(passed & (called == FRESH))[number]]
    passes = passes.sort_values("order", kind="stable").drop_duplicates("test", keep="last")
    swallows = dict(plain(passes.loc[passes["message"] != MOCKED, ["test", "message"]]).dropna().values)
    return [
        Habits(*each)
        for each in zip(
            calls_model.tolist(),
            (some(passed & (called == FRESH)) & ~some(passed & called.notna() & (called != FRESH))).tolist(),
            flaky.tolist(),
            map(tuple, streaks.tolist()),
            _mostly(blocked, since_added).tolist(),
            (messages.get(test, []) for test in job.tests),
            seconds.fillna(0).tolist(),
            tests.isin(rows.loc[rows["unwatched"], "test"].unique()).tolist(),
            (swallows.get(test, "") for test in job.tests),
            strict=True,
        )
    ]


def _mostly(present: np.ndarray, counted: ArrayLike = True) -> np.ndarray:
    """For each row: whether it is present in most of the runs that are counted, and in one of the last two."""
    runs = np.broadcast_to(np.asarray(counted), present.shape).sum(axis=1)
    return np.asarray((2 * present.sum(axis=1) > runs) & present[:, -2:].any(axis=1))


# What recent runs say about each test: its usual record, and whether it is worse than that now.
#
# The arrays have a row for each test and a column for each run, oldest first. Each test's runs are cut into stretches
# of one failure rate. A stretch with under three quarters of the best one's pass rate is a period of failures.

_CUT = 7.0  # the log-likelihood that a cut between two stretches must gain
_BAD_SHARE = 0.75  # of the best stretch's pass rate
_LONE_RUN, _LATEST_RUN, _MENDED, _CLEAN_DRAWS = np.log(300), np.log(30), np.log(100), 3
_BLIPS, _BLIP_DRAWS = 2, 3
_SUITE_CUT, _SUITE_TESTS, _SOLID = 5.0, 3, 0.06


class Records(NamedTuple):
    """For each test: `usual` and `now` as (failures, draws), whether it is `worse` now, and its mended `spells`.

    Where `shared`, `now` is not a count, but the test's part of a drop in the whole suite.
    """

    usual: np.ndarray
    now: np.ndarray
    worse: np.ndarray
    spells: np.ndarray
    shared: np.ndarray


def fit(failures: ArrayLike, draws: ArrayLike) -> np.ndarray:
    """The log-likelihood of these counts at their own rate."""
    failures, draws = np.asarray(failures, float), np.asarray(draws, float)
    passes = np.maximum(draws - failures, 0)
    return np.asarray(xlogy(failures, failures) + xlogy(passes, passes) - xlogy(draws, draws))


def rise(before: tuple[int, int], after: tuple[int, int]) -> float:
    """The log-likelihood gained by giving two records a rate each. It is negative if the later one fails less."""
    gain = fit(*before) + fit(*after) - fit(before[0] + after[0], before[1] + after[1])
    return float(gain * np.sign(after[0] * before[1] - before[0] * after[1]))


def read_records(jobs: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> list[Records]:
    """The records of each job's tests, from its failures, its draws, and whether each run's first draw failed.

    Past bad periods are left out of `usual`, unless two or more lasted one run each: each of those counts as three
    draws. If three or more tests have begun to fail together, all are taken to have lost the same share of their
    passes.
    """
    # All jobs are cut at once, which is far quicker than one by one.
    runs, some = max(job[0].shape[1] for job in jobs), [job[0].sum(axis=1) > 1 for job in jobs]
    failures, draws = (
        np.vstack(
            [
                np.pad(job[n][rows], ((0, 0), (0, runs - job[n].shape[1])))
                for job, rows in zip(jobs, some, strict=True)
            ]
        )
        for n in (0, 1)
    )
    spells = np.split(
        np.stack(_spells(failures, draws)), np.cumsum([rows.sum() for rows in some])[:-1], axis=1
    )
    found = []
    for job, rows, own in zip(jobs, some, spells, strict=True):
        marks = np.zeros((2, *job[0].shape), bool)
        marks[:, rows] = own[..., : job[0].shape[1]]
        found.append(_records(*job, bad=marks[0], current=marks[1]))
    return found


def _records(
    failures: np.ndarray, draws: np.ndarray, first_failed: np.ndarray, *, bad: np.ndarray, current: np.ndarray
) -> Records:
    ordinary, worse = (draws > 0) & ~bad, np.asarray(current.any(axis=1))
    late = np.arange(draws.shape[1]) >= _suite_drop(first_failed & ordinary, ordinary)
    dropped = ordinary & late & (ordinary & ~late).any(axis=1, keepdims=True)

    def total(where: np.ndarray) -> np.ndarray:
        return np.stack([(failures * where).sum(axis=1), (draws * where).sum(axis=1)], axis=1)

    begins = _begins(bad, draws > 0)
    # One bad run may have been a bad commit. Several, each gone by the next run, are how the test behaves.
    blips = begins & _begins(bad[:, ::-1], draws[:, ::-1] > 0)[:, ::-1] & ~current
    blips &= blips.sum(axis=1, keepdims=True) >= _BLIPS
    counted = blips * _BLIP_DRAWS / draws.clip(_BLIP_DRAWS)
    usual = total(ordinary & ~dropped) + np.rint(total(counted)).astype(int)
    now = np.where(worse[:, None], total(current), usual)
    shared = np.asarray(dropped.any(axis=1) & ~worse)
    if shared.any():
        # No one test has enough runs to show its part of the drop, so all lose the same share of their passes.
        passing = 1 - usual[:, 0] / usual[:, 1].clip(1)
        kept = min((dropped & ~first_failed).sum() / max(dropped.sum(axis=1) @ passing, 1e-9), 1)
        now[shared, 0] = np.ceil(usual[:, 1] * (1 - kept * passing) - 1e-9)[shared]
    return Records(usual, now, worse, begins.sum(axis=1) - worse, shared)


def _begins(bad: np.ndarray, ran: np.ndarray) -> np.ndarray:
    """The bad runs that follow one in which the test ran and was not bad."""
    begins = bad.copy()
    if bad.any():
        last_ran = np.maximum.accumulate(np.where(ran, np.arange(ran.shape[1]), 0), axis=1)
        begins[:, 1:] &= ~np.take_along_axis(bad, last_ran, axis=1)[:, :-1]
    return begins


def _spells(failures: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs in which a test was clearly worse than usual, and those of them that show how it is now.

    A period is bad if its pass rate is under three quarters of the best period's. So is a single run with a Bayes
    factor of 300, or of 30 if it is the latest and failed three draws or more with no pass. A bad period ends once
    three or more clean draws are a hundred times likelier at the usual rate.
    """
    # Rates move from day to day, so a run of very many draws counts for no more than the gate could have made.
    scale = boundaries.MAX_CALLS / draws.clip(boundaries.MAX_CALLS)
    start, failed, drawn = stretches(failures * scale, draws * scale)
    ran, place = draws > 0, np.arange(draws.shape[1])
    rate, smooth = failed / drawn.clip(1), (failed + 0.5) / (drawn + 1)
    best = np.where(ran, smooth + 2 * np.sqrt(smooth * (1 - smooth) / (drawn + 2)), np.inf).argmin(axis=1)
    bad = 1 - rate < _BAD_SHARE * (1 - np.take_along_axis(rate, best[:, None], axis=1))

    def total(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.asarray((values * where).sum(axis=1, keepdims=True))

    def after_last(where: np.ndarray) -> np.ndarray:
        return np.asarray(place > np.where(where, place, -1).max(axis=1, keepdims=True))

    typical = total(failures * scale, ~bad) / total(draws * scale, ~bad).clip(1)
    bad |= after_last(ran & (rate <= typical + 1e-9)) & (start > 0)
    # One run that the gate would have called red needs no stretch of its own. The latest needs less proof, as it matters
    # most. Such runs are set against the ordinary ones, or each would excuse the next.
    latest = np.where(ran, place, -1).argmax(axis=1)[:, None]
    lone, plain = ~bad & (failures > 1), ~bad & ~((failures == draws) & (failures > 2))
    rest = (total(failures, plain) - failures * plain)[lone], (total(draws, plain) - draws * plain)[lone]
    found = boundaries.evidence(rest, passes=(draws - failures)[lone], failures=failures[lone])
    urgent = ((place == latest) & ~plain)[lone]
    lone[lone] = np.where(
        urgent, found >= _LATEST_RUN, (found >= _LONE_RUN) & (rest[1] >= boundaries.NEW_WORTH)
    )
    bad = (bad | lone) & ran

    current = after_last(ran & ~bad) & (place >= np.take_along_axis(start, latest, axis=1)) & ran
    # A fix is believed as soon as the clean runs since are too many for the spell's rate.
    clean = after_last(failures > 0)
    spell, usual = (
        1 - (total(failures, part) + 0.1) / (total(draws, part) + 0.2) for part in (current & ~clean, ~bad)
    )
    since = total(draws, current & clean)
    mended = (since * np.log(usual / spell) >= _MENDED) & (since >= _CLEAN_DRAWS)
    return bad & ~(mended & clean), current & ~mended


def stretches(
    failures: np.ndarray, draws: np.ndarray, *, cut: float = _CUT
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best way to cut each row into stretches of one rate: each cell's stretch's start, failures and draws."""
    tests, runs = draws.shape
    failed, drawn = (np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))) for values in (failures, draws))
    best, began = np.zeros((tests, runs + 1)), np.zeros((tests, runs + 1), int)
    for stop, fits in enumerate(_fits_up_to_each_run(failed, drawn), 1):
        score = best[:, :stop] + fits
        began[:, stop], best[:, stop] = score.argmax(axis=1), score.max(axis=1) - cut
    start, end = np.zeros((2, tests, runs), int)
    row, stops = np.arange(tests), np.full(tests, runs)
    for run in reversed(range(runs)):
        stops = np.where(run < began[row, stops], began[row, stops], stops)
        start[:, run], end[:, run] = began[row, stops], stops
    failed, drawn = (sums[row[:, None], end] - sums[row[:, None], start] for sums in (failed, drawn))
    return start, failed, drawn


def _fits_up_to_each_run(failed: np.ndarray, drawn: np.ndarray) -> Iterator[np.ndarray]:
    """From running totals: for each run in turn, `fit` of every stretch that ends with it."""
    # Counts are nearly always whole numbers, whose logarithms can be looked up at a fraction of the cost.
    whole = not ((failed % 1).any() or (drawn % 1).any())
    if whole:
        failed, drawn = failed.astype(int), drawn.astype(int)
        counts = np.arange(drawn.max(initial=0) + 1)
        terms = xlogy(counts, counts)
    for stop in range(1, drawn.shape[1]):
        failures, draws = (totals[:, stop, None] - totals[:, :stop] for totals in (failed, drawn))
        yield terms[failures] + terms[draws - failures] - terms[draws] if whole else fit(failures, draws)


def _suite_drop(failed: np.ndarray, ran: np.ndarray) -> int:
    """The run since which many tests have failed their first draw more often, or the number of runs if none has.

    If nothing changed, a test's failures fall in the later runs in proportion to its runs there. Tests that seldom fail
    are also counted alone, since a few failures of theirs are lost among the others'.
    """
    runs: int = ran.shape[1]
    some = failed.any(axis=1)
    if some.sum() < _SUITE_TESTS:
        return runs
    later, later_runs = (values[some, ::-1].cumsum(axis=1)[:, ::-1] for values in (failed, ran))
    expected = later[:, :1] * later_runs / later_runs[:, :1]
    gains = []
    for group in (slice(None), later[:, 0] <= np.maximum(_SOLID * later_runs[:, 0], 1)):
        seen, due = later[group].sum(axis=0), expected[group].sum(axis=0)
        gain = (
            fit(seen, seen[0])
            - xlogy(seen, due / max(seen[0], 1))
            - xlogy(seen[0] - seen, (1 - due / max(seen[0], 1)).clip(1e-12))
        )
        gains.append(
            np.where((seen > due) & ((later[group] > expected[group]).sum(axis=0) >= _SUITE_TESTS), gain, 0)
        )
    gain = np.max(gains, axis=0)
    return int(gain.argmax()) if gain.max() >= _SUITE_CUT else runs
