# %% [markdown]
# # Passes locally, fails in CI
#
# What a few local passes prove, and whether the same tests fail more in one job, or while other jobs are running.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

from flakebook.analysis import jobs
from flakebook.arithmetic import clean_runs
from flakebook.display import plots, show

# %% [markdown]
# ## A few local passes
#
# Suppose that the test fails just as often on your machine as in CI. How likely are you to see only passes?

# %% label="example"
FAIL_RATE, PASSES = 0.10, 5
show.say(
    "A test that fails {rate:%} of the time passes {passes} runs in a row {luck:%} of the time. Those passes show "
    "only that its rate is under {bound:%}. Showing that it is under {rate:%} takes {needed} in a row.",
    rate=FAIL_RATE,
    passes=PASSES,
    luck=(1 - FAIL_RATE) ** PASSES,
    bound=clean_runs.bound(runs=PASSES),
    needed=clean_runs.needed(fail_rate=FAIL_RATE),
)

# %% label="needed"
rates = [0.5, 0.2, 0.1, 0.05, 0.01]
show.table(
    pd.DataFrame(
        {"rate": f, "luck": (1 - f) ** PASSES, "needed": clean_runs.needed(fail_rate=f)} for f in rates
    ),
    {
        "Fails in CI": "{rate:%}",
        f"{PASSES} local passes by luck": "{luck:%}",
        "Local passes needed": "{needed}",
    },
)

# %% [markdown] report=70
# ## Do the same tests fail more in one job?
#
# Each job is set against the other jobs that ran the same tests, so a job does not look bad merely for holding the
# hard ones. The gap is in percentage points. If its interval spans zero, chance could explain it.

# %% label="by_job"
compared = jobs.by_job(history)
if compared.empty:
    show.say(
        "No test has results from two named jobs, so there are no jobs to compare. If you run a matrix, name each "
        "leg's `job` in its `run.json`."
    )
elif not compared["fail_rate"].any():
    show.say("The tests that ran in several jobs have no failures that count towards a flake rate.")
else:
    show.table(
        compared.assign(**{name: 100 * compared[name] for name in ("gap", "gap_low", "gap_high")}),
        {
            "Job": "{job:code}\n{tests:#test}",
            "Flake rate": "{fail_rate:%}",
            "In other jobs": "{other_rate:%}",
            "Gap\n95% interval": "{gap:+.1f}\n{gap_low:+.1f} to {gap_high:+.1f}",
        },
    )

# %% label="doubled"
doubled = jobs.doubled(history).groupby(["job", "repeats"])["run"].nunique().nlargest(3)
for (job, original), count in doubled.items():
    show.say(
        "{job:code} repeated tests of {original:code} in {runs:#run}.", job=job, original=original, runs=count
    )

# %% [markdown]
# ## Do they fail more while other jobs run?
#
# A job counts as overlapped if other jobs were running for at least half of its time. **This is correlation.** Busy
# hours also bring more new code and a busier provider. To test it, run one commit alone and overlapped by turns.

# %% label="overlap"
overlap = jobs.by_overlap(history)
if jobs.spans(history).empty:
    show.say("Finding overlaps needs each job's start time and its tests' durations. No job here has both.")
elif overlap.empty:
    show.say(
        "No test has results both from an overlapped job and from one that ran alone, so there is no contrast."
    )
elif not overlap[["fail_rate", "other_rate"]].any(axis=None):
    show.say("The tests that ran both overlapped and alone have no failures that count towards a flake rate.")
else:
    found = overlap.to_dict("records")[0]
    show.say(
        "The same {tests:#test} failed {fail_rate:%} of first attempts when overlapped, in {runs:#run}, and "
        "{other_rate:%} when alone. The gap is {points:+.1f} points (95% interval {low:+.1f} to {high:+.1f}), "
        "which chance {could} explain.",
        **found,
        points=100 * found["gap"],
        low=100 * found["gap_low"],
        high=100 * found["gap_high"],
        could="could" if found["gap_low"] <= 0 <= found["gap_high"] else "is unlikely to",
    )

# %% label="per_test"
worst = jobs.overlap_per_test(history).head(6)
if not worst.empty:
    picture = plots.intervals(
        worst["test"],
        worst[["fail_rate", "fail_low", "fail_high"]],
        against=worst["other_rate"],
        legend=("overlapped, with 95% interval", "alone"),
        x="Flake rate",
        alt="For the tests that differ most, the flake rate in overlapped jobs beside the rate in jobs that ran alone.",
    )
    show.figure(
        picture,
        "{test:test} fails {fail_rate:%} of the time when overlapped, and {other_rate:%} when alone",
        **worst.to_dict("records")[0],
    )
    show.say("These tests were picked for their gaps, so a gap may be luck, or date from another change.")
