# %% [markdown]
# # Properties instead of exact text
#
# How often each kind of check fails a good reply and catches a bad one, and where to put the threshold for each
# scored test in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

from flakebook.analysis import scores
from flakebook.datasets import labelled
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## The replies and their labels
#
# A small real model answered four support-desk tasks, each under a good prompt and under one with a harmful edit. The
# replies are model-labelled: a much larger model read each distinct reply against this rubric, before any check was
# run.

# %%
rubric = pd.DataFrame(labelled.labels()["rubric"].items(), columns=["task", "rule"])
rubric

# %% [markdown]
# This is how many of the replies were acceptable, and how many were not.

# %%
replies = labelled.replies()
total = len(replies)
replies.acceptable.value_counts()

# %% [markdown]
# ## Two ways for a check to be wrong
#
# Try an exact match on the classify task. It expects the good prompt's commonest acceptable reply.

# %%
classify = replies.query("task == 'classify' and case == 'original'")
expected = classify.query("acceptable and prompt == 'good'").text.mode()[0]
expected

# %% [markdown]
# How often does that check fail a bad reply (`False` below), and how often an acceptable one (`True`)? Put a check of
# your own in the first line.

# %%
fails = classify.text != expected
exact = fails.groupby(classify.acceptable).mean()
exact

# %% [markdown]
# `both_sides` does that for each kind of check that the guide describes. `alarm` is the share of acceptable replies
# that a check fails, out of `alarm_of`. `catch` is the share of bad replies that it fails, out of `catch_of`.

# %%
verdicts = labelled.verdicts()
sides = labelled.both_sides(verdicts).sort_values(
    "check", key=lambda check: check == "known fact", kind="stable"
)
sides = sides.sort_values("task", kind="stable").set_index(["task", "check"])
sides[["alarm", "alarm_of", "catch", "catch_of"]]

# %%
both = figures.both_sides(sides.reset_index())
both

# %% [markdown]
# These bad replies pass even when the test asserts the fact that it knows. `label` says what is wrong with each.

# %%
slipped = verdicts.query("check == 'known fact' and passed and not acceptable")[labelled.KEY]
missed = slipped.merge(replies.query("case == 'original'")).drop_duplicates("text")
missed[["text", "label"]].head()

# %% [markdown]
# ## A threshold that catches nothing
#
# The same small model graded each answer to the cite task ten times, from 1 to 5. We set a threshold on the mean grades
# of half of the acceptable answers, aiming at 5% false alarms, and tried it on the other half of the answers. `alarm`
# is low, so this judge passes the acceptable answers. But `catch` is low too, so it also passes nearly all the bad
# ones.

# %%
tried = labelled.judged(times=10, false_alarm=0.05)
judged = labelled.both_sides(tried).assign(threshold=tried.threshold.iloc[0])
judged_catch = judged.catch.item()
judged[["threshold", "alarm", "catch"]]

# %% [markdown] tags=["yours"]
# ## Thresholds for your scored tests

# %%
gaps.check(history, "runs", "scores")

# %% [markdown]
# If 1% of a test's past scores were below some value, a new score will be below it about 1% of the time. This is that
# value for each test.

# %%
FALSE_ALARM = 0.01
graded = history.attempts.query("attempt == 1 and score.notna()")
quantile = graded.groupby("test").score.quantile(FALSE_ALARM, interpolation="lower")
quantile.head()

# %% [markdown]
# `per_test` uses only the runs on main, and assumes that those were healthy and that a higher score is better.
# `scores` is how many scores it had, and `failed` is how often the test fails now. At the suggested `threshold`, it
# would fail at most the share `false_alarm` of healthy runs.

# %%
thresholds = scores.per_test(history, false_alarm=FALSE_ALARM)
thresholds[["test", "scores", "failed", "threshold", "false_alarm"]].head(10)
