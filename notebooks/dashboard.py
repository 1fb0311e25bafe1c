# %% [markdown]
# # A dashboard
#
# Which tests flake, whether it is getting worse, and how much the retries hide: three questions for one table.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import flakebook as fb
from flakebook import queries
from flakebook.analysis import builds, timeline
from flakebook.analysis.flake_rates import rate_of
from flakebook.display import plots, show

# %% [markdown]
# ## The table
#
# Everything below comes from one table, with a row per attempt. Here is the latest trial that a retry turned green,
# for the test whose name contains the text in the first line. Put one of your own there.

# %% label="rows"
EXAMPLE = "test_refund_is_billing"
rows = history.sql(
    """
    SELECT * FROM attempts SEMI JOIN (
      SELECT run, job, test, trial FROM attempts
      WHERE contains(test, ?) AND attempt > 1 AND outcome = 'passed'
      ORDER BY started_at DESC, run, job, test, trial LIMIT 1
    ) USING (run, job, test, trial) ORDER BY attempt
    """,
    [EXAMPLE],
)
if rows.empty:
    show.say("No test with {name:code} in its name has passed on a retry.", name=EXAMPLE)
else:
    show.table(rows, {name: "{" + name + "}" for name in ("run", "attempt", "outcome", "verdict")})

# %% label="example"
example = fb.flake_rate(history).merge(history.sql(queries.text("bought_greens")), on="test")
for row in example[example["test"].str.contains(EXAMPLE, regex=False)].head(1).to_dict("records"):
    show.say(
        "{test:test} failed {failures} of {trials} first attempts: {fail_rate:%}, or somewhere from {fail_low:%} to "
        "{fail_high:%}. Retries bought {bought} of its {passes} passes, at {attempts_per_pass} attempts a pass.",
        **row,
    )

# %% [markdown]
# ## The flake rate in SQL
#
# The query approximates flakebook's own flake rate. Before you build on it, see how close it comes on this history.
# A large gap usually means that the query's pattern misses your provider's errors.

# %% label="agreement"
ENOUGH = 100
in_sql, in_python = history.sql(queries.text("flake_rate")), fb.flake_rate(history)
columns = ["fail_rate", "fail_low", "fail_high"]
gaps = 100 * (in_sql.set_index("test")[columns] - in_python.set_index("test")[columns]).abs()
gaps = gaps.loc[in_python.loc[in_python["runs"] >= ENOUGH, "test"]]
if gaps.empty:
    show.say("No test has the {enough} runs needed for a fair comparison.", enough=ENOUGH)
else:
    show.say(
        "Over {tests:#test} with at least {enough} runs, the two rates differ by at most {rate:.2g} percentage "
        "points, and the ends of their intervals by at most {ends:.2g}.",
        tests=len(gaps),
        enough=ENOUGH,
        rate=gaps["fail_rate"].max(),
        ends=gaps[["fail_low", "fail_high"]].max().max(),
    )

# %% [markdown] report=10
# ## Which tests fail, and when
#
# The flake rate is how often a test's first attempt fails, here over the whole history. A test that has since broken
# or healed shows an average of its two lives, so read the table together with the heatmap.

# %% label="left_out"
rates = fb.flake_rate(history)
differing = fb.rank(history).query("jobs_differ")["test"]
failing = rates[rates["failures"] > 0].sort_values(["fail_low", "test"], ascending=[False, True])
if rates.empty:
    show.say(
        "No first attempt passed or failed, so there is no rate to show. Collect runs in which the tests ran."
    )
else:
    show.say(
        "First attempts failed in {failing} of {tests:#test}. That leaves out {incident:#failure} in provider "
        "incidents, and {branch} on branches that broke a test.",
        failing=len(failing),
        tests=len(rates),
        incident=rates["incident_failures"].sum(),
        branch=rates["branch_failures"].sum(),
    )
if len(differing):
    show.say(
        "This pools the jobs of {tests:tests}, which differ too much for one rate to describe them.",
        tests=differing,
    )

# %% label="rates"
if not failing.empty:
    show.table(
        failing.assign(left_out=failing["incident_failures"] + failing["branch_failures"]),
        {
            "Test": "{test:test}",
            "Flake rate, all runs\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
            "Runs": "{runs}",
            "Failures left out": "{left_out}",
        },
        limit=6,
    )

# %% label="heatmap"
first, edges, period = timeline.periods(history, most=120)
worst = timeline.worst_tests(first, most=14)
changes = timeline.model_changes(history, first)
if len(worst) and len(edges) > 2:
    cells = rate_of(first[first["test"].isin(worst)], ["test", "period"])
    picture = plots.heatmap(
        cells.pivot(index="test", columns="period", values="fail_rate").loc[worst],
        edges,
        incidents=first.loc[first["in_incident"], "period"].unique(),
        model_changes=changes["period"].unique(),
        alt="A heatmap with a row per test, in which stronger colour marks the times when more first attempts failed.",
    )
    show.figure(picture, "When the flakiest tests failed: the flake rate per {period}", period=period)

# %% label="changes"
for row in changes.tail(3).to_dict("records"):
    show.say("Main began to use {model:code} in run {run:code}.", **row)

# %% [markdown]
# ## The trend
#
# All tests are pooled here, so adding steady tests lowers the line without mending anything, and a job that repeats
# the flaky ones raises it. Trust a step only if its band clears the steps before it.

# %% label="trend"
first, edges, period = timeline.periods(history, most=30)
trend = rate_of(first, "period").set_index("period").query("trials > 0")
if len(trend) < 2:
    show.say("A trend needs results from at least two runs. Keep collecting.")
elif failing.empty:
    show.say("The flake rate was zero throughout.")
else:
    picture = plots.trend(
        trend[["fail_rate", "fail_low", "fail_high"]],
        edges,
        y="Flake rate, with 95% interval",
        alt="The whole suite's flake rate over time, as steps inside a band that shows the interval.",
    )
    show.figure(
        picture,
        "The suite's flake rate per {period}: {peak:%} at its highest, and {end:%} most recently",
        peak=trend["fail_rate"].max(),
        end=trend["fail_rate"].iloc[-1],
        period=period,
    )

# %% [markdown]
# ## Greens bought by retries
#
# A pass on a retry looks like any other in the summary line. These counts include incidents, since those attempts
# were made too. A test that always passes first time takes one attempt per pass.

# %% label="greens"
bought = history.sql(queries.text("bought_greens"))
green = builds.bought(history)
if bought.empty:
    show.say(
        "This history holds no retries. If your runner does retry, its reports hide that: use "
        "pytest-rerunfailures 16.6.1 or later, or the retry recipe."
    )
elif green.empty:
    show.say("No run was green, even with retries.")
else:
    show.say(
        "Of {green:#green run}, {retried} needed a retry: {share:%}.",
        green=len(green),
        retried=green.sum(),
        share=green.mean(),
    )

# %% label="bought"
if not bought.empty:
    show.table(
        bought,
        {
            "Test": "{test:test}",
            "Passes": "{passes}",
            "On a retry": "{bought}\n{bought_share:%}",
            "Attempts per pass": "{attempts_per_pass:.2f}",
        },
        limit=6,
    )
