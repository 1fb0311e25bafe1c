# %% [markdown]
# # Is this endpoint deterministic?
#
# How often repeating a request makes a sampling server look deterministic, measured on a real model's recorded
# replies. This notebook needs no CI history, and no model.

# %%
from math import comb

import numpy as np
import pandas as pd

from flakebook.arithmetic import agreement, rates
from flakebook.datasets import recordings
from flakebook.display import figures, show

show.briefly()

# %%
replies, setup = recordings.replies(), recordings.setup()
model, temperature = setup["model"].split("/")[-1], setup["settings"]["temperature"]
sampled = replies[replies.temperature == temperature]
model, temperature

# %% [markdown]
# ## One flipped result
#
# The model labelled the same ticket many times. The test passes if the first category that a reply names is billing.

# %%
texts = sampled.query("task == 'classify' and prompt == 'good' and case == 'original'").text
label = texts.str.lower().str.extract("(billing|shipping|account)")[0]
wrong, samples = label.ne("billing").sum(), len(label)
wrong, samples

# %% [markdown]
# ## How often a prompt fools the probe
#
# Every reply here was sampled, so the right verdict is "no". Count how often each reply came up, for four prompts.

# %%
NAMES = {"good": "tool call", "low": "yes or no", "middling": "one fact", "open": "open-ended"}
probed = sampled[sampled.task.isin(["probe", "tool"])]
counts = {name: probed[probed.prompt == prompt].text.value_counts() for prompt, name in NAMES.items()}
counts["yes or no"].head()

# %% [markdown]
# A probe is fooled when its draws happen to agree. Of all the pairs of replies, how many are two of a kind?

# %%
seen = counts["yes or no"]
two_agree = sum(comb(n, 2) for n in seen) / comb(seen.sum(), 2)
two_agree

# %% [markdown]
# `all_agree` does that for any number of draws.

# %%
fooled = pd.DataFrame(
    {name: {n: agreement.all_agree(counts[name], draws=n) for n in range(2, 11)} for name in counts}
)
curve = figures.agreement(fooled)
curve

# %%
DRAWS = 5
asked = setup["tasks"]["probe"]["inputs"]["questions"] | {"good": setup["tasks"]["tool"]["inputs"]["request"]}
prompts = pd.DataFrame({"two": fooled.loc[2], "more": fooled.loc[DRAWS]})
prompts = prompts.assign(
    distinct=list(map(len, counts.values())), question=[asked[prompt] for prompt in NAMES]
)
prompts

# %% [markdown]
# A small estimate from so few samples needs a limit. Pairs that share no reply are independent, so the count of those
# that match has an exact interval.

# %%
open_ended = probed.query("prompt == 'open'").text.to_numpy()
matches = open_ended[0::2] == open_ended[1::2]
matched, pairs = matches.sum(), len(matches)
at_most = rates.interval(failures=matched, trials=pairs)[1]
matched, pairs, at_most

# %% [markdown]
# ## How many draws are enough
#
# A server at temperature 0 may give an odd reply now and then. The probe is fooled if it draws none of them. Change
# `MISS` to the chance of a wrong "yes" that you can accept.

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
# Turn it round: this is the rarest oddity that the default probe is sure enough to catch. It sends a spacer before
# each draw.

# %%
rarest, sure, calls = 1 - MISS ** (1 / DRAWS), 1 - MISS, 2 * DRAWS
rarest, calls

# %% [markdown]
# ## The real model
#
# Each task's good prompt was run again at temperature 0, alone and in batches of other sizes.

# %%
greedy = replies.query("temperature == 0").groupby("task").text.agg(repeats="size", different="nunique")
greedy

# %%
steady, tasks, repeats = greedy.different.eq(1).sum(), len(greedy), greedy.repeats.min()
batches = pd.Series(setup["settings"]["repeat_batches"]).agg(["min", "max"])
steady, tasks

# %% [markdown]
# The probe itself was run against the model's own server, once for each of three settings.

# %%
probes = recordings.probes()
runs = list(probes["runs"].values())
verdicts = pd.DataFrame(run["result"] | run["settings"] | {"calls": len(run["exchanges"])} for run in runs)
verdicts["extra"] = np.where(verdicts.extra_body.notna(), "with do_sample", "")
verdicts[["temperature", "extra", "deterministic", "reason", "calls"]]
