# %% [markdown]
# # Hard and soft checks
#
# What a real model only tends to do, what a whole-test rerun does to fixtures, and how the non-blocking tests in a CI
# history are doing.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%

import numpy as np
import pandas as pd

from flakebook.advice import soft_checks
from flakebook.arithmetic import rates, retries
from flakebook.datasets import recordings
from flakebook.display import plots, show

# %% [markdown]
# ## What a model tends to do
#
# These replies are real. A small model was asked to label "I was charged twice, please refund one" as billing,
# shipping or account. Each row of the figure is something that a test might assert.

# %% label="tends"
replies = recordings.replies().query("prompt == 'good' and case == 'original'")
labels = replies.query("task == 'classify' and temperature > 0")
text = labels["text"].str.strip(" .\n").str.lower()
limit = recordings.setup()["tasks"]["classify"]["max_tokens"]
held = pd.DataFrame(
    {
        "mentions billing": text.str.contains("billing"),
        f"fits in {limit} tokens": labels["finish_reason"] == "stop",
        "is a label alone": text.isin(["billing", "shipping", "account"]),
        "is billing alone": text == "billing",
    }
)
low, high = rates.interval(failures=(~held).sum(), trials=len(held))
picture = plots.intervals(
    held.columns,
    pd.DataFrame({"held": held.mean(), "low": 1 - high, "high": 1 - low}),
    x="Replies for which it holds, with 95% interval",
    alt="Four things that a test might assert about a reply, and the share of real replies for which each holds.",
)
show.figure(
    picture,
    "In {n} real replies, even the safest of these assertions holds only {best:%} of the time",
    n=len(held),
    best=held.mean().max(),
)

# %% label="example"
HOLDS, CHECKS = 0.95, 20
show.say(
    "At temperature {temperature}, {model:code} gave the bare label `billing` in {right:%} of {n} replies. A suite "
    "with {checks} assertions that each hold {holds:%} of the time, independently, is red in {red:%} of builds.",
    temperature=labels["temperature"].iloc[0],
    model=recordings.setup()["model"].split("/")[-1],
    right=held["is billing alone"].mean(),
    n=len(held),
    checks=CHECKS,
    holds=HOLDS,
    red=1 - HOLDS**CHECKS,
)

# %% [markdown]
# ## Temperature 0
#
# The same prompts were repeated at temperature 0, in batches of several sizes on one CPU. The table counts different
# replies among those repeats, and among as many sampled ones.

# %% label="temperature"
cold = replies.query("temperature == 0")
repeats = cold["sample"].max()
warm = replies[(replies["temperature"] > 0) & (replies["sample"] <= repeats)]
variety = cold.groupby("task")["text"].agg(cold="nunique", reply="first")
variety["warm"] = warm.groupby("task")["text"].nunique()
show.table(
    variety.reset_index(),
    {
        "Task": "{task}",
        "Different replies\nsampled": "{warm}",
        "Different replies\nat temperature 0": "{cold}",
    },
)

# %% label="cold"
show.say(
    "At temperature 0, all {repeats} repeats were the same for {same} of {tasks:#task}. The ticket was labelled "
    "{label:code}.",
    label=variety.loc["classify", "reply"],
    repeats=repeats,
    same=(variety["cold"] == 1).sum(),
    tasks=len(variety),
)

# %% [markdown]
# ## What a rerun does to fixtures
#
# `scripts/recordings/rerun_fixtures.py` made these counts in real pytest runs. One test uses a session fixture, a
# module-scoped server on a fixed port, and a per-test fixture that files a ticket with that server. One step fails on
# its first two chances, and three attempts are allowed.

# %% label="fixtures"
stored = recordings.rerun_fixtures()
fixtures = pd.DataFrame(stored["runs"])
fixtures["what"] = fixtures["fault"].map(
    {"answer": "The answer", "teardown": "A teardown", "warm-up": "The server's warm-up"}
)
fixtures["how"] = fixtures["repeat"].map({"call": "retry the call", "test": "rerun the test"})
show.table(
    fixtures,
    {
        "What fails\nand the remedy": "{what}\n{how}",
        "Server starts": "{server_starts}",
        "Server stops": "{server_stops}",
        "Tickets on it": "{tickets}",
        "Build": "{build}",
    },
)

# %% label="rerun"
reran = fixtures.query("repeat == 'test'").set_index("fault")
show.say(
    "With pytest {pytest} and pytest-rerunfailures {rerunfailures}, a wrong answer left {tickets:#ticket} on the "
    "server. A failed teardown set up the session fixture {sessions:#time}, and a failed warm-up led to "
    "{conflicts:#port conflict}.",
    **stored["versions"],
    tickets=reran.loc["answer", "tickets"],
    sessions=reran.loc["teardown", "session_setups"],
    conflicts=reran.loc["warm-up", "port_conflicts"],
)

# %% label="cost"
show.say(
    "If the model gives the wanted reply {gives:%} of the time, {attempts} attempts take {calls:.2f} calls on average "
    "and run out in {red:%} of builds.",
    gives=0.8,
    attempts=3,
    calls=retries.calls(fail_rate=0.2, attempts=3),
    red=retries.red(fail_rate=0.2, attempts=3),
)

# %% [markdown]
# ## Four soft checks, simulated
#
# One cannot pass, one cannot fail, one misses steadily, and one slips for the last 60 of 200 runs. No build is red.

# %% label="simulated"
run = np.arange(200)
planted = {
    "quotes policy": 1,
    "in English": 0,
    "right queue": 0.1,
    "apologises": np.where(run < 140, 0.05, 0.5),
}
rng = np.random.default_rng(0)
simulated = pd.concat(
    pd.DataFrame(
        {
            "run": run.astype(str),
            "test": name,
            "outcome": np.where(rng.random(200) < rate, "failed", "passed"),
        }
    )
    for name, rate in planted.items()
).assign(blocking=False)
show.table(
    soft_checks.review(fb.History(simulated.reset_index(drop=True))),
    {
        "Soft check": "{test}",
        "State": "{state}",
        "Fails\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
        "Used to fail": "{fail_rate_before:%}",
    },
)

# %% [markdown] report=80
# ## How the non-blocking tests are doing
#
# Soft checks, xfails and quarantined tests never turn a build red, so nobody hears when they change. Look into one
# that is getting worse. Fix or delete one that never passes. One that always passes could block again. Each rate
# covers the runs since the test last changed. A plain xfail is missing here if its latest run passed, because JUnit
# does not mark that pass.

# %% label="states"
HARD_BELOW = 0.05
soft = soft_checks.review(history, hard_below=HARD_BELOW)
if soft.empty:
    show.say(
        "No test in this history is non-blocking now. A plain xfail that passes looks like any other pass in a JUnit "
        "report, so use the soft-check or quarantine recipe, which record both outcomes."
    )
else:
    show.say(
        'This history has {tests:#non-blocking test}. "Always passes" means a failure rate shown to be under {bar:%}.',
        tests=len(soft),
        bar=HARD_BELOW,
    )

# %% label="review"
if not soft.empty:
    show.table(
        soft,
        {
            "Test": "{label:test}",
            "State": "{state}",
            "Runs": "{runs}\n{window}",
            "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
            "Earlier rate": "{fail_rate_before:%}",
        },
    )
