# %% [markdown]
# # What do these tests cost?
#
# This notebook adds up what tests cost. The figures are real: [gptme](https://github.com/gptme/gptme)'s nightly evals
# have recorded tokens and cost since July 2026.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import flakebook as fb
from flakebook.analysis import costs
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Add it up
#
# Each attempt has a `cost_usd`, in US dollars. Add those up for each model. `min_count` keeps a total unknown, and not
# zero, when none of its costs is known.

# %%
gptme = fb.sample("gptme")
by_model = gptme.attempts.groupby("model").cost_usd.sum(min_count=1).dropna()
by_model

# %% [markdown]
# `fb.spend` also prices any tokens that have no cost, and splits each test's total into parts. `never_fails_usd` was
# spent in jobs where the test never failed, `never_passes_usd` in jobs where it never passed, and `rest_usd` in jobs
# where it did both.

# %%
spent = fb.spend(gptme, by_job=True)
PARTS = ["never_fails_usd", "rest_usd", "never_passes_usd"]
by_test = spent.groupby("test")[PARTS].sum()
by_test

# %% [markdown]
# Here are the total in dollars, and the number of nights that it covers.

# %%
total, nights = spent.cost_usd.sum(), spent.runs.max()
total, nights

# %% [markdown]
# This is each part's share of the total.

# %%
shares = by_test.sum() / total
same = 1 - shares.rest_usd
shares

# %%
parts = figures.spend(by_test)
parts

# %% [markdown]
# ## Are list prices right?
#
# gptme records a cost as well as tokens, so the two can be compared. `cost_usd` is what it recorded, and `listed` is
# what its tokens come to at list prices.

# %%
rows = gptme.attempts.query("cost_usd > 0")
rows["listed"] = costs.priced(fb.History(rows.drop(columns="cost_usd"))).to_numpy()
listed = rows.groupby("model")[["cost_usd", "listed"]].sum()
at_list = listed.sum()
listed

# %% [markdown]
# ## What would retries add?
#
# gptme never retries. For each test in each job, take the `rate` at which it failed and its total `cost` in dollars.

# %%
priced = gptme.attempts.assign(cost=costs.priced(gptme)).dropna(subset="cost")
priced["failed"] = priced.outcome != "passed"
tests = priced.groupby(["test", "job"]).agg(rate=("failed", "mean"), cost=("cost", "sum"))
tests.nlargest(5, "cost")

# %% [markdown]
# A second attempt follows one failure, and a third follows two. The first number below is the share that three
# attempts would add to the bill. The second is the share of that extra money which would go on tests that never pass.

# %%
extra = tests.cost * (tests.rate + tests.rate**2)
added, hopeless = extra.sum() / tests.cost.sum(), extra[tests.rate == 1].sum() / extra.sum()
added, hopeless

# %% [markdown] tags=["yours"]
# ## What your tests cost

# %%
gaps.check(history, "usage")

# %% [markdown]
# If your history records no tokens, as the simulated sample does not, the cells below use gptme's instead. First add up
# the dollars that the reports give for each test.

# %%
with_usage = history if costs.runs_with_usage(history) else fb.sample("gptme")
recorded = with_usage.attempts.groupby("test").cost_usd.sum(min_count=1).dropna()
recorded.nlargest(10)

# %% [markdown]
# `fb.spend` adds what it can price from tokens, and your judges' calls. `calls` counts a test's model calls, and
# `unpriced` those whose cost is still unknown. `retries_usd` is the part of `cost_usd` that was spent on retries.

# %%
yours = fb.spend(with_usage)
yours[["test", "calls", "unpriced", "cost_usd", "retries_usd"]].head(10)
