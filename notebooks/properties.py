# %% [markdown]
# # Properties instead of exact text
#
# What each kind of check costs and catches on a real model's replies, how noisy a judge is, and where to put the
# threshold for each scored test in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.analysis import scores
from flakebook.datasets import labelled, recordings
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## The replies and their labels
#
# A small real model answered four support-desk tasks, each under a good prompt and a regressed one. The replies are
# model-labelled: a much larger model read each distinct reply against this rubric, before any check was run.

# %%
rubric = pd.DataFrame(labelled.labels()["rubric"].items(), columns=["task", "rule"])
rubric

# %%
replies = labelled.replies()
model, temperature = recordings.setup()["model"].split("/")[-1], replies.temperature.max()
total, distinct, bad = (
    len(replies),
    len(replies.drop_duplicates(["task", "text"])),
    1 - replies.acceptable.mean(),
)
total, distinct, bad

# %% [markdown]
# ## Both sides of a check
#
# Try an exact match on the classify task. It expects the good prompt's commonest acceptable reply.

# %%
classify = replies.query("task == 'classify' and case == 'original'")
expected = classify.query("acceptable and prompt == 'good'").text.mode()[0]
expected

# %% [markdown]
# A check can be wrong in two ways. How often does it fail an acceptable reply, and how often a bad one? Put a check
# of your own in the first line.

# %%
fails = classify.text != expected
exact = fails.groupby(classify.acceptable).mean()
exact

# %% [markdown]
# `both_sides` does that for every check of the guide's Python recipe. `alarm` is on acceptable replies, and `catch`
# on bad ones.

# %%
verdicts = labelled.verdicts()
sides = labelled.both_sides(verdicts).sort_values(
    "check", key=lambda check: check == "known fact", kind="stable"
)
sides = sides.sort_values("task", kind="stable").set_index(["task", "check"])
sides[["alarm", "catch"]]

# %%
both = figures.both_sides(sides.reset_index())
both

# %% [markdown]
# This is what still gets through when the test also asserts the fact that it knows.

# %%
slipped = verdicts.query("check == 'known fact' and passed and not acceptable")[labelled.KEY]
missed = slipped.merge(replies.query("case == 'original'")).drop_duplicates("text")
missed[["text", "label"]].head()

# %% [markdown]
# ## A judge's own noise
#
# The same small model graded the answers to the cite task from 1 to 5. First it graded one answer over and over, so
# any spread here is the judge's alone.

# %%
judge = labelled.judge()
fixed = labelled.grades([judge["fixed"]["replies"]]).iloc[0].dropna()
spread = fixed.agg(["size", "min", "max"])
one_answer = figures.grades(fixed.value_counts(normalize=True))
one_answer

# %% [markdown]
# Then it graded each answer ten times. The spread within a row is the judge's.

# %%
answers = pd.DataFrame(judge["answers"]).merge(replies.query("task == 'cite'"))
grades = labelled.grades(answers.replies.tolist())
within = np.sqrt(grades.var(axis=1).mean())
within

# %% [markdown]
# `scores.noise` also gives the answers' own spread, with the judge's taken out.

# %%
judge_sd, answer_sd = scores.noise(grades)
share = judge_sd**2 / (judge_sd**2 + answer_sd**2)
judge_sd, answer_sd, share

# %% [markdown]
# Does this judge even prefer the acceptable answers?

# %%
means = grades.mean(axis=1).groupby(np.where(answers.acceptable, "good", "bad")).mean()
means

# %% [markdown]
# Set a threshold on the acceptable answers among the odd-numbered samples, and try it on the even-numbered ones.

# %%
AIM = 0.05
tried = pd.concat(labelled.judged(times=times, false_alarm=AIM) for times in (1, 10))
judged = labelled.both_sides(tried).join(tried.groupby("check").threshold.first(), on="check")
judged[["check", "threshold", "alarm", "catch"]]

# %% [markdown] tags=["yours"]
# ## Thresholds for your scored tests

# %%
gaps.check(history, "runs", "scores")

# %% [markdown]
# A new score is as likely to take one place in the order as another. So it falls under a low quantile of the test's
# past scores about that often, whatever their shape.

# %%
FALSE_ALARM = 0.01
graded = history.attempts.query("attempt == 1 and score.notna()")
quantile = graded.groupby("test").score.quantile(FALSE_ALARM, interpolation="lower")
quantile.head()

# %% [markdown]
# `per_test` uses main alone, and gives the false alarms that so many scores can promise. It assumes that higher is
# better, and that those runs were healthy.

# %%
thresholds = scores.per_test(history, false_alarm=FALSE_ALARM)
thresholds.head(10)
