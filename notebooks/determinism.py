# %% [markdown]
# # Is this endpoint deterministic?
#
# The guide's probe sends one request several times, and calls the server deterministic if every reply is the same. Each
# of those replies is called a draw. This notebook uses a real model's recorded replies to measure how often the probe
# is fooled.

# %%
from math import comb

import numpy as np
import pandas as pd

from flakebook.arithmetic import agreement
from flakebook.datasets import recordings
from flakebook.display import figures, show

show.briefly()

# %% [markdown]
# The model picked its words at random, at this temperature.

# %%
replies, temperature = recordings.replies(), recordings.setup()["settings"]["temperature"]
sampled = replies[replies.temperature == temperature]
temperature

# %% [markdown]
# ## How often a prompt fools the probe
#
# This model is not deterministic, so a probe should say "no". Count how often each reply came up, for four prompts.
# These are the commonest replies to a question of yes or no.

# %%
NAMES = {"good": "tool call", "low": "yes or no", "middling": "one fact", "open": "open-ended"}
probed = sampled[sampled.task.isin(["probe", "tool"])]
counts = {name: probed[probed.prompt == prompt].text.value_counts() for prompt, name in NAMES.items()}
counts["yes or no"].head()

# %% [markdown]
# A probe is fooled when its draws happen to agree. Of all the pairs of replies, how many are two of a kind?

# %%
seen = counts["yes or no"]
samples = seen.sum()
two_agree = sum(comb(n, 2) for n in seen) / comb(samples, 2)
two_agree

# %% [markdown]
# `all_agree` does that for any number of draws.

# %%
fooled = pd.DataFrame(
    {name: {n: agreement.all_agree(counts[name], draws=n) for n in range(2, 11)} for name in counts}
)
curve = figures.agreement(fooled)
curve

# %% [markdown]
# The probe compares five draws by default. This is how often each prompt would fool it.

# %%
DRAWS = 5
fooled_by_tool = fooled["tool call"][DRAWS]
fooled.loc[DRAWS]

# %% [markdown]
# ## How many draws are enough
#
# A server at temperature 0 may give an unusual reply now and then. `odd` is the share of such replies, and `fooled` is
# the chance that five draws hold none of them. `draws` is how many it takes to get that chance under `MISS`, which you
# can change.

# %%
MISS = 0.05
enough = pd.DataFrame({"odd": [0.9, 0.5, 0.2, 0.05, 0.01]})
enough["fooled"] = (1 - enough.odd) ** DRAWS
enough["draws"] = np.ceil(np.log(MISS) / np.log(1 - enough.odd))
enough

# %% [markdown]
# `draws_needed` gives the last column.

# %%
agreement.draws_needed(odd_rate=0.05, miss=MISS)

# %% [markdown]
# The probe sends an unrelated request before each draw, so this is the most calls that it makes.

# %%
calls = 2 * DRAWS
calls

# %% [markdown]
# ## The probe on a real server
#
# The probe was run against the model's own server three times. `temperature` and `extra` are the settings that it sent,
# and the `extra` option turns sampling on. `deterministic` is the probe's answer, `reason` says why, and `calls` counts
# its requests.

# %%
probes = recordings.probes()
runs = list(probes["runs"].values())
verdicts = pd.DataFrame(run["result"] | run["settings"] | {"calls": len(run["exchanges"])} for run in runs)
verdicts["extra"] = np.where(verdicts.extra_body.notna(), "with do_sample", "")
verdicts[["temperature", "extra", "deterministic", "reason", "calls"]]
