# %% [markdown]
# # The provider or your code?
#
# Why a repeatable failure does not prove a bug, and how many times you must repeat a request to find out whose fault a
# failure is.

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
# These are a real, small model's commonest replies to a ticket that asks for a refund, with their counts.

# %%
WANTED = "task == 'classify' and prompt == 'good' and case == 'original' and temperature > 0"
text = recordings.replies().query(WANTED).text.str.lower()
replies = len(text)
text.value_counts().head()

# %% [markdown]
# A reply is valid if it names billing and no other label. The parser is stricter, and accepts only that one word.
# The table counts replies by whether they were `valid`, and whether they `parsed`.

# %%
valid = text.str.contains("billing") & ~text.str.contains("shipping|account")
parsed = text.str.strip(" .\n") == "billing"
failed = (~parsed).sum()
pd.crosstab(valid.rename("valid"), parsed.rename("parsed"))

# %% [markdown]
# So the test's `failures` are of two kinds, and `blame` says whose fault each is. `rate` is their share of all replies,
# with a 95% interval from `low` to `high`.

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
# A test that fails 5% of the time passes n runs in a row with chance `0.95 ** n`. How many runs bring that chance under
# 5%?

# %%
FLAKE = 0.05
runs = int(np.ceil(np.log(0.05) / np.log(1 - FLAKE)))
runs

# %% [markdown]
# `clean_runs.needed` does the same arithmetic. Suppose that your code has a race condition that shows in 10% of runs.
# This is how many times you must replay one recorded reply to expose it.

# %%
RACE = 0.1
replays = clean_runs.needed(fail_rate=RACE)
replays

# %% [markdown]
# ## Telling two requests apart
#
# Suppose that a passing run and a failing run sent different requests. Send each request 30 times. Say that one gets 2
# bad replies, and the other 12. If the requests were equally good, how often would 12 or more of those 14 fall on the
# second?

# %%
RESENDS = 30
luck = hypergeom.sf(11, 2 * RESENDS, 14, RESENDS)
luck

# %% [markdown]
# That is Fisher's one-sided test. Blame a request when this chance is 1% or less.

# %%
compare.fisher(before=(2, RESENDS), after=(12, RESENDS))

# %% [markdown]
# To find how often a request is blamed, add up the chance of every pair of counts that meets that rule.


# %%
def blamed(resends: int, suspect_rate: float, other_rate: float) -> float:
    suspect, other = np.ogrid[: resends + 1, : resends + 1]
    p = hypergeom.sf(suspect - 1, 2 * resends, suspect + other, resends)
    chance = binom.pmf(suspect, resends, suspect_rate) * binom.pmf(other, resends, other_rate)
    return chance[p <= 0.01].sum()


# %% [markdown]
# Let one request get bad replies as often as the real model did, and the other 90%, 50% or 30% of the time.

# %%
usual = (~valid).mean()
power = pd.DataFrame(
    {percent: {n: blamed(n, percent / 100, usual) for n in range(5, 101, 5)} for percent in (90, 50, 30)}
)
caught = power.loc[RESENDS]
curve = figures.resends(power)
curve

# %% [markdown]
# If both requests are equally good, one of them is wrongly blamed at most this often.

# %%
innocent = max(blamed(RESENDS, rate, rate) for rate in np.linspace(0.02, 0.98, 49))
innocent
