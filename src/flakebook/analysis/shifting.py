"""Moments when many tests changed together, in the whole suite, in one job or under one model.

The failures in each run are searched for a step, after taking out each test's usual rate and the changes that it made
alone. A step is a shift if at least three tests changed within three runs of it, or if it still stands out without the
two tests that moved most.

A test's own change within 20 runs counts as part of the shift, unless the test broke or was fixed outright. The shift's
date is the median of the likelihood, with 30 times the weight on a run that brought a new model or runner, and the
commits on either side span 99% of that likelihood.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from flakebook.analysis import ranking_rows
from flakebook.analysis.changes import differing_by_job, stretches
from flakebook.analysis.ranking_rows import ranking_row_of
from flakebook.analysis.runs import on_main, runs
from flakebook.analysis.trials import counts_per_run
from flakebook.arithmetic import change_points, rates
from flakebook.history import History, once_per_history
from flakebook.history.table import plain

_OUTRIGHT = 0.9  # the failure rate above which tests have all but stopped passing
SAME_MOMENT = 3  # runs
_EVIDENCE, _LEAST_ODDS = 4.0, 1.2
_ROUGH, _OUTRIGHT = 20, 0.9
_MANY, _QUIET = 3, 0.03
_PLAUSIBLE, _HINT, _SETTLED_RUNS = 0.005, 30, 5
SIDES = ["failures_before", "trials_before", "failures_after", "trials_after"]


@once_per_history
def shifts(history: History) -> pd.DataFrame:
    """Find the runs on main at which many tests changed together, as they do when the model changes.

    Returns:
        A row for each shift, oldest first, with these columns:

        - `run`, `started_at`, `commit`: the first run after the shift. `order` is its place in time, from 0.
        - `tests`, `jobs`: how many tests moved, and a list of their jobs. A test whose jobs differ counts once
          for each job.
        - `before`, `after`: those tests' failure rate on each side, as far as the neighbouring shifts.
        - `new_model`, `new_runner`: a model or a CI machine that was first used at about that time, or null.
        - `good_commit`, `bad_commit`: the shift happened between these two commits.
        - `ongoing`: true for a rise, until most of its tests have come back down or been retired.
    """
    found, known = find_shifts(history), plain(runs(history))
    rows = []
    for shift in found:
        x, n, y, m = shift.members[SIDES].sum()
        rows.append(
            {
                "order": shift.order,
                "before": x / n,
                "after": y / m,
                "tests": len(shift.members),
                "jobs": sorted(shift.jobs),
            }
            | shift.news
        )
    columns: dict[str, object] = {"order": int, "before": float, "after": float, "tests": int, "jobs": object}
    columns |= dict.fromkeys(["new_model", "new_runner", "good_commit", "bad_commit"], "str")
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    still = shifted_tests(history).query("rise and stop == inf").groupby("shift").size()
    table["ongoing"] = 2 * still.reindex(table.index, fill_value=0) > table["tests"]
    return pd.concat(
        [known.loc[table["order"], ["run", "started_at", "commit"]].reset_index(drop=True), table], axis=1
    )


@once_per_history
def shifted_tests(history: History) -> pd.DataFrame:
    """Each `unit` in each `shift`, with the shift's `start`, whether it was a `rise`, and the run order of its `stop`.

    A rise stops for a unit when it is retired, or its rate next falls, alone or in another shift.
    """
    rows = [
        (n, unit, shift.order, shift.rise)
        for n, shift in enumerate(find_shifts(history))
        for unit in shift.members.index
    ]
    found = pd.DataFrame(rows, columns=["shift", "unit", "start", "rise"]).astype(int).astype({"rise": bool})
    if found.empty:
        return found.assign(stop=np.inf)
    split = differing_by_job(history)
    own = stretches(history, split).query("rate < previous and kind == 'usual'")
    retired = ranking_rows.activity_of_rows(history, split).query("retired").reset_index()
    retired = retired.assign(start=retired["last_ran"] + 1)
    ends = pd.concat([own, found[~found["rise"]], retired])[["unit", "start"]]
    later = found.merge(ends.rename(columns={"start": "stop"})).query("stop > start")
    return found.join(later.groupby(["shift", "unit"])["stop"].min(), on=["shift", "unit"]).fillna(
        {"stop": np.inf}
    )


def members(history: History, shift: Mapping[Any, Any]) -> pd.DataFrame:
    """The `label`, `test` and `job` of each test in a row of `shifts`."""
    own = shifted_tests(history)
    units = own.loc[
        (own["start"] == shift["order"]) & (own["rise"] == (shift["after"] > shift["before"])), "unit"
    ]
    return ranking_rows.all_ranking_rows(history, differing_by_job(history)).loc[units.unique()]


@dataclass
class Shift:
    """`order` is the likeliest first run after it, and `earliest` to `latest` the plausible ones."""

    order: int
    rise: bool
    strength: float
    earliest: int
    latest: int
    members: pd.DataFrame  # by unit: `SIDES`
    jobs: set[str]
    news: dict[str, str] = field(default_factory=dict)


@once_per_history
def find_shifts(history: History) -> list[Shift]:
    """Every shift, oldest first. Findings in several scopes at one moment are joined."""
    split, counts = differing_by_job(history), counts_per_run(history).query("main and trials > 0")
    counts = counts.assign(
        unit=ranking_row_of(history, counts, split), share=counts["failures"] / counts["trials"]
    )
    own = stretches(history, split).query("start >= 0")
    own = (
        own[["unit", "start"]]
        .astype("int32")
        .assign(rise=own["rate"] > own["previous"], sharp=own[["rate", "previous"]].max(axis=1) > _OUTRIGHT)
    )
    scopes = list(_scopes(counts))
    needed = _EVIDENCE + 2 * np.log(max(len(scopes), 1))
    found: list[Shift] = []
    for shift in sorted(
        (shift for scope in scopes for shift in _search_in(scope, own, needed)),
        key=lambda shift: -shift.strength,
    ):
        reach = range(shift.earliest - SAME_MOMENT, shift.latest + SAME_MOMENT + 1)
        if same := next(
            (other for other in found if other.rise == shift.rise and other.order in reach), None
        ):
            same.members = pd.concat([same.members, shift.members.drop(same.members.index, errors="ignore")])
            same.jobs, same.news = same.jobs | shift.jobs, shift.news | same.news
        else:
            found.append(shift)
    for shift in found:
        if shift.rise:
            shift.members = _without_bystanders(shift.members)
    commits = runs(history)
    commits = commits[on_main(history, commits)].set_index("order")["commit"].dropna()
    for shift in found:
        good, bad = commits[commits.index < shift.earliest], commits[commits.index >= shift.latest]
        if len(good) and len(bad):
            shift.news |= {"good_commit": good.iloc[-1], "bad_commit": bad.iloc[0]}
    return sorted(found, key=lambda shift: shift.order)


def _without_bystanders(members: pd.DataFrame) -> pd.DataFrame:
    """Leave out a test with no clear rise of its own, which surely still fails less than the others used to."""
    x, n, y, m = (members[side] for side in SIDES)
    low, high = rates.interval(failures=y, trials=m)
    kept = members[(high >= x.sum() / n.sum()) | (low > rates.interval(failures=x, trials=n)[1])]
    return kept if len(kept) >= _MANY else members


def _scopes(counts: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The suite, each job, and each model that ran beside another. `name` is what there must be many of."""
    beside = counts[counts.groupby("order")["model"].transform("nunique") > 1]
    models = [rows for _, rows in counts[counts["model"].isin(beside["model"].unique())].groupby("model")]
    seen = set()
    for scope in [counts, *(rows for _, rows in counts.groupby("job")), *models]:
        # A suite of two or three tests may still run them under many models.
        name = max(("test", "job"), key=lambda column: min(scope[column].nunique(), _MANY))
        key = (len(scope), scope.index.to_numpy().sum())
        if scope[name].nunique() >= _MANY and key not in seen:
            seen.add(key)
            yield scope.assign(name=scope[name].cat.codes)


def _search_in(scope: pd.DataFrame, own: pd.DataFrame, needed: float) -> Iterator[Shift]:
    """Steps in the scope's failures per run, once each test's usual rate and its solitary changes are allowed for."""
    own = _shared(own.merge(scope[["unit", "name"]].drop_duplicates("unit")), scope["order"].nunique())
    scope = _stratified(scope, own[~own["shared"]])
    record = _record(scope)
    starts = change_points.find(_records(record), needed=needed, least_odds=_LEAST_ODDS)
    edges = [*record.index[starts], record.index[-1] + 1]
    for start, stop in zip(edges, edges[2:], strict=False):
        if shift := _examine(scope[scope["order"].between(start, stop - 1)], own):
            yield shift


def _stratified(scope: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """The rows with a `stratum`: their unit, between two of these changes."""
    unit, width = scope["unit"].to_numpy("int64"), 2**32
    cuts = np.sort(changes["unit"].to_numpy("int64") * width + changes["start"].to_numpy())
    return scope.assign(stratum=unit + cuts.searchsorted(unit * width + scope["order"].to_numpy(), "right"))


def _shared(own: pd.DataFrame, runs: int) -> pd.DataFrame:
    """The tests' own changes, marked `shared` where far more happened at about that moment than usual."""
    start, rise, name = (own[column].to_numpy() for column in ("start", "rise", "name"))
    shared = np.zeros(len(own), dtype=bool)
    for alike in rise, ~rise:
        usual = (2 * SAME_MOMENT + 1) * alike.sum() / runs
        many = max(_MANY, min(len(set(name[alike])) // 3, _MANY + int(3 * usual)))
        for moment in np.unique(start[alike]):
            near = alike & (np.abs(start - moment) <= SAME_MOMENT)
            shared |= near & (len(set(name[near])) >= many)
    return own.assign(shared=shared)


def _record(scope: pd.DataFrame, *, weighted: bool = False) -> pd.DataFrame:
    """`failures` and `trials` by run, as if every run had held the same mix of tests."""
    stratum, (place, orders) = scope["stratum"].to_numpy(), pd.factorize(scope["order"], sort=True)
    failures, trials = scope["failures"].to_numpy(), scope["trials"].to_numpy()
    usual = np.bincount(stratum, failures)[stratum] / np.bincount(stratum, trials)[stratum]
    level, noise = failures.sum() / trials.sum(), usual * (1 - usual)
    # A few points more mean most in a test that seldom fails. Weighting for that dates a shift better, but would let
    # one such test raise an alarm. The scale gives the sum the noise of a plain count.
    weight = 1 / (noise * weighted + _QUIET)
    weight *= np.sqrt(level * (1 - level) * trials.sum() / max((weight**2 * noise * trials).sum(), 1e-9))
    size = np.bincount(place, trials)
    count = level * size + np.bincount(place, weight * (failures - usual * trials))
    return pd.DataFrame({"failures": count.clip(0, size), "trials": size}, orders)


def _records(record: pd.DataFrame) -> change_points.Records:
    none = np.zeros(len(record))
    columns = record[["failures", "trials"]].to_numpy(float).T
    return change_points.Records(np.arange(len(record)) == 0, columns[0], columns[1], none, none)


def _examine(scope: pd.DataFrame, own: pd.DataFrame) -> Shift | None:
    """The one step in these runs, if it is many tests' doing and not that of one or two."""
    record = _record(scope, weighted=True)
    profile = pd.Series(change_points.profile(_records(record)), record.index).iloc[1:]
    news = {column: _arrivals(scope, column) for column in ("model", "runner")}
    hinted = profile.index.isin([order for arrivals in news.values() for order in arrivals])
    belief = np.exp((profile - profile.max()) / 2) * np.where(hinted, _HINT, 1)
    earliest, order, latest = belief.index[
        (belief.cumsum() / belief.sum()).searchsorted([_PLAUSIBLE, 0.5, 1 - _PLAUSIBLE])
    ]

    moves = _moves(scope, order)
    rise = bool(moves["move"].sum() > 0)
    moves["move"] *= 1 if rise else -1
    if _z(moves) < 3:
        return None
    distance = (own["start"] - order).abs().where(own["rise"] == rise)
    near = own[own["shared"] & (distance <= SAME_MOMENT)]
    clear = moves["unit"].isin(near["unit"]) & (moves["move"] > 0)
    lesser = moves.groupby("name")[["move", "spread"]].sum().sort_values("move").iloc[: 1 - _MANY]
    if moves.loc[clear, "name"].nunique() < _MANY and _z(lesser) < 1.5:
        return None

    # One test's runs date its change only roughly, unless it broke or was mended outright.
    rough = ~own["sharp"] & (distance <= _ROUGH)
    if (rough & ~own["shared"]).any():
        moves = _moves(_stratified(scope, own[~own["shared"] & ~rough]), order)
        moves["move"] *= 1 if rise else -1
        clear = moves["unit"].isin(near["unit"]) & (moves["move"] > 0)
    rest = moves[~clear]
    jobs = rest.groupby("job")[["move", "spread", "weight"]].transform("sum")
    if 2 * rest["move"].sum() > moves["move"].sum():
        # The move is spread thinly, so a job is part of it unless it clearly moved less than half as far.
        joins = (
            jobs["move"] + 2 * np.sqrt(jobs["spread"])
            > jobs["weight"] * rest["move"].sum() / rest["weight"].sum() / 2
        )
    else:
        joins = jobs["move"] > 3 * np.sqrt(jobs["spread"])
    moved = pd.concat([moves[clear], rest[joins]])
    if moved["name"].nunique() < _MANY:
        return None
    shift = Shift(
        order, rise, _z(moved), earliest, latest, moved.groupby("unit")[SIDES].sum(), set(moved["job"])
    )
    in_its_jobs = scope.loc[scope["job"].isin(shift.jobs), ["order", *news]]
    for column in news:
        arrivals = _arrivals(in_its_jobs, column)
        if plausible := [at for at in arrivals if earliest <= at <= latest]:
            shift.news[f"new_{column}"] = arrivals[min(plausible, key=lambda at: abs(at - order))]
    return shift


def _moves(scope: pd.DataFrame, order: int) -> pd.DataFrame:
    """For each test that varied in a job: its excess failures from `order` on, and their variance if shuffled."""
    jobs = scope["job"].cat
    key = scope["stratum"].to_numpy() * len(jobs.categories) + jobs.codes.to_numpy()
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    after, share = scope["order"].to_numpy() >= order, scope["share"].to_numpy()
    size, later = np.bincount(group), np.bincount(group, after)
    gap, weight = share - (np.bincount(group, share) / size)[group], later * (1 - later / size)
    columns = {name: scope[name].array[first] for name in ("unit", "job", "name")}
    columns |= {"move": np.bincount(group, gap * after), "weight": weight}
    columns["spread"] = weight * np.bincount(group, gap**2) / np.maximum(size - 1, 1)
    for side, mask in ("before", ~after), ("after", after):
        columns |= {
            f"{count}_{side}": np.bincount(group, scope[count].to_numpy() * mask)
            for count in ("failures", "trials")
        }
    return pd.DataFrame(columns)[columns["spread"] > 1e-12]


def _z(moves: pd.DataFrame) -> float:
    return float(moves["move"].sum() / np.sqrt(moves["spread"].sum())) if len(moves) else 0.0


def _arrivals(scope: pd.DataFrame, column: str) -> dict[int, str]:
    """By run order, a model or runner that was not in the runs just before, and is in most of those from then on."""
    codes, found = scope[column].cat.codes.to_numpy("int64"), {}
    orders, nth = np.unique(scope["order"].to_numpy()[codes >= 0], return_inverse=True)
    # Far enough apart for no gap between two values to look like a gap in one.
    width = len(orders) + 2 * _SETTLED_RUNS
    used = np.unique(codes[codes >= 0] * width + nth)
    new = (np.diff(used, prepend=-width) > _SETTLED_RUNS) & (used % width > 0)
    for key in used[:-2][new[:-2] & (used[2:] - used[:-2] < _SETTLED_RUNS)]:
        found[int(orders[key % width])] = scope[column].cat.categories[key // width]
    return found


def has_exact_date(shift: Mapping[Any, Any]) -> bool:
    """Only a shift into or out of a break has one. The date of any other is an estimate."""
    return bool(max(shift["before"], shift["after"]) > _OUTRIGHT)
