# %% [markdown]
# # A real nightly history
#
# The [gptme](https://github.com/gptme/gptme) project gives its agent five coding tasks every night, under several
# models, and publishes the results. This notebook reads them as their maintainer might.

# %%
import pandas as pd

import flakebook as fb
from flakebook.analysis import builds, timeline
from flakebook.analysis.flake_rates import rate_of
from flakebook.datasets import real
from flakebook.display import plots, show

history = fb.sample("gptme")
rows = history.attempts.assign(failed=lambda rows: rows["outcome"] == "failed")

# %% label="state"
outcomes = builds.outcomes(history)
show.say(
    "Of {runs} nights from {first} to {last}, {red} had a failure, and chance alone explains {chance}.",
    runs=len(outcomes),
    first=outcomes["started_at"].min(),
    last=outcomes["started_at"].max(),
    red=outcomes["red"].sum(),
    chance=(outcomes["cause"] == "chance").sum(),
)

# %% [markdown]
# ## One test, many jobs
#
# Start with the easiest task, over the nights since the last large shift.

# %% label="hello"
shifts = fb.shifts(history)
shift = shifts.query("ongoing").nlargest(1, "tests").to_dict("records")[0]
lately = rows[rows["started_at"] >= shift["started_at"]]
hello = lately.query("test == 'hello'")
show.say(
    "In the last {runs} nights, `hello` failed {rate:%} of the time.",
    runs=hello["run"].nunique(),
    rate=hello["failed"].mean(),
)

# %% label="hello_jobs"
per_job = (
    hello.groupby("job")["failed"].agg(failures="sum", runs="size").sort_values("failures", ascending=False)
)
show.table(
    per_job.rename(lambda job: job.split("/")[-1]).reset_index(),
    {"Job": "{job:code}", "`hello` failed": "{failures} of {runs}"},
)

# %% [markdown]
# No job fails about half the time. So rank each test in each job, and set aside those that no longer run.

# %% label="statuses"
ranked = fb.rank(history, by_job=True)
counts = ranked["status"].value_counts()
show.say(
    "Of {total} tests in jobs, {retired} are retired. Of the other {live}, {broken} "
    "are broken, {worsened} have got worse "
    "and {flaky} are flaky.",
    total=len(ranked),
    live=(ranked["status"] != "retired").sum(),
    **counts,
)

# %% label="heatmap"
live = ranked.query("status != 'retired'")
first, edges, period = timeline.periods(history, most=120)
cells = rate_of(first[first["job"].isin(live["job"])], ["job", "period"])
grid = cells.pivot(index="job", columns="period", values="fail_rate")
picture = plots.heatmap(
    grid.rename(lambda job: job.split("/")[-1].removeprefix("claude-").replace("-instruct", "")),
    edges,
    incidents=[],
    model_changes=[],
    alt="A heatmap with a row per job. Failures come in solid blocks, and the five Claude rows end in the same one.",
)
show.figure(picture, "Failures come in blocks: each live job's failure rate per {period}", period=period)

# %% [markdown]
# ## When many tests changed together

# %% label="rises"
rises = shifts.query("after > before").nlargest(4, "tests").sort_values("order")
show.table(
    rises.assign(n=rises["jobs"].map(len), now=rises["ongoing"].map({True: "goes on", False: "over"})),
    {
        "From": "{started_at}",
        "Tests": "{tests}\nin {n:#job}",
        "Failed before": "{before:%}",
        "After": "{after:%}",
        "Now": "{now}",
    },
)

# %% [markdown]
# The reports hold no messages, but the source counts tokens for the last weeks.

# %% label="cause"
source = real.table("gptme").query("job in @shift['jobs']")
after = pd.to_datetime(source["started_at"]) >= shift["started_at"]
show.say(
    "On {started_at}, {tests} tests in {n} jobs stopped passing, and have failed {failed} attempts of {attempts} since. "
    "The {counted} attempts "
    "with a count used {tokens} tokens.",
    **shift,
    n=len(shift["jobs"]),
    failed=(source.loc[after, "outcome"] == "failed").sum(),
    attempts=after.sum(),
    counted=source.loc[after, "tokens_in"].count(),
    tokens=source.loc[after, ["tokens_in", "tokens_out"]].sum().sum(),
)

# %% [markdown]
# ## What is left
#
# Take away the jobs of that shift, and list what else has broken or got worse.

# %% label="rest"
rest = live[~live["job"].isin(shift["jobs"])]
worse = rest.query("status in ['broken', 'worsened']")
show.table(
    worse.assign(job=worse["job"].str.split("/").str[-1]),
    {
        "Test and job": "{test:test}\n{job}",
        "Status": "{status}",
        "Failed": "{failures} of {trials}\n{window}",
    },
)

# %% [markdown]
# Which tests could guard a build tonight? To be fair, choose them without the last 30 nights, and then try them there.

# %% label="guards"
NIGHTS = 30
recent = rows["run"].isin(outcomes["run"].tail(NIGHTS))
earlier = fb.rank(fb.History(rows[~recent]), by_job=True)
solid = earlier.query("status in ['stable', 'healed', 'flaky'] and fail_high < 0.05")[["test", "job"]]
red_nights = rows[recent].merge(solid).groupby("run")["failed"].any()
show.say(
    "{solid} tests had been shown to fail under 5% of the time. Alone, they would have "
    "turned {red} of the last {nights} "
    "nights red, starting on {first}.",
    solid=len(solid),
    red=red_nights.sum(),
    nights=NIGHTS,
    first=outcomes.set_index("run").loc[red_nights.idxmax(), "started_at"],
)
