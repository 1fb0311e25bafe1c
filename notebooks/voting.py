# %% [markdown]
# # Run N times, require K passes
#
# What a vote can tell apart and what it costs: first in general, then for each flaky test in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
from math import comb

import numpy as np
import pandas as pd

from flakebook.advice import votes
from flakebook.arithmetic import voting
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## A vote of 3 in 5
#
# A draw is one run of the test. To win the vote, a test must pass three, four or five of its five draws. Add up those
# chances.


# %%
def wins(k: int, n: int, pass_rate: float) -> float:
    return sum(comb(n, i) * pass_rate**i * (1 - pass_rate) ** (n - i) for i in range(k, n + 1))


# %% [markdown]
# A vote can be wrong in two ways: a false `alarm` fails the healthy test, and a `miss` passes a broken one. Change the
# pass rates to suit your own test.

# %%
HEALTHY, BROKEN = 0.90, 0.50
alarm, miss = 1 - wins(3, 5, HEALTHY), wins(3, 5, BROKEN)
alarm, miss

# %% [markdown]
# `voting.pass_chance` is the same sum, and stays exact for thousands of draws.

# %%
voting.pass_chance(k=3, n=5, pass_rate=BROKEN)

# %% [markdown]
# Requiring more passes, `k`, of the same five draws only trades fewer misses for more false alarms.

# %%
five = pd.DataFrame({"k": range(1, 6)})
five["alarm"] = [1 - wins(k, 5, HEALTHY) for k in five.k]
five["miss"] = [wins(k, 5, BROKEN) for k in five.k]
all_five = five.alarm.iloc[-1]
five

# %% [markdown]
# ## The smallest vote that does the job
#
# State how often each error may happen. Then try every vote, smallest first, until one meets both limits. The result
# is the passes needed, and the draws.

# %%
FALSE_ALARM, MISS = 0.01, 0.05
every_vote = ((k, n) for n in range(1, 300) for k in range(1, n + 1))
smallest = next(
    (k, n) for k, n in every_vote if 1 - wins(k, n, HEALTHY) <= FALSE_ALARM and wins(k, n, BROKEN) <= MISS
)
smallest

# %% [markdown]
# `design` finds it too, with its exact `false_alarm` and `miss` rates. `healthy_calls` and `broken_calls` are the
# average model calls for the healthy test and the broken one. They are fewer than `n`, since a vote stops once its
# result cannot change.

# %%
wanted = {"healthy_pass": HEALTHY, "broken_pass": BROKEN, "false_alarm": FALSE_ALARM, "miss": MISS}
vote = voting.design(**wanted)
pd.Series(vars(vote))

# %% [markdown]
# With more draws, the chance of a green build rises more steeply between the broken rate and the healthy one.

# %%
pass_rates = np.linspace(0, 1, 201)
green = pd.DataFrame({f"{k} of {n}": wins(k, n, pass_rates) for k, n in [smallest, (3, 5)]}, index=pass_rates)
curve = figures.green_by_vote(green, healthy=HEALTHY, broken=BROKEN)
curve

# %% [markdown]
# ## A sequential gate, which stops early
#
# A sequential gate checks the results after every draw, and stops when they are clear. This is what it decides after
# 0 to 6 passes with no failure. `None` means "draw again".

# %%
gate = voting.sequential(**wanted)
[gate.decide(passes=passes, failures=0) for passes in range(7)]

# %% [markdown]
# The figure shows every count of passes and failures that it can reach. At a grey dot, it draws again.

# %%
streak = gate.table()[0][1]
figures.gate_grid(gate)

# %% [markdown]
# This is the same rule as a list, to paste into your tests as `RULE`. It has a pair for each number of failures so far,
# from none. The test fails if it has fewer passes than the pair's first number, and passes once it reaches the second.

# %%
print("RULE =", gate.table())

# %% [markdown]
# It meets the same two limits as the vote, with fewer calls on the healthy test. Wald's bound is the lowest average
# that any rule could reach.

# %%
bound = voting.wald_bound(**wanted)
pd.Series({"vote": vote.healthy_calls, "gate": gate.healthy_calls, "Wald's bound": bound})

# %% [markdown]
# A smaller drop costs more to catch. Each row is a broken pass rate, with the vote that it needs, `k` of `n`.
# `healthy_calls` is that vote's average calls, and `gate` is the sequential gate's.

# %%
drops = [rate for rate in (0.3, 0.5, 0.6, 0.7, 0.8) if rate < HEALTHY - 0.05]
sizes = pd.DataFrame([vars(voting.design(**wanted | {"broken_pass": rate})) for rate in drops], index=drops)
sizes["gate"] = [voting.sequential(**wanted | {"broken_pass": rate}).healthy_calls for rate in drops]
sizes[["k", "n", "healthy_calls", "gate"]]

# %% [markdown]
# ## Voting only after a failure
#
# A first pass ends the test, and a first failure starts a vote of 4 in 5 on new draws. Here is how often a broken test
# gets through, and the average number of builds until one is red.

# %%
cheap_miss = BROKEN + (1 - BROKEN) * wins(4, 5, BROKEN)
cheap_wait = 1 / (1 - cheap_miss)
cheap_miss, cheap_wait

# %% [markdown]
# Now compare all the rules. `alarm` and `miss` are as above, and `calls` is the average number of calls on the
# healthy test.


# %%
def errors(k: int, n: int, chance=voting.pass_chance, calls=voting.expected_calls) -> list[float]:
    healthy, broken = ({"k": k, "n": n, "pass_rate": rate} for rate in (HEALTHY, BROKEN))
    return [1 - chance(**healthy), chance(**broken), calls(**healthy)]


# %%
rules = {"One draw": errors(1, 1), "3 of 5": errors(3, 5), f"{vote.k} of {vote.n}": errors(vote.k, vote.n)}
rules["4 of 5 after a failure"] = errors(
    4, 5, voting.pass_chance_after_failure, voting.expected_calls_after_failure
)
rules["Sequential gate"] = [gate.false_alarm, gate.miss, gate.healthy_calls]
patterns = pd.DataFrame(rules, index=["alarm", "miss", "calls"]).T
patterns

# %% [markdown]
# ## The limits of a vote
#
# False alarms add up. With this many tests, this share of healthy builds is red.

# %%
TESTS = 30
any_alarm = 1 - (1 - vote.false_alarm) ** TESTS
any_alarm

# %% [markdown]
# Take a test whose pass rate is half way between healthy and broken. Here are that rate, and how often it wins its
# vote.

# %%
middle = (HEALTHY + BROKEN) / 2
middle_green = wins(vote.k, vote.n, middle)
middle, middle_green

# %% [markdown] tags=["yours"]
# ## A vote for each of your flaky tests

# %%
gaps.check(history, "runs", "failures")

# %% [markdown]
# A test's healthy pass rate is the share of its first attempts that pass.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed', 'error']")
passes = (first.outcome == "passed").groupby(first.test).mean()
passes.nsmallest(5)

# %% [markdown]
# Design a vote for the five least reliable tests among those that pass over 80% of the time.

# %%
TARGETS = {"broken_pass": 0.5, "false_alarm": 0.01, "miss": 0.05}
sized = {
    test: voting.design(healthy_pass=rate, **TARGETS)
    for test, rate in passes[passes > 0.8].nsmallest(5).items()
}
{test: f"{found.k} of {found.n}" for test, found in sized.items()}

# %% [markdown]
# A measured rate may have been lucky, so `votes_per_test` sizes each vote for the highest failure rate that is likely.
# For each test (`label`), `fail_rate` is how often a first attempt fails. The vote is `k` passes in `n` draws, and
# `calls` is its average number of model calls. The HTML report allows more misses, so its votes are smaller.

# %%
advice = votes.votes_per_test(history, **TARGETS, most=40)
advice[advice.obstacle.isna()][["label", "fail_rate", "k", "n", "calls"]].head(12)

# %% [markdown]
# For the other flaky tests, no vote of up to 40 draws will do, and `obstacle` says why:
#
# - `too_flaky`: it already fails too often to tell from a broken test. Fix the prompt or the assertion.
# - `too_few_runs`: its rate is not known well enough yet.
# - `provider`: most of its failures are the provider's errors, so retry those.
# - `sticky`: a failure tends to repeat. Look for a cached reply or a fixed seed.
# - `worsened`: it has started to fail more often, and a vote would accept that regression.

# %%
advice.dropna(subset="obstacle")[["label", "fail_rate", "obstacle"]].head(12)
