# %% [markdown]
# # An acceptable flake rate
#
# From tests' failure rates to red builds and back, a limit on a suite's failures, and what chance costs in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.analysis import builds, chance_reds, jobs
from flakebook.arithmetic import budget
from flakebook.display import plots, show

# %% [markdown]
# ## Small rates add up
#
# A build is green only if every test passes. Change the three figures to suit your suite.

# %% label="example"
TESTS, RATE, TARGET = 200, 0.01, 0.05
show.say(
    "{tests} tests that each fail {rate:%} of the time turn {red:%} of builds red. For {target:%}, each may fail "
    "{each:%} of the time.",
    tests=TESTS,
    rate=RATE,
    red=budget.red(fail_rates=[RATE] * TESTS),
    target=TARGET,
    each=budget.tolerance(red_rate=TARGET, tests=TESTS),
)

# %% label="refund"
show.say(
    "One test that fails {rate:%} of attempts turns {red:%} of builds red when it gets three. Twenty such tests turn "
    "{twenty:%} red, or {twice:%} if the suite runs twice.",
    rate=0.1,
    red=0.1**3,
    twenty=budget.red(fail_rates=[0.1**3] * 20),
    twice=budget.red(fail_rates=[0.1**3] * 20, jobs=2),
)

# %% label="tolerance"
shares = pd.DataFrame(
    {"tests": n} | {f"a{a}": budget.tolerance(red_rate=TARGET, tests=n, attempts=a) for a in (1, 2, 3)}
    for n in (5, 20, 50, 200, 1000)
)
show.table(
    shares,
    {
        "Tests that can flake": "{tests}",
        "1 attempt": "{a1:%}",
        "2 attempts": "{a2:%}",
        "3 attempts": "{a3:%}",
    },
)

# %% [markdown]
# ## Count the failures of a whole suite
#
# This suite is invented: most of its evals are easy and a few are hard. Call each once, and count the
# failures. The chance of each count is an exact sum.

# %% label="count"
healthy = np.repeat([0.01, 0.10, 0.40], [150, 40, 10])
FALSE_ALARM = 0.01
allowed = int(budget.failures_allowed(fail_rates=healthy, false_alarm=FALSE_ALARM))
show.say(
    "Of {tests} evals, {expected} fail in an average run. A limit of {allowed} fails {alarm:%} of healthy "
    "runs, for a target of {target:%}.",
    tests=len(healthy),
    expected=healthy.sum(),
    allowed=allowed,
    alarm=budget.alarm(fail_rates=healthy, allowed=allowed),
    target=FALSE_ALARM,
)

# %% label="power"
doubled_rates = 2 * healthy
picture, axes = plots.canvas(
    x="Evals that fail in one run",
    y="Share of runs",
    percent="y",
    alt="Two humps: failures per run when healthy, and with every rate doubled. The limit lies between them.",
)
for name, suite in {"healthy": healthy, "every rate doubled": doubled_rates}.items():
    chances = budget.failure_counts(fail_rates=suite)[:33]
    colour = axes.bar(np.arange(len(chances)), chances, alpha=0.65)[0].get_facecolor()[:3]
    axes.text(suite.sum() - 2, chances.max() + 0.006, name, color=colour, weight="bold")
axes.axvline(allowed + 0.5, color="black", linestyle="--", linewidth=1)
axes.text(allowed + 1, 0.16, "red from here")
axes.set_ylim(0, 0.175)
show.figure(
    picture,
    "The limit fails {alarm:%} of healthy runs, and {power:%} of runs once every failure rate has doubled",
    alarm=budget.alarm(fail_rates=healthy, allowed=allowed),
    power=budget.alarm(fail_rates=doubled_rates, allowed=allowed),
)

# %% label="damage"
damaged = {f"{n} of the easy evals always wrong": np.r_[np.ones(n), healthy[n:]] for n in (1, 5, 10)}
damaged |= {f"Every eval fails {n} points more often": healthy + n / 100 for n in (2, 5, 10)}
caught = pd.DataFrame(
    {"damage": name, "power": budget.alarm(fail_rates=suite, allowed=allowed)}
    for name, suite in damaged.items()
)
show.table(caught, {"Regression": "{damage}", "Runs that catch it": "{power:%}"})

# %% label="together"
BAD = 0.1
calm = (healthy - BAD * doubled_rates) / (1 - BAD)  # so that each eval's average rate is unchanged
show.say(
    "If every rate doubles on {bad:%} of nights and the averages stay the same, false alarms rise to {alarm:%}.",
    bad=BAD,
    alarm=BAD * budget.alarm(fail_rates=doubled_rates, allowed=allowed)
    + (1 - BAD) * budget.alarm(fail_rates=calm, allowed=allowed),
)

# %% [markdown]
# ## Red builds, by query
#
# A run is red if any blocking test's verdict is a failure. This counts them, whatever the cause.

# %% label="query"
QUERY = """\
SELECT count(DISTINCT run) AS runs,
       count(DISTINCT run) FILTER (red) AS reds,
       reds / runs AS red_rate
FROM (
  SELECT run, blocking AND coalesce(verdict, outcome)
              IN ('failed', 'error') AS red
  FROM attempts
  QUALIFY attempt = max(attempt)
    OVER (PARTITION BY run, job, test, trial)
)"""
show.code(QUERY, "sql")

# %% label="all_reds"
show.say("{reds} of {runs:#run} were red: {red_rate:%}.", **history.sql(QUERY).to_dict("records")[0])

# %% [markdown] report=15
# ## Builds that chance turned red
#
# A flake budget is the share of builds that may go red with nothing wrong in the code. Builds that were red
# anyway, from a regression or an incident, say nothing about that, and are left out.

# %% label="spent"
BUDGET, LAST = 0.05, 200
spent = chance_reds.red_rate(chance_reds.judged(history, last=LAST))
if spent["runs"] < 20:
    show.say(
        "This history has {runs:#run} that nothing but chance could have turned red. "
        "Collect at least 20 to judge a budget.",
        **spent,
    )
else:
    show.say(
        "Of the last {runs:#build} that nothing else turned red, chance turned {reds}: {rate:%}, with a 95% interval of "
        "{low:%} to {high:%}. That is {verdict} a budget of {budget:%}.",
        **spent,
        budget=BUDGET,
        verdict="over"
        if spent["low"] > BUDGET
        else "within"
        if spent["high"] <= BUDGET
        else "not yet clearly over or within",
    )

# %% label="causes"
causes = builds.outcomes(history)["cause"].value_counts().reindex(builds.CAUSES, fill_value=0)
if spent["runs"] >= 20 and causes.any():
    show.say(
        "Over the whole history, {chance:#build} went red by chance, {incident} in an incident, {broken} with a broken "
        "test, {worsened} with a worsened one, and {other} for another reason.",
        **causes,
        other=causes["chronic"] + causes["unclear"],
    )

# %% label="spenders"
spenders = chance_reds.spenders(history, last=LAST)
if spent["runs"] >= 20 and not spenders.empty:
    show.table(
        spenders,
        {
            "Test": "{label:test}",
            "Builds it failed\n95% interval": "{rate:%}\n{low:%}–{high:%}",
            "Reds": "{reds}",
            "The only flake in": "{alone}",
        },
        limit=6,
    )

# %% [markdown]
# ## Do the tests' rates predict the red builds?
#
# Each stretch of runs is predicted from earlier runs alone. More reds than predicted means that a test got worse or a
# new one flakes. Fewer means that one was fixed, or that tests fail together.

# %% label="forecast"
ahead = chance_reds.forecast(history)
if ahead.empty:
    show.say(
        "A prediction needs 40 runs or more: some to measure the tests, and later ones to check against."
    )
elif not causes["chance"]:
    show.say("Chance turned no build red, so there is nothing to predict.")
else:
    picture = plots.intervals(
        [f"runs {first}–{last}" for first, last in zip(ahead["first"], ahead["last"], strict=True)],
        ahead[["rate", "low", "high"]],
        against=ahead["predicted"],
        legend=("observed, with 95% interval", "predicted"),
        x="Builds red by chance",
        alt="For each stretch of runs, the share of builds red by chance, beside the share that earlier runs predict.",
    )
    show.figure(
        picture,
        "Earlier runs predicted that chance would turn {predicted:%} of builds red, and it turned {observed:%}",
        predicted=np.average(ahead["predicted"], weights=ahead["runs"]),
        observed=np.average(ahead["rate"], weights=ahead["runs"]),
    )

# %% [markdown]
# ## Does a suite run twice?
#
# Each job that repeats a test gives it another chance to fail the build. The legs of a matrix count too.

# %% label="twice"
again = jobs.doubled(history)
pairs = again.groupby(["job", "repeats"]).agg(runs=("run", "size"), tests=("tests", "max")).reset_index()
if pairs.empty:
    show.say("No blocking test ran in two named jobs of one run.")
for pair in pairs.sort_values("runs", ascending=False).head(3).to_dict("records"):
    show.say(
        "In {runs:#run}, {job:code} repeated up to {tests:#blocking test} that {repeats:code} also ran.",
        **pair,
    )
if len(pairs) > 3:
    show.say("So did {more:#more pair} of jobs.", more=len(pairs) - 3)
counted = chance_reds.judged(history)
repeated = counted["run"].isin(again["run"])
if repeated.any() and not repeated.all() and causes["chance"]:
    show.say(
        "Chance turned {rate:%} of runs with repeats red (95% interval {low:%} to {high:%}), against {once:%} of "
        "the others.",
        **chance_reds.red_rate(counted[repeated]),
        once=counted.loc[~repeated, "red"].mean(),
    )
