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

from flakebook.advice import plan, votes
from flakebook.arithmetic import voting
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## The popular vote
#
# To win 3 of 5, a test must pass exactly three, four or five draws. Add up those chances.


# %%
def wins(k: int, n: int, pass_rate: float) -> float:
    return sum(comb(n, i) * pass_rate**i * (1 - pass_rate) ** (n - i) for i in range(k, n + 1))


# %% [markdown]
# A vote can be wrong in two ways: a false alarm fails the healthy test, and a miss passes a broken one. Change the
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
# Asking for more of the same five draws only swaps one error for the other.

# %%
five = pd.DataFrame({"k": range(1, 6)})
five["alarm"] = [1 - wins(k, 5, HEALTHY) for k in five.k]
five["miss"] = [wins(k, 5, BROKEN) for k in five.k]
five

# %% [markdown]
# ## The smallest vote that does the job
#
# State how often each error may happen. Then try every vote, smallest first, until one keeps both.

# %%
FALSE_ALARM, MISS = 0.01, 0.05
every_vote = ((k, n) for n in range(1, 300) for k in range(1, n + 1))
smallest = next(
    (k, n) for k, n in every_vote if 1 - wins(k, n, HEALTHY) <= FALSE_ALARM and wins(k, n, BROKEN) <= MISS
)
smallest

# %% [markdown]
# `design` finds it too, with its exact error rates. Its calls are fewer than `n`, since a vote stops once it is
# settled.

# %%
wanted = {"healthy_pass": HEALTHY, "broken_pass": BROKEN, "false_alarm": FALSE_ALARM, "miss": MISS}
vote = voting.design(**wanted)
pd.Series(vars(vote))

# %% [markdown]
# More draws make the curve steeper, until its rise fits between the two rates.

# %%
pass_rates = np.linspace(0, 1, 201)
green = pd.DataFrame({f"{k} of {n}": wins(k, n, pass_rates) for k, n in [smallest, (3, 5)]}, index=pass_rates)
curve = figures.green_by_vote(green, healthy=HEALTHY, broken=BROKEN)
curve

# %% [markdown]
# ## A sequential gate
#
# A gate looks after every draw, and stops when the evidence is strong enough either way. `None` means "draw again".

# %%
gate = voting.sequential(**wanted)
[gate.decide(passes=passes, failures=0) for passes in range(7)]

# %% [markdown]
# With no failure, it stops at the first `pass` above. Here is every other path.

# %%
streak = gate.table()[0][1]
walk = figures.gate_grid(gate)
walk

# %% [markdown]
# It keeps the same error rates for far fewer calls. Wald's bound is the least that any such rule could average.

# %%
bound = voting.wald_bound(**wanted)
pd.Series({"vote": vote.healthy_calls, "gate": gate.healthy_calls, "Wald's bound": bound})

# %% [markdown]
# The smaller the drop that must be caught, the more either rule costs.

# %%
drops = [rate for rate in (0.3, 0.5, 0.6, 0.7, 0.8) if rate < HEALTHY - 0.05]
sizes = pd.DataFrame([vars(voting.design(**wanted | {"broken_pass": rate})) for rate in drops], index=drops)
sizes["gate"] = [voting.sequential(**wanted | {"broken_pass": rate}).healthy_calls for rate in drops]
sizes[["k", "n", "healthy_calls", "gate"]]

# %% [markdown]
# ## Voting only after a failure
#
# A first pass ends the test, and a first failure starts a vote of 4 in 5 on fresh draws. So a broken test gets
# through whenever its first draw happens to pass.

# %%
cheap_miss = BROKEN + (1 - BROKEN) * wins(4, 5, BROKEN)
cheap_wait = 1 / (1 - cheap_miss)
cheap_miss, cheap_wait

# %% [markdown]
# Set that beside the other rules.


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
# ## The bill, and the limits
#
# Multiply by the tests and the builds in a day.

# %%
TESTS, BUILDS = 30, 40
daily = (
    TESTS * BUILDS * pd.Series({"single": 1, "vote": vote.healthy_calls, "gate": gate.healthy_calls})
).round(-2)
daily

# %% [markdown]
# False alarms add up over the tests, too.

# %%
any_alarm = 1 - (1 - vote.false_alarm) ** TESTS
any_alarm

# %% [markdown]
# Between the two rates there is no promise. Here the test has slipped half way, or only a little.

# %%
middle, lower = (HEALTHY + BROKEN) / 2, HEALTHY - 0.05
middle_green, lower_red = wins(vote.k, vote.n, middle), 1 - wins(vote.k, vote.n, lower)
middle_green, lower_red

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
# Design a vote for some of those that could have one.

# %%
TARGETS = {"broken_pass": 0.5, "false_alarm": 0.01, "miss": 0.05}
sized = {
    test: voting.design(healthy_pass=rate, **TARGETS)
    for test, rate in passes[passes > 0.8].nsmallest(5).items()
}
{test: f"{found.k} of {found.n}" for test, found in sized.items()}

# %% [markdown]
# A measured rate may be lucky, so `votes_per_test` sizes each vote for the top of the failure rate's range. Where no
# vote of up to 40 draws will do, `obstacle` says why.

# %%
advice = votes.votes_per_test(history, **TARGETS, most=40)
advice[["label", "fail_rate", "k", "n", "obstacle"]].head(12)

# %% [markdown]
# The report's plan allows more misses, since a regression faces the vote again in the next build. That is much
# cheaper.

# %%
cheaper = votes.votes_per_test(history, **plan.VOTE, most=40)[["label", "k", "n", "calls"]]
affordable = advice[advice.obstacle.isna()].merge(cheaper, on="label", suffixes=("", "_cheap"))
affordable[["label", "calls", "calls_cheap"]].head(12)

# %%
obstacles = advice.groupby("obstacle").label.agg(list)
obstacles
