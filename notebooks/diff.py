# %% [markdown]
# # Is the new prompt or model worse?
#
# Set each test against itself, before and after. The data is real: the
# [CRUXEval](https://github.com/crux-eval/crux-eval.github.io) authors had models predict the output of 800 short
# functions, ten times each.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.analysis import timeline
from flakebook.arithmetic import paired
from flakebook.datasets import real
from flakebook.display import differences, figures, gaps, show

show.briefly()

# %% [markdown]
# ## One change of prompt
#
# The change asks GPT-4 to reason before it answers. Count each problem's passes on each side.

# %%
OLD, NEW = "gpt-4-0613", "gpt-4-0613+cot"
trials = real.table("cruxeval").assign(passed=lambda rows: rows.outcome == "passed")
passes = trials.pivot_table("passed", "test", "model", "sum")[[OLD, NEW]].set_axis(["old", "new"], axis=1)
means = passes.mean() / 10
means

# %% [markdown]
# The mean rose, but not every problem did. These went from ten passes to none.

# %%
lost = len(passes.query("old == 10 and new == 0"))
lost

# %%
moved = figures.before_and_after(passes)
moved

# %% [markdown]
# Pair the sides: take each problem's own change, and average those.

# %%
change = (passes.new - passes.old) / 10
fell = (change < 0).sum()
change.mean(), fell

# %% [markdown]
# `fb.diff` does that pairing, and asks how much of it chance could explain.

# %%
cruxeval = fb.History(trials.assign(run=trials.model))
result = fb.diff(cruxeval.where(model=OLD), cruxeval.where(model=NEW))
result.verdict, result.difference, result.low, result.high

# %% [markdown]
# It names only the problems that changed by more than luck.

# %%
named = result.tests.change.value_counts()
named

# %% [markdown]
# This is what `flakebook diff` would print.

# %%
comment = differences.markdown(result, limit=5)
print(comment)

# %% [markdown]
# ## How many trials
#
# Decide beforehand. `FLIPS` is how often two trials of one test disagree; change it to suit your suite.

# %%
FLIPS = 0.05
sizes = pd.DataFrame({"tests": [20, 100, 500]})
for name, drop in {"ten": 0.10, "five": 0.05, "two": 0.02}.items():
    sizes[name] = [paired.trials_needed(tests=n, drop=drop, flips=FLIPS) for n in sizes.tests]
sizes

# %% [markdown]
# Check one of those on the real problems. Two trials disagree twice as often as their variance.

# %%
TESTS, POINTS = 100, 5
grid = trials.query("model == @NEW").pivot(index="test", columns="trial", values="passed").to_numpy()
flips = 2 * grid.var(axis=1, ddof=1).mean()
needed = paired.trials_needed(tests=TESTS, drop=POINTS / 100, flips=flips)
flips, needed

# %% [markdown]
# Deal the trials to two sides, spoil some of one side's passes, and see whether the interval shows it.


# %%
def found_once() -> bool:
    suite = rng.permuted(rng.choice(grid, TESTS, replace=False), axis=1)
    before, after = suite[:, :needed], suite[:, needed : 2 * needed]
    after = after & (rng.random(after.shape) > POINTS / 100 / suite.mean())
    return paired.interval(list(zip(before * 1.0, after * 1.0, strict=True)))[1] < 0


# %%
rng = np.random.default_rng(0)
power = np.mean([found_once() for _ in range(400)])
power

# %% [markdown] tags=["yours"]
# ## Your last change of model

# %%
gaps.check(history, "models")

# %% [markdown]
# Here is each model's pass rate. Those cannot be compared yet, since the models may have run different tests.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed']")
(first.outcome == "passed").groupby(first.model).mean().tail(10)

# %% [markdown]
# `last_swap` finds the job on main that last gave up one model for another, if any did.

# %%
swap = timeline.last_swap(history)
swap

# %% [markdown]
# Whatever else changed between the two is in the result too. To compare other sides, split the history with `where`.

# %%
if swap:
    job, old, new = swap
    yours = fb.diff(history.where(job=job, model=old), history.where(job=job, model=new))
    print(differences.markdown(yours, limit=5))
