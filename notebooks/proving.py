# %% [markdown]
# # Did the fix work?
#
# What clean runs prove, why green builds prove less, and a test's failures before and after a fix.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.analysis import fixes
from flakebook.arithmetic import clean_runs
from flakebook.datasets import samples
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Suppose the fix did nothing
#
# The test still fails as often as before. The column `attempts` is the chance that it passes 10, 50 or 100 first
# attempts in a row anyway. Each such pass is called a clean run.

# %%
RATE = 0.10
streak = np.arange(101)
luck = pd.DataFrame({"attempts": (1 - RATE) ** streak})
luck.loc[[10, 50, 100]]

# %% [markdown]
# With retries, a build is red only if every attempt fails, so a streak of green builds is far likelier.

# %%
ATTEMPTS = 3
luck["builds"] = (1 - RATE**ATTEMPTS) ** streak
curve = figures.streaks(luck)
curve

# %% [markdown]
# ## How many runs
#
# A streak rules out a failure rate if, at that rate, it would happen less than one time in twenty. After 10 or 50 clean
# runs, the rate could still be as high as this.

# %%
bound = {runs: 1 - 0.05 ** (1 / runs) for runs in (10, 50)}
bound

# %% [markdown]
# How many clean runs rule out a rate of 5%? It comes to about `3 / rate`.

# %%
RULE_OUT = 0.05
planned = int(np.ceil(np.log(0.05) / np.log(1 - RULE_OUT)))
planned

# %% [markdown]
# `clean_runs.needed` does the same. For each `rate` to rule out, `planned` is the clean runs that you need if you
# choose the number first. `watching` is what you need if you watch CI until a streak turns up, which gives luck
# several tries.

# %%
needed = pd.DataFrame({"rate": [0.30, 0.10, 0.05, 0.01]})
needed["planned"] = [clean_runs.needed(fail_rate=rate) for rate in needed.rate]
needed["watching"] = [clean_runs.needed_watching(fail_rate=rate, failures=0) for rate in needed.rate]
needed

# %% [markdown]
# ## A fix that half worked
#
# In the simulated sample, one test fails in two ways, and a commit fixes one of them. Take its first attempts on
# main, and count those before and after the fix.

# %%
TEST, FIX = "tests.test_tools::test_opens_return", samples.truth()["changes"]["fix_tool_parser"]["commit"][:8]
sample = fb.sample()
rows = sample.attempts.query("test == @TEST and attempt == 1 and branch == 'main'")
rows["after"] = rows.started_at >= rows.started_at[rows.commit.str.startswith(FIX)].min()
rows.after.value_counts().rename({False: "before", True: "after"}).rename_axis(None)

# %% [markdown]
# Count its failures on each side, by signature: the failure message without its changing details.

# %%
failed = rows.query("outcome != 'passed'")
by_hand = pd.crosstab(pd.Series(fb.signatures(failed.message), failed.index, name="signature"), failed.after)
by_hand.rename(columns={False: "before", True: "after"}).rename_axis(columns=None)

# %% [markdown]
# `before_and_after` leaves out provider outages, and gives each signature a `verdict`. "Fixed" means that a clean
# streak rules out a rate of 5%, and "too early" that more runs are needed. `rate_before` and `rate_after` are the
# shares of first attempts that failed in that way.

# %%
half = fixes.before_and_after(sample, TEST, FIX, fail_rate=RULE_OUT)
half[["signature", "rate_before", "rate_after", "verdict"]]

# %% [markdown] tags=["yours"]
# ## Did your fixes work?

# %%
gaps.check(history, "runs", "failures", "messages")

# %% [markdown]
# Each `label` names a test whose failure rate clearly fell, from `before` to `after`, at about that `run`. A fall takes
# some dozens of runs on main to show.

# %%
fell = fixes.falls(history)
fell[["label", "run", "before", "after"]].head()

# %% [markdown]
# Now compare each signature of the first three tests, with the same columns as above. The date of each fall was picked
# from these same runs, which exaggerates the fall. To be strict, give `before_and_after` the fix's own commit.

# %%
fixes.proofs(history, fell.head(3)).reindex(
    columns=["label", "signature", "rate_before", "rate_after", "verdict"]
)
