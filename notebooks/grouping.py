# %% [markdown]
# # Grouping failures
#
# A signature is the part of a failure message that identifies its cause. This notebook measures how well signatures
# group failures, and then finds the incidents and causes in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

import flakebook as fb
from flakebook.analysis import causes, incidents, runs
from flakebook.datasets import known_failures, samples
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## What a signature keeps
#
# These failures were raised by real SDKs, validators and assertions under pytest and Vitest. The provider was scripted
# and the replies invented, so the cause of each is known.

# %%
known = known_failures.failures()
sizes = pd.Series(
    {"failures": len(known), "messages": known.message.nunique(), "causes": known.cause.nunique()}
)
sizes

# %% [markdown]
# As a first try, drop the digits. This many different messages remain.

# %%
no_digits = known.message.str.replace(r"\d+", "", regex=True)
no_digits.nunique()

# %% [markdown]
# `fb.signatures` also drops ids, paths and whatever the model said.

# %%
known["signature"] = fb.signatures(known.message)
known.signature.nunique()

# %% [markdown]
# Here are four causes, each with its `signature` and the `start` of one message.

# %%
CHOSEN = ["wrong queue, pytest", "rate limit", "quota", "model lacks id, pytest"]
examples = known.query("runner == 'pytest'").drop_duplicates("cause").set_index("cause").loc[CHOSEN]
examples["start"] = examples.message.str.split().str.join(" ").str[:90]
examples[["signature", "start"]]

# %% [markdown]
# ## How well it groups
#
# Take every pair of failures. Precision is the share of pairs grouped together that have one cause. Recall is the
# share of pairs with one cause that are grouped together.

# %%
pairs = known.reset_index().merge(known.reset_index(), how="cross").query("index_x < index_y")
together, alike = pairs.signature_x == pairs.signature_y, pairs.cause_x == pairs.cause_y
precision, recall = alike[together].mean(), together[alike].mean()
precision, recall

# %% [markdown]
# `pairwise` does that for any grouping, and counts its `groups`. The built-in rules were adjusted against this set, so
# expect lower figures on your own messages.

# %%
kind = known.message.str.extract(r"^([\w.]*)")[0]
ways = {
    "Whole message": known.message,
    "Digits removed": no_digits,
    "Exception type": kind,
    "Signature": known.signature,
}
accuracy = pd.DataFrame(
    {way: known_failures.pairwise(groups=ways[way], causes=known.cause) for way in ways}
).T
accuracy

# %% [markdown]
# The simulated sample is a second check: its causes are known too, and its messages are worded differently. They were
# also known when the rules were written.

# %%
planted = pd.Series({row: cause for cause, rows in samples.truth()["causes"].items() for row in rows})
signed = fb.signatures(fb.sample().attempts.message[planted.index])
second = {"failures": len(planted), **known_failures.pairwise(groups=signed, causes=planted)}
second

# %% [markdown] tags=["yours"]
# ## Your incidents

# %%
gaps.check(history, "failures", "messages")

# %% [markdown]
# Give each failure its signature, and count the tests that one signature hit in one run. An incident, such as an
# outage, hits many tests at once, so it will be at the top of this list.

# %%
failed = history.attempts.query("outcome in ['failed', 'error']")
failed["signature"] = fb.signatures(failed.message)
failed.groupby(["run", "signature"]).test.nunique().nlargest(5)

# %% [markdown]
# `fb.incidents` asks whether each such burst is more than usual, and joins those that lie close together. Each row
# gives the time of its `start`, and counts the `runs` and `tests` that it hit and the `failures` that it caused.

# %%
found = fb.incidents(history).sort_values("failures", ascending=False)
found[["signature", "start", "runs", "tests", "failures"]].head(10)

# %% [markdown]
# Flake rates leave out the failures in incidents. Here are the number of failed first attempts in them, and their share
# of all failed first attempts.

# %%
left_out = found.first_failures.sum()
share = left_out / max((failed.attempt == 1).sum(), 1)
left_out, share

# %% [markdown]
# Mark each failure as inside an incident or not, and place it in time.

# %%
marked = incidents.signed_failures(history)
marked = marked.assign(
    order=runs.run_order(history, marked), inside=marked.index.isin(incidents.incident_rows(history).index)
)
touched, every_run, inside = (
    marked.order[marked.inside].nunique(),
    len(runs.runs(history)),
    marked.inside.mean(),
)
timeline = figures.failures_by_run(marked.groupby(["inside", "order"]).test.nunique())
timeline

# %% [markdown]
# ## Your failures by cause
#
# Count the first attempts that failed, by test and signature.

# %%
by_hand = failed.query("attempt == 1").groupby(["test", "signature"]).size()
by_hand.nlargest(5)

# %% [markdown]
# `by_test` leaves out incidents, and takes rules of your own, such as `[(r"psycopg\.OperationalError", "database is
# down")]`. For each signature, the table counts its `failures` and the `tests` that had it, and names the `test` that
# had it most.

# %%
RULES = []
split = causes.by_test(history, RULES)
commonest = causes.by_signature(split)
commonest.head(6)

# %% [markdown]
# A test with two signatures that each came up at least three times has two problems, and each needs its own fix.

# %%
several = split.query("recurs and problems > 1").sort_values("test", kind="stable")
several[["test", "signature", "failures"]].head(10)
