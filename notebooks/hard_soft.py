# %% [markdown]
# # Hard and soft checks
#
# What a real model only tends to do, what a whole-test rerun does to fixtures, and how the non-blocking tests in a CI
# history are doing.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.advice import soft_checks
from flakebook.arithmetic import rates
from flakebook.datasets import recordings
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## What a model tends to do
#
# These replies are real. A small model was asked to label "I was charged twice, please refund one" as billing,
# shipping or account.

# %%
replies, setup = recordings.replies().query("prompt == 'good' and case == 'original'"), recordings.setup()
labels = replies.query("task == 'classify' and temperature > 0")
limit = setup["tasks"]["classify"]["max_tokens"]
text = labels.text.str.strip(" .\n").str.lower()
text.value_counts().head()

# %% [markdown]
# Here are four things that a test might assert, and the share of replies for which each holds.

# %%
held = pd.DataFrame({"mentions billing": text.str.contains("billing")})
held[f"fits in {limit} tokens"] = labels.finish_reason == "stop"
held["is a label alone"] = text.isin(["billing", "shipping", "account"])
held["is billing alone"] = text == "billing"
held.mean()

# %%
samples, best = len(held), held.mean().max()
tends = figures.assertions(held.mean(), *rates.interval(failures=held.sum(), trials=samples))
tends

# %% [markdown]
# A green build needs all its assertions to hold at once. This is the share of builds that are red.

# %%
HOLDS, CHECKS = 0.95, 20
red = 1 - HOLDS**CHECKS
red

# %% [markdown]
# ## What a rerun does to fixtures
#
# These counts come from real pytest runs. One test uses a session fixture, a module-scoped server on a fixed port,
# and a per-test fixture that files a ticket with that server. One step fails on its first two chances, and three
# attempts are allowed.
#
# `fault` is the step that fails, and `repeat` says whether the whole test or only the call is tried again. The other
# columns count how often the server started, the tickets on it at the end, and the times that its port was taken.

# %%
fixtures = pd.DataFrame(recordings.rerun_fixtures()["runs"])
fixtures[["fault", "repeat", "server_starts", "tickets", "port_conflicts"]]

# %% [markdown]
# Here are the tickets alone. The test expects one, but repeating the whole test repeats its fixtures, and so can file
# more.

# %%
tickets = fixtures.pivot(index="fault", columns="repeat", values="tickets")
tickets

# %% [markdown]
# Suppose that a call gives the wanted reply 80% of the time. This is how often three attempts all miss.

# %%
GIVES, ATTEMPTS = 0.8, 3
run_out = (1 - GIVES) ** ATTEMPTS
run_out

# %% [markdown]
# ## Four soft checks, simulated
#
# A soft check is recorded, but cannot fail the build. Of these four, one cannot pass, one cannot fail, one fails at a
# steady rate, and one gets worse for the last 60 of 200 runs. Each row gives their failure rates in the next 50 runs.

# %%
slipping = np.repeat([0.05, 0.5], [140, 60])
planted = {"quotes policy": 1, "in English": 0, "right queue": 0.1, "apologises": slipping}
rng = np.random.default_rng(0)
missed = pd.DataFrame({name: rng.random(200) < rate for name, rate in planted.items()}).rename_axis("run")
missed.groupby(missed.index // 50).mean()

# %% [markdown]
# No build is red, so only the rates show the trouble. `review` gives each check a `state`, its present `fail_rate` and,
# if that has changed, its `fail_rate_before`.

# %%
rows = missed.melt(ignore_index=False, var_name="test").reset_index()
rows = rows.assign(outcome=np.where(rows.value, "failed", "passed"), blocking=False)
simulated = soft_checks.review(fb.History(rows))
simulated[["test", "state", "fail_rate", "fail_rate_before"]]

# %% [markdown] tags=["yours"]
# ## How your non-blocking tests are doing

# %%
gaps.check(history, "runs", "soft")

# %% [markdown]
# This is how often each soft check, xfail and quarantined test fails its first attempt.

# %%
soft = history.attempts.query("not blocking and attempt == 1 and outcome in ['passed', 'failed', 'error']")
soft_rate = (soft.outcome != "passed").groupby(soft.test).mean()
soft_rate.head(10)

# %% [markdown]
# `review` counts only the runs since a test's rate last changed. "Always passes" means that its failure rate is shown to
# be under `HARD_BELOW`.

# %%
HARD_BELOW = 0.05
reviewed = soft_checks.review(history, hard_below=HARD_BELOW)
reviewed[["label", "state", "fail_rate", "fail_rate_before"]].head(10)
