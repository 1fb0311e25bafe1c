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
from flakebook.display import plots, show

# %% [markdown]
# ## The replies and their labels
#
# A small real model answered four support-desk tasks, each under a good prompt and a regressed one. The replies are
# model-labelled: a much larger model read each distinct reply against the rubric below, before any check was run.

# %% label="labels"
replies = labelled.replies()
show.say(
    "{model} gave {replies:#reply/replies} at temperature {temperature}. {distinct} are distinct, and {bad:%} are bad.",
    model=recordings.setup()["model"].split("/")[-1],
    replies=len(replies),
    temperature=replies["temperature"].max(),
    distinct=len(replies.drop_duplicates(["task", "text"])),
    bad=1 - replies["acceptable"].mean(),
)

# %% label="rubric"
rubric = pd.DataFrame(labelled.labels()["rubric"].items(), columns=["task", "rule"])
show.table(rubric, {"Task": "{task}", "An acceptable reply": "{rule}"})

# %% [markdown]
# ## Both sides of each check
#
# A check can be wrong in two ways: it fails an acceptable reply, or passes a bad one. The verdicts are those of the
# guide's Python recipe. Exact match expects the good prompt's commonest acceptable reply.

# %% label="sides"
sides = labelled.both_sides(labelled.verdicts())
sides = sides.assign(last=sides["check"] == "known fact").sort_values(["task", "last"])
picture, axes = plots.canvas(
    x="Replies that the check fails",
    percent="x",
    height=1.1 + 0.25 * (len(sides) + sides["task"].nunique()),
    alt="For each task and check, the share of acceptable replies and of bad replies that it fails, with intervals.",
)
place = sides.groupby("task").ngroup() + np.arange(1, len(sides) + 1)
for side, name, colour, mark, shift in (
    ("alarm", "acceptable replies", plots.ORANGE, "D", -0.13),
    ("catch", "bad replies", plots.BLUE, "o", 0.13),
):
    axes.hlines(place + shift, sides[f"{side}_low"], sides[f"{side}_high"], color=colour, linewidth=2)
    axes.plot(sides[side], place + shift, mark, color=colour, markersize=5, label=name, clip_on=False)
for task, top in place.groupby(sides["task"]).min().items():
    axes.text(
        -0.02, top - 1, task, weight="bold", ha="right", va="center", transform=axes.get_yaxis_transform()
    )
axes.set_yticks(place, sides["check"])
axes.set(xlim=(0, 1), ylim=(place.max() + 0.6, -0.5))
axes.tick_params(axis="y", length=0, pad=7)
picture.legend(loc="outside upper right", ncols=2, frameon=False)
show.figure(
    picture, "A good check has its diamond at the far left and its dot at the far right (95% intervals)"
)

# %% label="counts"
COLUMNS = {
    "Fails an acceptable reply\n95% interval": "{alarm:%}\n{alarm_n} of {alarm_of}, {alarm_low:%}–{alarm_high:%}",
    "Catches a bad reply\n95% interval": "{catch:%}\n{catch_n} of {catch_of}, {catch_low:%}–{catch_high:%}",
}
show.table(sides, {"Check": "{check}\n{task}"} | COLUMNS, limit=len(sides))

# %% label="example"
of = sides.set_index(["task", "check"])
show.say(
    "On the classify task, exact match fails {exact:%} of acceptable replies. The closed set fails {closed:%} of them "
    "and catches {closed_catch:%} of bad ones; naming the right label makes that {known:%} and {known_catch:%}. "
    "Comparing two wordings of the ticket fails {pair:%} of acceptable pairs and catches {pair_catch:%} of bad ones.",
    **{
        name + suffix: of.loc[("classify", check), side]
        for name, check in (("closed", "closed set"), ("known", "known fact"), ("pair", "metamorphic"))
        for suffix, side in (("", "alarm"), ("_catch", "catch"))
    },
    exact=of.loc[("classify", "exact match"), "alarm"],
)

# %% label="others"
show.say(
    "Of bad replies, the schema catches {schema:%}, bounds {bounds:%}, grounded citations {cites:%}, forbidden content "
    "{forbidden:%}, the tool call's shape {tool:%} and similarity {similar:%}. Similarity also fails "
    "{similar_alarm:%} of acceptable replies. On the same answers the known fact fails {fact_alarm:%} and catches "
    "{fact:%}.",
    fact=of.loc[("cite", "known fact"), "catch"],
    fact_alarm=of.loc[("cite", "known fact"), "alarm"],
    schema=of.loc[("extract", "schema"), "catch"],
    bounds=of.loc[("extract", "bounds"), "catch"],
    cites=of.loc[("cite", "grounding"), "catch"],
    forbidden=of.loc[("cite", "forbidden content"), "catch"],
    tool=of.loc[("tool", "tool-call shape"), "catch"],
    similar=of.loc[("cite", "similarity"), "catch"],
    similar_alarm=of.loc[("cite", "similarity"), "alarm"],
)

# %% [markdown]
# What still gets through when the test also asserts the fact that it knows:

# %% label="missed"
missed = labelled.verdicts().query("check == 'known fact' and passed and not acceptable")[labelled.KEY]
missed = missed.merge(replies.query("case == 'original'")).drop_duplicates("text")
show.table(missed, {"Bad, yet it passes": "{text}", "Fault": "{label}"}, limit=5)

# %% [markdown]
# ## A judge's own noise
#
# The same small model graded the answers to the cite task from 1 to 5. First it graded one answer over and over, so
# any spread here is the judge's alone.

# %% label="fixed"
judge = labelled.judge()
fixed = labelled.grades([judge["fixed"]["replies"]]).iloc[0].dropna()
shares = fixed.value_counts(normalize=True).reindex(range(1, 6), fill_value=0)
picture = plots.bars(
    shares.rename("grade {:.0f}".format).to_frame(),
    x="Share of the judge's grades",
    alt="Bars of how often the judge gave each grade from 1 to 5 to one unchanged answer.",
)
show.figure(
    picture,
    "One answer, “{text}”, graded {times} times: from {low} to {high}",
    text=judge["fixed"]["text"],
    times=len(fixed),
    low=fixed.min(),
    high=fixed.max(),
)

# %% label="noise"
answers = pd.DataFrame(judge["answers"]).merge(replies.query("task == 'cite'"))
grades = labelled.grades(answers["replies"].tolist())
judge_sd, answer_sd = scores.noise(grades)
means = grades.mean(axis=1).groupby(answers["acceptable"]).mean()
show.say(
    "Over {answers} answers graded {times} times each, the judge's standard deviation is {judge:.2f} and the answers' "
    "is {own:.2f}, so {share:%} of one grade's variance is the judge's. Acceptable answers average {good:.2f} and bad "
    "ones {bad:.2f}. {unusable:%} of the judge's replies held no grade.",
    answers=len(grades),
    times=grades.shape[1],
    judge=judge_sd,
    own=answer_sd,
    share=judge_sd**2 / (judge_sd**2 + answer_sd**2),
    good=means[True],
    bad=means[False],
    unusable=grades.isna().mean(axis=None),
)

# %% [markdown]
# The threshold is set on the acceptable answers among the odd-numbered samples, and tried on the even-numbered ones.

# %% label="aim"
AIM = 0.05
show.say("The threshold aims to fail at most {aim:%} of acceptable answers.", aim=AIM)

# %% label="judged"
judged = pd.concat([labelled.judged(times=times, false_alarm=AIM) for times in (1, 10)])
judged = labelled.both_sides(judged).join(judged.groupby("check")["threshold"].first(), on="check")
show.table(judged, {"Check": "{check}\nthreshold {threshold}"} | COLUMNS)

# %% [markdown] report=90
# ## Thresholds for judged tests
#
# Each test's threshold comes from its own first-attempt scores on main: the highest that a new score should fall
# under only rarely, as a false alarm. It assumes that higher is better, and that those runs were healthy. With few
# scores, even the lowest cannot promise that rate, and the table gives the rate that it can.

# %% label="scored"
FALSE_ALARM = 0.01
scored = scores.per_test(history, false_alarm=FALSE_ALARM)
if scored.empty:
    show.say(
        "No first attempt on main has a `score`. If a judge grades any of your tests, record its number on passing "
        "runs too, with the properties recipe or a `score` column."
    )
else:
    show.say(
        "Of {tests:#test} with scores, {enough} had enough of them to keep false alarms to {target:%}.",
        tests=len(scored),
        target=FALSE_ALARM,
        enough=(scored["false_alarm"] <= FALSE_ALARM).sum(),
    )

# %% label="thresholds"
if not scored.empty:
    show.table(
        scored,
        {
            "Test": "{test:test}",
            "Mean score\nstandard deviation": "{mean}\n{sd}, in {scores} scores",
            "Fails now": "{failed:%}",
            "Threshold\nfalse alarms": "{threshold}\nup to {false_alarm:%}",
        },
        limit=10,
    )
