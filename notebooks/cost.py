# %% [markdown]
# # What do these tests cost?
#
# Tokens times a price, added up by test. The figures are real: [gptme](https://github.com/gptme/gptme)'s nightly
# evals have recorded tokens and cost since July 2026.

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
# Each attempt has a `cost_usd`. A sum of nothing but unknowns must stay unknown, hence `min_count`.

# %%
gptme = fb.sample("gptme")
by_model = gptme.attempts.groupby("model").cost_usd.sum(min_count=1).dropna()
by_model

# %% [markdown]
# `fb.spend` also prices any tokens that have no cost, and splits each test's total by what it bought.

# %%
spent = fb.spend(gptme, by_job=True)
PARTS = ["never_fails_usd", "rest_usd", "never_passes_usd"]
by_test = spent.groupby("test")[PARTS].sum()
by_test

# %%
total, nights = spent.cost_usd.sum(), spent.runs.max()
nightly = total / nights
total, nights, nightly

# %% [markdown]
# A result that is the same every night tells you little.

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
# gptme records a cost as well as tokens, so the two can be compared. Drop the cost, and price the tokens.

# %%
rows = gptme.attempts.query("cost_usd > 0")
rows["listed"] = costs.priced(fb.History(rows.drop(columns="cost_usd"))).to_numpy()
listed = rows.groupby("model")[["cost_usd", "listed"]].sum()
listed

# %% [markdown]
# ## What would retries add?
#
# gptme never retries. Take each test's failure rate and cost, in each job.

# %%
priced = gptme.attempts.assign(cost=costs.priced(gptme)).dropna(subset="cost")
priced["failed"] = priced.outcome != "passed"
tests = priced.groupby(["test", "job"]).agg(rate=("failed", "mean"), cost=("cost", "sum"))
tests.nlargest(5, "cost")

# %% [markdown]
# A second attempt follows one failure, and a third follows two. Much of that would go on tests that never pass.

# %%
extra = tests.cost * (tests.rate + tests.rate**2)
added, hopeless = extra.sum() / tests.cost.sum(), extra[tests.rate == 1].sum() / extra.sum()
added, hopeless

# %% [markdown] tags=["yours"]
# ## What your tests cost

# %%
gaps.check(history, "usage")

# %% [markdown]
# Add up the costs that your reports give.

# %%
recorded = history.attempts.groupby("test").cost_usd.sum(min_count=1).dropna()
recorded.nlargest(10)

# %% [markdown]
# `fb.spend` adds what it can price from tokens, and your judges' calls. `unpriced` counts the calls that are still
# unknown.

# %%
yours = fb.spend(history)
yours[["test", "calls", "unpriced", "cost_usd", "retries_usd"]].head(10)
