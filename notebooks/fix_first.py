# %% [markdown]
# # What to fix first
#
# This notebook shows why a plain failure rate picks the wrong test, and how often `fb.rank` gets a status right. Then
# it ranks the tests of a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

import flakebook as fb
from flakebook.advice import backtest
from flakebook.datasets import planted
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Small counts
#
# One test has failed once in two runs, and another forty times in two hundred. By the raw rate, the first is far
# worse.

# %%
old = pd.DataFrame({"run": range(200), "test": "test_old", "outcome": (["failed"] + ["passed"] * 4) * 40})
new = pd.DataFrame({"run": [198, 199], "test": "test_new", "outcome": ["failed", "passed"]})
rows = pd.concat([old, new]).sort_values("run")
counts = (rows.outcome == "failed").groupby(rows.test).agg(reds="sum", runs="size")
counts.reds / counts.runs

# %% [markdown]
# Add ten to each count of runs. That shrinks the figure only for a test with few runs. The result is red builds per 100
# runs.

# %%
score = 100 * counts.reds / (counts.runs + 10)
score

# %% [markdown]
# `fb.rank` calls that figure `reds_per_100_runs`, and also ignores a new test's first red build. `fail_rate` is the
# share of first attempts that failed, and `status` says what kind of trouble the test has.

# %%
small = fb.rank(fb.History(rows))
small[["test", "status", "fail_rate", "reds_per_100_runs"]]

# %% [markdown]
# ## How often the status is right
#
# `planted` simulates histories in which every test's true behaviour is known. Each row is one kind of test, and each
# column is the share of such tests that got the right status after 30, 100 or 500 runs. These seeds played no part in
# tuning `rank`.

# %%
marks = pd.concat(planted.accuracy(runs, range(2000, 2010)).assign(runs=runs) for runs in (30, 100, 500))
marks["share"] = marks.right / marks.total
ours = marks.query("method == 'flakebook'")
accuracy = ours.pivot_table("share", "class", "runs", sort=False).add_prefix("runs_")
accuracy

# %% [markdown]
# How often does the 95% interval hold the true rate? The first number is for steady flakes. The others are for all
# kinds of test, by the number of runs. They are lower in a short history, because a missed change mixes two rates.

# %%
coverage = ours.groupby("runs").coverage.mean()
steady = ours[ours["class"] == "steady flake"].coverage.mean()
steady, coverage.to_dict()

# %% [markdown]
# Two common methods get the same histories, at 500 runs: the raw failure rate, and the flip rate, which is how often a
# result differs from the one before. Neither can say that a test changed, so "flaky" counts as right for a worsened
# test, and "stable" for a healed one.

# %%
rivals = marks.query("runs == 500").pivot_table("share", "class", "method", sort=False)
healed_wrongly = 1 - rivals.loc["healed", "raw rate"]
compared = figures.rivals(rivals)
compared

# %% [markdown] tags=["yours"]
# ## What to fix first in your history

# %%
gaps.check(history, "runs", "failures")

# %% [markdown]
# Count the builds that each test turned red, per 100 of its runs, with nothing left out.

# %%
attempts = history.attempts
ended = attempts.verdict.fillna(attempts.outcome)  # some reports give no verdict
red = attempts[attempts.blocking & ended.isin(["failed", "error"])]
reds = red.groupby("test").run.nunique()
(100 * reds / attempts.groupby("test").run.nunique()).dropna().nlargest(5)

# %% [markdown]
# Here is the same in SQL.

# %%
QUERY = """\
select test,
       100 * count(distinct case when blocking
                 and coalesce(verdict, outcome) in ('failed', 'error')
                 then run end)
           / count(distinct run) as reds_per_100_runs
from attempts
group by test
order by reds_per_100_runs desc, test"""
history.sql(QUERY).head()

# %% [markdown]
# That averages a test's good months with its bad ones. `fb.rank` counts only the runs since it last changed, and
# leaves out incidents. `label` names the test, with its job if its jobs differ, and `window` says which runs count.

# %%
ranked = fb.rank(history, by_job="auto")
trouble = ranked.query("failures > 0 and status != 'retired'")
trouble[["label", "status", "window", "reds_per_100_runs"]].head(10)

# %% [markdown]
# These failures were left out, because they came in a provider incident or on a branch that simply broke the test.

# %%
left_out = ranked[["incident_failures", "branch_failures"]].sum()
left_out

# %% [markdown]
# These are the changes that it found, latest first. `before` and `after` are the test's flake rates on each side of the
# change. `started_at` is the time of the first run after it, though the true cause may be days away.

# %%
changes = fb.changes(history).iloc[::-1]
changes[["label", "started_at", "before", "after"]].head(10)

# %% [markdown]
# ### Which red builds would the plan have saved?
#
# Each row below is one step of the plan that `flakebook report` gives, such as to `fix` a test, to turn on the `gate`,
# or to `release` a test from quarantine. `failed` counts the recent builds that failed for the reason that the step
# deals with, and `alone` counts those that had no other failure. `left` counts the builds that would still be red after
# this step and those above it.

# %%
tried = backtest.backtest(history).steps
tried.set_index("step")[["failed", "alone", "left"]].map(len)
