# %% [markdown]
# # Case study: the retry guard that hid a defect
#
# The figures are from the last, corrected table in [AD4M issue 1052](https://github.com/coasys/ad4m/issues/1052).
# Three tests called a local model, each inside its own loop of up to 8 attempts.

# %%
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.arithmetic import budget, clean_runs, compare, rates
from flakebook.display import figures, show

show.briefly()

# %% [markdown]
# ## The five jobs
#
# Each row is a job, with the `commit` that it ran. The other columns are the three tests, and give the attempt at which
# each passed. NaN means that all eight attempts failed.

# %%
LIMIT, TESTS = 8, ["harness", "relation-hint", "tool-events"]
record = pd.DataFrame(
    {"harness": [1, 1, 1, 5, None], "relation-hint": [3, 3, 6, 1, 2], "tool-events": [1, 1, 1, 1, 1]},
    index=pd.Index(["29872", "29888", "29836", "29894", "29895"], name="job"),
).assign(commit=["ddb36635", "d3e50381", "eb83ae789", "550801a0", "550801a0"])
record

# %% [markdown]
# Count the green jobs, and all the jobs.

# %%
green, jobs = record.notna().all(axis=1).sum(), len(record)
green, jobs

# %% [markdown]
# ## Rates per attempt
#
# Each test has only five first attempts, so count its retries too. A job in which the test never passed adds eight
# `attempts` and no `passes`. The `rate` is the test's `failures` divided by its attempts.

# %%
counts = pd.DataFrame({"attempts": record[TESTS].fillna(LIMIT).sum(), "passes": record[TESTS].count()})
counts["failures"] = counts.attempts - counts.passes
counts["rate"] = counts.failures / counts.attempts
counts

# %% [markdown]
# So few attempts leave wide 95% intervals. The true ones are wider still if the attempts in a job are not independent.

# %%
counts["low"], counts["high"] = rates.interval(failures=counts.failures, trials=counts.attempts)
by_test = figures.attempts_that_failed(counts)
by_test

# %% [markdown]
# Averaging "the attempt that passed" would drop the job in which none did, and give `harness` too low a failure rate.
# Here are that rate, and the number of failed attempts in all three tests.

# %%
flattering = 1 - 1 / record.harness.mean()
failed = counts.failures.sum()
flattering, failed

# %% [markdown]
# ### The same, from logs
#
# Rebuild a log for each job. **These lines are reconstructed**, in the form that the thread describes. They are not the
# project's own logs.


# %%
def log(job: pd.Series) -> str:
    tries = [(test, n) for test in TESTS for n in range(1, int(np.nan_to_num(job[test], nan=LIMIT)) + 1)]
    return "\n".join(
        f"[{test}] attempt {n}/{LIMIT} {'passed' if n == job[test] else 'failed'}" for test, n in tries
    )


first_log = log(record.iloc[0])
print(first_log)

# %% [markdown]
# `fb.load` reads such logs, and gives the same failure rates.

# %%
with tempfile.TemporaryDirectory() as folder:
    for name, job in record.iterrows():
        Path(folder, f"{name}.log").write_text(log(job))
    history = fb.load(folder, pattern="{run}.log", quiet=True)
loaded = (history.attempts.outcome == "failed").groupby(history.attempts.test).mean()
loaded

# %% [markdown]
# ## Opposite verdicts on one commit
#
# With one failure rate, how likely is each way for the loop to end? To pass at attempt n, it must first fail n - 1
# times.

# %%
F = 0.8
endings = pd.Series({f"passes at {n}": F ** (n - 1) * (1 - F) for n in range(1, LIMIT + 1)})
endings[f"fails all {LIMIT}"] = F**LIMIT
ends = figures.endings(endings)
ends

# %% [markdown]
# The suite also ran twice in each pipeline, which gave each test a second chance to run out of attempts. Here is the
# share of red pipelines with one job, and with two.

# %%
once, twice = (budget.red(fail_rates=counts.rate**LIMIT, jobs=n) for n in (1, 2))
once, twice

# %% [markdown]
# ## Blaming a comment
#
# Count the `failures` and `attempts` of `harness` before and after the last commit, which changed only a comment.

# %%
side = np.where(record.commit == "550801a0", "after", "before")
made = record.harness.fillna(LIMIT)
split = (
    pd.DataFrame({"failures": made - record.harness.notna(), "attempts": made})
    .groupby(side)
    .sum()
    .astype(int)
)
split

# %% [markdown]
# Fisher's exact test gives the chance that luck alone makes so large a difference. It treats every attempt as
# independent, and so it blames the comment.

# %%
p = compare.fisher(before=tuple(split.loc["before"]), after=tuple(split.loc["after"]))
p

# %% [markdown]
# But the attempts of one job shared a machine. Count only the first attempt of each job, and luck is a likely enough
# explanation.

# %%
firsts = (record.harness != 1).groupby(side).agg(["sum", "size"])
p_by_job = compare.fisher(before=tuple(firsts.loc["before"]), after=tuple(firsts.loc["after"]))
p_by_job

# %% [markdown]
# To show that a fixed test fails under 5% of the time, it would have to pass this many first attempts in a row.

# %%
clean = clean_runs.needed(fail_rate=0.05)
clean
