# %% [markdown]
# # Testing an agent
#
# Why a test of many steps fails so often, how to find the step that fails, and the two ways to score a task that you
# run several times.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
from itertools import combinations

import numpy as np
import pandas as pd

from flakebook.analysis import trials
from flakebook.arithmetic import agents, rates
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Small failure rates add up
#
# A test passes only if every step goes right, so the steps' pass rates multiply.

# %%
STEP_PASSES, STEPS = 0.98, 10
whole = STEP_PASSES**STEPS
whole

# %% [markdown]
# For each number of steps, `passes` is how often the whole test passes, and `needed` is how often each step must go
# right for the whole test to reach the `GOAL`.

# %%
GOAL = 0.95
chains = pd.DataFrame(index=pd.Index(sorted({1, 5, STEPS, 20, 50}), name="steps"))
chains["passes"] = STEP_PASSES**chains.index
chains["needed"] = GOAL ** (1 / chains.index)
chains

# %% [markdown]
# ## Which step fails
#
# This agent is simulated, so we know how often each of its steps really fails. Each row below is one run, and `True`
# means that the step would go wrong in that run.

# %%
TRUE_RATES, RUNS = {"look_up": 0.3, "read_policy": 0.1, "refund": 0.02, "send_email": 0.4}, 1000
rng = np.random.default_rng(0)
wrong = pd.DataFrame({step: rng.random(RUNS) < rate for step, rate in TRUE_RATES.items()})
wrong.head()

# %% [markdown]
# A test stops at its first failed check, so a report shows only the first step that went wrong in each run.

# %%
first_wrong = wrong.idxmax(axis=1).where(wrong.any(axis=1))
passed = first_wrong.isna().mean()
failed = first_wrong.value_counts().reindex(wrong.columns, fill_value=0)
failed

# %% [markdown]
# The later steps had fewer chances to fail, so their counts are too low. `reached` is the number of runs in which every
# earlier step passed, and `fail_rate` is `failed` divided by `reached`. Compare it with `TRUE_RATES`.

# %%
by_step = pd.DataFrame({"failed": failed, "reached": RUNS - failed.cumsum() + failed})
by_step["fail_rate"] = by_step.failed / by_step.reached
by_step

# %% [markdown]
# `step_fail_rates` does that from the counts, which must be in the order of the steps.

# %%
agents.step_fail_rates(failures=failed.tolist(), runs=RUNS)

# %% [markdown]
# `low` and `high` are the ends of each rate's 95% interval. `if_fixed` is how often the whole test would pass if that
# one step never failed.

# %%
by_step["low"], by_step["high"] = rates.interval(failures=by_step.failed, trials=by_step.reached)
by_step["if_fixed"] = passed / (1 - by_step.fail_rate)
by_step[["low", "high", "if_fixed"]]

# %% [markdown]
# ## pass@k and pass^k
#
# Suppose that a task passed three of its four trials. Of all the ways to pick two of those trials, in what share did
# both pass? That estimates pass^2, the chance that the task passes twice in a row.

# %%
both_pass = np.mean([all(pair) for pair in combinations([True, True, True, False], 2)])
both_pass

# %% [markdown]
# `pass_hat_k` does that for any counts. `pass_at_k` gives pass@k, the chance that at least one of k trials passes.

# %%
agents.pass_hat_k(passes=3, trials=4, k=2), agents.pass_at_k(passes=3, trials=4, k=2)

# %% [markdown]
# The next counts are real. [tau-bench](https://github.com/sierra-research/tau-bench), by Sierra, ran an agent four
# times on each of its airline tasks. This is how many tasks passed 0, 1, 2, 3 and 4 of their trials.

# %%
TASKS_BY_PASSES = [14, 12, 10, 4, 10]
passes = pd.Series(np.repeat(range(5), TASKS_BY_PASSES), name="passes")
tasks, never, always = len(passes), passes.eq(0).sum(), passes.eq(4).sum()
passes.value_counts(sort=False)

# %% [markdown]
# Work out both scores for each task, and then average over the tasks. `shortcut` raises the average pass rate to the
# power k instead. It comes out too low, because it takes every task to be equally hard.

# %%
repeated = pd.DataFrame(index=pd.RangeIndex(1, 5, name="k"))
for name, score in {"pass@k": agents.pass_at_k, "pass^k": agents.pass_hat_k}.items():
    repeated[name] = [np.mean([score(passes=n, trials=4, k=k) for n in passes]) for k in repeated.index]
repeated["shortcut"] = (passes.mean() / 4) ** repeated.index
repeated

# %%
average, (once, every, shortcut) = passes.mean() / 4, repeated.loc[4]
curve = figures.repeated_tasks(repeated)
curve

# %% [markdown] tags=["yours"]
# ## Your own tests

# %%
gaps.check(history, "runs", "failures", "messages")

# %% [markdown]
# A retry runs only after a failure, so count first attempts alone. These tests pass least often.

# %%
first = history.attempts.query("attempt == 1 and outcome != 'skipped'")
plain_rate = (first.outcome == "passed").groupby(first.test).mean()
plain_rate.nsmallest(5)

# %% [markdown]
# `trials.counted` also leaves out provider outages, and branches that simply broke a test. For each test with at least
# `K` first attempts, the table gives its `pass_rate` and both scores. They cover the whole history, so they mean little
# for a test that was broken or fixed along the way.

# %%
K = 3
counted = trials.counted(history).astype({"test": str})
counts = (~counted.failed).groupby(counted.test).agg(passes="sum", trials="size").query("trials >= @K")
yours = pd.DataFrame({"pass_rate": counts.passes / counts.trials})
for name, score in {"pass@k": agents.pass_at_k, "pass^k": agents.pass_hat_k}.items():
    yours[name] = [score(passes=row.passes, trials=row.trials, k=K) for row in counts.itertuples()]
yours.nsmallest(10, "pass_rate")

# %% [markdown]
# Now take the test that failed most often, or put the id of your agent's test in `TEST`. This is its id, and its number
# of first attempts.

# %%
TEST = next(iter(counted.failed.groupby(counted.test).sum().nlargest(1).index), None)
own = counted[counted.test == TEST]
TEST, len(own)

# %% [markdown]
# Count its failures by their signature, which is the message without the parts that vary. If the test checks an agent's
# steps in order, each signature names the first check that failed. Put the counts in the order of those checks, and
# give them to `step_fail_rates` as above, with the number of first attempts as `runs`.

# %%
pd.Series(fb.signatures(own.message[own.failed]), name="signature").value_counts().head(10)
