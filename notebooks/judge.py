# %% [markdown]
# # Is it the answer or the judge?
#
# This notebook measures how much of a test's flakiness comes from its judge, shows what asking again cannot fix, and
# corrects a pass rate for the judge's mistakes.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.analysis import judges
from flakebook.arithmetic import judging, rates
from flakebook.datasets import labelled, real
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Which one varies?
#
# A small recorded model graded each of its own answers ten times, from 1 to 5. Take 3 or more as a pass. Each row is
# an answer and each column is a verdict on it, with 1 for a pass and 0 for a failure.

# %%
grades = labelled.grades([answer["replies"] for answer in labelled.judge()["answers"]])
verdicts = (grades >= 3).astype(float).where(grades.notna())
verdicts.head()

# %% [markdown]
# Two verdicts on one answer can differ only because of the judge. The chance that they do is twice the variance of a
# row.

# %%
same_answer = 2 * verdicts.var(axis=1).mean()
same_answer

# %% [markdown]
# `judging.noise` gives that chance, then the chance that verdicts on two different answers disagree, and then the
# first as a share of the second. That is the judge's share of the flakiness.

# %%
noise = judging.noise([row.dropna() for _, row in verdicts.iterrows()])
noise.same_answer, noise.two_answers, noise.judge_share

# %% [markdown]
# The judge's `share` decides how many verdicts to ask for on each answer. `same` is the best number if a verdict costs
# as much as an answer, and `cheap` is the best if it costs a tenth as much.

# %%
times = pd.DataFrame({"share": [0.1, 0.5, 0.9]})
times["same"] = [judging.best_times(judge_share=share, judge_cost=1) for share in times.share]
times["cheap"] = [judging.best_times(judge_share=share, judge_cost=0.1) for share in times.share]
times

# %% [markdown]
# ## What asking again cannot fix
#
# The [LLMBar](https://github.com/princeton-nlp/LLMBar) authors labelled the better of two outputs in 419 pairs, and had
# six models choose, with the outputs in each order. This counts the pairs on which a judge `changes` its choice with
# the order, is `right` both times, or is `wrong` both times. Giving no verdict counts as a wrong choice.

# %%
ORDERS = ["choice_original", "choice_swapped"]
choices = (
    real.table("llmbar")
    .query("strategy == 'Vanilla'")
    .astype({"judge": str})
    .fillna(dict.fromkeys(ORDERS, 0))
)
changes = choices.choice_original != choices.choice_swapped
kind = np.select([changes, choices.choice_original == choices.gold], ["changes", "right"], "wrong")
counts = pd.crosstab(choices.judge, kind, colnames=["kind"]).sort_values("right", ascending=False)
counts

# %%
pairs = counts.loc["GPT-4"].sum()
order = figures.judges(counts / pairs)
order

# %% [markdown]
# Would a majority do better? Score each verdict 1 if it is right and -1 if it is wrong, so that the sum for a pair
# says which way its vote went.

# %%
ballots = (
    real.table("llmbar").melt(["judge", "strategy", "instance", "gold"], ORDERS, "order", "choice").dropna()
)
ballots["lead"] = np.where(ballots.choice == ballots.gold, 1, -1)
ballots.lead.value_counts()

# %% [markdown]
# For each group of voters, count the pairs on which the majority is `right`, `tied` or `wrong`. More prompts hardly
# help, and the weaker judges outvote the best one.

# %%
VOTERS = {
    "GPT-4, once": "judge == 'GPT-4' and strategy == 'Vanilla' and order == 'choice_original'",
    "GPT-4, in both orders": "judge == 'GPT-4' and strategy == 'Vanilla'",
    "GPT-4, in both orders with five prompts": "judge == 'GPT-4'",
    "all six judges, in both orders": "strategy == 'Vanilla'",
}
leads = pd.DataFrame(
    {who: ballots.query(VOTERS[who]).groupby("instance", observed=False).lead.sum() for who in VOTERS}
)
votes = pd.DataFrame({"right": (leads > 0).sum(), "tied": (leads == 0).sum(), "wrong": (leads < 0).sum()})
votes

# %% [markdown]
# ## Correct the pass rate
#
# Take the first output of each pair as the answer under test. It is good if it is labelled the better one, and it
# passes if the judge chooses it. This is how often each judge passes a `good` answer, and a `bad` one.

# %%
passes = (choices.choice_original == 1).groupby([choices.judge, choices.gold]).mean().unstack()
passes = passes.set_axis(["good", "bad"], axis=1)
passes

# %% [markdown]
# Say that you label 30 good answers and 30 bad ones, and GPT-4 then judges 200 more, of which 90% are good. On
# average, it would pass this many of the 200, reject this many of your good answers, and accept this many of your bad
# ones.

# %%
TRUE_RATE, LABELS, JUDGED = 0.9, 30, 200
on_good, on_bad = passes.loc["GPT-4"]
passed = round(JUDGED * (TRUE_RATE * on_good + (1 - TRUE_RATE) * on_bad))
rejected, accepted = round(LABELS * (1 - on_good)), round(LABELS * on_bad)
passed, rejected, accepted

# %% [markdown]
# Correct the judged pass rate for both mistakes. Here it is before and after.

# %%
seen = passed / JUDGED
by_hand = (seen - accepted / LABELS) / (1 - rejected / LABELS - accepted / LABELS)
seen, by_hand

# %% [markdown]
# `judging.corrected` gives that `rate` with a 95% interval, from `low` to `high`.

# %%
SIZES = {"judged": JUDGED, "good": LABELS, "bad": LABELS}
corrected = judging.corrected(passed=passed, good_rejected=rejected, bad_accepted=accepted, **SIZES)
corrected._asdict()

# %% [markdown]
# Does that interval contain the true rate 95% of the time? Simulate the whole study 1,000 times, for a `judge` and a
# true pass rate (`truth`). `held` is how often the corrected interval contains the truth, and `width` is its width in
# percentage points. `raw` is how often an uncorrected interval contains it.


# %%
def study(judge: str, truth: float) -> dict:
    good, bad = passes.loc[judge]
    passed, (lost, slipped) = (
        rng.binomial(JUDGED, truth * good + (1 - truth) * bad),
        rng.binomial(LABELS, [1 - good, bad]),
    )
    _, low, high = judging.corrected(passed=passed, good_rejected=lost, bad_accepted=slipped, **SIZES)
    raw_low, raw_high = rates.interval(failures=passed, trials=JUDGED)
    return {"raw": raw_low <= truth <= raw_high, "held": low <= truth <= high, "width": 100 * (high - low)}


# %%
rng, CASES = np.random.default_rng(0), [("GPT-4", 0.5), ("GPT-4", 0.9), ("PaLM2", 0.9), ("ChatGPT", 0.9)]
studies = {case: pd.DataFrame(study(*case) for _ in range(1000)).mean() for case in CASES}
coverage = pd.DataFrame(studies).T.rename_axis(["judge", "truth"])
coverage

# %% [markdown] tags=["yours"]
# ## Your judged tests

# %%
gaps.check(history, "judges")

# %% [markdown]
# The `judge` fixture records each verdict as a row whose test name ends in `[judge: 1]`. If this history has no such
# rows, use the small recorded model's real verdicts instead, with one answer in each `run`. `trial` numbers the
# verdicts on that answer, and `outcome` is what the judge said.

# %%
recorded = labelled.grades([answer["replies"] for answer in labelled.judge()["answers"]])
rows = recorded.rename_axis("run").reset_index().melt("run", value_name="grade").dropna()
rows = rows.assign(test="recorded_model[judge: 1]", trial=rows.groupby("run").cumcount() + 1)
rows = rows.assign(run=rows.run.astype(str), outcome=np.where(rows.grade >= 3, "passed", "failed"))
graded = history if len(history.judgements) else fb.History(rows[["run", "test", "trial", "outcome"]])
graded.judgements[["run", "test", "trial", "outcome"]].head()

# %% [markdown]
# `judge` is the judge's name, if it has one. `two_answers` is how often verdicts on two different answers disagree,
# `judge_share` is the part of that which the judge causes, and `times` is how many verdicts to ask for on each answer.

# %%
judges.per_test(graded)[["test", "judge", "two_answers", "judge_share", "times"]].head(10)
