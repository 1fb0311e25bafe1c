# %% [markdown]
# # Is the new prompt or model worse?
#
# Compare each test with itself, before and after a change. The data is real: the
# [CRUXEval](https://github.com/crux-eval/crux-eval.github.io) authors had models predict the output of 800 short
# functions, ten times each.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np

import flakebook as fb
from flakebook.analysis import timeline
from flakebook.arithmetic import paired
from flakebook.datasets import real
from flakebook.display import differences, figures, gaps, show

show.briefly()

# %% [markdown]
# ## One change of prompt
#
# The change asks GPT-4 to reason before it answers. Count each problem's passes with the `old` prompt and the `new`,
# and take the overall pass rates.

# %%
OLD, NEW = "gpt-4-0613", "gpt-4-0613+cot"
trials = real.table("cruxeval").assign(passed=lambda rows: rows.outcome == "passed")
passes = trials.pivot_table("passed", "test", "model", "sum")[[OLD, NEW]].set_axis(["old", "new"], axis=1)
means = passes.mean() / 10
means

# %% [markdown]
# The pass rate rose, but not for every problem. This many went from ten passes to none.

# %%
lost = len(passes.query("old == 10 and new == 0"))
lost

# %% [markdown]
# In the figure, a larger dot stands for more problems.

# %%
moved = figures.before_and_after(passes)
moved

# %% [markdown]
# Take each problem's own change in pass rate. Here is the average change, and the number of problems that passed less
# often.

# %%
change = (passes.new - passes.old) / 10
fell = (change < 0).sum()
change.mean(), fell

# %% [markdown]
# `fb.diff` does the same, and asks how much of the change chance could explain. It gives a verdict, the average
# change, and the two ends of its 95% interval.

# %%
cruxeval = fb.History(trials.assign(run=trials.model))
result = fb.diff(cruxeval.where(model=OLD), cruxeval.where(model=NEW))
result.verdict, result.difference, result.low, result.high

# %% [markdown]
# Some problems always move by luck, so it names only those that changed by more than that. This counts them.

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
# The number of trials depends on the number of tests, on the drop that you want to detect, in percentage points, and on
# `FLIPS`: how often two trials of one test disagree. This is how many trials each test needs before the change, and
# again after it.

# %%
TESTS, POINTS, FLIPS = 100, 5, 0.05
needed = paired.trials_needed(tests=TESTS, drop=POINTS / 100, flips=FLIPS)
needed

# %% [markdown]
# To measure how often your own trials disagree, run the unchanged suite a few times for each side, and read `flips`
# from the result of `fb.diff`. This is the value for the two prompts above.

# %%
result.flips

# %% [markdown]
# Now check the calculation on the real problems, with the new prompt alone. For passes and failures, the chance that
# two trials disagree is twice their variance. Here is that chance, and the trials that it calls for.

# %%
grid = trials.query("model == @NEW").pivot(index="test", columns="trial", values="passed").to_numpy()
real_flips = 2 * grid.var(axis=1, ddof=1).mean()
each_side = paired.trials_needed(tests=TESTS, drop=POINTS / 100, flips=real_flips)
real_flips, each_side

# %% [markdown]
# Split each problem's trials between two sides, and simulate the drop by turning some of one side's passes into
# failures. The comparison should detect that drop at least four times in five.


# %%
def found_once() -> bool:
    suite = rng.permuted(rng.choice(grid, TESTS, replace=False), axis=1)
    before, after = suite[:, :each_side], suite[:, each_side : 2 * each_side]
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
# Here is each model's pass rate. These rates cannot be compared, since the models may have run different tests.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed']")
(first.outcome == "passed").groupby(first.model).mean().tail(10)

# %% [markdown]
# `last_swap` finds the latest change of model on main, if there was one. It gives the job, the old model and the new
# one.

# %%
swap = timeline.last_swap(history)
swap

# %% [markdown]
# Whatever else changed between the two is in the result too. To compare two other parts of the history, select each
# with `where`.

# %%
if swap:
    job, old, new = swap
    yours = fb.diff(history.where(job=job, model=old), history.where(job=job, model=new))
    print(differences.markdown(yours, limit=5))
