# %% [markdown]
# # Removing the model call
#
# To freeze a test, you capture one of the model's replies, and use it from then on in place of the model. This notebook
# shows how far you can trust that reply, what a frozen test stops seeing, and which tests in a CI history are worth
# freezing.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
from flakebook.advice import freezing
from flakebook.arithmetic import rates
from flakebook.datasets import recordings
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## How often a captured reply is bad
#
# These are replies from a real, small model. Each task has a contract, which is a check that a reply is acceptable.
# Here it is a pattern that the reply must match.

# %%
CONTRACTS = {
    "classify": r"(?is)(?!.*(?:shipping|account)).*billing",
    "extract": r'(?s)(?=.*"order": 4417\b)(?=.*"item": "[^"]*kettle)(?=.*"price": 35(?:\.0+)?\s*[,}]).*\}',
    "cite": r"(?s)(?!.*\[S(?!2\]))(?=.*\b(?:5|five) days).*\[S2\]",
    "tool": r'(?s)(?=.*"tool": "refund_order").*"arguments": \{"order": 4417\}',
}
list(CONTRACTS)

# %% [markdown]
# The table gives the share of replies that break the contract, which is the chance that an unchecked capture stores a
# bad one. `good` is under each task's good prompt, and `regressed` is after a harmful edit to that prompt.

# %%
replies = recordings.replies().query("task in @CONTRACTS and case == 'original' and temperature > 0")
replies["broke"] = replies.groupby("task").text.transform(lambda text: ~text.str.match(CONTRACTS[text.name]))
broke = replies.pivot_table("broke", "task", "prompt")
broke

# %%
samples, worst = len(replies.query("prompt == 'good' and task == 'classify'")), broke.good.max()
broke["low"], broke["high"] = rates.interval(failures=broke.good * samples, trials=samples)
capture = figures.contracts(broke)
capture

# %% [markdown]
# ## What a refresh lets through
#
# A changed prompt forces a new capture. Take the edit that did the most harm short of breaking every reply.

# %%
task = (broke.regressed - broke.good).where(broke.regressed < 1).idxmax()
edit = broke.loc[task, ["good", "regressed"]]
edit

# %% [markdown]
# You can capture again and again until the contract passes, and the frozen test is then green with a worse prompt. This
# is the chance of that within a few tries.

# %%
TRIES = 3
certified = 1 - edit.regressed**TRIES
certified

# %% [markdown]
# ## Why not compare a fresh reply with the stored one?
#
# That would fail whenever the wording differs. Of all the pairs of acceptable replies to the `classify` task, what
# share differ?

# %%
wordings = replies.query("task == 'classify' and prompt == 'good' and not broke").text.value_counts()
differ = 1 - (wordings * (wordings - 1)).sum() / (wordings.sum() * (wordings.sum() - 1))
differ

# %% [markdown] tags=["yours"]
# ## Which of your tests are worth freezing

# %%
gaps.check(history, "runs", "models", "durations")

# %% [markdown]
# A frozen test makes no call. Count one call for each attempt whose report names a model, to see how many calls
# freezing each test could have saved.

# %%
live = history.attempts.query("model.notna() and outcome in ['passed', 'failed', 'error']")
calls = live.groupby("test").size()
calls.nlargest(5)

# %% [markdown]
# `candidates` adds `reds`, the builds that the test turned red, and the `minutes` that it took. Its `advice` is
# `freeze`, or the reason not to. "Changed on main" means that the test's failure rate clearly moved, and "caught a
# branch" that it failed on a branch that broke it. A stored answer would have hidden both.

# %%
found = freezing.candidates(history)
freeze = found.query("advice == 'freeze'")
found[["test", "advice", "reds", "calls", "minutes"]].head(10)

# %% [markdown]
# A build turns green only if every test that failed it is frozen. This is how many builds were red, and how many would
# still have been red if you had frozen every test whose advice is `freeze`.

# %%
freezing.red_runs(history, frozen=freeze.test)
