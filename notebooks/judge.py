# %% [markdown]
# # Is it the answer or the judge?
#
# A judged test flips when the answer changes, and when the judge changes its mind. This splits the two, shows what
# asking again cannot cure, and corrects a pass rate for the judge's mistakes.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.analysis import judges
from flakebook.arithmetic import judging, rates
from flakebook.datasets import labelled, real
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## Whose noise is it?
#
# A small recorded model graded each of its own answers ten times, from 1 to 5. Take 3 or more as a pass.

# %%
grades = labelled.grades([answer["replies"] for answer in labelled.judge()["answers"]])
verdicts = (grades >= 3).astype(float).where(grades.notna())
answers = len(verdicts)
verdicts.head()

# %% [markdown]
# Two verdicts on one answer can differ only because of the judge. Two draws disagree twice as often as their
# variance.

# %%
same_answer = 2 * verdicts.var(axis=1).mean()
same_answer

# %% [markdown]
# `judging.noise` sets that beside verdicts on two different answers. The ratio is the judge's share of the flips.

# %%
noise = judging.noise([row.dropna() for _, row in verdicts.iterrows()])
noise.same_answer, noise.two_answers, noise.judge_share

# %% [markdown]
# That share says how many verdicts to ask for on each answer. It depends on what a verdict costs, in answers.

# %%
times = pd.DataFrame({"share": [0.1, 0.5, 0.9]})
times["same"] = [judging.best_times(judge_share=share, judge_cost=1) for share in times.share]
times["cheap"] = [judging.best_times(judge_share=share, judge_cost=0.1) for share in times.share]
times

# %% [markdown]
# ## What order and voting cure
#
# The [LLMBar](https://github.com/princeton-nlp/LLMBar) authors labelled the better of two outputs in 419 pairs, and
# had six models choose, in both orders. No verdict is not a right one.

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
# Now vote. A right verdict adds one to a pair's lead, and a wrong one takes one away.

# %%
ballots = (
    real.table("llmbar").melt(["judge", "strategy", "instance", "gold"], ORDERS, "order", "choice").dropna()
)
ballots["lead"] = np.where(ballots.choice == ballots.gold, 1, -1)
ballots.lead.value_counts()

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
# Take output 1 as the answer under test: it is good if it is labelled the better, and passes if the judge chooses it.
# This is how often each judge passes a good answer, and a bad one.

# %%
passes = (choices.choice_original == 1).groupby([choices.judge, choices.gold]).mean().unstack()
passes = passes.set_axis(["good", "bad"], axis=1)
passes

# %% [markdown]
# Say that you label 30 good answers and 30 bad ones, and GPT-4 then judges 200 more, of which 90% are good. On
# average, you would count these.

# %%
TRUE_RATE, LABELS, JUDGED = 0.9, 30, 200
on_good, on_bad = passes.loc["GPT-4"]
passed = round(JUDGED * (TRUE_RATE * on_good + (1 - TRUE_RATE) * on_bad))
rejected, accepted = round(LABELS * (1 - on_good)), round(LABELS * on_bad)
passed, rejected, accepted

# %% [markdown]
# Take the bad answers that slip through off the judged rate, and scale up for the good ones that are lost.

# %%
seen = passed / JUDGED
by_hand = (seen - accepted / LABELS) / (1 - rejected / LABELS - accepted / LABELS)
seen, by_hand

# %% [markdown]
# `judging.corrected` adds an interval.

# %%
SIZES = {"judged": JUDGED, "good": LABELS, "bad": LABELS}
corrected = judging.corrected(passed=passed, good_rejected=rejected, bad_accepted=accepted, **SIZES)
corrected._asdict()

# %% [markdown]
# Does that interval hold the truth 95% of the time? Repeat the whole study, with an ordinary interval beside it.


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
# The `judge` recipe keeps each verdict apart from the test's own rows.

# %%
history.judgements[["run", "test", "trial", "outcome"]].head()

# %% [markdown]
# For each test: how often two verdicts disagree, the judge's share of that, and how many `times` to ask it.

# %%
judges.per_test(history)[["test", "judge", "two_answers", "judge_share", "times"]].head(10)
