# %% [markdown]
# # A real nightly history
#
# The [gptme](https://github.com/gptme/gptme) project gives its agent five coding tasks every night, under several
# models, and publishes the results. This notebook reads them as their maintainer might.

# %%
import pandas as pd

import flakebook as fb
from flakebook import formatting
from flakebook.analysis import builds, timeline
from flakebook.analysis.flake_rates import rate_of
from flakebook.datasets import real
from flakebook.display import figures, show

show.briefly()

# %% [markdown]
# Count the nights that had a failure, and all the nights.

# %%
history = fb.sample("gptme")
rows = history.attempts.assign(failed=lambda rows: rows.outcome == "failed")
by_night = rows.groupby("run").failed.any()
red, nights = by_night.sum(), len(by_night)
red, nights

# %% [markdown]
# `builds.outcomes` says why each night was red. Most had a `broken` test, some had a `chronic` one that fails most
# builds, and very few were red by `chance`.

# %%
outcomes = builds.outcomes(history)
causes = outcomes.cause.value_counts()
causes

# %% [markdown]
# ## One test, many jobs
#
# Start with the easiest task, `hello`. Take the nights since many tests last got worse together, which is called a
# shift. Here are the number of those nights, and the share of its attempts that failed.

# %%
shifts = fb.shifts(history)
shift = shifts.query("ongoing").nlargest(1, "tests").iloc[0]
hello = rows[(rows.test == "hello") & (rows.started_at >= shift.started_at)]
hello_nights, hello_rate = hello.run.nunique(), hello.failed.mean()
hello_nights, hello_rate

# %% [markdown]
# That looks like a coin toss, until you count each job's `failures` and `runs` separately. A job is named after its
# model and, after the `@`, its format for tool calls.

# %%
per_job = hello.groupby(hello.job.str.split("/").str[-1]).failed.agg(failures="sum", runs="size")
per_job = per_job.sort_values("failures", ascending=False)
per_job

# %% [markdown]
# So rank each test in each job, and count the rows with each status. A row is `retired` if its job no longer runs, and
# `live` counts all the others.

# %%
ranked = fb.rank(history, by_job=True)
live = ranked.query("status != 'retired'")
statuses = pd.Series({"all": len(ranked), "live": len(live), **ranked.status.value_counts()})
statuses

# %% [markdown]
# Draw each live job's failure rate week by week. Chance would scatter the failures, but these come in blocks.

# %%
first, weeks, period = timeline.periods(history, most=120)
cells = rate_of(first[first.job.isin(live.job)], ["job", "period"])
heatmap = figures.jobs_by_period(cells.pivot(index="job", columns="period", values="fail_rate"), weeks)
heatmap

# %% [markdown]
# ## When many tests changed together
#
# These are the largest rises. Each began at `started_at`, and moved that many `tests` in that many `jobs`. `before` and
# `after` are their failure rates, and `now` says whether the rise has ended.

# %%
rises = shifts.query("after > before").nlargest(4, "tests").sort_values("order")
rises = rises.assign(
    jobs=rises.jobs.map(len), now=rises.ongoing.map({True: "still going on", False: "ended"})
)
rises[["started_at", "tests", "jobs", "before", "after", "now"]]

# %% [markdown]
# Count the jobs in the last of those shifts, their attempts since it began, and the attempts that failed.

# %%
source = real.table("gptme").query("job in @shift.jobs")
since = source[pd.to_datetime(source.started_at) >= shift.started_at]
jobs, attempts, failed = len(shift.jobs), len(since), (since.outcome == "failed").sum()
jobs, attempts, failed

# %% [markdown]
# The reports hold no messages, but the source counts tokens for the last weeks. Here are the number of attempts with a
# count, and the tokens that they used. A model that answered would have used some.

# %%
counted, tokens = since.tokens_in.count(), (since.tokens_in + since.tokens_out).sum()
counted, tokens

# %% [markdown]
# ## What is left
#
# Take away the jobs of that shift, and list what else has broken or got worse. `trials` counts the nights since the
# test's rate last changed, and `failures` those on which it failed.

# %%
rest = live[~live.job.isin(shift.jobs) & live.status.isin(["broken", "worsened"])]
began = rest.since_at.dropna().map(formatting.day)
rest = rest.assign(job=rest.job.str.split("/").str[-1], window="since " + began).fillna({"window": "in all"})
rest[["test", "job", "status", "failures", "trials"]]

# %% [markdown]
# How many tests are reliable enough to block a build? Choose those that clearly fail under 5% of the time in their job.
# To keep the check fair, choose them without looking at the last 30 nights.

# %%
NIGHTS = 30
recent = rows.run.isin(outcomes.run.tail(NIGHTS))
earlier = fb.rank(fb.History(rows[~recent]), by_job=True)
solid = earlier.query("status in ['stable', 'healed', 'flaky'] and fail_high < 0.05")[["test", "job"]]
guards = len(solid)
guards

# %% [markdown]
# Then count how many of those 30 nights they would have turned red, and find the first.

# %%
alarms = rows[recent].merge(solid).query("failed")
red_nights, first_red = alarms.run.nunique(), alarms.started_at.min()
red_nights, first_red
