"""Play the sample's CI: each run, job and attempt, with the true cause of every failure."""

import heapq
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import log
from random import Random
from typing import Any

import sample_story as story
from sample_commits import Commit
from sample_messages import TIMEOUT, message
from sample_story import Case

Row = dict[str, Any]

_RUNNERS = tuple(f"runner-{n}" for n in range(1, 9))
_RERUN_SHARE = 0.25
_OUTAGES = {incident.cause for incident in story.INCIDENTS}
_PROVIDER = _OUTAGES | {"transient"}


@dataclass(frozen=True)
class _Draw:
    duration_s: float
    cause: str | None = None  # None for a pass
    message: str | None = None
    score: float | None = None


@dataclass(frozen=True)
class _Job:
    commit: Commit
    model: str | None
    started_at: datetime
    slowdown: float
    new_test_fails: bool


def doubled(changes: frozenset[str]) -> bool:
    return "coverage_added" in changes and "coverage_removed" not in changes


def play(triggers: list[tuple[datetime, str, Commit]], seed: int) -> list[Row]:
    """The table's rows in order of run, each with two more fields: `cause` and `trigger`."""
    rng = Random(f"{seed} runs")
    # A stream for each test, so that editing one test's story disturbs the others as little as it can.
    streams = {case.id: Random(f"{seed} {case.id}") for case in story.UNIT_TESTS + story.MODEL_TESTS}
    queue = list(triggers)
    free_at = dict.fromkeys(_RUNNERS, story.START)
    rows: list[Row] = []
    number, runs_of_new_test = 4100, 0
    while queue:
        time, trigger, commit = heapq.heappop(queue)
        number += 1
        runs_of_new_test += "new_test" in commit.changes
        model = story.NEW_MODEL if "model_swap" in commit.changes else story.OLD_MODEL
        first, second = rng.sample([name for name in _RUNNERS if free_at[name] <= time], 2)
        start = time + timedelta(seconds=rng.uniform(20, 50))
        jobs = [("unit", first, time + timedelta(seconds=rng.uniform(8, 19))), ("model", second, start)]
        if doubled(commit.changes):
            jobs.append(("model-coverage", second, start + timedelta(seconds=rng.uniform(0.2, 0.9))))
        red = False
        for name, runner, started_at in jobs:
            unit = name == "unit"
            slowdown = story.SLOWDOWN if doubled(commit.changes) and not unit else 1
            job = _Job(commit, None if unit else model, started_at, slowdown, runs_of_new_test == 3)
            shared = {
                "run": str(number),
                "job": name,
                "commit": commit.id,
                "tree": commit.tree,
                "branch": commit.branch,
                "model": job.model,
                "runner": runner,
                "started_at": started_at,
                "source": f"{number}/{name}/junit.xml",
                "trigger": trigger,
            }
            results = [
                shared | row
                for case in (story.UNIT_TESTS if unit else story.MODEL_TESTS)
                if case.added is None or case.added in commit.changes
                for row in _run_test(case, job, streams[case.id])
            ]
            rows += results
            red |= any(row["blocking"] and row["verdict"] != "passed" for row in results)
            lasted = timedelta(seconds=sum(row["duration_s"] for row in results))
            free_at[runner] = max(free_at[runner], started_at + lasted)
        if red and trigger != "nightly" and rng.random() < _RERUN_SHARE:
            again = free_at[second] + timedelta(minutes=rng.uniform(1, 9))
            heapq.heappush(queue, (again, "rerun", commit))
    return rows


def _run_test(case: Case, job: _Job, rng: Random) -> list[Row]:
    trials = _vote(case, job, rng) if case.kind == "voted" else [_retry(case, job, rng)]
    return [
        {
            "test": case.id,
            "trial": trial,
            "attempt": attempt,
            "outcome": _outcome(case, draw),
            # A vote stops at the draw that decides it, so there too the last draw is the verdict.
            "verdict": _outcome(case, trials[-1][-1]),
            "blocking": case.quarantined not in job.commit.changes,
            "duration_s": max(round(draw.duration_s, 3), 0.001),
            "message": draw.message,
            "score": draw.score,
            "cause": draw.cause,
        }
        for trial, draws in enumerate(trials, 1)
        for attempt, draw in enumerate(draws, 1)
    ]


def _outcome(case: Case, draw: _Draw) -> str:
    """pytest calls any exception in a test's body a failure. The voting recipe sets provider errors apart."""
    if draw.cause is None:
        return "passed"
    is_error = draw.cause == "missing_key" or (case.kind == "voted" and draw.cause in _PROVIDER)
    return "error" if is_error else "failed"


def _retry(case: Case, job: _Job, rng: Random) -> list[_Draw]:
    draws = [_draw(case, job, rng, None)]
    while job.model and len(draws) < story.MAX_ATTEMPTS and (cause := draws[-1].cause):
        if case.kind == "voted" and cause not in _PROVIDER:
            break
        draws.append(_draw(case, job, rng, draws[-1]))
    return draws


def _vote(case: Case, job: _Job, rng: Random) -> list[list[_Draw]]:
    trials, outcomes = [], []
    while (
        "error" not in outcomes
        and outcomes.count("passed") < story.VOTE_K
        and outcomes.count("failed") <= story.VOTE_N - story.VOTE_K
    ):
        trials.append(_retry(case, job, rng))
        outcomes.append(_outcome(case, trials[-1][-1]))
    return trials


def _draw(case: Case, job: _Job, rng: Random, before: _Draw | None) -> _Draw:
    if case.kind == "cached" and before and before.cause == case.faults[0].cause:
        return replace(before, duration_s=rng.uniform(0.004, 0.02))
    if job.model and (cause := _no_answer(case, job, rng, before)):
        median_s = {"missing_key": 0.003, "connection": 1.4}.get(cause, 0.3)
        return _Draw(rng.lognormvariate(log(median_s), 0.3), cause, message(cause, rng))

    duration_s = rng.lognormvariate(log(case.median_s * job.slowdown), case.sigma)
    cut_off_s = story.TIMEOUT_S + rng.uniform(0.001, 0.03)
    if duration_s > story.TIMEOUT_S:
        return _Draw(cut_off_s, "slow", TIMEOUT)
    if case.kind == "judged":
        score = round(min(rng.normalvariate(story.SCORE_MEAN, story.SCORE_SD), 1.0), 2)
        if score >= story.SCORE_THRESHOLD:
            return _Draw(duration_s, score=score)
        text = f"AssertionError: the judge scored it too low\nassert {score} >= {story.SCORE_THRESHOLD}"
        return _Draw(duration_s, "low_score", text, score)
    if case.kind == "new" and job.new_test_fails and before is None:
        return _Draw(duration_s, "no_postcode", message("no_postcode", rng))

    luck = rng.random()
    for fault in case.faults:
        if fault.active(job.commit.changes):
            luck -= fault.rate
            if luck < 0:
                lasted = cut_off_s if fault.cause == "stall" else duration_s
                return _Draw(lasted, fault.cause, message(fault.cause, rng))
    return _Draw(duration_s)


def _no_answer(case: Case, job: _Job, rng: Random, before: _Draw | None) -> str | None:
    """Why the model never answered this attempt, if it did not."""
    if job.commit.branch in story.FORKS:
        return "missing_key"
    for incident in story.INCIDENTS:
        if incident.reaches(case, str(job.model), job.started_at):
            rate = incident.retry_rate if before and before.cause in _OUTAGES else incident.hit_rate
            return incident.cause if rng.random() < rate else None
    return "transient" if case.exposed and rng.random() < story.TRANSIENT_RATE else None
