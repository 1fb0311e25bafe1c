# %% [markdown]
# # What do these tests cost?
#
# Tokens times a price, added up by test. The figures are real: [gptme](https://github.com/gptme/gptme)'s nightly evals
# have recorded tokens and cost since July 2026.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import flakebook as fb
from flakebook.analysis import costs
from flakebook.arithmetic import retries
from flakebook.display import plots, show, spending

# %% [markdown]
# ## Add it up
#
# Each attempt has a `cost_usd`. A sum of nothing but unknowns must stay unknown, hence `min_count`.

# %%
gptme = fb.sample("gptme")
gptme.attempts.groupby("model")["cost_usd"].sum(min_count=1).dropna()

# %% [markdown]
# `fb.spend` also prices any tokens that have no cost, and splits each test's total by what it bought.

# %% label="total"
spent = fb.spend(gptme, by_job=True)
total = spent.sum(numeric_only=True)
show.say(
    "{runs} nights cost {cost:$}, or {night:$} a night. Of that, {never_fails:.0%} went on tests that never failed in "
    "their job, and {never_passes:.0%} on tests that never passed.",
    runs=spent["runs"].max(),
    cost=total["cost_usd"],
    night=total["cost_usd"] / spent["runs"].max(),
    never_fails=total["never_fails_usd"] / total["cost_usd"],
    never_passes=total["never_passes_usd"] / total["cost_usd"],
)

# %% label="parts"
parts = {"never_fails_usd": "never fails", "rest_usd": "sometimes fails", "never_passes_usd": "never passes"}
by_test = spent.groupby("test")[list(parts)].sum().rename(columns=parts)
by_test = by_test.loc[by_test.sum(axis=1).sort_values().index]
picture, axes = plots.canvas(
    x="US dollars",
    height=2.8,
    alt="A bar for each of five tests, split by whether it never fails, sometimes fails or never passes.",
)
for (part, dollars), colour in zip(by_test.items(), (plots.GREY, plots.BLUE, plots.ORANGE), strict=True):
    axes.barh(
        range(len(by_test)), dollars, left=by_test.cumsum(axis=1)[part] - dollars, color=colour, label=part
    )
axes.set_yticks(range(len(by_test)), by_test.index)
picture.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
show.figure(
    picture,
    "{share:.0%} of gptme's spend went on results that were the same every night",
    share=1 - total["rest_usd"] / total["cost_usd"],
)

# %% [markdown]
# ## Are list prices right?
#
# gptme records a cost as well as tokens, so the two can be compared. Drop the cost, and price the tokens.

# %% label="listed"
rows = gptme.attempts.query("cost_usd > 0")
rows["listed"] = costs.priced(fb.History(rows.drop(columns="cost_usd"))).to_numpy()
compared = rows.groupby("model", as_index=False)[["cost_usd", "listed"]].sum()
show.table(
    compared,
    {
        "Model": "{model:code}",
        "As gptme recorded it": "{cost_usd:$}",
        "Its tokens at list price": "{listed:$}",
    },
)

# %% [markdown]
# ## What would retries add?
#
# gptme never retries. Suppose that it allowed three attempts, at each test's own rate and cost.

# %% label="retried"
priced = gptme.attempts.assign(cost=costs.priced(gptme)).dropna(subset="cost")
tests = (
    priced.assign(failed=priced["outcome"] != "passed")
    .groupby(["test", "job"])
    .agg({"failed": "mean", "cost": "sum"})
)
added = tests["cost"] * (tests["failed"].map(lambda rate: retries.calls(fail_rate=rate, attempts=3)) - 1)
show.say(
    "Three attempts would add {added:.0%} to the bill, and {hopeless:.0%} of that would go on tests that never pass.",
    added=added.sum() / tests["cost"].sum(),
    hopeless=added[tests["failed"] == 1].sum() / added.sum(),
)

# %% [markdown] report=17
# ## What the tests cost
#
# Over the runs that record tokens or cost. A cost that is not known is left out, and never counted as zero.

# %% label="yours"
show.comment(spending.markdown(history, limit=10))
