# %% [markdown]
# # How many retries
#
# How many red builds a retry prevents, and how many regressions it hides: first in general, then for each test in a
# CI history.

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

# %%
NOISE, ATTEMPTS = 0.10, 3
red = NOISE**ATTEMPTS
red

# %% [markdown]
# Now a bad prompt makes it fail far more often. The same calculation says how many builds still pass, and how many go
# by before one is red.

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
# `attempts_needed` finds the fewest attempts with which at most `ALLOWED` of builds are red.

# %%
ALLOWED = 0.005
fewest = retries.attempts_needed(fail_rate=NOISE, target=ALLOWED)
fewest

# %% [markdown]
# Each row below allows more `attempts`. For the healthy test, `red` is the share of builds that fail, and `calls` is
# the average number of model calls. For the regressed test, `hidden` is the share of builds that pass, and `wait` is
# the average number of builds until one is red.

# %%
trade = pd.DataFrame({"attempts": [1, 2, 3, 4, 5, 8]})
trade["red"] = NOISE**trade.attempts
trade["hidden"] = 1 - REGRESSED**trade.attempts
trade["wait"] = 1 / REGRESSED**trade.attempts
trade["calls"] = (1 - trade.red) / (1 - NOISE)
trade

# %% [markdown]
# Do the same for every failure rate. Under the figure is the share of green builds for a test with the rate `AWFUL` and
# `MANY` attempts.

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
# OpenAI's and Anthropic's SDKs make three tries inside each of your attempts, so in an outage each test sends this many
# requests.

# %%
SDK_TRIES = 3
requests = ATTEMPTS * SDK_TRIES
requests

# %% [markdown]
# ## Why not use the suite's average rate?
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
# `suite_red` does that for each suite. `observed` is how often three trials all failed. `pooled formula` is what the
# suite's average failure rate predicts, which is that rate cubed.

# %%
fail = pd.DataFrame(
    {n: {name: retries.suite_red(suites[name], attempts=n) for name in suites} for n in (1, 3)}
)
three = pd.DataFrame({"pooled formula": fail[1] ** 3, "observed": fail[3]})
three

# %%
figures.pooled_against_observed(three)

# %% [markdown]
# The average is far too hopeful, because a failure usually comes from a hard test, and its retry is that same test.
# Here are the smallest and the largest ratio of observed to predicted.

# %%
gap = (three["observed"] / three["pooled formula"]).agg(["min", "max"])
gap

# %% [markdown]
# ## Real failure rates move
#
# gptme and watsonx are real nightly histories. Take each test's failure rate over 60 runs, with its 95% interval. The
# column `interval` says how often that contained the rate of the next 30 runs.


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
# The interval sometimes misses only because 30 runs are few. To see how often, put each job's runs in a random order,
# which removes the good and bad months. The column `shuffled` is the same check on that order.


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
# The real order does worse, so flakebook plans with a wider range, which aims to be right four times in five. `range`
# is how often it was right, and `width` is its typical width, as a share of runs.

# %%
AIM = drift.COVERAGE
checked = [backtest.ranges(real[name]) for name in real]
held["range"] = [each.held.mean() for each in checked]
held["width"] = [(each.next_high - each.next_low).median() for each in checked]
held

# %% [markdown]
# Supabase's nightly evals try a failed task once more, so we can check the formula on real retries. This counts the
# retries that failed again (`True`) and those that passed.

# %%
supabase = fb.sample("supabase")
own = fb.flake_rate(supabase, by=["test", "job"])
tried = retrying.first_retries(supabase).astype({"test": str, "job": str}).merge(own)
tried.failed_again.value_counts()

# %% [markdown]
# `retries` counts them all, and `failed_again` those that failed. `by_test` is how many each test's own failure rate
# predicts, and `by_suite` is how many the suite's average predicts.

# %%
tried["by_test"] = (tried.failures - 1) / (tried.trials - 1)
tried["by_suite"] = own.failures.sum() / own.trials.sum()
every_retry = tried.assign(retries=1)[["retries", "failed_again", "by_test", "by_suite"]].sum()
every_retry

# %% [markdown] tags=["yours"]
# ## How many attempts each of your tests needs

# %%
gaps.check(history, "runs", "failures", "retries")

# %% [markdown]
# A retry runs only after a failure, so count first attempts alone. These tests fail most often.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed', 'error']")
rate = (first.outcome != "passed").groupby(first.test).mean()
rate.nlargest(5)

# %% [markdown]
# Logarithms give the number of attempts, `n`, that brings `rate ** n` down to `TARGET`.

# %%
TARGET, MOST = 0.005, 5
flaky = rate[rate.between(0, 1, inclusive="neither")]
enough = np.ceil(np.log(TARGET) / np.log(flaky))
enough.nlargest(5)

# %% [markdown]
# That counts outages against a test, and assumes that its rate stays the same. `attempts_per_test` does neither. For
# each test (`label`), `fail_rate` is how often a first attempt fails, and `attempts` is the count to use. `next_high`
# is the top of the rate's likely range in the next 30 runs, and `attempts_high` is the count for that rate. A count is
# `NaN` if it would be over `MOST`. Tests that have got worse are left out.

# %%
needed = attempts.attempts_per_test(history, target=TARGET, most=MOST).query(
    "status == 'flaky' and shift_run.isna()"
)
needed[["label", "fail_rate", "attempts", "next_high", "attempts_high"]].head(10)

# %% [markdown]
# ### Does a retry get a new answer?
#
# If a retry gets a new answer, a test's `second` attempts fail about as often as its `first` ones. Outages spoil this
# simple count, because they fail the retries too.

# %%
second = history.attempts.query("attempt == 2 and outcome in ['passed', 'failed', 'error']")
again = (second.outcome != "passed").groupby(second.test).mean()
pd.DataFrame({"first": rate, "second": again}).dropna().head()

# %% [markdown]
# `independence` leaves out provider incidents. `retried` counts a test's retries, and `retry_rate` is how often they
# failed. `sticky` is true if that is clearly more than `fail_rate`.

# %%
retried = (
    retrying.independence(history).query("retried > 0").sort_values(["sticky", "retried"], ascending=False)
)
retried = retried.reset_index(drop=True).head(8)
retried[["label", "fail_rate", "retry_rate", "retried", "sticky"]]

# %%
independence = figures.retries_beside_first_attempts(retried)
independence
