"""The few steps that would save a team the most red builds, and the one piece of advice that each test gets.

Every part of the report takes its advice from here, so no two parts can disagree.
"""

from typing import Any

import numpy as np
import pandas as pd

from flakebook.advice import attempts, quarantining
from flakebook.advice.repairs import incident_step, repairs
from flakebook.advice.votes import votes_per_test
from flakebook.analysis import builds, causes, failure_kinds, flake_rates, ranking, retrying, timeouts
from flakebook.analysis.changes import MIN_RUNS
from flakebook.arithmetic import drift, voting
from flakebook.history import History, once_per_history

STEPS = 5
# A regression lasts for many builds, so a vote that misses it in one build of five is enough, and far cheaper.
VOTE = {"broken_pass": 0.5, "false_alarm": 0.01, "miss": 0.2}
QUIETEN = ("errors", "retry", "vote", "quarantine")
_SETTLED_RUNS = 30
_FEW_ATTEMPTS, _MOST_DRAWS, _MARKERS, _WEIGHED = 3, 25, 3, 10 * STEPS
# Red builds per 100 runs that a step must save. A vote costs many calls, and a quarantine costs a check.
_WORTH = {"timeout": 0.1, "errors": 0.1, "retry": 0.1, "vote": 1, "differs": 1, "quarantine": 1}


@once_per_history
def actions(history: History) -> pd.DataFrame:
    """Up to `STEPS` steps, the one that matters most first, and then one release if a test has earned it.

    Returns:
        `rank`'s rows, with the `step` and a smoothed score, `saves`, that only orders the steps: what a step is
        shown to save comes from `backtest`. `reds` counts the test's `runs`
        that it turned red, and `signature` is its commonest failure. A `fix` has the columns of
        `suspects.around_change`, and a `timeout` its present `limit` and the one `suggested`. `errors` retries the
        provider's errors, which are a `provider_share` of its reds. A `retry` or a `vote` needs `k` passes in `n`
        draws that each fail at `draw_rate`, where the test makes `calls` now. A `quarantine` has its `obstacle` to
        a vote, and a `release` its clean `streak`. A test that `differs` fails far less in `other_job`. A `shift`, a
        `job` whose tests are broken, and `skips` each list their `tests`, and have the row of the worst.
    """
    return _with_release(history, weighed(history).head(STEPS))


@once_per_history
def with_gate(history: History) -> pd.DataFrame:
    """The report's plan: `actions`, with one step, the `gate`, in place of those that quieten a flake's chance failures.

    The gate's row lists all their `labels`, and the best of them as `markers`, for a team that cannot use the gate.
    Neither it, the step for `incidents` nor the fix for the newest break counts towards `STEPS`.
    """
    found = weighed(history)
    marked = found["step"].isin(QUIETEN)
    if marked.any():
        marked &= found["obstacle"].ne("sticky")
    shared = incident_step(history)
    if marked.any():
        markers = found[marked].to_dict("records")
        gate = {"step": "gate", "markers": markers[:_MARKERS], "labels": list(found.loc[marked, "label"])}
        gate |= {"test": markers[0]["test"], "weight": found.loc[marked, "weight"].sum()}
        shared.append(gate)
    found = found[~marked]
    chosen = (np.arange(len(found)) < STEPS) | found["label"].eq(ranking.newest_break(history))
    return _with_release(history, pd.concat([found[chosen], pd.DataFrame(shared)]))


@once_per_history
def weighed(history: History) -> pd.DataFrame:
    """The steps that `actions` chooses from, the greatest `weight` first."""
    flakes = _flakes(history)
    found = pd.concat(
        [repairs(history, most=_WEIGHED), flakes.assign(weight=flakes["saves"])], ignore_index=True
    )
    return found.sort_values("weight", ascending=False, kind="stable")


def _with_release(history: History, steps: pd.DataFrame) -> pd.DataFrame:
    best = steps.sort_values("weight", ascending=False, kind="stable").drop(columns="weight")
    earned = quarantining.releases(history).query("earned").head(1)
    release = ranking.ranked(history).merge(earned[["label", "streak"]]).assign(step="release", saves=0.0)
    return pd.concat([best, release], ignore_index=True)


def labels_of(step: dict[Any, Any]) -> list[str]:
    """The rows of `rank` that a step is about. Skips name whole tests, and incidents none."""
    if step["step"] in ("shift", "job", "gate"):
        return list(step["labels"])
    return [] if step["step"] in ("skips", "incidents") else [step["label"]]


def settled(history: History, tests: pd.DataFrame) -> pd.Series:
    """Which of `rank`'s rows may be quietened. Not one in an unexplained streak, or just out of a bad spell."""
    latest = builds.blockers(history).query("main").drop_duplicates("label", keep="last")
    return ~changed_lately(tests) & ~tests["label"].isin(latest.loc[latest["cause"] == "unclear", "label"])


def changed_lately(tests: pd.DataFrame) -> pd.Series:
    """Which of `rank`'s rows have had too few runs since their rate changed for the new rate to be trusted."""
    return tests["changed_run"].notna() & (tests["runs"] < _SETTLED_RUNS)


def _flakes(history: History) -> pd.DataFrame:
    """A step for each steady flake that keeps blocking, where one is worth taking."""
    costly = quarantining.candidates(history, reds_per_100_runs=0, cap=len(history.rows)).head(_WEIGHED)
    costly = costly[settled(history, costly)]
    tests = costly["label"]
    now = retrying.tries_allowed_now(history, tests).rename(columns={"attempts": "attempts_now"})
    votes = votes_per_test(history, **VOTE, most=_MOST_DRAWS, tests=tests)
    found = (
        costly.drop(columns="runs")
        .merge(now[now["reds"] >= quarantining.MIN_REDS])
        .merge(votes[["label", "k", "n", "obstacle", "sticky"]])
        .merge(causes.commonest(history, tests, red=True), how="left")
        .merge(_better_jobs(history, costly), how="left")
        .assign(limit=np.nan, suggested=np.nan, drift=flake_rates.drift_of(history))
    )
    # Where provider errors are most failures but few reds, they are retried already, and only the answers matter.
    errors = found["label"].map(causes.commonest(history, tests).set_index("label")["provider_share"])
    errors = found["fail_rate"] * errors.astype(float).where(errors > causes.MOSTLY, 0)
    found["draw_rate"] = ((found["fail_rate"] - errors) / (1 - errors)).fillna(0)

    late = found["signature"].map(failure_kinds.cause_of, na_action="ignore") == failure_kinds.TIMEOUT
    if late.any():
        slow = timeouts.per_test(history).query("kind == 'slow tail'").set_index("test")
        for column in ("limit", "suggested"):
            found[column] = found["test"].where(late).map(slow[column]).astype(float)
    steps = [row | step for row in found.to_dict("records") if (step := _step(row))]
    return pd.DataFrame(steps) if steps else found.iloc[:0].assign(step="", saves=0.0)


def _better_jobs(history: History, tests: pd.DataFrame) -> pd.DataFrame:
    """By `label`: the `other_job` in which the test surely fails less, and its `other_rate`."""
    others = ranking.ranked(history).query("status in ['flaky', 'stable', 'healed']")[
        ["test", "job", "fail_rate", "fail_high"]
    ]
    others = others.set_axis(["test", "other_job", "other_rate", "other_high"], axis=1).sort_values(
        "other_high"
    )
    found = (
        tests[["label", "test", "fail_low"]]
        .merge(others.drop_duplicates("test"))
        .query("other_high < fail_low")
    )
    return found[["label", "other_job", "other_rate"]]


def _step(test: dict[Any, Any]) -> dict[str, Any] | None:
    """The first step that works. Those that still catch a regression come before those that hardly can."""
    reds, rate = 100 * test["reds"] / (test["runs"] + MIN_RUNS), test["draw_rate"]
    needed = (
        drift.attempts_needed(
            fail_rate=rate,
            trials=test["trials"],
            drift=test["drift"],
            target=attempts.TARGET,
            most=attempts.MOST_ATTEMPTS,
        )
        or np.inf
    )
    steps: list[dict[str, Any]] = []
    if test["suggested"] > test["limit"]:
        steps.append({"step": "timeout", "saves": reds * test["share"]})
    if test["provider_share"] > causes.MOSTLY:
        steps.append({"step": "errors", "saves": reds * test["provider_share"]})
    if pd.notna(test["k"]) and (test["votes"] or needed > _FEW_ATTEMPTS):
        green = voting.pass_chance(k=int(test["k"]), n=int(test["n"]), pass_rate=1 - rate)
        steps.append({"step": "vote", "saves": reds - 100 * (1 - green)})
    # A test that has the attempts which its rate calls for can still be red too often, if many jobs run it.
    allowed = max(needed, test["attempts_now"] + (reds >= 1))
    if not test["votes"] and not test["sticky"] and test["attempts_now"] < allowed <= attempts.MOST_ATTEMPTS:
        left = rate ** (allowed - test["attempts_now"])
        steps.append({"step": "retry", "k": 1, "n": allowed, "saves": reds * (1 - left)})
    if pd.notna(test["other_job"]):
        steps.append({"step": "differs", "saves": reds})
    if test["obstacle"] in ("sticky", "too_flaky", "too_few_runs"):
        steps.append({"step": "quarantine", "saves": reds})
    return next((step for step in steps if step["saves"] >= _WORTH[step["step"]]), None)


@once_per_history
def advice_per_test(history: History) -> pd.DataFrame:
    """`ranking.ranked`, with each test's `advice`, and the `number` of the plan's step that holds it, if one does.

    The advice is a step's name, or else: `stay` in quarantine; `watch` a rate that has not settled; look for a
    `cache`; `wait` for more runs; `leave` a flake that costs too little to act on; `retired`; or `nothing`.
    """
    tests, steps = ranking.ranked(history), with_gate(history).to_dict("records")
    label, status = tests["label"], tests["status"]
    planned: dict[str, tuple[str, float]] = {}
    for number, step in [
        *enumerate(steps, 1),
        *((np.nan, step) for step in weighed(history).to_dict("records")),
    ]:
        own = labels_of(step)
        if step["step"] == "skips":
            own = label[tests["test"].isin(step["tests"]) & ((status == "skipped") | (tests["runs"] == 0))]
        planned = dict.fromkeys(own, (step["step"], number)) | planned
    chosen = (
        pd.DataFrame(planned.values(), list(planned), ["advice", "number"])
        .reindex(label)
        .set_axis(tests.index)
    )

    gate = next((number for number, step in enumerate(steps, 1) if step["step"] == "gate"), np.nan)
    sticky, earned = (
        retrying.independence(history).query("sticky"),
        quarantining.releases(history).query("earned"),
    )
    otherwise = {
        "retired": status == "retired",
        "skips": status == "skipped",
        "fix": status.isin(["broken", "worsened"]),
        "release": label.isin(earned["label"]),
        "stay": tests["quarantined"],
        "shift": tests["shift_run"].notna(),
        "wait": status == "too_few_runs",
        "nothing": status != "flaky",
        "watch": ~settled(history, tests),
        "cache": label.isin(sticky["label"]),
        "gate": pd.Series(pd.notna(gate), tests.index),
    }
    rest = pd.Series(np.select(list(otherwise.values()), list(otherwise), "leave"), tests.index)
    said = chosen["advice"].fillna(rest).astype("str")
    return tests.assign(advice=said, number=chosen["number"].astype(float).mask(said == "gate", gate))
