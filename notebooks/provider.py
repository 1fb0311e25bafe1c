# %% [markdown]
# # The provider or your code?
#
# Why a repeatable failure does not prove a bug, and how many replays a verdict needs.

# %%
import numpy as np
import pandas as pd
from scipy.stats import binom, hypergeom

from flakebook.arithmetic import clean_runs, compare, rates
from flakebook.datasets import recordings
from flakebook.display import figures, show

show.briefly()

# %% [markdown]
# ## One test, two faults
#
# These are a real, small model's replies to the refund ticket.

# %%
WANTED = "task == 'classify' and prompt == 'good' and case == 'original' and temperature > 0"
text = recordings.replies().query(WANTED).text.str.lower()
model, replies = recordings.setup()["model"].split("/")[-1], len(text)
text.value_counts().head()

# %% [markdown]
# A reply is valid if it names billing and no other label. The support desk's parser is stricter: it wants that one
# word.

# %%
valid = text.str.contains("billing") & ~text.str.contains("shipping|account")
parsed = text.str.strip(" .\n") == "billing"
failed = (~parsed).sum()
pd.crosstab(valid.rename("valid"), parsed.rename("parsed"))

# %% [markdown]
# So the test's failures have two owners.

# %%
split = pd.DataFrame(
    {"reply": ["Valid, but dropped by the parser", "Invalid"], "blame": ["Your code", "The provider"]}
)
split["failures"] = [(valid & ~parsed).sum(), (~valid).sum()]
split["rate"] = split.failures / replies
split["low"], split["high"] = rates.interval(failures=split.failures, trials=replies)
split

# %% [markdown]
# ## Seeing it once
#
# Something that happens in a share of tries stays hidden with chance `(1 - share) ** n`. Repeat until that is under
# 5%.

# %%
FLAKE = 0.05
runs = int(np.ceil(np.log(0.05) / np.log(1 - FLAKE)))
runs

# %% [markdown]
# Exposing a race in a replay is the same sum, and `clean_runs.needed` does it.

# %%
RACE = 0.1
replays = clean_runs.needed(fail_rate=RACE)
replays

# %% [markdown]
# ## Telling two requests apart
#
# Send each request 30 times. If they are alike, the bad replies could as well have fallen on either. How often would
# 12 or more of 14 fall on one side?

# %%
RESENDS = 30
luck = hypergeom.sf(11, 2 * RESENDS, 14, RESENDS)
luck

# %% [markdown]
# That is Fisher's one-sided test. The recipe blames a request when it gives 1% or less.

# %%
compare.fisher(before=(2, RESENDS), after=(12, RESENDS))

# %% [markdown]
# To find how often that happens, add up the chance of every pair of counts that it would blame.


# %%
def blamed(resends: int, suspect_rate: float, other_rate: float) -> float:
    suspect, other = np.ogrid[: resends + 1, : resends + 1]
    p = hypergeom.sf(suspect - 1, 2 * resends, suspect + other, resends)
    chance = binom.pmf(suspect, resends, suspect_rate) * binom.pmf(other, resends, other_rate)
    return chance[p <= 0.01].sum()


# %%
usual = (~valid).mean()
power = pd.DataFrame(
    {percent: {n: blamed(n, percent / 100, usual) for n in range(5, 101, 5)} for percent in (90, 50, 30)}
)
caught = power.loc[RESENDS]
curve = figures.resends(power)
curve

# %% [markdown]
# If the difference is harmless, this is the most often that the request is blamed.

# %%
innocent = max(blamed(RESENDS, rate, rate) for rate in np.linspace(0.02, 0.98, 49))
innocent
