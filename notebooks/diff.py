# %% [markdown]
# # Is the new prompt or model worse?
#
# Set each test against itself, before and after. The data is real: the
# [CRUXEval](https://github.com/crux-eval/crux-eval.github.io) authors had models predict the output of 800 short
# functions, ten times each.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.analysis.runs import run_order
from flakebook.arithmetic import paired
from flakebook.datasets import real
from flakebook.display import differences, plots, show

# %% [markdown]
# ## One change of prompt
#
# The change asks GPT-4 to reason before it answers. Count each problem's passes on each side.

# %%
OLD, NEW = "gpt-4-0613", "gpt-4-0613+cot"
trials = real.table("cruxeval")
passes = trials.assign(passed=trials["outcome"] == "passed").pivot_table("passed", "test", "model", "sum")
passes[[OLD, NEW]].mean() / 10

# %% [markdown]
# The mean rose, but not every problem did.

# %% label="moved"
cells = passes.value_counts([OLD, NEW]).reset_index()
picture, axes = plots.canvas(
    x="Passes in 10 with the old prompt",
    y="Passes in 10 with the new",
    height=3.8,
    alt="A dot for each pair of counts. Most problems lie in two corners, and some far off the diagonal.",
)
colours = np.select(
    [cells[NEW] > cells[OLD], cells[NEW] < cells[OLD]], [plots.BLUE, plots.ORANGE], plots.GREY
)
axes.scatter(cells[OLD], cells[NEW], s=22 * np.sqrt(cells["count"]), c=colours, linewidths=0)
for old, new, problems in cells[cells[OLD].isin([0, 10]) & cells[NEW].isin([0, 10])].itertuples(index=False):
    axes.annotate(
        problems,
        (old, new),
        (14 if old else -14, 0),
        textcoords="offset points",
        ha="left" if old else "right",
        va="center",
    )
axes.set(xlim=(-1.5, 11.5), ylim=(-0.8, 10.8))
show.figure(
    picture,
    "The pass rate rose from {before:%} to {after:%}, yet {lost:#problem} went from ten passes to none",
    before=passes[OLD].mean() / 10,
    after=passes[NEW].mean() / 10,
    lost=((passes[OLD] == 10) & (passes[NEW] == 0)).sum(),
)

# %% [markdown]
# `fb.diff` does that pairing, and asks how much of it chance could explain.

# %% label="result"
cruxeval = fb.History(trials.assign(run=trials["model"]))
result = fb.diff(cruxeval.where(model=OLD), cruxeval.where(model=NEW))
show.comment(differences.markdown(result, limit=5))

# %% label="numbers"
show.say(
    "The gain is {gain:.1f} points: {low:.1f} to {high:.1f} on this suite, and {wide_low:.1f} to {wide_high:.1f} on "
    "tasks like these. {fell} problems lost passes, and {worse} of those are named. "
    "Two trials disagree {flips:%} of the time.",
    gain=100 * result.difference,
    **{name: 100 * getattr(result, name) for name in ("low", "high", "wide_low", "wide_high")},
    fell=(result.tests["difference"] < 0).sum(),
    worse=(result.tests["change"] == "worse").sum(),
    flips=result.flips,
)

# %% [markdown]
# ## How many trials
#
# Decide beforehand. `flips` is how often two trials of one test disagree; change it to suit your suite.

# %% label="plan"
FLIPS = 0.05
sizes = pd.DataFrame(
    {"tests": tests}
    | {f"d{drop}": paired.trials_needed(tests=tests, drop=drop / 100, flips=FLIPS) for drop in (10, 5, 2)}
    for tests in (20, 100, 500)
)
show.table(sizes, {"Tests": "{tests}", "To see 10 points": "{d10}", "5 points": "{d5}", "2 points": "{d2}"})

# %% [markdown]
# Check one of those on the real problems: deal GPT-4's trials to two sides, and spoil a share of one side's passes.

# %% label="power"
TESTS, DROP, SUITES = 100, 0.05, 400
table = (
    trials[trials["model"] == NEW].pivot(index="test", columns="trial", values="outcome") == "passed"
).to_numpy()
flips = 2 * table.var(axis=1, ddof=1).mean()
rng, needed, seen = np.random.default_rng(0), paired.trials_needed(tests=TESTS, drop=DROP, flips=flips), 0
for _ in range(SUITES):
    suite = rng.permuted(rng.choice(table, TESTS, replace=False), axis=1)
    before, after = suite[:, :needed], suite[:, needed : 2 * needed]
    after = after & (rng.random(after.shape) > DROP / suite.mean())
    seen += paired.interval(list(zip(before * 1.0, after * 1.0, strict=True)))[1] < 0
show.say(
    "The new prompt's trials disagree {flips:%} of the time, so {tests} tests need {needed} trials a side to show a "
    "fall of {drop:.0f} points. With that many, a planted fall was found {seen:.0%} of the time.",
    tests=TESTS,
    needed=needed,
    drop=100 * DROP,
    seen=seen / SUITES,
    flips=flips,
)

# %% [markdown] report=22
# ## The last change of model
#
# This compares main's runs before and after a job's latest change of model. Whatever else changed between them is in
# the result too.

# %% label="yours"
main = history.where(branch=history.main_branch) if history.main_branch else history
used = main.rows.dropna(subset="model").assign(order=lambda rows: run_order(main, rows))
spans = used.groupby(["job", "model"], as_index=False)["order"].agg(["min", "max"]).sort_values("min")
spans["old"] = spans.groupby("job")["model"].shift()
swaps = spans[spans["min"] > spans.groupby("job")["max"].shift()]
if swaps.empty:
    show.say(
        "No job on main has changed its model. To compare two prompts, models or branches, use `flakebook diff`."
    )
else:
    job, old, new = swaps.iloc[-1][["job", "old", "model"]]
    show.say("In {job:code}, {new:code} took the place of {old:code}.", job=job, old=old, new=new)
    try:
        result = fb.diff(main.where(job=job, model=old), main.where(job=job, model=new))
        show.comment(differences.markdown(result, limit=5))
    except fb.InputError as error:
        show.say("They cannot be compared: {why}.", why=str(error))
