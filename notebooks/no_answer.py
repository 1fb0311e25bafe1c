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
# Each worker sends its next request as soon as the last one returns. Here are the requests a minute from one job, and
# from all the jobs together. Put in your own numbers, and compare them with what your key allows.

# %%
JOBS, WORKERS, SECONDS, ALLOWED = 3, 8, 2, 500
one_job = 60 * WORKERS / SECONDS
sent = JOBS * one_job
one_job, sent

# %% [markdown]
# Pace them a little under the limit. Here is that rate, and the fewest minutes that the suite can then take, however
# many workers it has.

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
# Take the last failure of each test that turned a build red, and count the red builds for each kind of provider error.
# The row `NaN` holds every other failure.

# %%
failures = history.attempts.query("blocking and outcome in ['failed', 'error']")
blocked = failures[failures.verdict != "passed"]
last = blocked.sort_values(["trial", "attempt"]).drop_duplicates(["run", "job", "test"], keep="last")
last["cause"] = [fb.provider_cause(signature) for signature in fb.signatures(last.message)]
by_hand = last.groupby("cause", dropna=False).run.nunique().sort_values(ascending=False)
by_hand

# %% [markdown]
# `by_cause` counts the runner's own timeouts too. `builds` counts the red builds with each cause, and `share` is
# their share of all red builds. A build can have several causes, so `alone` counts those that had no other.

# %%
causes = failure_kinds.by_cause(history)
causes

# %% [markdown]
# How many red builds had no failure except provider errors and timeouts, and how many red builds were there in all?

# %%
red = failure_kinds.red_builds(history)
silent, builds = red[red.unanswered].run.nunique(), red.run.nunique()
silent, builds

# %% [markdown]
# ## Would a longer timeout help?
#
# For each test that timed out, compare its slowest answer with the time at which it gave up, both in seconds.

# %%
waits = timeouts.waits(history)
longest = waits.groupby(["test", "timed_out"], observed=True).duration_s.max().unstack()
longest = longest.rename(columns={False: "slowest answer", True: "gave up at"}).rename_axis(columns=None)
longest[longest.index.isin(waits.test[waits.timed_out])].head()

# %% [markdown]
# If answers arrive right up to the limit, the test's `kind` is **slow tail**, and a longer limit would let more in. If
# they stop well short, it is **stall**: shorten the limit, and retry. `timeouts` counts the attempts that timed out.
# The other columns are in seconds: the `slowest` answer, the present `limit`, and a `suggested` one.
#
# To suggest a limit, `per_test` fits a curve with a long tail (a log-normal) to the test's durations, and finds the
# time that only the share `CUT_OFF` of answers would exceed.

# %%
CUT_OFF = 0.001
late = timeouts.per_test(history, cut_off=CUT_OFF).query("timeouts > 0")
late[["test", "kind", "timeouts", "slowest", "limit", "suggested"]].head(10)

# %% [markdown]
# Here is the test of each kind that timed out most often.

# %%
worst = late.query("kind != 'unclear'").drop_duplicates("kind").set_index("kind")
waiting = figures.still_waiting(waits, worst)
waiting
