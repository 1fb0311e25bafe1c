# %% [markdown]
# # How many retries
#
# What a retry buys, what it hides and what it costs: first in general, then for each test in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
from math import comb

import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.advice import attempts, backtest
from flakebook.analysis import retrying
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.trials import first_attempts
from flakebook.arithmetic import drift, retries
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown]
# ## One test
#
# Take a test that fails by chance now and then. A build is red only if every attempt fails, so the chances multiply.
# Change the figures to suit a test of your own.

# %%
NOISE, ATTEMPTS = 0.10, 3
red = NOISE**ATTEMPTS
red

# %% [markdown]
# Now a bad prompt makes it fail far more often. The same sum says how many builds still pass, and how many go by
# before one is red.

# %%
REGRESSED = 0.50
hidden = 1 - REGRESSED**ATTEMPTS
wait = 1 / REGRESSED**ATTEMPTS
hidden, wait

# %% [markdown]
# An attempt is made only if all those before it failed. Add up those chances to get the calls in a build.

# %%
calls = sum(NOISE**before for before in range(ATTEMPTS))
calls

# %% [markdown]
# `retries` has each of these. Here are the calls once the test has regressed.

# %%
regressed_calls = retries.calls(fail_rate=REGRESSED, attempts=ATTEMPTS)
regressed_calls

# %% [markdown]
# Each row below allows more attempts. `red` is what you buy, and `hidden` is the price.

# %%
trade = pd.DataFrame({"attempts": [1, 2, 3, 4, 5, 8]})
trade["red"] = NOISE**trade.attempts
trade["hidden"] = 1 - REGRESSED**trade.attempts
trade["wait"] = 1 / REGRESSED**trade.attempts
trade["calls"] = (1 - trade.red) / (1 - NOISE)
trade

# %% [markdown]
# Do the same for every failure rate. With enough attempts, even a test that mostly fails is mostly green.

# %%
fail_rates = np.linspace(0, 1, 201)
green = pd.DataFrame({n: 1 - fail_rates**n for n in (1, 2, 3, 5, 8)}, index=fail_rates)
curve = figures.green_by_attempts(green)
curve

# %%
AWFUL, MANY = 0.8, 8
still_green = retries.hidden(fail_rate=AWFUL, attempts=MANY)
still_green

# %% [markdown]
# The bill comes in an outage, because the SDK retries inside each of your attempts. OpenAI's and Anthropic's both
# make three tries unless told otherwise.

# %%
SDK_TRIES, TESTS = 3, 30
requests = ATTEMPTS * SDK_TRIES
suite_requests = requests * TESTS
requests, suite_requests

# %% [markdown]
# ## A suite's pooled rate
#
# These counts are real: how many tests passed 0, 1, 2, ... of their trials in
# [tau-bench](https://github.com/sierra-research/tau-bench) (airline tasks) and in [HolmesGPT's
# evals](https://github.com/HolmesGPT/holmesgpt) (report of 2025-09-30, tests with all five trials).

# %%
suites = {
    "tau-bench, gpt-4o": [14, 12, 10, 4, 10],
    "HolmesGPT, gpt-4.1": [15, 6, 3, 3, 8, 57],
    "HolmesGPT, Sonnet 4.5": [6, 2, 2, 1, 4, 79],
}
sonnet = pd.Series(suites["HolmesGPT, Sonnet 4.5"], name="tests").rename_axis("passes")
sonnet

# %% [markdown]
# Pick three of a test's five trials. How often are all three failures? Average that over the tests.

# %%
all_three_fail = [comb(5 - passes, 3) / comb(5, 3) for passes in sonnet.index]
observed = np.average(all_three_fail, weights=sonnet)
observed

# %% [markdown]
# `suite_red` does that for any number of attempts. If tests were all alike, column 3 would be the cube of column 1.

# %%
fail = pd.DataFrame(
    {n: {name: retries.suite_red(suites[name], attempts=n) for name in suites} for n in (1, 2, 3)}
)
three = pd.DataFrame({"pooled formula": fail[1] ** 3, "observed": fail[3]})
gap = (three["observed"] / three["pooled formula"]).agg(["min", "max"])
gap

# %%
pooled = figures.pooled_against_observed(three)
pooled

# %% [markdown]
# The reason is that a failure usually comes from a hard test, and so does its retry.

# %%
once, twice, _ = fail.loc["HolmesGPT, Sonnet 4.5"]
any_passes, retry_passes, sonnet_tests = 1 - once, 1 - twice / once, sonnet.sum()
any_passes, retry_passes

# %% [markdown]
# ## Real failures are sticky
#
# gptme and watsonx are real nightly histories. Take each test's rate over 60 runs, and ask whether its 95% interval
# holds the rate of the next 30.


# %%
def holds_at(first: pd.DataFrame, now: int) -> pd.Series:
    past = rate_of(first[first.order.between(now - 60, now - 1)], ["test", "job"]).query("runs > 50")
    later = rate_of(first[first.order.between(now, now + 29)], ["test", "job"]).query("runs > 25")
    both = past.merge(later, on=["test", "job"], suffixes=("", "_next"))
    return both.fail_rate_next.between(both.fail_low, both.fail_high)


# %%
def holds(first: pd.DataFrame) -> float:
    return pd.concat(holds_at(first, now) for now in range(60, first.order.max(), 30)).mean()


real = {name: fb.sample(name) for name in ("gptme", "watsonx")}
held = pd.DataFrame({"interval": {name: holds(first_attempts(real[name])) for name in real}})
held

# %% [markdown]
# Is that only the luck of 30 runs? Shuffling each job's runs takes the stickiness away, and nothing else.


# %%
def shuffled(first: pd.DataFrame) -> pd.DataFrame:
    slots = first[["job", "order"]].drop_duplicates()
    slots["moved"] = slots.groupby("job").order.transform(rng.permutation)
    return first.merge(slots).assign(order=lambda rows: rows.moved)


# %%
rng = np.random.default_rng(0)
held["shuffled"] = [holds(shuffled(first_attempts(real[name]))) for name in real]
held

# %% [markdown]
# So `fb.rank` also gives a wider range, `next_low` to `next_high`. It aims to hold four times in five.

# %%
AIM = drift.COVERAGE
checked = [backtest.ranges(real[name]) for name in real]
held["range"] = [each.held.mean() for each in checked]
held["width"] = [(each.next_high - each.next_low).median() for each in checked]
held

# %% [markdown]
# Supabase's nightly evals try a failed task once more, so there we can see whether a real retry is a fresh draw.

# %%
supabase = fb.sample("supabase")
own = fb.flake_rate(supabase, by=["test", "job"])
tried = retrying.first_retries(supabase).astype({"test": str, "job": str}).merge(own)
tried.failed_again.value_counts()

# %% [markdown]
# If it is, it fails as often as that test's other first attempts do. The suite's pooled rate predicts far fewer.

# %%
tried["by_test"] = (tried.failures - 1) / (tried.trials - 1)
tried["by_suite"] = own.failures.sum() / own.trials.sum()
every_retry = tried.assign(retries=1)[["retries", "failed_again", "by_test", "by_suite"]].sum()
every_retry

# %% [markdown]
# One test never passed, so leave it out.

# %%
flaky_retries = tried.query("fail_rate < 1").assign(retries=1)[["retries", "failed_again", "by_test"]].sum()
flaky_retries

# %% [markdown] tags=["yours"]
# ## How many attempts each of your tests needs

# %%
gaps.check(history, "runs", "failures", "retries")

# %% [markdown]
# A retry runs only after a failure, so count first attempts alone.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed', 'error']")
rate = (first.outcome != "passed").groupby(first.test).mean()
rate.nlargest(5)

# %% [markdown]
# To bring `rate ** n` down to a target, take logarithms.

# %%
TARGET, MOST = 0.005, 5
flaky = rate[rate.between(0, 1, inclusive="neither")]
enough = np.ceil(np.log(TARGET) / np.log(flaky))
enough.nlargest(5)

# %% [markdown]
# That counts outages against a test, and takes its rate as fixed. `attempts_per_test` does neither, and leaves a
# count empty if it would be over `MOST`. A test that has got worse needs its cause found, so it is left out.

# %%
needed = attempts.attempts_per_test(history, target=TARGET, most=MOST).query(
    "status == 'flaky' and shift_run.isna()"
)
needed[["label", "fail_rate", "attempts", "attempts_high"]].head(10)

# %% [markdown]
# ### Are the retries independent?
#
# If a retry is a fresh draw, second attempts fail about as often as first ones.

# %%
second = history.attempts.query("attempt == 2 and outcome in ['passed', 'failed', 'error']")
again = (second.outcome != "passed").groupby(second.test).mean()
pd.DataFrame({"first": rate, "second": again}).dropna().head()

# %% [markdown]
# `independence` leaves out incidents, and calls a test `sticky` if its retries surely fail more. Look there for a
# cached reply, a fixed seed or leftover state.

# %%
retried = (
    retrying.independence(history).query("retried > 0").sort_values(["sticky", "retried"], ascending=False)
)
retried = retried.reset_index(drop=True).head(8)
retried[["label", "fail_rate", "retry_rate", "retried", "sticky"]]

# %%
independence = figures.retries_beside_first_attempts(retried)
independence

# %% [markdown]
# An outage makes every test's retries fail together.

# %%
all_retries = retrying.first_retries(history).query("not branch_broke")
outages = all_retries.failed_again.groupby(
    all_retries.in_incident.map({True: "during", False: "outside"})
).mean()
outages
