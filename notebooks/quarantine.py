# %% [markdown]
# # Quarantine
#
# What a streak of clean runs proves. Then, for a CI history: which tests should enter quarantine, how many red builds
# that removes, and which tests have earned their release.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.advice import quarantining
from flakebook.analysis import builds
from flakebook.arithmetic import clean_runs
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## What clean runs prove
#
# How often would a test pass a few runs in a row with no fix at all?

# %%
UNFIXED, FEW = 0.10, 10
luck = (1 - UNFIXED) ** FEW
luck

# %% [markdown]
# To show that it fails less often than `GOAL`, it needs a streak that luck gives only one time in twenty. Here is the
# length of that streak, and the chance of getting it by luck.

# %%
GOAL = 0.05
planned = clean_runs.needed(fail_rate=GOAL)
planned, (1 - GOAL) ** planned

# %% [markdown]
# ## Waiting for a streak
#
# That figure assumes one try at the streak. Someone who watches the test gets a new try after every failure. Simulate a
# year of nightly runs 2,000 times, and find the share of years that have such a streak anywhere.

# %%
WAIT = 365
clean = pd.DataFrame(np.random.default_rng(0).random((WAIT, 2000)) >= GOAL)
simulated = (clean.rolling(planned).sum() == planned).any().mean()
simulated

# %% [markdown]
# `streak_chance` gives that exactly, for each length of wait.

# %%
lucky = pd.DataFrame()
for rate in (GOAL, 0.07, UNFIXED):
    lucky[rate] = clean_runs.streak_chance(fail_rate=rate, streak=planned, runs=WAIT)
exact = lucky.iloc[-1, 0]
exact

# %%
waiting = figures.lucky_streaks(lucky, streak=planned)
waiting

# %% [markdown]
# The remedy is to divide the 5% risk among the tries: half of it for the first try, a sixth for the second, a twelfth
# for the third, and so on. However many tries there are, those parts never add up to more than 5%. Here is the streak
# needed after 0, 1 and 10 failures.

# %%
tries = pd.Series([1, 2, 11], index=[0, 1, 10])
watching = np.ceil(np.log(0.05 / (tries * (tries + 1))) / np.log(1 - GOAL))
watching

# %% [markdown]
# `needed_watching` does the same.

# %%
clean_runs.needed_watching(fail_rate=GOAL, failures=watching.index)

# %% [markdown] tags=["yours"]
# ## Which of your tests to quarantine

# %%
gaps.check(history, "runs", "failures")

# %% [markdown]
# A red build turns green only when every test that failed it is in quarantine. So count, for each test, the builds
# that it alone turned red.

# %%
failures = history.attempts.query("blocking and outcome in ['failed', 'error']")
blocked = failures[failures.verdict != "passed"].drop_duplicates(["run", "test"])
alone = blocked.drop_duplicates("run", keep=False).test.value_counts()
alone.head()

# %% [markdown]
# `candidates` takes only tests whose failure rate is steady. For each test (`label`), `fail_rate` is how often a
# first attempt fails, and `red_runs` counts the builds that it failed. `removed` counts the builds that turn green
# once it and the tests above it are in quarantine. `lost` counts those that should have stayed red, because a branch
# had really broken one of these tests.

# %%
entering = quarantining.candidates(history, reds_per_100_runs=1, cap=10)
entering[["label", "fail_rate", "red_runs", "removed", "lost"]]

# %% [markdown]
# Here are the builds that would turn green, and all the red builds.

# %%
removed, red = entering.removed.sum(), builds.red_count(history)
removed, red

# %% [markdown]
# These tests were left out, because they are broken or have got worse.

# %%
regressions = quarantining.regressions(history).label
regressions.head(10)

# %% [markdown]
# ## Which to release

# %%
gaps.check(history, "soft")

# %% [markdown]
# For each quarantined test, this counts its `runs` and `failures` on main since its failure rate last changed. `streak`
# is its latest number of clean runs in a row. It has `earned` release when that streak is as long as `needed`.

# %%
leaving = quarantining.releases(history, fail_rate=0.05)
leaving[["label", "failures", "runs", "streak", "needed", "earned"]].head(10)
