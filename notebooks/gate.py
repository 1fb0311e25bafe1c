# %% [markdown]
# # Judge a change against main
#
# This notebook works out each step of `flakebook gate` by hand, compares the gate with other methods, and then tries it
# on a CI history. One run of one test is called a draw.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import random

import pandas as pd

import flakebook as fb
from flakebook.advice import policies, replay, simulation
from flakebook.advice.policies import GATE, THREE_ATTEMPTS
from flakebook.display import figures, gaps, show
from flakebook.gate.command import rules

show.briefly()

# %% [markdown]
# ## The same requests: replay
#
# Main keeps each test's last ten replies. Suppose that a change breaks the parser for 30% of replies. The bug is caught
# if at least one of the ten brings it out, and this is the chance of that.

# %%
MISHANDLED, REPLIES = 0.3, 10
by_replay = 1 - (1 - MISHANDLED) ** REPLIES
by_replay

# %% [markdown]
# ## New requests: does the test look worse?
#
# A new prompt needs new replies. The gate weighs two possibilities: the test fails as often as it did on main, or its
# pass rate has halved. If it failed 10% of the time on main, this is how often it would fail in the second case.

# %%
ON_MAIN = 0.10
halved = 1 - (1 - ON_MAIN) / 2
halved

# %% [markdown]
# Start with both possibilities equally likely. Each failure multiplies the odds that the pass rate has halved by the
# first number below, and each pass multiplies them by the second.

# %%
failure, success = halved / ON_MAIN, (1 - halved) / (1 - ON_MAIN)
failure, success

# %% [markdown]
# One pass only halves the odds, so the gate does not stop there. It lets a test through once the odds have fallen to
# a tenth, which takes this many passes in a row.

# %%
to_clear = next(passes for passes in range(1, 30) if success**passes <= 0.1)
to_clear

# %% [markdown]
# `rules.screen` does the same, and allows for main's own rate being uncertain. Here is its answer for a test that
# passed 90 of 100 draws on main. Each column is a number of passes on the change, and each row a number of failures.
# `clear` means that the test is green, `suspect` that it looks worse than on main, and `again` that the gate draws
# again.

# %%
record = rules.Counts.of([True] * 90 + [False] * 10)
answers = [[rules.screen(record, rules.Counts(p, f), "full") or "again" for p in range(8)] for f in range(5)]
pd.DataFrame(answers)

# %% [markdown]
# ## It looks worse: run main's code too
#
# The provider may be having a bad day, so a suspect is not yet red. The gate runs it in pairs: once on the change, and
# once on the base, which is the commit of main that the change started from. Suppose that only one of a pair passes. If
# the change is harmless, that one is the base half the time. How many times in a row must it be the base, before that is
# too unlikely to be chance?

# %%
FALSE_RED = 0.005  # chance may fail 1% of builds, and the first suspect gets half of that
coin = next(wins for wins in range(1, 30) if 0.5**wins <= FALSE_RED)
coin

# %% [markdown]
# `rules.Pairs` asks for slightly more than that, so that it can still call a test red after a few pairs in which only
# the change passed.

# %%
pairs = rules.Pairs(FALSE_RED)
while not pairs.verdict:
    pairs.add(change=False, base=True)
wins = pairs.base.passes
pairs.verdict, wins

# %% [markdown]
# ## Four methods, on simulated suites
#
# Each suite has 60 tests: 42 that almost never fail, 12 that fail up to 10% of the time, and 6 up to half the time.
# Main has run 30 times. A change then alters the requests of none, a tenth or all of the tests. Besides the gate, the
# methods are three attempts at each test, a cassette that replays one recorded reply, and a baseline file of main's
# failure rates.
#
# - `touches` says how many of the tests had their requests changed, and `policy` names the method.
# - `chance_red` is the share of harmless changes that were red, and `could_not_tell` the share that got no verdict.
# - `caught` is the share of regressions that were red. A regression is a halved pass rate if the test's requests
#   changed, and otherwise code that mishandles 30% of replies.
# - `calls` is the model calls that a harmless change makes for each test, including those of the base.
#
# The gate's rows come from running its own code on simulated replies, and the other rows are exact sums. A few hundred
# builds give only a rough figure for something as rare as `chance_red`.

# %%
BUILDS = {"none": 10, "a tenth": 10, "all": 40}  # on each of ten suites
scores = policies.simulated(builds=BUILDS, runs=30, seed=100)
scores[["chance_red", "could_not_tell", "caught", "calls"]]

# %% [markdown]
# Retries cost the same whatever the change. The gate spends its calls on the tests whose requests changed.

# %%
trade = figures.policies(scores)
trade

# %% [markdown]
# For a change that alters every request, the gate catches this many times as many regressions as three attempts do, and
# makes this many times as many calls.

# %%
ours, theirs = scores.loc["all", GATE], scores.loc["all", THREE_ATTEMPTS]
times = ours / theirs
times[["caught", "calls"]]

# %% [markdown]
# The gate needs little history. After one run on main it does nearly as well, whereas a baseline file catches almost
# nothing. `main_calls` is the model calls that main made for each test under the gate. The first run makes the most,
# because it stores five replies.

# %%
new = policies.simulated(builds={"all": 10}, runs=1, seed=101).loc["all"]
new[["caught", "calls", "main_calls"]]

# %% [markdown]
# ## A real provider's bad days
#
# The watsonx history has about 50 draws of each test on each day, and its rates move a great deal. On each day, simulate
# a harmless change to every request at that day's rates, and judge it against main's results from a week before. The
# columns are the same as above.

# %%
days = replay.days(fb.sample("watsonx"), behind=7, seed=102)
scored_days = pd.Series({"watsonx": len(days)})
replayed = replay.replay(days, builds={"all": 2}).groupby("policy", sort=False).mean(numeric_only=True)
replayed[["chance_red", "could_not_tell", "caught", "calls"]]

# %% [markdown]
# The baseline file does worse here, because it blames the change for the provider's bad days.

# %%
real_trade = figures.replayed(replayed)
real_trade

# %% [markdown] tags=["yours"]
# ## What the gate would do with your tests

# %%
gaps.check(history, "runs")

# %% [markdown]
# Start from how often each test fails its first attempt.

# %%
first = history.attempts.query("attempt == 1 and outcome != 'skipped'")
by_hand = (first.outcome != "passed").groupby(first.test).mean()
by_hand.nlargest(5)

# %% [markdown]
# `flake_rate` leaves out the provider's outages. Keep the 60 tests that fail most, and show the failure rates of the
# worst five.

# %%
rates = fb.flake_rate(history).set_index("test").fail_rate.astype(float).dropna().nlargest(60)
rates.head()

# %% [markdown]
# Simulate five runs of main at those rates, and accept the pass rate of any test that turns main red. These are the
# model calls for each test in each of the five runs, if every test calls a model.

# %%
main, fail_rates = simulation.Main(random.Random(0)), rates.to_dict()
[round(main.run(fail_rates).calls, 1) for _ in range(5) if fail_rates]

# %% [markdown]
# Now simulate 20 harmless changes to every request. The result is the share that were red, the share that got no
# verdict, and the model calls for each test.

# %%
builds = [main.change(fail_rates, touched=fail_rates) for _ in range(20) if fail_rates]
pd.DataFrame(builds, columns=simulation.Build._fields)[["red", "could_not_tell", "calls"]].mean()
