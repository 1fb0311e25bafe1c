# %% [markdown]
# # An acceptable flake rate
#
# From tests' failure rates to red builds and back, a limit on a suite's failures, and what chance costs in a CI
# history.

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
# A build is green only if every test passes. Change the figures to suit your suite.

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
# `budget.tolerance` does the same, and allows for retries.

# %%
tolerance = pd.DataFrame({"tests": [5, 20, 50, 200, 1000]})
for name, attempts in {"one": 1, "two": 2, "three": 3}.items():
    tolerance[name] = [budget.tolerance(red_rate=TARGET, tests=n, attempts=attempts) for n in tolerance.tests]
tolerance

# %% [markdown]
# `budget.red` takes a rate for each test. Here are twenty tests with three attempts each, in one job and then in two.

# %%
REFUND = 0.1
retried = REFUND**3
twenty, twice = (budget.red(fail_rates=[retried] * 20, jobs=n) for n in (1, 2))
twenty, twice

# %% [markdown]
# ## Count the failures of a whole suite
#
# This suite is invented: most of its evals are easy, and a few are hard. Call each once, and count the failures.

# %%
healthy = np.repeat([0.01, 0.10, 0.40], [150, 40, 10])
evals, expected = len(healthy), healthy.sum()
evals, expected

# %% [markdown]
# To get the chance of each count, add one eval at a time. It leaves the count as it was, or adds one.

# %%
chances = np.array([1.0])
for rate in healthy:
    chances = np.convolve(chances, [1 - rate, rate])
chances[5:15]

# %% [markdown]
# Allow just enough failures that a healthy run seldom has more.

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
# It is nearly blind to a few evals that are always wrong.

# %%
suites = {f"{n} of the easy evals always wrong": np.r_[np.ones(n), healthy[n:]] for n in (1, 5, 10)}
suites |= {f"Every eval fails {n} points more often": healthy + n / 100 for n in (2, 5, 10)}
damage = pd.DataFrame(
    {"caught": {name: budget.alarm(fail_rates=suites[name], allowed=allowed) for name in suites}}
)
damage

# %% [markdown]
# And it assumes that evals fail independently. Let every rate double on some nights, with the same averages overall.

# %%
BAD = 0.1
calm = (healthy - BAD * 2 * healthy) / (1 - BAD)
together = BAD * caught + (1 - BAD) * budget.alarm(fail_rates=calm, allowed=allowed)
together

# %% [markdown] tags=["yours"]
# ## What chance costs you

# %%
gaps.check(history, "runs", "failures")

# %% [markdown]
# A run is red if a blocking test's last attempt failed, or its verdict says so.

# %%
last = history.attempts.sort_values("attempt").drop_duplicates(["run", "job", "test", "trial"], keep="last")
blocked = last.blocking & last.verdict.fillna(last.outcome).isin(["failed", "error"])
red_runs = blocked.groupby(last.run).any()
red_runs.mean()

# %% [markdown]
# The same in SQL:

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
# Those reds have many causes, and a budget covers only chance. `builds.outcomes` gives each build its cause.

# %%
causes = builds.outcomes(history).cause.value_counts()
causes

# %% [markdown]
# A build that was red anyway says nothing about chance, so leave those out. It is over budget if even `low` is.

# %%
LAST = 200
spent = pd.Series(chance_reds.red_rate(chance_reds.judged(history, last=LAST)))
spent

# %% [markdown]
# These tests spent it. `alone` counts the builds in which no other test flaked.

# %%
spenders = chance_reds.spenders(history, last=LAST)
spenders[["label", "reds", "alone"]].head(6)

# %% [markdown]
# ### Do the tests' rates predict the red builds?
#
# Each stretch of runs is predicted from earlier runs alone, which takes 40 runs or more. More reds than predicted
# means that a test got worse. Fewer means that one was fixed, or that tests fail together.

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
# Each job that repeats a test gives it another chance to fail the build. The legs of a matrix count too.

# %%
again = jobs.doubled(history)
pairs = again.groupby(["job", "repeats"], as_index=False).agg(runs=("run", "size"), tests=("tests", "max"))
pairs.nlargest(3, "runs")

# %%
judged = chance_reds.judged(history)
by_repeats = judged.red.groupby(np.where(judged.run.isin(again.run), "repeated", "once")).mean()
by_repeats
