"""The few steps that would save a team the most red builds."""

import numpy as np
import pandas as pd

from flakebook.analysis import quarantining, ranking
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.retrying import attempts_per_test
from flakebook.analysis.runs import on_main, runs
from flakebook.analysis.votes import votes_per_test
from flakebook.arithmetic import voting
from flakebook.history import History

STEPS = 5
BROKEN_PASS = 0.5
_TARGET, _MOST_ATTEMPTS, _MOST_DRAWS = 0.005, 3, 25
# A regression lasts for many builds, so a vote that misses it in one build of five is enough, and far cheaper.
_VOTE = {"broken_pass": BROKEN_PASS, "false_alarm": 0.01, "miss": 0.2}
_SUSPECTS = 12  # commits on each side: a rise in a rate, unlike a break, can be dated only roughly


@once_per_history
def actions(history: History) -> pd.DataFrame:
    """Up to `STEPS` steps, the one that saves most first, and then one release if a test has earned it.

    Returns:
        `rank`'s rows, with the `step` (fix, retry, vote, quarantine or release) and the red builds per 100 runs that
        it `saves`. A retry or a vote needs `k` passes in `n` draws. A quarantine has its `obstacle` to a vote, a
        release its clean `streak`, and a fix the `good_commit` and `bad_commit` on main around the change. `reds`
        counts the test's `runs` that it turned red.
    """
    fixes = quarantining.regressions(history)
    fixes = fixes.assign(step="fix", saves=fixes["reds_per_100_runs"])
    best = pd.concat([fixes, _flakes(history)]).sort_values("saves", ascending=False, kind="stable")
    earned = quarantining.releases(history).query("earned").head(1)
    release = ranking.rank(history).merge(earned[["test", "streak"]]).assign(step="release", saves=0.0)
    found = pd.concat([best.head(STEPS), release], ignore_index=True)

    known = runs(history)
    main = known[on_main(history, known)]
    commits = pd.Index(main["commit"].dropna().astype("str").unique())
    place = commits.get_indexer(found["changed_commit"])
    reach = np.where(found["status"] == "worsened", _SUSPECTS, 0)
    for end, step in (("good_commit", -1 - reach), ("bad_commit", reach)):
        found[end] = commits.take(
            np.where(place > 0, (place + step).clip(0, len(commits) - 1), -1), fill_value=np.nan
        )
    # The score counts ten imagined green runs; the evidence should not.
    reds = (found["reds_per_100_runs"] * (found["runs"] + ranking.MIN_RUNS) / 100).round()
    return found.assign(reds=reds)


def _flakes(history: History) -> pd.DataFrame:
    """The cheapest step that works for each steady flake that keeps blocking: retries, a vote, or else quarantine."""
    costly = quarantining.candidates(history, reds_per_100_runs=0, cap=len(history.rows)).head(4 * STEPS)
    needed = attempts_per_test(history, target=_TARGET, most=_MOST_ATTEMPTS)
    votes = votes_per_test(history, **_VOTE, most=_MOST_DRAWS)
    found = costly.merge(needed[["test", "attempts", "sticky"]]).merge(votes[["test", "k", "n", "obstacle"]])

    rows = history.rows[history.rows["test"].isin(found["test"])]
    now = rows.groupby("test")[["attempt", "trial"]].max().reindex(found["test"]).set_axis(found.index)
    retry = (found["attempts"] > now["attempt"]) & (now["trial"] == 1) & ~found["sticky"]
    found["step"] = np.select([retry, found["k"].notna()], ["retry", "vote"], "quarantine")
    found["k"], found["n"] = found["k"].mask(retry, 1), found["n"].mask(retry, found["attempts"])
    left = [
        0 if np.isnan(k) else 100 * (1 - voting.pass_chance(k=int(k), n=int(n), pass_rate=1 - rate))
        for k, n, rate in zip(found["k"], found["n"], found["fail_rate"], strict=True)
    ]
    found["saves"] = found["reds_per_100_runs"] - np.array(left)
    # A vote costs many calls and a quarantine costs a check, so each must save a build in a hundred.
    return found[found["saves"] >= np.where(retry, 0.1, 1)]
