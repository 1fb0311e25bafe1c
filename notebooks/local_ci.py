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
# Those passes rule out a failure rate only if, at that rate, they would happen less than one time in twenty. So your
# machine's rate could still be as high as this.

# %%
bound = 1 - 0.05 ** (1 / PASSES)
bound

# %% [markdown]
# For each failure `rate` in CI, `luck` is the chance of those few local passes. `needed` is how many passes in a row
# would show that your machine does better than CI.

# %%
streaks = pd.DataFrame({"rate": [0.5, 0.2, 0.1, 0.05, 0.01]})
streaks["luck"] = (1 - streaks.rate) ** PASSES
streaks["needed"] = np.ceil(np.log(0.05) / np.log(1 - streaks.rate))
streaks

# %% [markdown]
# `clean_runs` works out both the highest plausible rate and the passes needed.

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
# That blames the job which holds the hard tests. So compare each test with itself. Each column here is a job, and
# each number is the test's failure rate in it.

# %%
by_test = failed.groupby([first.test, first.job]).mean().unstack().dropna(thresh=2)
by_test.iloc[:5, :3]

# %% [markdown]
# `by_job` adds up those differences. `fail_rate` is the rate in this job, and `other_rate` is the same tests' rate in
# the other jobs. `gap` is the difference in percentage points, and its 95% interval runs from `gap_low` to
# `gap_high`. If that interval includes zero, chance could explain the gap.

# %%
compared = jobs.by_job(history)
points = compared.assign(**{name: 100 * compared[name] for name in ("gap", "gap_low", "gap_high")})
points[["job", "fail_rate", "other_rate", "gap", "gap_low", "gap_high"]]

# %% [markdown]
# `runs` counts the runs in which a `job` ran the same tests as the job under `repeats`.

# %%
doubled = jobs.doubled(history).groupby(["job", "repeats"]).run.nunique().nlargest(3).reset_index(name="runs")
doubled

# %% [markdown]
# ## Do they fail more while other jobs run?
#
# A job counts as overlapped if others were running for at least half of its time. `True` counts your jobs that were.

# %%
(jobs.spans(history).shared >= 0.5).value_counts()

# %% [markdown]
# Now `fail_rate` is for overlapped jobs, and `other_rate` is for the same tests in jobs that ran alone.

# %%
overlap = jobs.by_overlap(history)
overlap[["fail_rate", "other_rate"]]

# %% [markdown]
# An average can hide one test that suffers, so here are the tests with the clearest gaps. A gap may be luck.

# %%
worst = jobs.overlap_per_test(history).head(6).reset_index(drop=True)
per_test = figures.overlap(worst)
per_test
