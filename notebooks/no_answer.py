# %% [markdown]
# # When the model never answered
#
# How many red builds had no answer to judge, and which timeouts the recorded durations support.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import flakebook as fb
from flakebook.analysis import failure_kinds, timeouts
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## The rate limit that a suite brings on itself
#
# Each worker sends its next request as soon as the last one returns. Put in your own numbers, and compare the
# requests a minute with what your key allows.

# %%
JOBS, WORKERS, SECONDS, ALLOWED = 3, 8, 2, 500
one_job = 60 * WORKERS / SECONDS
sent = JOBS * one_job
one_job, sent

# %% [markdown]
# Pace them a little under the limit, and the suite takes at least this many minutes, however many workers it has.

# %%
REQUESTS = 1000
paced = 0.8 * ALLOWED
minutes = REQUESTS / paced
paced, minutes

# %% [markdown] tags=["yours"]
# ## Your red builds with no answer to judge

# %%
gaps.check(history, "failures", "messages", "durations")

# %% [markdown]
# Take the last failure of each test that turned a build red, and ask whether it was the provider's. An empty cause
# means that it was not.

# %%
failures = history.attempts.query("blocking and outcome in ['failed', 'error']")
blocked = failures[failures.verdict != "passed"]
last = blocked.sort_values(["trial", "attempt"]).drop_duplicates(["run", "job", "test"], keep="last")
last["cause"] = [fb.provider_cause(signature) for signature in fb.signatures(last.message)]
by_hand = last.groupby("cause", dropna=False).run.nunique().sort_values(ascending=False)
by_hand

# %% [markdown]
# `by_cause` counts the runner's own timeouts too. A build can have several causes, so `alone` counts those that had
# no other.

# %%
causes = failure_kinds.by_cause(history)
causes

# %% [markdown]
# In these builds, nothing failed but for want of an answer.

# %%
red = failure_kinds.red_builds(history)
silent, builds = red[red.unanswered].run.nunique(), red.run.nunique()
silent, builds

# %% [markdown]
# ## Would a longer timeout help?
#
# For each test that timed out, compare its slowest answer with the time at which it gave up.

# %%
waits = timeouts.waits(history)
longest = waits.groupby(["test", "timed_out"], observed=True).duration_s.max().unstack()
longest[longest.index.isin(waits.test[waits.timed_out])].head()

# %% [markdown]
# If answers arrive right up to the limit, it has a **slow tail**, and a longer one would let more in. If they stop
# well short, it **stalls**: shorten the limit, and retry. `per_test` suggests the limit that would cut off `CUT_OFF`
# of answers.

# %%
CUT_OFF = 0.001
late = timeouts.per_test(history, cut_off=CUT_OFF).query("timeouts > 0")
late[["test", "kind", "timeouts", "slowest", "limit", "suggested"]].head(10)

# %% [markdown]
# Here is the worst of each kind.

# %%
worst = late.query("kind != 'unclear'").drop_duplicates("kind").set_index("kind")
waiting = figures.still_waiting(waits, worst)
waiting
