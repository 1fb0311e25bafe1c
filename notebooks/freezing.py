# %% [markdown]
# # Removing the model call
#
# What one stored answer is worth, what a frozen suite stops seeing, and which tests in a CI history would repay it.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

from flakebook.advice import freezing
from flakebook.arithmetic import rates, voting
from flakebook.datasets import recordings
from flakebook.display import plots, show

# %% [markdown]
# ## One capture is one draw
#
# These are replies from a real, small model. Each task has a contract, written here as a pattern that the reply must
# match. The share that breaks it is the chance that a single unchecked capture freezes such a reply.

# %% label="contracts"
CONTRACTS = {
    "classify": r"(?is)(?!.*(?:shipping|account)).*billing",
    "extract": r'(?s)(?=.*"order": 4417\b)(?=.*"item": "[^"]*kettle)(?=.*"price": 35(?:\.0+)?\s*[,}]).*\}',
    "cite": r"(?s)(?!.*\[S(?!2\]))(?=.*\b(?:5|five) days).*\[S2\]",
    "tool": r'(?s)(?=.*"tool": "refund_order").*"arguments": \{"order": 4417\}',
}
replies = recordings.replies().query("task in @CONTRACTS and case == 'original' and temperature > 0")
replies["broke"] = replies.groupby("task")["text"].transform(
    lambda text: ~text.str.match(CONTRACTS[text.name])
)
broke = replies.groupby(["prompt", "task"])["broke"].agg(["sum", "size", "mean"])
good, regressed = broke.loc["good"], broke.loc["regressed"]
show.say(
    "{model} answered each prompt {samples} times at temperature {temperature}. With the good prompts, {least:%} to "
    "{most:%} of replies broke their contract, and {refund:%} for the refund ticket.",
    model=recordings.setup()["model"].split("/")[-1],
    samples=good["size"].min(),
    temperature=replies["temperature"].max(),
    least=good["mean"].min(),
    most=good["mean"].max(),
    refund=good.loc["classify", "mean"],
)

# %% label="capture"
low, high = rates.interval(failures=good["sum"], trials=good["size"])
picture = plots.intervals(
    good.index,
    good[["mean"]].assign(low=low, high=high),
    against=regressed["mean"],
    legend=("good prompt, with 95% interval", "after a bad edit"),
    x="Replies that break the contract",
    alt="For each task, how often a real model's reply breaks its contract, before and after a bad prompt edit.",
)
show.figure(
    picture,
    "Even with a good prompt, up to {most:%} of single captures break the contract",
    most=good["mean"].max(),
)

# %% [markdown]
# ## What a refresh lets through
#
# A changed prompt forces a new capture. But whoever refreshes can draw again until the contract passes, and then the
# frozen suite is green with a worse prompt. Take the edit that did the most harm short of breaking every reply.

# %% label="refresh"
TRIES = 3
task = (regressed["mean"] - good["mean"]).where(regressed["mean"] < 1).idxmax()
after = regressed.loc[task, "mean"]
show.say(
    "In the {task} task, the edit took contract failures from {before:%} to {after:%}. Yet {tries} captures find "
    "one that passes {certified:%} of the time.",
    task=task,
    before=good.loc[task, "mean"],
    after=after,
    tries=TRIES,
    certified=1 - after**TRIES,
)

# %% [markdown]
# ## The nightly check
#
# Comparing one fresh reply with the stored text raises an alarm whenever the wording differs. Count how
# often two good-prompt replies that both meet the contract differ all the same.

# %% label="wording"
counts = replies.query("prompt == 'good' and not broke").groupby("task")["text"].value_counts()
kept = counts.groupby("task").sum()
differ = 1 - (counts * (counts - 1)).groupby("task").sum() / (kept * (kept - 1))
show.say(
    "Two replies that both meet the contract differ in their text {least:%} to {most:%} of the time, by task, and "
    "{refund:%} for the refund ticket.",
    least=differ.min(),
    most=differ.max(),
    refund=differ["classify"],
)

# %% [markdown]
# So hold fresh replies to the contract instead, and let a vote allow for chance. Put in your own test's rates.

# %% label="vote"
HEALTHY, DRIFTED = 0.9, 0.5
vote = voting.design(healthy_pass=HEALTHY, broken_pass=DRIFTED, false_alarm=0.01, miss=0.05)
show.say(
    "To tell a pass rate of {healthy:%} from {drifted:%}, require {k} of {n}. That takes {calls:.0f} calls a night.",
    healthy=HEALTHY,
    drifted=DRIFTED,
    k=vote.k,
    n=vote.n,
    calls=vote.healthy_calls,
)

# %% label="nightly"
nightly = pd.DataFrame(
    {
        "rule": rule,
        "alarms": 365 * (1 - voting.pass_chance(k=k, n=n, pass_rate=HEALTHY)),
        "caught": 1 - voting.pass_chance(k=k, n=n, pass_rate=DRIFTED),
        "calls": voting.expected_calls(k=k, n=n, pass_rate=HEALTHY),
    }
    for rule, k, n in [("One draw", 1, 1), ("3 of 5", 3, 5), (f"{vote.k} of {vote.n}", vote.k, vote.n)]
)
show.table(
    nightly,
    {
        "Nightly rule": "{rule}",
        "False alarms a year": "{alarms:.1f}",
        "Drift caught on night one": "{caught:%}",
        "Calls a night": "{calls:.1f}",
    },
)

# %% [markdown] report=85
# ## Which tests would repay freezing
#
# A frozen test reads a stored answer, so chance and outages cannot fail it, and it makes no call. The savings are upper
# limits: they count one call for each attempt, and put all of a test's time and red runs down to the model. Freeze a
# test only if it is there to check your code. If it is there to check the model, keep a live copy that runs nightly.

# %% label="saved"
found = freezing.candidates(history)
freeze, keep = found[found["advice"] == "freeze"], found[found["advice"] != "freeze"]
if found.empty:
    show.say(
        "Nothing here shows which tests call a model: no test that ran names one, or failed in a way that suggests "
        "one. Give `model` in the `run.json` of the job that calls it."
    )
elif freeze.empty:
    show.say("This history gives no grounds to freeze any test.")
else:
    red, left = freezing.red_runs(history, frozen=freeze["test"])
    timed = freeze["minutes"].notna().any()
    show.say(
        "Freezing {tests:#test} would have saved up to {calls:#call}"
        + (" and {minutes:#minute} of test time. " if timed else ". The reports give no durations. ")
        + ("Of {red:#red run}, {green} would have been green." if red else "No run was red."),
        tests=len(freeze),
        calls=freeze["calls"].sum(),
        minutes=freeze["minutes"].sum(),
        red=red,
        green=red - left,
    )
if not found.empty and history.rows["model"].isna().all():
    show.say(
        "The history names no model, so these are the tests that have failed. Ignore any that calls none."
    )

# %% label="freeze"
if not freeze.empty:
    columns = {
        "Test": "{test:test}",
        "Flake rate": "{fail_rate:%}\n{window}",
        "Red runs": "{reds}",
        "Calls": "{calls}",
    }
    show.table(freeze, columns | ({"Minutes": "{minutes}"} if timed else {}), limit=6)

# %% label="keep"
if not keep.empty:
    show.say(
        "Keep {tests:#test} live. A stored answer would hide a real change, and a test that never passes or has "
        "hardly run has no answer to trust.",
        tests=len(keep),
    )
    show.table(
        keep, {"Test": "{test:test}", "Why not": "{advice}", "Flake rate": "{fail_rate:%}\n{window}"}, limit=8
    )
