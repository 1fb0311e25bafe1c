# %% [markdown]
# # Did the fix work?
#
# What clean runs prove, why green builds prove less, and a test's failures before and after a fix.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.analysis import fixes
from flakebook.arithmetic import clean_runs, retries
from flakebook.display import plots, show

# %% [markdown]
# ## Suppose the fix did nothing
#
# The test still fails as often as before. How likely is a clean streak anyway?

# %% label="luck"
RATE, ATTEMPTS, RULE_OUT = 0.10, 3, 0.05
red = retries.red(fail_rate=RATE, attempts=ATTEMPTS)
show.say(
    "A test that still fails {rate:%} of the time passes 10 first attempts in a row {ten:%} of the time, and 50 in a "
    "row {fifty:%}. Behind {attempts} attempts, it gives 50 green builds in a row {badges:%} of the time.",
    rate=RATE,
    ten=(1 - RATE) ** 10,
    fifty=(1 - RATE) ** 50,
    attempts=ATTEMPTS,
    badges=(1 - red) ** 50,
)

# %% label="curve"
streak = np.arange(101)
luck = pd.DataFrame({"green builds": (1 - red) ** streak, "clean first attempts": (1 - RATE) ** streak})
picture = plots.lines(
    luck,
    x="Runs in a row",
    y="Chance, with no fix at all",
    alt="With no fix, a streak of green builds stays likely, while a streak of clean first attempts soon is not.",
    label_at={"green builds": (55, 0.85), "clean first attempts": (20, 0.22)},
)
show.figure(
    picture,
    "Behind retries, {n} green builds happen {chance:%} of the time with no fix",
    n=100,
    chance=luck.iloc[-1, 0],
)

# %% [markdown]
# ## How many runs
#
# To rule a rate out, fix the number of runs beforehand, or watch CI for a somewhat longer streak.

# %% label="bounds"
show.say(
    "10 clean runs leave a rate of up to {ten:%} plausible, and 50 leave {fifty:%}. To show that it is under "
    "{rate:%} takes {planned}.",
    ten=clean_runs.bound(runs=10),
    fifty=clean_runs.bound(runs=50),
    rate=RULE_OUT,
    planned=clean_runs.needed(fail_rate=RULE_OUT),
)

# %% label="needed"
needed = pd.DataFrame(
    {
        "rate": rate,
        "planned": clean_runs.needed(fail_rate=rate),
        "watching": clean_runs.needed_watching(fail_rate=rate, failures=0),
    }
    for rate in (0.30, 0.10, 0.05, 0.01)
)
show.table(
    needed,
    {
        "To show it is under": "{rate:%}",
        "Clean runs\nplanned ahead": "{planned}",
        "Clean runs\nwatching CI": "{watching}",
    },
)

# %% [markdown]
# ## A fix that half worked
#
# In the simulated sample, one test fails in two ways, and a commit mends one of them.

# %% label="half"
from flakebook.datasets.samples import truth

TEST, FIX = "tests.test_tools::test_opens_return", truth()["changes"]["fix_tool_parser"]["commit"]
half = fixes.before_and_after(fb.sample(), TEST, FIX, fail_rate=RULE_OUT)
show.table(
    half,
    {
        "Signature": "{signature:code}",
        "Before": "{rate_before:%}\nin {failed_before} of {runs_before} runs",
        "After": "{rate_after:%}\nin {failed_after} of {runs_after} runs",
        "Verdict": "{verdict}",
    },
)

# %% label="call"
show.code(
    "import flakebook as fb\nfrom flakebook.analysis import fixes\n\n"
    f'fixes.before_and_after(\n    fb.load("reports/"),\n    test="{TEST}",\n'
    f'    fix="{FIX[:8]}",  # a commit or a run\n)',
    "python",
)

# %% [markdown] report=65
# ## Did the fixes work?
#
# For each test whose failure rate fell, these are its first attempts on main, by signature. "Fixed" means that
# the failures fell, and that a clean streak rules out a rate of 5%. These dividing lines were picked from the same
# runs, which flatters the fall; to be strict, name the fix's commit in the notebook.

# %% label="fell"
fell = (
    fb.changes(history)
    .drop_duplicates("label", keep="last")
    .query("after < before and kind == 'usual'")
    .iloc[::-1]
)
if fell.empty:
    show.say(
        "No test's failure rate has clearly fallen. After a fix, it takes some dozens of runs on main to show."
    )
for row in fell.head(3).to_dict("records"):
    found = fixes.before_and_after(
        history, row["test"], row["run"], job=row["job"], since=row["previous_run"]
    )
    show.say("{label:test}, before run {run:code} and since:", **row)
    show.table(
        found,
        {
            "Signature": "{signature:code}",
            "Before": "{rate_before:%}",
            "After": "{rate_after:%}\n{low:%}–{high:%}",
            "Verdict": "{verdict}",
        },
        limit=4,
    )
