# %% [markdown]
# # Removing the model call
#
# What one stored answer is worth, what a frozen suite stops seeing, and which tests in a CI history would repay it.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

from flakebook.advice import freezing
from flakebook.arithmetic import rates, voting
from flakebook.datasets import recordings
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## One capture is one draw
#
# These are replies from a real, small model. Each task has a contract, written here as a pattern that the reply must
# match.

# %%
CONTRACTS = {
    "classify": r"(?is)(?!.*(?:shipping|account)).*billing",
    "extract": r'(?s)(?=.*"order": 4417\b)(?=.*"item": "[^"]*kettle)(?=.*"price": 35(?:\.0+)?\s*[,}]).*\}',
    "cite": r"(?s)(?!.*\[S(?!2\]))(?=.*\b(?:5|five) days).*\[S2\]",
    "tool": r'(?s)(?=.*"tool": "refund_order").*"arguments": \{"order": 4417\}',
}
model = recordings.setup()["model"].split("/")[-1]
model

# %% [markdown]
# The share that breaks the contract is the chance that one unchecked capture freezes such a reply. Each task has a
# good prompt, and one after a bad edit.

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
# Whoever refreshes can draw again until the contract passes. Then the frozen suite is green with a worse prompt.

# %%
TRIES = 3
certified = 1 - edit.regressed**TRIES
certified

# %% [markdown]
# ## The nightly check
#
# Comparing a fresh reply with the stored text raises an alarm whenever the wording differs. Of the pairs of good
# replies to the refund ticket, how many differ?

# %%
wordings = replies.query("task == 'classify' and prompt == 'good' and not broke").text.value_counts()
differ = 1 - (wordings * (wordings - 1)).sum() / (wordings.sum() * (wordings.sum() - 1))
differ

# %% [markdown]
# So hold fresh replies to the contract instead, and let a vote allow for chance. Put in your own test's rates.

# %%
HEALTHY, DRIFTED = 0.9, 0.5
vote = voting.design(healthy_pass=HEALTHY, broken_pass=DRIFTED, false_alarm=0.01, miss=0.05)
vote.k, vote.n

# %%
sizes = [(1, 1), (3, 5), (vote.k, vote.n)]
nightly = pd.DataFrame(sizes, columns=["k", "n"])
nightly["alarms_a_year"] = [365 * (1 - voting.pass_chance(k=k, n=n, pass_rate=HEALTHY)) for k, n in sizes]
nightly["caught"] = [1 - voting.pass_chance(k=k, n=n, pass_rate=DRIFTED) for k, n in sizes]
nightly["calls"] = [voting.expected_calls(k=k, n=n, pass_rate=HEALTHY) for k, n in sizes]
nightly

# %% [markdown] tags=["yours"]
# ## Which of your tests would repay freezing

# %%
gaps.check(history, "runs", "models", "durations")

# %% [markdown]
# A frozen test makes no call. At one call an attempt, this is the most that each test under a named model could save.

# %%
live = history.attempts.query("model.notna() and outcome in ['passed', 'failed', 'error']")
calls = live.groupby("test").size()
calls.nlargest(5)

# %% [markdown]
# `candidates` adds the red runs and the minutes. Its `advice` is `freeze`, or the reason not to: a stored answer
# would hide a real change. Freeze a test only if it is there to check your code.

# %%
found = freezing.candidates(history)
freeze, keep = found.query("advice == 'freeze'"), found.query("advice != 'freeze'")
found[["test", "advice", "reds", "calls", "minutes"]].head(10)

# %%
saved = freeze.assign(tests=1)[["tests", "calls", "minutes"]].sum()
saved

# %% [markdown]
# A run turns green only if every test that blocked it is frozen.

# %%
red, still_red = freezing.red_runs(history, frozen=freeze.test)
greened = red - still_red
red, greened
