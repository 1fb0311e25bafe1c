"""Write down what the sample planted, for tests to check an analysis against."""

from datetime import datetime
from math import log
from statistics import NormalDist
from typing import Any

import pandas as pd
import sample_story as story
from sample_commits import Commit
from sample_runs import doubled
from sample_story import Case


def describe(rows: pd.DataFrame, triggers: list[tuple[datetime, str, Commit]]) -> dict[str, Any]:
    """The fields are explained in docs/reference/sample.md."""
    commits = {commit.id: commit for _, _, commit in triggers}
    runs = rows.groupby("run")[["commit", "trigger", "branch"]].first()

    def runs_with(change: str) -> list[str]:
        return [run for run, commit in runs["commit"].items() if change in commits[commit].changes]

    changes = {
        commit.introduces: {"commit": commit.id, "at": time.isoformat(), "runs": runs_with(commit.introduces)}
        for time, trigger, commit in triggers
        if trigger == "push" and commit.introduces
    }
    causes = {cause: hit.index.tolist() for cause, hit in rows.groupby("cause")}
    return {
        "settings": {
            "max_attempts": story.MAX_ATTEMPTS,
            "timeout_s": story.TIMEOUT_S,
            "vote": {"k": story.VOTE_K, "n": story.VOTE_N},
            "score": {"mean": story.SCORE_MEAN, "sd": story.SCORE_SD, "threshold": story.SCORE_THRESHOLD},
            "models": [story.OLD_MODEL, story.NEW_MODEL],
        },
        "tests": {case.id: _test(case, changes) for case in story.MODEL_TESTS + story.UNIT_TESTS},
        "changes": changes,
        "incidents": {
            incident.cause: {
                "start": incident.start.isoformat(),
                "end": incident.end.isoformat(),
                "runs": sorted(set(rows.loc[causes[incident.cause], "run"])),
                "tests": sorted(set(rows.loc[causes[incident.cause], "test"])),
                "rows": causes[incident.cause],
            }
            for incident in story.INCIDENTS
        },
        "breaking_branches": {
            branch: {"test": case.id, "runs": runs_with(change)}
            for change, (branch, _) in story.BREAKING.items()
            for case in story.MODEL_TESTS + story.UNIT_TESTS
            if any(fault.since == change for fault in case.faults)
        },
        "forks": {branch: runs.index[runs["branch"] == branch].tolist() for branch in story.FORKS},
        "doubled": {
            "slowdown": story.SLOWDOWN,
            "runs": [run for run, commit in runs["commit"].items() if doubled(commits[commit].changes)],
        },
        "causes": causes,
        "triggers": {trigger: group.index.tolist() for trigger, group in runs.groupby("trigger")},
        "parents": {commit.id: commit.parent for commit in commits.values()},
    }


def _test(case: Case, changes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    turns = {name for fault in case.faults for name in (fault.since, fault.until)}
    change = next((name for name in changes if name in turns or name == case.added), None)
    at_end = frozenset(changes)
    scripted = case.kind == "new"
    return {
        "kind": case.kind,
        "status": case.status,
        "fail_rate": None if scripted else _fail_rate(case, at_end),
        "fail_rate_before": _fail_rate(case, frozenset()) if change and not scripted else None,
        "fail_rate_doubled": None if change else _fail_rate(case, at_end, story.SLOWDOWN),
        "transient_rate": story.TRANSIENT_RATE if case.exposed else 0,
        "change": change,
        "commit": changes[change]["commit"] if change else None,
        "changed_at": changes[change]["at"] if change else None,
        "quarantined_at": changes[case.quarantined]["at"] if case.quarantined else None,
    }


def _fail_rate(case: Case, changes: frozenset[str], slowdown: float = 1) -> float:
    """The chance that a first attempt fails, given that the provider takes the request."""
    in_time = NormalDist(log(case.median_s * slowdown), case.sigma).cdf(log(story.TIMEOUT_S))
    wrong = sum(fault.rate for fault in case.faults if fault.active(changes))
    if case.kind == "judged":  # scores are rounded to two places before they meet the threshold
        wrong = NormalDist(story.SCORE_MEAN, story.SCORE_SD).cdf(story.SCORE_THRESHOLD - 0.005)
    return round(1 - in_time * (1 - wrong), 4)
