"""The few steps that would save a team the most red builds."""

from typing import Any

import numpy as np
import pandas as pd

from flakebook.advice import attempts, quarantining
from flakebook.advice.votes import votes_per_test
from flakebook.analysis import causes, failure_kinds, ranking, suspects, timeouts, tries
from flakebook.analysis.memo import once_per_history
from flakebook.arithmetic import retries, voting
from flakebook.history import History

STEPS = 5
# A regression lasts for many builds, so a vote that misses it in one build of five is enough, and far cheaper.
VOTE = {"broken_pass": 0.5, "false_alarm": 0.01, "miss": 0.2}
MENDS = ("fix", "timeout", "errors")
_FEW_ATTEMPTS, _MOST_DRAWS = 3, 25
# Red builds per 100 runs that a step must save. A vote costs many calls, and a quarantine costs a check.
_WORTH = {"timeout": 0.1, "errors": 0.1, "retry": 0.1, "vote": 1, "quarantine": 1}


@once_per_history
def actions(history: History) -> pd.DataFrame:
    """Up to `STEPS` steps, the one that saves most first, and then one release if a test has earned it.

    Returns:
        `rank`'s rows, with the `step` and the red builds per 100 runs that it `saves`. `reds` counts the test's `runs`
        that it turned red, and `signature` is its commonest failure. A `fix` has the columns of
        `suspects.around_change`, and a `timeout` its present `limit` and the one `suggested`. `errors` retries the
        provider's errors, which are a `provider_share` of its reds. A `retry` or a `vote` needs `k` passes in `n`
        draws that each fail at `draw_rate`, where the test makes `calls` now. A `quarantine` has its `obstacle` to
        a vote, and a `release` its clean `streak`.
    """
    fixes = quarantining.regressions(history).head(STEPS)
    fixes = suspects.around_change(history, fixes.merge(causes.commonest(history, fixes["test"]), how="left"))
    reds = fixes["test"].map(ranking.basis(history)["red_runs"])
    fixes = fixes.assign(step="fix", saves=fixes["reds_per_100_runs"], reds=reds)
    best = pd.concat([fixes, _flakes(history)]).sort_values("saves", ascending=False, kind="stable")
    earned = quarantining.releases(history).query("earned").head(1)
    release = ranking.rank(history).merge(earned[["test", "streak"]]).assign(step="release", saves=0.0)
    return pd.concat([best.head(STEPS), release], ignore_index=True)


def _flakes(history: History) -> pd.DataFrame:
    """A step for each steady flake that keeps blocking, where one is worth taking."""
    costly = quarantining.candidates(history, reds_per_100_runs=0, cap=len(history.rows)).head(10 * STEPS)
    tests = costly["test"]
    now = tries.today(history, tests).rename(columns={"attempts": "attempts_now"})
    votes = votes_per_test(history, **VOTE, most=_MOST_DRAWS, tests=tests)
    found = (
        costly.drop(columns="runs")
        .merge(now[now["reds"] >= quarantining.MIN_REDS])
        .merge(votes[["test", "k", "n", "obstacle", "sticky"]])
        .merge(causes.commonest(history, tests, red=True), how="left")
        .assign(limit=np.nan, suggested=np.nan)
    )
    # Where provider errors are most failures but few reds, they are retried already, and only the answers matter.
    errors = found["test"].map(causes.commonest(history, tests).set_index("test")["provider_share"])
    errors = found["fail_rate"] * errors.astype(float).where(errors > causes.MOSTLY, 0)
    found["draw_rate"] = ((found["fail_rate"] - errors) / (1 - errors)).fillna(0)

    late = found["signature"].map(failure_kinds.cause_of, na_action="ignore") == failure_kinds.TIMEOUT
    if late.any():
        slow = timeouts.per_test(history).query("kind == 'slow tail'").set_index("test")
        for column in ("limit", "suggested"):
            found[column] = found["test"].where(late).map(slow[column]).astype(float)
    steps = [row | step for row in found.to_dict("records") if (step := _step(row))]
    return pd.DataFrame(steps) if steps else found.iloc[:0].assign(step="", saves=0.0)


def _step(test: dict[Any, Any]) -> dict[str, Any] | None:
    """The first step that works. Those that still catch a regression come before those that hardly can."""
    reds, rate = 100 * test["reds"] / (test["runs"] + ranking.MIN_RUNS), test["draw_rate"]
    needed = retries.attempts_needed(fail_rate=rate, target=attempts.TARGET) or np.inf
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
    if test["obstacle"] in ("sticky", "too_flaky", "too_few_runs"):
        steps.append({"step": "quarantine", "saves": reds})
    return next((step for step in steps if step["saves"] >= _WORTH[step["step"]]), None)
