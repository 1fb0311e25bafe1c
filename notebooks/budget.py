# %% [markdown]
# # An acceptable flake rate
#
# This notebook turns tests' failure rates into a share of red builds, and back. Then it tries a limit on the number of
# failures in a run, and counts the builds that chance turned red in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.analysis import builds, chance_reds, jobs
from flakebook.arithmetic import budget
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Small rates add up
#
# A build is green only if every test passes, so this share of builds is red.

# %%
TESTS, RATE = 200, 0.01
red = 1 - (1 - RATE) ** TESTS
red

# %% [markdown]
# Turn that round to find the rate that each test may have, for a budget of red builds.

# %%
TARGET = 0.05
each = 1 - (1 - TARGET) ** (1 / TESTS)
each

# %% [markdown]
# `budget.tolerance` does the same, and allows for retries. For each number of `tests`, the other columns give the
# flake rate that each test may have with `one`, `two` or `three` attempts.

# %%
tolerance = pd.DataFrame({"tests": [5, 20, 50, 200, 1000]})
for name, attempts in {"one": 1, "two": 2, "three": 3}.items():
    tolerance[name] = [budget.tolerance(red_rate=TARGET, tests=n, attempts=attempts) for n in tolerance.tests]
tolerance

# %% [markdown]
# `budget.red` takes a rate for each test. Here is the share of red builds for twenty tests with three attempts
# each, when one job runs them and when two jobs do.

# %%
REFUND = 0.1
retried = REFUND**3
twenty, twice = (budget.red(fail_rates=[retried] * 20, jobs=n) for n in (1, 2))
twenty, twice

# %% [markdown]
# ## Count the failures of a whole suite
#
# This suite is invented: most of its evals are easy, and a few are hard. Here are the number of evals, and the
# number that fail in an average run.

# %%
healthy = np.repeat([0.01, 0.10, 0.40], [150, 40, 10])
evals, expected = len(healthy), healthy.sum()
evals, expected

# %% [markdown]
# To get the chance of each count, add one eval at a time. Each eval either leaves the count as it was or adds one.
# These are the chances of 5 to 14 failures.

# %%
chances = np.array([1.0])
for rate in healthy:
    chances = np.convolve(chances, [1 - rate, rate])
chances[5:15]

# %% [markdown]
# Allow just enough failures that a healthy run seldom has more. Here are that limit, and the share of healthy runs
# that exceed it.

# %%
FALSE_ALARM = 0.01
allowed = int((1 - chances.cumsum() > FALSE_ALARM).sum())
alarm = chances[allowed + 1 :].sum()
allowed, alarm

# %% [markdown]
# `budget.alarm` gives that chance for any rates. Double them all, and the limit usually notices.

# %%
caught = budget.alarm(fail_rates=2 * healthy, allowed=allowed)
caught

# %%
humps = figures.failure_counts(chances, budget.failure_counts(fail_rates=2 * healthy), allowed=allowed)
humps

# %% [markdown]
# But the limit seldom notices when just a few evals break. `caught` is the share of runs that exceed it.

# %%
suites = {f"{n} of the easy evals always wrong": np.r_[np.ones(n), healthy[n:]] for n in (1, 5, 10)}
suites |= {f"Every eval fails {n} points more often": healthy + n / 100 for n in (2, 5, 10)}
damage = pd.DataFrame(
    {"caught": {name: budget.alarm(fail_rates=suites[name], allowed=allowed) for name in suites}}
)
damage

# %% [markdown]
# The limit also assumes that evals fail independently. Let every rate double on one night in ten, with the same
# averages overall, and this share of healthy runs exceeds it.

# %%
BAD = 0.1
calm = (healthy - BAD * 2 * healthy) / (1 - BAD)
together = BAD * caught + (1 - BAD) * budget.alarm(fail_rates=calm, allowed=allowed)
together

# %% [markdown] tags=["yours"]
# ## How many of your builds go red by chance?

# %%
gaps.check(history, "runs", "failures")

# %% [markdown]
# A run is red if a blocking test's last attempt failed, or its verdict says so. This share of your runs was red.

# %%
last = history.attempts.sort_values("attempt").drop_duplicates(["run", "job", "test", "trial"], keep="last")
blocked = last.blocking & last.verdict.fillna(last.outcome).isin(["failed", "error"])
red_runs = blocked.groupby(last.run).any()
red_runs.mean()

# %% [markdown]
# Here is the same in SQL: `red_rate` is the `reds` divided by the `runs`.

# %%
QUERY = """\
SELECT count(DISTINCT run) AS runs,
       count(DISTINCT run) FILTER (red) AS reds,
       reds / runs AS red_rate
FROM (
  SELECT run, blocking AND coalesce(verdict, outcome)
              IN ('failed', 'error') AS red
  FROM attempts
  QUALIFY attempt = max(attempt)
    OVER (PARTITION BY run, job, test, trial)
)"""

# %%
all_reds = history.sql(QUERY).iloc[0]
all_reds

# %% [markdown]
# Those reds have many causes, and a budget covers only chance. `builds.outcomes` says whether each build was
# green, or was red by chance, in a provider incident, or because of a test that was broken or had worsened.

# %%
causes = builds.outcomes(history).cause.value_counts()
causes

# %% [markdown]
# A build that was red anyway says nothing about chance, so leave those out. `runs` counts the latest builds that
# remain, `reds` counts those that chance turned red, and `rate` is their share. Its 95% interval is from `low` to
# `high`, so you are clearly over budget if even `low` is above your budget.

# %%
LAST = 200
spent = pd.Series(chance_reds.red_rate(chance_reds.judged(history, last=LAST)))
spent

# %% [markdown]
# These tests caused those red builds. `label` names the test, `reds` counts the builds that it failed, and `alone`
# counts those in which no other test flaked.

# %%
spenders = chance_reds.spenders(history, last=LAST)
spenders[["label", "reds", "alone"]].head(6)

# %% [markdown]
# ### Do the tests' rates predict the red builds?
#
# Split the history into periods, and predict each period's red builds from the tests' failure rates before it. This
# needs at least 40 runs. `predicted` is the share of red builds that the formula expects, and `rate` is the share that
# was seen. More red builds than predicted means that a test got worse. Fewer means that one was fixed, or that tests
# fail together.

# %%
ahead = chance_reds.forecast(history)
overall = ahead[["predicted", "rate"]].mul(ahead.runs, axis=0).sum() / max(ahead.runs.sum(), 1)
overall

# %%
forecast = figures.forecast(ahead)
forecast

# %% [markdown]
# ### Does a suite run twice?
#
# Each row names a `job` and the job that it `repeats`, with the number of `runs` in which it did so and of `tests` that
# they share.

# %%
again = jobs.doubled(history)
pairs = again.groupby(["job", "repeats"], as_index=False).agg(runs=("run", "size"), tests=("tests", "max"))
pairs.nlargest(3, "runs")

# %% [markdown]
# Compare the share of builds that chance turned red when the tests ran `once` and when they were `repeated`.

# %%
judged = chance_reds.judged(history)
by_repeats = judged.red.groupby(np.where(judged.run.isin(again.run), "repeated", "once")).mean()
by_repeats
