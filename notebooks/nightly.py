# %% [markdown]
# # A real nightly history
#
# The [gptme](https://github.com/gptme/gptme) project gives its agent five coding tasks every night, under several
# models, and publishes the results. This notebook reads them as their maintainer might.

# %%
import pandas as pd

import flakebook as fb
from flakebook.analysis import builds, timeline
from flakebook.analysis.flake_rates import rate_of
from flakebook.datasets import real
from flakebook.display import figures, show

show.briefly()

# %% [markdown]
# How many nights had a failure?

# %%
history = fb.sample("gptme")
rows = history.attempts.assign(failed=lambda rows: rows.outcome == "failed")
by_night = rows.groupby("run").failed.any()
red, nights = by_night.sum(), len(by_night)
red, nights

# %% [markdown]
# `builds.outcomes` says why. Very few were chance.

# %%
outcomes = builds.outcomes(history)
causes = outcomes.cause.value_counts()
causes

# %% [markdown]
# ## One test, many jobs
#
# Start with the easiest task, over the nights since the last large shift.

# %%
shifts = fb.shifts(history)
shift = shifts.query("ongoing").nlargest(1, "tests").iloc[0]
hello = rows[(rows.test == "hello") & (rows.started_at >= shift.started_at)]
hello_nights, hello_rate = hello.run.nunique(), hello.failed.mean()
hello_nights, hello_rate

# %% [markdown]
# That looks like a coin toss, but no job is one.

# %%
per_job = hello.groupby(hello.job.str.split("/").str[-1]).failed.agg(failures="sum", runs="size")
per_job = per_job.sort_values("failures", ascending=False)
per_job

# %% [markdown]
# So rank each test in each job, and set aside those that no longer run.

# %%
ranked = fb.rank(history, by_job=True)
live = ranked.query("status != 'retired'")
statuses = pd.Series({"all": len(ranked), "live": len(live), **ranked.status.value_counts()})
statuses

# %% [markdown]
# Spread each live job's rate over the weeks. Chance would scatter the failures, but these come in blocks.

# %%
first, weeks, period = timeline.periods(history, most=120)
cells = rate_of(first[first.job.isin(live.job)], ["job", "period"])
heatmap = figures.jobs_by_period(cells.pivot(index="job", columns="period", values="fail_rate"), weeks)
heatmap

# %% [markdown]
# ## When many tests changed together
#
# These are the largest rises.

# %%
rises = shifts.query("after > before").nlargest(4, "tests").sort_values("order")
rises = rises.assign(jobs=rises.jobs.map(len), now=rises.ongoing.map({True: "goes on", False: "over"}))
rises[["started_at", "tests", "jobs", "before", "after", "now"]]

# %% [markdown]
# Look at the jobs of the last one, since it began.

# %%
source = real.table("gptme").query("job in @shift.jobs")
since = source[pd.to_datetime(source.started_at) >= shift.started_at]
jobs, attempts, failed = len(shift.jobs), len(since), (since.outcome == "failed").sum()
jobs, attempts, failed

# %% [markdown]
# The reports hold no messages, but the source counts tokens for the last weeks. A model that answered would have used
# some.

# %%
counted, tokens = since.tokens_in.count(), (since.tokens_in + since.tokens_out).sum()
counted, tokens

# %% [markdown]
# ## What is left
#
# Take away the jobs of that shift, and list what else has broken or got worse.

# %%
rest = live[~live.job.isin(shift.jobs) & live.status.isin(["broken", "worsened"])]
rest = rest.assign(job=rest.job.str.split("/").str[-1])
rest[["test", "job", "status", "failures", "trials"]]

# %% [markdown]
# Which tests could guard a build tonight? To be fair, choose them without the last 30 nights.

# %%
NIGHTS = 30
recent = rows.run.isin(outcomes.run.tail(NIGHTS))
earlier = fb.rank(fb.History(rows[~recent]), by_job=True)
solid = earlier.query("status in ['stable', 'healed', 'flaky'] and fail_high < 0.05")[["test", "job"]]
guards = len(solid)
guards

# %% [markdown]
# Then try them on those nights.

# %%
alarms = rows[recent].merge(solid).query("failed")
red_nights, first_red = alarms.run.nunique(), alarms.started_at.min()
red_nights, first_red
