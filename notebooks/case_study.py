# %% [markdown]
# # Case study: the retry guard that hid a defect
#
# The figures are from the last, corrected table in [AD4M issue 1052](https://github.com/coasys/ad4m/issues/1052).
# Three tests called a local model, each inside its own loop of up to 8 attempts.

# %%
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.arithmetic import budget, clean_runs, compare, rates, retries
from flakebook.display import plots, show

# %% [markdown]
# ## The record
#
# Each cell is the attempt that passed. A dash means that none did.

# %% label="record"
LIMIT, TESTS = 8, ["harness", "relation-hint", "tool-events"]
jobs = pd.DataFrame(
    [
        ("29872", "ddb36635", 1, 3, 1),
        ("29888", "d3e50381", 1, 3, 1),
        ("29836", "eb83ae789", 1, 6, 1),
        ("29894", "550801a0", 5, 1, 1),
        ("29895", "550801a0", None, 2, 1),
    ],
    columns=["job", "commit", *TESTS],
)
show.table(jobs, {"Job": "{job}\n{commit:code}"} | {test: f"{{{test}}}" for test in TESTS})

# %% [markdown]
# Rebuild a log for each job from that table, and load the logs. **These lines are reconstructed**, in the form that the
# thread describes. They are not the project's own logs.

# %% label="log"
logs = {}
for job in jobs.to_dict("records"):
    logs[f"{job['commit']}/{job['job']}.log"] = "\n".join(
        f"[{test}] attempt {n}/{LIMIT} {'passed' if n == job[test] else 'failed'}"
        for test in TESTS
        for n in range(1, int(np.nan_to_num(job[test], nan=LIMIT)) + 1)
    )
with tempfile.TemporaryDirectory() as folder:
    for name, text in logs.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(text)
    history = fb.load(folder, pattern="{commit}/{run}.log", quiet=True)
show.code("# Reconstructed from the table: job 29872\n" + logs["ddb36635/29872.log"])

# %% [markdown]
# ## Rates per attempt
#
# Five first attempts are too few, so count every attempt. A series that never passed adds its failures and no pass.

# %% label="rates"
counts = history.sql(
    "select test, count(*) as attempts, count_if(outcome = 'failed')::int as failures from attempts group by test"
)
counts = counts.set_index("test").sort_index()
counts["rate"] = counts["failures"] / counts["attempts"]
counts["low"], counts["high"] = rates.interval(failures=counts["failures"], trials=counts["attempts"])
harness, hint, events = counts.to_dict("records")
picture = plots.intervals(
    [f"{test} ({row.failures:.0f} of {row.attempts:.0f})" for test, row in counts.iterrows()],
    counts[["rate", "low", "high"]],
    x="Attempts that failed, with 95% interval",
    alt="Two of the three tests failed most attempts. The third never failed, but its interval is wide.",
)
show.figure(
    picture,
    "Two tests failed {harness:%} and {hint:%} of their attempts, while {green} of {jobs} jobs were green",
    harness=harness["rate"],
    hint=hint["rate"],
    green=jobs[TESTS].notna().all(axis=1).sum(),
    jobs=len(jobs),
)

# %% label="naive"
show.say(
    "Dropping the series that never passed would give the harness {dropped:%}. Tool-events may still fail up to "
    "{events:%} of the time. Of {total} attempts in all, {failed} failed.",
    dropped=1 - jobs["harness"].count() / jobs["harness"].sum(),
    events=events["high"],
    total=counts["attempts"].sum(),
    failed=counts["failures"].sum(),
)

# %% [markdown]
# ## Opposite verdicts on one commit
#
# With one failure rate, how likely is each way for the loop to end?

# %% label="endings"
F = 0.8
endings = {f"passes at {n}": F ** (n - 1) * (1 - F) for n in range(1, LIMIT + 1)}
endings[f"fails all {LIMIT}"] = retries.red(fail_rate=F, attempts=LIMIT)
picture = plots.bars(
    pd.Series(endings).to_frame(),
    x="Jobs that end this way",
    alt="The chance of passing at each attempt falls slowly, and failing all eight is one of the likeliest endings.",
)
show.figure(
    picture,
    "At a failure rate of {f:%}, failing all eight ({none:%}) is likelier than passing at the fifth ({fifth:%})",
    f=F,
    none=endings[f"fails all {LIMIT}"],
    fifth=endings["passes at 5"],
)

# %% label="doubled"
reds = [retries.red(fail_rate=rate, attempts=LIMIT) for rate in counts["rate"]]
show.say(
    "At the measured rates, one job is red {once:%} of the time. Two jobs make that {twice:%}, and take {calls:.1f} "
    "attempts where one takes {single:.1f}.",
    once=budget.red(fail_rates=reds),
    twice=budget.red(fail_rates=reds, jobs=2),
    single=(single := sum(retries.calls(fail_rate=rate, attempts=LIMIT) for rate in counts["rate"])),
    calls=2 * single,
)

# %% [markdown]
# ## Blaming a comment
#
# Compare the harness on the last commit, which changed only a comment, with the three commits before it.

# %% label="blame"
sides = """select count_if(outcome = 'failed')::int, count(*) from attempts
           where test = 'harness' and attempt <= ? group by commit = '550801a0' order by commit = '550801a0'"""
before, after = map(tuple, history.sql(sides, [LIMIT]).to_numpy().tolist())
first_before, first_after = map(tuple, history.sql(sides, [1]).to_numpy().tolist())
show.say(
    "{a} of {b} attempts failed before, and {c} of {d} after: p = {p:.3f}. At a steady {f:%}, three first-time passes "
    "have a chance of {three:%}. Counted by first attempts, one per job, p = {by_job:.1f}.",
    a=before[0],
    b=before[1],
    c=after[0],
    d=after[1],
    p=compare.fisher(before=before, after=after),
    f=F,
    three=(1 - F) ** 3,
    by_job=compare.fisher(before=first_before, after=first_after),
)

# %% label="limits"
ranked = fb.rank(history)
show.say(
    "`fb.rank` says {statuses:code} for all {tests} tests. Showing a rate under {rate:%} after a fix takes {clean} "
    "clean first attempts.",
    statuses=", ".join(ranked["status"].unique()),
    tests=len(ranked),
    rate=0.05,
    clean=clean_runs.needed(fail_rate=0.05),
)
