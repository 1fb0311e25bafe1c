# %% [markdown]
# # A dashboard
#
# This notebook finds which tests are flaky, whether they are getting worse, and how much the retries hide.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import flakebook as fb
from flakebook import queries
from flakebook.analysis import builds, timeline
from flakebook.analysis.flake_rates import rate_of
from flakebook.display import figures, gaps, show

show.briefly()

# %% [markdown] tags=["yours"]
# ## The table

# %%
gaps.check(history, "runs", "failures", "retries")

# %% [markdown]
# Everything below comes from one table, with a row per attempt. Here is the last result that a retry turned green, in
# the test that `EXAMPLE` names. Put one of your own there. `run` names the build, `attempt` counts the tries,
# `outcome` is the result of that try, and `verdict` is the test's final result.

# %%
EXAMPLE = "test_refund_is_billing"
own = history.attempts[history.attempts.test.str.contains(EXAMPLE, regex=False)]
retried = own.query("attempt > 1 and outcome == 'passed'").sort_values("started_at").tail(1)
rows = own.merge(retried[["run", "job", "test", "trial"]])
rows[["run", "attempt", "outcome", "verdict"]]

# %% [markdown]
# ## How often does each test fail?
#
# A retry runs only after a failure, so count first attempts alone. This is the share of them that failed.

# %%
first = history.attempts.query("attempt == 1 and outcome in ['passed', 'failed', 'error']")
plain_rate = (first.outcome != "passed").groupby(first.test).mean()
plain_rate.nlargest(5)

# %% [markdown]
# That counts outages against the test. `fb.flake_rate` leaves them out, and gives each test's `fail_rate` over its
# `runs`. The true rate probably lies between `fail_low` and `fail_high`, which are the ends of a 95% interval. Sort by
# `fail_low`, so that a new test with one unlucky run cannot lead the list.

# %%
rates = fb.flake_rate(history).set_index("test")
failing = rates.query("failures > 0").sort_values("fail_low", ascending=False)
failing[["runs", "fail_rate", "fail_low", "fail_high"]].head(6)

# %% [markdown]
# These failures were left out, because they came in a provider incident or on a branch that simply broke the test.

# %%
left_out = rates[["incident_failures", "branch_failures"]].sum()
left_out

# %% [markdown]
# The package's SQL approximates that rate. Here is the largest gap between the two for each of those three columns, in
# percentage points, among tests with enough runs. A large gap usually means that the query does not recognise your
# provider's errors.

# %%
ENOUGH, COLUMNS = 100, ["fail_rate", "fail_low", "fail_high"]
in_sql = history.sql(queries.text("flake_rate")).set_index("test")
apart = 100 * (in_sql[COLUMNS] - rates.query("runs >= @ENOUGH")[COLUMNS]).abs().max()
apart

# %% [markdown]
# ## When did it start?
#
# Split the history into numbered periods, which are days unless it is long. Each cell below is one test's flake rate in
# one period.

# %%
by_day, days, _ = timeline.periods(history, most=120)
worst = timeline.worst_tests(by_day, most=14)
cells = rate_of(by_day[by_day.test.isin(worst)], ["test", "period"])
grid = cells.pivot(index="test", columns="period", values="fail_rate").loc[worst]
grid.iloc[:5, -5:]

# %%
new_models = timeline.model_changes(history, by_day).period
heatmap = figures.rates_by_period(
    grid, days, incidents=by_day.period[by_day.in_incident], model_changes=new_models
)
heatmap

# %% [markdown]
# ## Is it getting worse?
#
# Take all the tests together. The band is each period's 95% interval, so believe a rise only if its band lies above the
# earlier ones.

# %%
by_week, weeks, week = timeline.periods(history, most=30)
weekly = rate_of(by_week, "period").set_index("period").query("trials > 0")
highest, latest = weekly.fail_rate.max(), weekly.fail_rate.tail(1).mean()
trend = figures.suite_trend(weekly, weeks)
trend

# %% [markdown]
# ## How many passes needed a retry?
#
# Count each test's passes that came on a retry.

# %%
passes = history.attempts.query("outcome == 'passed'")
on_a_retry = (passes.attempt > 1).groupby(passes.test).sum()
on_a_retry.nlargest(5)

# %% [markdown]
# In the package's query, `passes` counts all of a test's passes, and `bought` counts those that needed a retry.
# `attempts_per_pass` is 1 for a test that always passes first time.

# %%
bought = history.sql(queries.text("bought_greens")).set_index("test")
bought[["passes", "bought", "attempts_per_pass"]].head(6)

# %% [markdown]
# Here are those figures for the example test. `trials` counts its first attempts, and `failures` those that failed.

# %%
example = rates.join(bought).reindex(own.test.head(1)).sum()
example[["failures", "trials", "fail_rate", "passes", "bought"]]

# %% [markdown]
# And this is the share of green builds in which some test needed a retry.

# %%
greens = builds.bought(history).mean()
greens
