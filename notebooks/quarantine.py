# %% [markdown]
# # Quarantine
#
# What a streak of clean runs proves. Then, for a CI history: which tests should enter quarantine, how many red builds
# that removes, and which tests have earned their release.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

import flakebook as fb
from flakebook.advice import quarantining
from flakebook.analysis import builds, ranking, runs
from flakebook.arithmetic import clean_runs
from flakebook.display import plots, show

# %% [markdown]
# ## What clean runs prove
#
# Take a test that fails by chance, and ask how often it would pass a number of runs, chosen beforehand, with no fix.

# %% label="example"
UNFIXED, GOAL = 0.10, 0.05
planned = clean_runs.needed(fail_rate=GOAL)
show.say(
    "A test that fails {rate:%} of the time passes {few} runs in a row {luck:%} of the time. "
    "To show that it fails less than {goal:%} of the time takes {planned} clean runs.",
    rate=UNFIXED,
    few=10,
    luck=(1 - UNFIXED) ** 10,
    goal=GOAL,
    planned=planned,
)

# %% label="proof"
proof = pd.DataFrame({"runs": [10, 20, planned, 100, clean_runs.needed(fail_rate=0.01)]})
proof["bound"] = clean_runs.bound(runs=proof["runs"])
show.table(proof, {"Clean runs": "{runs}", "It may still fail (95% confidence)": "{bound:%}"})

# %% [markdown]
# ## Waiting for a streak
#
# That table allows one try. Someone who watches until a streak turns up gets a new try after every failure.

# %% label="waiting"
WAIT = 365
lucky = pd.DataFrame(
    {
        f"fails {rate:.0%}": clean_runs.streak_chance(fail_rate=rate, streak=planned, runs=WAIT)
        for rate in (GOAL, 0.07, UNFIXED)
    }
)
picture = plots.lines(
    lucky,
    x="Runs spent waiting",
    y=f"Has had {planned} clean in a row",
    alt="The chance of a lucky streak against the runs spent waiting, for three failure rates. Each keeps rising.",
)
show.figure(
    picture,
    "Given {wait} runs, a test that still fails {rate:%} of the time has a {luck:%} chance of {streak} clean in a row",
    wait=WAIT,
    rate=GOAL,
    luck=lucky.iloc[-1, 0],
    streak=planned,
)

# %% [markdown]
# The remedy is to share the risk among the tries: half to the first, a sixth to the second, a twelfth to the third,
# and so on. The shares never add up to more than the whole, so the confidence holds however long you wait.

# %% label="watching"
after = {failures: clean_runs.needed_watching(fail_rate=GOAL, failures=failures) for failures in (0, 1, 10)}
show.say(
    "The streak must then be {none} runs with no failure so far, {one} after one, and {ten} after ten.",
    none=after[0],
    one=after[1],
    ten=after[10],
)

# %% [markdown] report=50
# ## Which tests to quarantine
#
# A candidate fails at a steady rate, and often enough to turn builds red despite any retries. A red build is removed
# only when every test that blocked it is in quarantine, so each test is credited with the builds that turn green once
# it joins those above it. Quarantine is the last resort: take more attempts or a vote where either is enough.

# %% label="saving"
REDS_PER_100_RUNS, CAP = 1, 10
entering = quarantining.candidates(history, reds_per_100_runs=REDS_PER_100_RUNS, cap=CAP)
inside = quarantining.quarantined(history)
red = builds.red_count(history)
if not entering.empty:
    show.say(
        "Quarantining {tests:#test} would have removed {removed} of the {red:#red build} in {total:#run}. "
        "Of those removed, {lost} had caught a branch that really broke one of these tests.",
        tests=len(entering),
        removed=entering["removed"].sum(),
        red=red,
        total=len(runs.runs(history)),
        lost=entering["lost"].sum() or "none",
    )
elif len(inside) >= CAP:
    show.say(
        "The list is full, with {n:#test} against a cap of {cap}. Release some first.", n=len(inside), cap=CAP
    )
elif fb.rank(history, by_job="auto")["status"].eq("flaky").any():
    show.say(
        "No test needs to enter quarantine: no steadily flaky test outside it keeps turning builds red, at "
        "{limit:%} of runs or more.",
        limit=REDS_PER_100_RUNS / 100,
    )
elif fb.rank(history, by_job="auto")["status"].eq("worsened").any():
    show.say("No test needs to enter quarantine: none is flaky at a steady rate.")
else:
    show.say("No test needs to enter quarantine on this evidence. {why}", why=ranking.why_none_flake(history))

# %% label="entering"
if not entering.empty:
    show.table(
        entering,
        {
            "Test\nand its window": "{label:test}\n{window}",
            "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
            "Builds it blocked\nincidents too": "{red_runs}",
            "Red builds removed": "{removed}",
        },
    )

# %% label="regressions"
regressed = quarantining.regressions(history)
if not regressed.empty:
    show.say(
        "Fix {tests:tests} instead. A test that is broken or has got worse is reporting a regression, and "
        "quarantine would hide it.",
        tests=regressed["label"],
    )

# %% [markdown]
# ## Which tests to release
#
# This counts quarantined runs on the main branch since each test's failure rate last changed. A run is clean if no
# first attempt in it failed; failures in provider incidents are left out. Every failure lengthens the streak needed,
# so that a test can hardly get out by luck, however long it waits.

# %% label="release"
RELEASE_UNDER = 0.05
leaving = quarantining.releases(history, fail_rate=RELEASE_UNDER)
earned = leaving.loc[leaving["earned"], "label"]
if leaving.empty:
    show.say(
        "No test in this history is in quarantine. If you skip flaky tests, use the quarantine recipe instead: "
        "a skipped test gathers no evidence."
    )
elif earned.empty:
    show.say(
        "No quarantined test has yet shown that it fails less than {limit:%} of runs.", limit=RELEASE_UNDER
    )
else:
    show.say(
        "Release {tests:tests}: the streak shows, with 95% confidence, a failure rate under {limit:%}.",
        tests=earned,
        limit=RELEASE_UNDER,
    )

# %% label="leaving"
if not leaving.empty:
    show.table(
        leaving,
        {
            "Test": "{label:test}",
            "Failed runs": "{failures} of {runs}",
            "Clean streak": "{streak}",
            "Streak needed": "{needed}",
        },
    )
