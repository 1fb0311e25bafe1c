# %% [markdown]
# # What to fix first
#
# Why the usual scores pick the wrong test, how often `fb.rank` gets a status right, and the ranking of a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

from flakebook.analysis import ranking
from flakebook.datasets import planted
from flakebook.display import plots, show

# %% [markdown]
# ## Small counts
#
# A raw failure rate puts a test that failed once in two runs far above one that failed forty times in two hundred.
# Build exactly that history, and rank it.

# %% label="small"
outcomes = {"test_new": ["failed", "passed"], "test_old": (["failed"] + ["passed"] * 4) * 40}
rows = [
    {"run": 200 - len(results) + n, "test": test, "outcome": outcome}
    for test, results in outcomes.items()
    for n, outcome in enumerate(results)
]
show.table(
    fb.rank(fb.History(pd.DataFrame(rows).sort_values("run"))),
    {
        "Test": "{test:test}",
        "Failed": "{failures} of {trials}",
        "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
        "Reds\nper 100 runs": "{reds_per_100_runs:.1f}",
    },
)

# %% [markdown]
# ## How often the status is right
#
# `planted` simulates histories in which every test's story is known. These seeds played no part in tuning `rank`.

# %% label="accuracy"
SEEDS = range(2000, 2010)
marks = pd.concat(planted.accuracy(runs, SEEDS).assign(runs=runs) for runs in (30, 100, 500))
marks["share"] = marks["right"] / marks["total"]
ours = marks[marks["method"] == "flakebook"]
by_runs = ours.pivot_table("share", "class", "runs", sort=False).add_prefix("at_").reset_index()
show.table(
    by_runs,
    {"Planted": "{class}", "30 runs": "{at_30:%}", "100 runs": "{at_100:%}", "500 runs": "{at_500:%}"},
)

# %% label="coverage"
coverage = ours.groupby("runs")["coverage"].mean()
show.say(
    "With {each} tests of each kind, the 95% interval held the true rate for {long:%} of tests at 500 runs, "
    "{medium:%} at 100 and {short:%} at 30. For steady flakes alone, it held for {steady:%}.",
    steady=ours.loc[ours["class"] == "steady flake", "coverage"].mean(),
    each=ours["total"].min(),
    long=coverage[500],
    medium=coverage[100],
    short=coverage[30],
)

# %% [markdown]
# The two usual methods get the same histories, at 500 runs.

# %% label="rivals"
rivals = marks[marks["runs"] == 500].pivot_table("share", "class", "method", sort=False)
picture = plots.bars(
    rivals,
    x="Tests judged rightly, in 500 runs",
    alt="For six kinds of planted test, the share that flakebook, the raw rate and the flip rate judge rightly.",
)
show.figure(
    picture,
    "On simulated histories, the raw rate calls {healed:%} of healed tests flaky or broken",
    healed=1 - rivals.loc["healed", "raw rate"],
)

# %% [markdown]
# ## The plain count
#
# The runs that each test turned red, with nothing left out.

# %% label="query"
QUERY = """\
select test,
       100 * count(distinct case when blocking
                 and verdict in ('failed', 'error')
                 then run end)
           / count(distinct run) as reds_per_100_runs
from attempts
group by test
order by reds_per_100_runs desc, test"""
show.code(QUERY, "sql")

# %%
show.table(history.sql(QUERY), {"Test": "{test:test}", "Reds": "{reds_per_100_runs:.1f}"}, limit=5)

# %% [markdown] report=5
# ## What to fix first
#
# Tests are ordered by the red builds that they cause. Waste is the failed attempts and their time, which retries keep
# out of sight. All three are per 100 runs, counted since the test last changed, with ten imagined green runs added so
# that a short record cannot top the list.

# %% label="ranked"
ranked = fb.rank(history, by_job="auto")
trouble = ranked.query("failures > 0 and status != 'retired'")
if trouble.empty:
    show.say("No test has a failure to rank. {why}", why=ranking.why_none_flake(history))
else:
    show.table(
        trouble.assign(status=trouble["status"].str.replace("_", " ")),
        {
            "Test\nand its window": "{label:test}\n{window}",
            "Flake rate\nand status": "{fail_rate:%}\n{status}",
            "Reds": "{reds_per_100_runs:.1f}",
            "Wasted attempts": "{wasted_attempts_per_100_runs:.0f}",
            "Wasted minutes": "{wasted_minutes_per_100_runs:.1f}",
        },
        limit=10,
    )

# %% label="left_out"
show.say(
    "In the runs that they cover, these figures leave out {incidents:#failure} in incidents, and {branches} "
    "on branches that simply broke a test.",
    incidents=ranked["incident_failures"].sum(),
    branches=ranked["branch_failures"].sum(),
)

# %% [markdown]
# ### Tests that changed
#
# These are all the changes, latest first. The date and commit are those of the first run after each. The true
# cause may be days away.

# %% label="changes"
changed = fb.changes(history).iloc[::-1]
if changed.empty:
    show.say("No test's failure rate changed by more than chance explains.")
else:
    when = "{started_at}" if changed["started_at"].notna().all() else "run {run}"
    show.table(
        changed,
        {
            "Test": "{label:test}",
            "From": when + "\n{commit:commit}",
            "Failed before": "{before:%}",
            "After\nto its next change": "{after:%}\n{runs:#run} on main",
        },
    )

# %% [markdown]
# ### Many tests at once
#
# A small rise in every test can be plain in the sum, though no one test shows it.

# %% label="shifts"
shifts = fb.shifts(history).iloc[::-1]
if shifts.empty:
    show.say("There is no moment at which many tests changed together.")
else:
    when = "{started_at}" if shifts["started_at"].notna().all() else "run {run}"
    show.table(
        shifts,
        {
            "From": when,
            "Tests": "{tests}",
            "Failed before": "{before:%}",
            "After": "{after:%}",
            "New model": "{new_model:code}",
        },
    )
