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

import flakebook as fb
from flakebook.analysis import judges
from flakebook.arithmetic import judging, rates
from flakebook.datasets import labelled, real
from flakebook.display import plots, show

# %% [markdown]
# ## Whose noise is it?
#
# A small recorded model graded each of its own answers ten times, from 1 to 5. Take 3 or more as a pass. Two verdicts on
# one answer can differ only because of the judge.

# %%
grades = labelled.grades([answer["replies"] for answer in labelled.judge()["answers"]])
verdicts = (grades >= 3).astype(float).where(grades.notna())
both = verdicts[[0, 1]].dropna()
(both[0] != both[1]).mean()

# %% [markdown]
# `judging.noise` uses every pair of verdicts, and sets that beside verdicts on two different answers.

# %% label="noise"
noise = judging.noise([row.dropna() for _, row in verdicts.iterrows()])
show.say(
    "Over {answers} answers, two verdicts on the same answer disagree {same_answer:.0%} of the time, and verdicts on "
    "two answers {two_answers:.0%}. So {share:.0%} of the flips are the judge's.",
    answers=len(verdicts),
    **noise._asdict(),
    share=noise.judge_share,
)

# %% label="times"
times = pd.DataFrame(
    {"share": share}
    | {
        name: judging.best_times(judge_share=share, judge_cost=cost)
        for name, cost in {"same": 1, "cheap": 0.1}.items()
    }
    for share in (0.1, 0.5, 0.9)
)
show.table(
    times,
    {
        "The judge's share of flips": "{share:%}",
        "Verdicts on each answer\nif one costs as much as an answer": "{same}",
        "Verdicts on each answer\nif one costs a tenth": "{cheap}",
    },
)

# %% [markdown]
# ## What order and voting cure
#
# The [LLMBar](https://github.com/princeton-nlp/LLMBar) authors labelled the better of two outputs in 419 pairs, and had
# six models choose, in both orders.

# %% label="order"
choices = real.table("llmbar").query("strategy == 'Vanilla'").astype({"judge": str})
picks = choices[["choice_original", "choice_swapped"]].fillna(0)  # no verdict is not a right one
right = picks.eq(choices["gold"], axis=0)
kinds = np.select(
    [right.all(axis=1), picks["choice_original"] != picks["choice_swapped"]],
    ["right", "changes with the order"],
    "wrong in both orders",
)
counts = pd.crosstab(choices["judge"], kinds).sort_values("right", ascending=False)
picture = plots.bars(
    counts.drop(columns="right").div(counts.sum(axis=1), axis=0),
    x="Share of pairs",
    alt="For six judges, how often the choice changes with the order, and how often it is wrong both ways.",
)
show.figure(
    picture,
    "Of {pairs} pairs, GPT-4 changes its choice with the order on {changes}, and is wrong both ways on {wrong}",
    pairs=counts.loc["GPT-4"].sum(),
    changes=counts.loc["GPT-4", "changes with the order"],
    wrong=counts.loc["GPT-4", "wrong in both orders"],
)

# %% [markdown]
# Now vote. Each row adds verdicts, and takes the majority; a tie is undecided.

# %% label="votes"
ballots = (
    real.table("llmbar")
    .melt(["judge", "strategy", "instance", "gold"], list(picks), "order", "choice")
    .dropna()
)
ballots["lead"] = np.where(ballots["choice"] == ballots["gold"], 1, -1)
voters = {
    "GPT-4, once": "judge == 'GPT-4' and strategy == 'Vanilla' and order == 'choice_original'",
    "GPT-4, in both orders": "judge == 'GPT-4' and strategy == 'Vanilla'",
    "GPT-4, in both orders with five prompts": "judge == 'GPT-4'",
    "all six judges, in both orders": "strategy == 'Vanilla'",
}
leads = {
    who: ballots.query(which).groupby("instance", observed=False)["lead"].sum()
    for who, which in voters.items()
}
votes = pd.DataFrame(
    {"who": who, "right": (lead > 0).sum(), "tied": (lead == 0).sum(), "wrong": (lead < 0).sum()}
    for who, lead in leads.items()
)
show.table(votes, {"Verdicts": "{who}", "Right": "{right}", "Undecided": "{tied}", "Wrong": "{wrong}"})

# %% [markdown]
# ## Correct the pass rate
#
# Take output 1 as the answer under test: it is good if it is labelled the better, and passes if the judge chooses it.
# The judge's two error rates come from 30 good answers and 30 bad ones. Then it judges 200 more, of which 90% are
# good. First take the counts that GPT-4's real rates would give on average.

# %% label="corrected"
TRUE_RATE, LABELS, JUDGED = 0.9, 30, 200
choices["passed"] = picks["choice_original"] == 1
passes = choices.groupby(["judge", "gold"])["passed"].mean()
on_good, on_bad = passes["GPT-4"]
found = {
    "passed": round(JUDGED * (TRUE_RATE * on_good + (1 - TRUE_RATE) * on_bad)),
    "judged": JUDGED,
    "good_rejected": round(LABELS * (1 - on_good)),
    "good": LABELS,
    "bad_accepted": round(LABELS * on_bad),
    "bad": LABELS,
}
show.say(
    "At its rates on LLMBar, GPT-4 would reject {good_rejected} of {good} good answers, and accept {bad_accepted} of "
    "{bad} bad ones. Given {judged} answers of which {truth:.0%} are good, it would pass {seen:.0%}. Corrected, that is "
    "{rate:.0%}, with an interval of {low:.0%} to {high:.0%}.",
    **found,
    **judging.corrected(**found)._asdict(),
    seen=found["passed"] / JUDGED,
    truth=TRUE_RATE,
)

# %% [markdown]
# Does the interval hold the truth 95% of the time? Repeat the whole study, and try an ordinary interval beside it.

# %% label="coverage"
rng, checks = np.random.default_rng(0), []
for judge, true_rate in [("GPT-4", 0.5), ("GPT-4", 0.9), ("PaLM2", 0.9), ("ChatGPT", 0.9)]:
    on_good, on_bad = passes[judge]
    for _ in range(1000):
        found["passed"] = rng.binomial(JUDGED, true_rate * on_good + (1 - true_rate) * on_bad)
        found["good_rejected"], found["bad_accepted"] = rng.binomial(LABELS, [1 - on_good, on_bad])
        _, low, high = judging.corrected(**found)
        raw_low, raw_high = rates.interval(failures=found["passed"], trials=JUDGED)
        held = {"raw": raw_low <= true_rate <= raw_high, "held": low <= true_rate <= high}
        checks.append({"judge": judge, "truth": true_rate, "width": 100 * (high - low), **held})
coverage = pd.DataFrame(checks).groupby(["judge", "truth"], sort=False).mean().reset_index()
show.table(
    coverage,
    {
        "Judge\nand the true rate": "{judge}\n{truth:%}",
        "The raw interval holds it": "{raw:.0%}",
        "The corrected one\nand its width": "{held:.0%}\n{width:.0f} points",
    },
)

# %% [markdown] report=92
# ## The answer or the judge
#
# For each test that uses the `judge` recipe: how often two verdicts disagree, and where a further call does most good.

# %% label="yours"
judged = judges.per_test(history)
if judged.empty:
    show.say("No report keeps a judge's verdicts apart from the model's. The `judge` recipe records them.")
else:
    show.table(
        judged,
        {
            "Test\nand its judge": "{test:test}\n{judge}",
            "Verdicts\nand errors": "{verdicts}\n{errors}",
            "Two runs disagree\nthe judge's share": "{two_answers:%}\n{judge_share:%}",
            "Verdicts to ask for\non each answer": "{times}",
        },
    )
