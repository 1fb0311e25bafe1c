# %% [markdown]
# # Passes locally, fails in CI
#
# What a few local passes prove, and whether the same tests fail more in one job, or while other jobs are running.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.analysis import jobs
from flakebook.arithmetic import clean_runs
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## A few local passes
#
# Suppose that the test fails just as often on your machine as in CI. How likely are you to see only passes?

# %%
FAIL_RATE, PASSES = 0.10, 5
luck = (1 - FAIL_RATE) ** PASSES
luck

# %% [markdown]
# Those passes rule out only a rate at which they would happen less than one time in twenty.

# %%
bound = 1 - 0.05 ** (1 / PASSES)
bound

# %% [markdown]
# Solve that for the count instead: these many passes show that your machine does better than CI.

# %%
streaks = pd.DataFrame({"rate": [0.5, 0.2, 0.1, 0.05, 0.01]})
streaks["luck"] = (1 - streaks.rate) ** PASSES
streaks["needed"] = np.ceil(np.log(0.05) / np.log(1 - streaks.rate))
streaks

# %% [markdown]
# `clean_runs` has both.

# %%
needed = clean_runs.needed(fail_rate=FAIL_RATE)
clean_runs.bound(runs=PASSES), needed

# %% [markdown] tags=["yours"]
# ## Do your tests fail more in one job?

# %%
gaps.check(history, "failures", "jobs", "times", "durations")

# %% [markdown]
# Start with each job's failure rate.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed', 'error']")
failed = first.outcome != "passed"
failed.groupby(first.job).mean().nlargest(5)

# %% [markdown]
# That blames the job which holds the hard tests. So compare each test with itself, in the jobs that share it.

# %%
by_test = failed.groupby([first.test, first.job]).mean().unstack().dropna(thresh=2)
by_test.iloc[:5, :3]

# %% [markdown]
# `by_job` adds up those differences. If a gap's interval spans zero, chance could explain it.

# %%
compared = jobs.by_job(history)
points = compared.assign(**{name: 100 * compared[name] for name in ("gap", "gap_low", "gap_high")})
points[["job", "fail_rate", "other_rate", "gap", "gap_low", "gap_high"]]

# %% [markdown]
# Jobs that repeat each other's tests often run side by side, and may share a key or a machine.

# %%
doubled = jobs.doubled(history).groupby(["job", "repeats"]).run.nunique().nlargest(3).reset_index(name="runs")
doubled

# %% [markdown]
# ## Do they fail more while other jobs run?
#
# A job counts as overlapped if others were running for at least half of its time. This is correlation: busy hours
# also bring more new code and a busier provider.

# %%
(jobs.spans(history).shared >= 0.5).value_counts()

# %% [markdown]
# `fail_rate` is the same tests' rate when overlapped, and `other_rate` when alone.

# %%
overlap = jobs.by_overlap(history)
overlap

# %% [markdown]
# These tests are picked for their gaps, so a gap may be luck. To test one, run a commit alone and overlapped by
# turns.

# %%
worst = jobs.overlap_per_test(history).head(6).reset_index(drop=True)
per_test = figures.overlap(worst)
per_test
