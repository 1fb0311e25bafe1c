# %% [markdown]
# # The methods, worked by hand
#
# This notebook works each example on the site's Methods page twice: first in plain arithmetic, and then by the call
# that flakebook itself makes. All the results in it are made up. Change a number, and run both cells again.

# %%
from math import asin, ceil, comb, exp, floor, log, prod, sin, sqrt
from statistics import NormalDist, mean

import pandas as pd

import flakebook as fb
from flakebook.advice import plan
from flakebook.analysis import builds, scores, timeouts
from flakebook.arithmetic import agreement, bisect, change_points, clean_runs, compare, drift, judging, paired
from flakebook.display import show
from flakebook.gate import boundaries
from flakebook.gate.command import rules

show.briefly()

# %% [markdown]
# Three helpers recur. `at_least` is the chance of `k` or more failures in `n` tries. `first` finds the smallest count
# that meets a condition. `runs_of` writes a test's results as rows of a history, given the numbers of the runs in
# which it failed.


# %%
def at_least(k, n, rate) -> float:
    return sum(comb(n, i) * rate**i * (1 - rate) ** (n - i) for i in range(k, n + 1))


def first(is_enough) -> int:
    return next(n for n in range(1, 1000) if is_enough(n))


# %%
def runs_of(test, runs, failed_in, **columns: object) -> pd.DataFrame:
    outcomes = ["failed" if run in failed_in else "passed" for run in range(runs)]
    return pd.DataFrame(
        {"run": [f"{run:03}" for run in range(runs)], "test": test, "outcome": outcomes, **columns}
    )


runs_of("test_refund", 3, failed_in=[1])

# %% [markdown]
# ## The gate: the screen
#
# A test passed 40 of 40 draws on main. Add a quarter of a failure and three quarters of a pass, so that no failure is
# thought impossible. If nothing has changed, the chance of a failure is its share of those counts, and each new draw is
# then added to them. This is the chance that the first draw fails.

# %%
FAILED, PASSED = 0 + 0.25, 40 + 0.75


def as_on_main(passes, failures) -> float:
    ways = prod(PASSED + i for i in range(passes)) * prod(FAILED + i for i in range(failures))
    return ways / prod(FAILED + PASSED + i for i in range(passes + failures))


fails_unharmed = as_on_main(passes=0, failures=1)
fails_unharmed

# %% [markdown]
# If the test has been harmed, it keeps a half, a quarter or none of its pass rate, with weights of 90%, 3% and 7%.


# %%
def if_harmed(passes, failures) -> float:
    usual = PASSED / (FAILED + PASSED)
    cases = [(0.90, usual / 2), (0.03, usual / 4), (0.07, 0)]
    return sum(weight * rate**passes * (1 - rate) ** failures for weight, rate in cases)


fails_harmed = if_harmed(passes=0, failures=1)
fails_harmed

# %% [markdown]
# The evidence of harm is one chance divided by the other. A test is a suspect at 50, and is cleared at 0.1. Here are
# the evidence after one failure, the failures that make a suspect, and the passes that clear it.


# %%
def harm(passes, failures) -> float:
    return if_harmed(passes, failures) / as_on_main(passes, failures)


after_a_failure = harm(passes=0, failures=1)
to_suspect, to_clear = first(lambda n: harm(0, n) >= 50), first(lambda n: n >= 3 and harm(n, 0) <= 0.1)
after_a_failure, to_suspect, to_clear

# %%
on_main = rules.Counts(passes=40, failures=0)
(
    rules.screen(on_main, rules.Counts(0, to_suspect), "full"),
    rules.screen(on_main, rules.Counts(to_clear, 0), "full"),
)

# %% [markdown]
# ## The gate: the pairs
#
# The run's first suspect may be red by chance 0.5% of the time, so its evidence must reach 200. Count the pairs in a
# row that the base must win, and then the pairs that clear a change if both sides always pass.

# %%
RISK = 0.01 / (1 * 2)
by_wins = [mean((2 * q) ** wins for q in (0.7, 0.85, 0.99)) for wins in range(30)]
wins = first(lambda n: by_wins[n] >= 1 / RISK)
enough_wins = by_wins[wins]
pairs_to_clear = first(lambda n: 1.5**n * 0.75**n >= 10)
wins, enough_wins, pairs_to_clear

# %%
pairs = rules.Pairs(RISK)
while not pairs.verdict:
    pairs.add(change=False, base=True)
pairs.verdict, pairs.base.draws

# %% [markdown]
# ## The gate: the trial
#
# A new test must pass 80% of the time. Compare that with pass rates of 60%, 40% and 8%. The result is the failures in a
# row that make it red, the evidence at that point, and the passes in a row that make it green.

# %%
by_failures = [mean(((1 - kept * 0.8) / 0.2) ** n for kept in (0.75, 0.5, 0.1)) for n in range(30)]
trial_failures = first(lambda n: by_failures[n] >= 1 / RISK)
trial_evidence, trial_passes = by_failures[trial_failures], first(lambda n: 0.75**n <= 0.1)
trial_failures, trial_evidence, trial_passes

# %%
rules.trial(0.8, rules.Counts(0, trial_failures), RISK), rules.trial(0.8, rules.Counts(trial_passes, 0), RISK)

# %% [markdown]
# ## The baseline file
#
# A baseline uses the screen's evidence, with a much higher bar. For a suite of 60 model tests, here are that bar, the
# failures in a row that reach it, and their evidence.

# %%
baseline_bar = 60 / (0.6 * 0.01)
baseline_failures = first(lambda n: harm(0, n) >= baseline_bar)
baseline_evidence = harm(0, baseline_failures)
baseline_bar, baseline_failures, baseline_evidence

# %%
baseline_rule = boundaries.rule(0, 40, false_red=1 / baseline_bar)
baseline_rule.red[0]

# %% [markdown]
# ## The flake rate
#
# A test failed its first attempt in 4 of 40 runs. Try every true rate in steps of 0.01%, and keep those at which
# neither "4 or more" nor "4 or fewer" is rarer than 2.5%.

# %%
flake_rate = 4 / 40
every_rate = [step / 10_000 for step in range(10_001)]
fitting = [rate for rate in every_rate if at_least(4, 40, rate) >= 0.025 and at_least(5, 40, rate) <= 0.975]
flake_low, flake_high = min(fitting), max(fitting)
flake_rate, flake_low, flake_high

# %%
flaky = fb.History(runs_of("test_refund", 40, failed_in=[3, 14, 22, 31]))
measured = fb.flake_rate(flaky).iloc[0]
measured.fail_rate, measured.fail_low, measured.fail_high

# %% [markdown]
# With no retries, those four failures were four red builds. The ranking adds ten green runs before it divides.

# %%
score = 100 * 4 / (40 + 10)
score, fb.rank(flaky).reds_per_100_runs[0]

# %% [markdown]
# ## Incidents
#
# A suite of 20 tests has run 100 times, and a stray 503 hits 0.5% of its results. How many tests must that error hit
# in one run, before the run counts as an incident?

# %%
incident_bar = 0.01 / 100
hits = first(lambda n: n >= 3 and at_least(n, 20, 0.005) < incident_bar)
three_hits, four_hits = at_least(3, 20, 0.005), at_least(4, 20, 0.005)
three_hits, four_hits, hits

# %% [markdown]
# Give the library such a history: ten stray errors, and one run in which several tests are hit.


# %%
def incidents_with(hit) -> int:
    failed_in = [[10 * test] * (test < 10) + [55] * (test < hit) for test in range(20)]
    rows = pd.concat(runs_of(f"test_{test}", 100, runs) for test, runs in enumerate(failed_in))
    rows["message"] = rows.outcome.map({"failed": "openai.InternalServerError: Error code: 503"})
    return len(fb.incidents(fb.History(rows)))


incidents_with(hits - 1), incidents_with(hits)

# %% [markdown]
# ## Changes and shifts
#
# A test failed 2 of 60 runs, and then 20 of 40. `fit` is the log of the chance of some results, at their own failure
# rate.


# %%
def fit(failures, runs) -> float:
    return failures * log(failures / runs) + (runs - failures) * log(1 - failures / runs)


two_rates, one_rate = fit(2, 60) + fit(20, 40), fit(22, 100)
change = 2 * (two_rates - one_rate)
two_rates, one_rate, change

# %% [markdown]
# `change_points.evidence` gives that score, and `fb.changes` tries every place at which the rate may have changed.

# %%
worsened = fb.History(runs_of("test_refund", 100, failed_in=[15, 40, *range(60, 100, 2)]))
change_points.evidence(2, 60, 20, 40), list(fb.changes(worsened).run)

# %% [markdown]
# Now 20 tests each go from 1 failure in 50 runs to 5 in 50. Score one of them, and then all of them together.

# %%
alone = 2 * (fit(1, 50) + fit(5, 50) - fit(6, 100))
together = 2 * (fit(20, 1000) + fit(100, 1000) - fit(120, 2000))
alone, together

# %% [markdown]
# The library finds no change in any one test, and one shift in the suite.

# %%
each = [runs_of(f"test_{n}", 100, [5 * n // 2, *range(50 + n % 10, 100, 10)]) for n in range(20)]
shifted = fb.History(pd.concat(each))
len(fb.changes(shifted)), list(fb.shifts(shifted).run)

# %% [markdown]
# ## Jobs
#
# Two jobs run one test. In 12 runs only one of them failed, and 11 times it was the same job. The library then gives
# the test a row for each job.

# %%
lopsided = at_least(11, 12, 0.5)
lopsided, lopsided < 0.02 / 2

# %%
jobs = [runs_of("test_refund", 100, range(4, 100, 9), job="a"), runs_of("test_refund", 100, [50], job="b")]
by_job = fb.rank(fb.History(pd.concat(jobs)), by_job="auto")
list(by_job.job)

# %% [markdown]
# ## Why a build was red
#
# A test turned 5 of 100 builds red, and has now turned the last two red as well. Here is the chance of that, and then
# the cause that the library gives each of the seven red builds.

# %%
streak = (5 / 100) ** 2
streak, streak < 0.02

# %%
lately = fb.History(runs_of("test_refund", 102, failed_in=[*range(10, 100, 20), 100, 101]))
causes = list(builds.outcomes(lately).query("red").cause)
causes

# %% [markdown]
# ## What to expect next
#
# A test failed 10% of 100 trials. This is the range for its next 30, if its rate drifts by 0.1.

# %%
angle = asin(sqrt(0.1))
reach = 1.2816 * sqrt(1 / (4 * 100) + 1 / (4 * 30) + 0.1**2)
next_low, next_high = sin(angle - reach) ** 2 - 0.5 / 30, sin(angle + reach) ** 2 + 0.5 / 30
next_low, next_high

# %%
expected = drift.next_range(fail_rate=0.1, trials=100, next_trials=30, drift=0.1)
expected

# %% [markdown]
# ## The plan
#
# A test with no retries turned 5 of 100 builds red. Two more attempts would both fail 5% of 5% of the time. Here are
# the red builds that they save in 100 runs, and then the library's step, its attempts and its saving.

# %%
reds_now = 100 * 5 / (100 + 10)
saves = reds_now * (1 - 0.05**2)
saves

# %%
step = plan.actions(fb.History(runs_of("test_refund", 100, failed_in=range(10, 100, 20)))).iloc[0]
step.step, step.n, step.saves

# %% [markdown]
# ## Release from quarantine
#
# How many clean runs in a row rule out a failure rate of 5%, at the first try and at the second?

# %%
first_try = first(lambda n: 0.95**n <= 0.05 / (1 * 2))
second_try = first(lambda n: 0.95**n <= 0.05 / (2 * 3))
first_try, second_try

# %%
streaks = clean_runs.needed_watching(fail_rate=0.05, failures=[0, 1])
streaks

# %% [markdown]
# ## Two commits
#
# The old commit failed 1 of 20 runs, and the new one 10 of 20. `ratio` says how much better two failure rates explain
# that than the one rate halfway between them.


# %%
def ratio(old, new) -> float:
    both = (old + new) / 2
    return old**1 * (1 - old) ** 19 * new**10 * (1 - new) ** 10 / (both**11 * (1 - both) ** 29)


one_guess = ratio(0.1, 0.5)
one_guess

# %% [markdown]
# Nobody knows the two rates, so average over a grid of rises, large and small. It takes 20 to call a regression.

# %%
grid = [sin((n + 0.5) * asin(1) / 20) ** 2 for n in range(20)]
rises = [(old, new) for n, old in enumerate(grid) for new in grid[n + 2 :]]
rises += [(old, old + 0.075) for old in grid if old + 0.075 < 1]
all_guesses = mean(ratio(old, new) for old, new in rises)
all_guesses

# %%
compare.evidence(base=(1, 20), head=(10, 20))[0], compare.verdict(base=(1, 20), head=(10, 20))

# %% [markdown]
# ## Two prompts or models
#
# A test passed both its trials before, and neither after. Of the ways to deal those four results to the two sides, one
# is that bad. Doubling the chance allows for a difference in either direction.

# %%
deals = comb(4, 2)
one_test, three_tests = 2 / deals, 2 / deals**3
one_test, three_tests

# %% [markdown]
# The library cannot call one such test worse, but it can call a suite of three worse.


# %%
def diff_of(tests) -> fb.Diff:
    before, after = ([runs_of(f"test_{n}", 2, failed) for n in range(tests)] for failed in ([], [0, 1]))
    return fb.diff(fb.History(pd.concat(before)), fb.History(pd.concat(after)))


diff_of(1).tests.p_value[0], diff_of(1).verdict, diff_of(3).verdict

# %% [markdown]
# How many trials of each of 50 tests show a drop of 5 points, if two trials of a test disagree 10% of the time?

# %%
draws = 7.85 * (0.1 + 0.05) / 0.05**2 + 2 / 0.05
trials = ceil(draws / 50)
trials, paired.trials_needed(tests=50, drop=0.05, flips=0.1)

# %% [markdown]
# ## Bisecting
#
# Any of three commits may have taken a test from 10% failures to 60%. It fails once on the first of them.

# %%
weights = [0.6, 0.1, 0.1]
blame = [weight / sum(weights) for weight in weights]
blame

# %% [markdown]
# The library suspects the same commit. It is less sure, because it does not know the two rates, or that anything
# changed.

# %%
searched = bisect.search(3, lambda commit: None, max_runs=1, seen=[(1, False)])
searched.candidates

# %% [markdown]
# ## A judge's errors
#
# A judge passes 70% of answers. It rejects 10% of good answers, and accepts 20% of bad ones.

# %%
really_good = (0.7 - 0.2) / (1 - 0.1 - 0.2)
really_good

# %%
corrected = judging.corrected(passed=140, judged=200, good_rejected=5, good=50, bad_accepted=10, bad=50)
corrected

# %% [markdown]
# The judge causes 80% of a test's noise, and a verdict costs as much as an answer. How many verdicts should each
# answer get?

# %%
verdicts = min(range(1, 10), key=lambda m: (1 - 0.8 + 0.8 / m) * (1 + m * 1))
verdicts, judging.best_times(judge_share=0.8, judge_cost=1)

# %% [markdown]
# ## Score thresholds
#
# There are 99 healthy scores, from 0.01 to 0.99, and 5% of healthy runs may fail.

# %%
healthy = [n / 100 for n in range(1, 100)]
place = max(1, floor(0.05 * (len(healthy) + 1)))
place, healthy[place - 1]

# %%
table = pd.DataFrame({"test": "test_is_helpful", "score": healthy})
threshold = scores.thresholds(table, by="test", false_alarm=0.05).threshold[0]
threshold

# %% [markdown]
# ## The determinism probe
#
# Of ten replies, eight were the same and two were another. How often would three draws all agree?

# %%
agreeing, sets = comb(8, 3) + comb(2, 3), comb(10, 3)
agree = agreeing / sets
agree, agreement.all_agree([8, 2], draws=3)

# %% [markdown]
# ## Timeouts
#
# A test's median answer takes 4 seconds, and the logs of its times have a standard deviation of 0.5.

# %%
timeout = ceil(4 * exp(3.09 * 0.5))
timeout

# %% [markdown]
# The library gets the same from 100 answers whose times are spread in that way.

# %%
seconds = [4 * exp(0.5 * NormalDist().inv_cdf((n + 0.625) / 100.25)) for n in range(100)]
timed = timeouts.per_test(fb.History(runs_of("test_refund", 100, [], duration_s=seconds)))
timed.suggested[0]
