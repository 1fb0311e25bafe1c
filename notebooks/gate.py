# %% [markdown]
# # Judge a test against main
#
# The gate asks whether a test fails more than it does on main. This works the question out by hand for one test, sets
# the gate beside retries on simulated suites and real histories, and then makes a baseline from a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.advice import policies, replay
from flakebook.analysis.runs import runs
from flakebook.datasets import samples
from flakebook.display import plots, show, verdicts

# %% [markdown]
# ## One test, by hand
#
# Set two stories side by side: the test is as it is on main, or its pass rate has halved. Each draw multiplies the odds
# by how much better the second story explains it. Change the rate to suit a test of your own.

# %% label="example"
ON_MAIN = 0.10
halved = 1 - (1 - ON_MAIN) / 2
failure, success = halved / ON_MAIN, (1 - halved) / (1 - ON_MAIN)
show.say(
    "A test that fails {on_main:%} of the time would fail {halved:%} with its pass rate halved. Each failure multiplies "
    "the odds by {failure}, and each pass by {success}. Six failures make {six:,.0f}. One and a pass make {mixed}.",
    on_main=ON_MAIN,
    halved=halved,
    failure=failure,
    success=success,
    six=failure**6,
    mixed=failure * success,
)

# %% [markdown]
# That takes main's rate as known. `fb.baseline` allows for a short record and for drift, and shares one budget of chance
# reds among all the tests, so it asks for more. Here are its boundaries for some tests of the simulated sample.

# %% label="boundaries"
sample = fb.sample()
gate = fb.baseline(sample)
chosen = gate.tests[
    gate.tests["test"].str.endswith(("login_is_account", "refund_is_billing", "exact_wording"))
]
rows = [
    {"test": test, "now": now, "red": gate.rule(test).red[0], "green": gate.rule(test).green[1]}
    for test, now in zip(chosen["test"], chosen["now"], strict=True)
]
BOUNDARIES = {
    "Test": "{test:test}",
    "Failed on main": "{now}",
    "Failures in a row\nthat make it red": "{red}",
    "Passes that clear\none failure": "{green}",
}
show.table(pd.DataFrame(rows).sort_values("red"), BOUNDARIES)

# %% [markdown]
# ## Every policy, on simulated suites
#
# Each suite has 60 tests: 42 that are solid, 12 that fail up to 10% of the time, and 6 up to half the time. The
# gate learns their rates from 30 runs. A build is then summed exactly, once as it is and once with one test's pass rate
# halved.

# %%
scores = policies.simulated(runs=30)
scores[["chance_red", "caught", "calls"]].round(3)

# %% label="policies"
picture, axes = plots.canvas(
    x="Healthy builds that are red",
    y="Halved pass rates caught",
    percent="xy",
    log="x",
    height=3.6,
    alt="Regressions caught against chance reds. More attempts bring fewer of both. The gate lies far above that line.",
)
retried = scores[scores.index.str.contains("retry|attempts")]
axes.plot(retried["chance_red"], retried["caught"], color=plots.GREY, linewidth=1)
for policy, score in scores.iterrows():
    colour, at = plots.BLUE if "gate" in policy else plots.ORANGE, (score["chance_red"], score["caught"])
    axes.plot(*at, "o", color=colour)
    label = f"{policy}\n{score['calls']:.2f} calls"
    offset, side = ((6, -8), "left") if policy == "no retry" or "gate" in policy else ((-6, 2), "right")
    axes.annotate(label, at, offset, textcoords="offset points", ha=side, color=colour, size=8.5)
axes.set(xlim=(0.0005, 5), ylim=(-0.02, 0.9))
ours, theirs = scores.loc[policies.GATE], scores.loc[policies.THREE_ATTEMPTS]
show.figure(
    picture,
    "In simulation, the gate has {red:%} chance reds where three attempts have {theirs:%}, and catches {times:.1f} "
    "times as many regressions",
    red=ours["chance_red"],
    theirs=theirs["chance_red"],
    times=ours["caught"] / theirs["caught"],
)

# %% label="headline"
thorough = scores.loc[policies.THOROUGH]
show.say(
    "For {calls:.2f} times the calls of three attempts, the gate catches a halved pass rate in {caught:.0%} of builds, "
    "against {theirs:.0%}. Thorough mode catches {thorough:.0%}, for {thorough_calls:.1f} calls a test.",
    calls=ours["calls"] / theirs["calls"],
    caught=ours["caught"],
    theirs=theirs["caught"],
    thorough=thorough["caught"],
    thorough_calls=thorough["calls"],
)

# %% [markdown]
# Now let every test lose a tenth of its passes. Nearly all still pass on a second draw, so only the suite shows it.

# %% label="drop"
dropped = policies.simulated(runs=30, loses=0.1)["chance_red"]
show.say(
    "The gate turns {plain:.0%} of those builds red, and {thorough:.0%} in thorough mode.",
    plain=dropped[policies.GATE],
    thorough=dropped[policies.THOROUGH],
)

# %% [markdown]
# A longer history changes little. Nor does drift, in which each test's odds of failing have since moved by a random
# factor, typically 1.6.

# %% label="robust"
cases = []
for length in (30, 200):
    for drift in (0, 0.5):
        found = policies.simulated(runs=length, drift=drift)
        calls = found.loc[policies.GATE, "calls"] / found.loc[policies.THREE_ATTEMPTS, "calls"]
        cases.append(
            {
                **found.loc[policies.GATE],
                "calls": calls,
                "runs": length,
                "rates": "drifted" if drift else "steady",
            }
        )
show.table(
    pd.DataFrame(cases),
    {
        "History": "{runs:#run}\n{rates}",
        "Red by chance": "{chance_red:.2%}",
        "Caught, if halved\nif it always fails": "{caught:.0%}\n{broken_caught:.2%}",
        "Calls\nagainst 3 attempts": "×{calls:.2f}",
    },
)

# %% [markdown]
# ## Real histories, replayed
#
# Beside each run on main, imagine an innocent pull request, and judge it knowing only that run and the earlier ones. The
# histories lack the extra draws, so those are filled in at the test's rate that day. This takes a minute or two.

# %%
replays = {}
for name, since in {"watsonx": 30, "gptme": 30, "supabase": 10}.items():
    real = fb.sample(name)
    thorough_main = replay.replay(real, since=since, markers=False, thorough_main=True)
    thorough_main = thorough_main[thorough_main["policy"] == policies.GATE]
    days = pd.concat(
        [replay.replay(real, since=since), thorough_main.assign(policy="the gate, main thorough")]
    )
    replays[name] = days.groupby("policy", sort=False).mean().assign(days=days["order"].nunique())
replayed = pd.concat(replays, axis=1)

# %% label="replayed"
flat = replayed.set_axis([f"{name}_{score}" for name, score in replayed.columns], axis=1).reset_index()
cell = "{{{0}_chance_red:.1%}}\n{{{0}_caught:.0%}} · {{{0}_calls:.2f}}".format
show.table(
    flat, {"Innocent builds red\ncaught · calls a test": "{policy}"} | {name: cell(name) for name in replays}
)

# %% label="real"
watsonx, gptme = replays["watsonx"], replays["gptme"]
show.say(
    "Over watsonx's {days} runs, three attempts turn {retried:%} of innocent builds red, and the gate {gate:%}: "
    "{thorough:%} if main runs in thorough mode, and {behind:%} if the baseline is a run behind. On gptme the gate "
    "leaves {gptme:%} over {gptme_days} runs, and {blind:.0%} of tests fail too often on main to be judged. "
    "Supabase has only {supabase_days} runs to score.",
    days=watsonx["days"].max(),
    retried=watsonx.loc[policies.THREE_ATTEMPTS, "chance_red"],
    gate=watsonx.loc[policies.GATE, "chance_red"],
    thorough=watsonx.loc["the gate, main thorough", "chance_red"],
    behind=watsonx.loc[replay.STALE, "chance_red"],
    gptme=gptme.loc[policies.GATE, "chance_red"],
    gptme_days=gptme["days"].max(),
    blind=1 - gptme.loc[policies.GATE, "broken_caught"],
    supabase_days=replays["supabase"]["days"].max(),
)

# %% [markdown]
# ## A verdict after the fact
#
# `fb.check` needs only reports. Take a pull request of the sample that really broke a test, and what came before it.

# %% label="comment"
attempts = sample.attempts
head = attempts[attempts["run"] == samples.truth()["breaking_branches"]["shorter-triage-prompt"]["runs"][0]]
before = attempts[attempts["started_at"] < head["started_at"].min()]
show.comment(verdicts.markdown(fb.check(fb.History(head), fb.History(before))))

# %% [markdown] report=29
# ## What the gate would ask of each test
#
# The more a test fails on main, the more failures it takes to show that a change made it worse.

# %% label="yours"
try:
    yours = fb.baseline(history)
except fb.InputError as error:
    show.say("There is no baseline to make: {why}.", why=str(error))
else:
    tests = yours.tests
    rules = [yours.rule(test, job=job) for test, job in zip(tests["test"], tests["job"], strict=True)]
    tests["red"] = [rule.red[0] if rule.red else np.nan for rule in rules]
    tests["green"] = [rule.green[1] if rule.green[1:] else np.nan for rule in rules]
    blind = tests[tests["red"].isna()]
    apart = ", counting each job apart where they differ" if tests["job"].notna().any() else ""
    show.say("The gate can judge {n} of {all:#test}" + apart + ".", n=len(tests) - len(blind), all=len(tests))
    if len(blind):
        show.say("The rest fail too often on main: {tests:tests}.", tests=blind["test"].unique())
    if len(runs(history)) < 30:
        show.say("With under 30 runs, it needs more calls and catches less.")
    columns = {
        "Test": "{test:test}",
        "Failed on main": "{now}\n{job}" if tests["job"].notna().any() else "{now}",
        "Failures in a row\nthat make it red": "{red}",
        "Passes that clear\none failure": "{green}",
    }
    if tests["red"].notna().any():
        show.table(tests.dropna(subset="red").sort_values("red", ascending=False), columns, limit=8)
