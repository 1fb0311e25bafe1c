# %% [markdown]
# # How many retries
#
# What a retry buys, what it hides and what it costs: first in general, then for each test in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.advice import attempts, backtest
from flakebook.analysis import ranking, retrying
from flakebook.analysis.flake_rates import rate_of
from flakebook.analysis.trials import first_attempts
from flakebook.arithmetic import drift, retries
from flakebook.display import plots, show

# %% [markdown]
# ## One test
#
# Take a test that fails by chance now and then, and suppose that a bad prompt change makes it fail far more often.
# Change the two rates to suit a test of your own.

# %% label="example"
NOISE, REGRESSED = 0.10, 0.50
show.say(
    "With 3 attempts, a test that fails {noise:%} of the time turns {red:%} of builds red. If it starts failing "
    "{regressed:%} of the time, it still passes {hidden:%} of builds, and the first red takes {wait:#build} on average.",
    noise=NOISE,
    regressed=REGRESSED,
    red=retries.red(fail_rate=NOISE, attempts=3),
    hidden=retries.hidden(fail_rate=REGRESSED, attempts=3),
    wait=retries.builds_until_red(fail_rate=REGRESSED, attempts=3),
)

# %% [markdown]
# Each row below allows one more attempt. The second column is what you buy; the third and fourth are the price.

# %% label="trade"
trade = pd.DataFrame(
    {
        "attempts": n,
        "red": retries.red(fail_rate=NOISE, attempts=n),
        "hidden": retries.hidden(fail_rate=REGRESSED, attempts=n),
        "wait": retries.builds_until_red(fail_rate=REGRESSED, attempts=n),
        "calls": retries.calls(fail_rate=NOISE, attempts=n),
    }
    for n in (1, 2, 3, 4, 5, 8)
)
show.table(
    trade,
    {
        "Attempts": "{attempts}",
        "Healthy, yet red": "{red:%}",
        "Regressed, yet green": "{hidden:%}",
        "Builds until a red": "{wait}",
        "Calls when healthy": "{calls:.2f}",
    },
)

# %% label="curve"
fail_rates = np.linspace(0, 1, 201)
names = {1: "no retry", 2: "2", 3: "3", 5: "5", 8: "8 attempts"}
green = pd.DataFrame(
    {name: [retries.hidden(fail_rate=f, attempts=n) for f in fail_rates] for n, name in names.items()},
    index=fail_rates,
)
picture = plots.lines(
    green,
    x="How often one attempt fails",
    y="Builds that are green",
    percent="xy",
    alt="Green builds against failure rate. The more attempts, the longer the curve stays near 100%.",
    label_at={
        "no retry": (0.22, 0.55),
        "2": (0.53, 0.64),
        "3": (0.645, 0.66),
        "5": (0.745, 0.68),
        "8 attempts": (0.80, 0.92),
    },
)
show.figure(
    picture,
    "With {most} attempts, a test that fails {rate:%} of the time still passes {green:%} of builds",
    most=8,
    rate=0.8,
    green=retries.hidden(fail_rate=0.8, attempts=8),
)

# %% [markdown]
# Retries are cheap while the test is healthy. The bill comes when nothing can pass, because the SDK retries inside
# each of your attempts. The OpenAI and Anthropic SDKs both make two retries unless told otherwise.

# %% label="cost"
ATTEMPTS, SDK_TRIES, TESTS = 3, 3, 30
show.say(
    "With {attempts} attempts, a healthy test makes {healthy:.2f} calls a build and a regressed one {regressed:.2f}. "
    "In an outage the SDK's {sdk} tries make that {each} requests a test, or {suite} for a suite of {tests}.",
    attempts=ATTEMPTS,
    healthy=retries.calls(fail_rate=NOISE, attempts=ATTEMPTS),
    regressed=retries.calls(fail_rate=REGRESSED, attempts=ATTEMPTS),
    sdk=SDK_TRIES,
    each=ATTEMPTS * SDK_TRIES,
    suite=ATTEMPTS * SDK_TRIES * TESTS,
    tests=TESTS,
)

# %% [markdown]
# ## A suite's pooled rate
#
# These counts are real: how many tests passed 0, 1, 2, ... of their trials in
# [tau-bench](https://github.com/sierra-research/tau-bench) (airline tasks) and in
# [HolmesGPT's evals](https://github.com/HolmesGPT/holmesgpt) (report of 2025-09-30, tests with all five trials).
# Cubing the suite's failure rate should give the share of tests that fail three times running. Compare the two.

# %% label="pooled"
suites = {
    "tau-bench, gpt-4o": [14, 12, 10, 4, 10],
    "HolmesGPT, gpt-4.1": [15, 6, 3, 3, 8, 57],
    "HolmesGPT, Sonnet 4.5": [6, 2, 2, 1, 4, 79],
}
fail = pd.DataFrame(
    {n: {name: retries.suite_red(counts, attempts=n) for name, counts in suites.items()} for n in (1, 2, 3)}
)
three = pd.DataFrame({"pooled formula": fail[1] ** 3, "observed": fail[3]})
gap = three["observed"] / three["pooled formula"]
picture = plots.bars(
    three,
    x="Tests that fail 3 attempts of 3",
    alt="Bars for three real suites. In each, far more tests fail three times than the pooled formula says.",
)
show.figure(
    picture,
    "Real suites fail three attempts {least:.1f} to {most:.0f} times as often as their pooled rate predicts",
    least=gap.min(),
    most=gap.max(),
)

# %% label="after_failure"
suite = "HolmesGPT, Sonnet 4.5"
show.say(
    "In {suite}, {passes:%} of all trials pass, but only {retry:%} of those that follow a failure. "
    "{never:#test} of the {tests} never passed.",
    suite=suite,
    passes=1 - fail.loc[suite, 1],
    retry=1 - fail.loc[suite, 2] / fail.loc[suite, 1],
    never=suites[suite][0],
    tests=sum(suites[suite]),
)

# %% [markdown]
# ## Real failures are sticky
#
# gptme and watsonx are real nightly histories. Take each test's rate over 60 runs, and ask how often its 95% interval
# holds the rate of the next 30. Shuffling the runs takes the stickiness away, and nothing else.


# %% label="sticky_rates"
def interval_holds(first: pd.DataFrame) -> float:
    checks = []
    for now in range(60, first["order"].max(), 30):
        past = rate_of(first[first["order"].between(now - 60, now - 1)], ["test", "job"]).query("runs > 50")
        later = rate_of(first[first["order"].between(now, now + 29)], ["test", "job"]).query("runs > 25")
        both = past.merge(later, on=["test", "job"], suffixes=("", "_next"))
        checks.append(both["fail_rate_next"].between(both["fail_low"], both["fail_high"]))
    return pd.concat(checks).mean()


held, rng = {}, np.random.default_rng(0)
for name in ("gptme", "watsonx"):
    real = fb.sample(name)
    first, checked = first_attempts(real), backtest.ranges(real)
    # Each job's runs change places among themselves.
    slots = first[["job", "order"]].drop_duplicates()
    slots["moved"] = slots.groupby("job")["order"].transform(rng.permutation)
    held[name] = {
        "shuffled": interval_holds(first.merge(slots).assign(order=lambda rows: rows["moved"])),
        "interval": interval_holds(first),
        "range": checked["held"].mean(),
        "width": (checked["next_high"] - checked["next_low"]).median(),
    }
held = pd.DataFrame(held).T
show.table(
    held.reset_index(names="name"),
    {
        "History": "{name}",
        "The interval holds\nruns shuffled": "{shuffled:.0%}",
        "The interval holds\nas it happened": "{interval:.0%}",
        "The range holds\nits usual width": "{range:.0%}\n{width:.0%}",
    },
)

# %% label="held"
show.say(
    "The interval held {gptme:.0%} of the time on gptme and {watsonx:.0%} on watsonx. The range aims for {aim:%}.",
    **held["interval"],
    aim=drift.COVERAGE,
)

# %% [markdown]
# Supabase's nightly evals try a failed task once more, so there we can see whether a real retry is a fresh draw. If it
# is, it fails as often as that test's first attempts do, in that job.

# %% label="supabase"
supabase = fb.sample("supabase")
own = fb.flake_rate(supabase, by=["test", "job"])
tried = retrying.first_retries(supabase).astype({"test": str, "job": str}).merge(own)
# Leave out the failure that led to the retry, or a test that failed once would seem to fail more than it does.
tried["expected"] = (tried["failures"] - 1) / (tried["trials"] - 1)
flaky = tried[tried["fail_rate"] < 1]
show.say(
    "{failed} of {retried} retries failed. The suite's rate of {pooled:%} predicts {naive:.1f}, and each test's own "
    "rate {expected:.1f}. Leaving out a test that never passed, {flaky_failed} of {flaky} failed, "
    "against {flaky_expected:.1f} predicted.",
    failed=tried["failed_again"].sum(),
    retried=len(tried),
    pooled=own["failures"].sum() / own["trials"].sum(),
    naive=len(tried) * own["failures"].sum() / own["trials"].sum(),
    expected=tried["expected"].sum(),
    flaky=len(flaky),
    flaky_failed=flaky["failed_again"].sum(),
    flaky_expected=flaky["expected"].sum(),
)

# %% [markdown] report=30
# ## How many attempts each test needs
#
# The table gives the fewest attempts that keep each flaky test's chance of a red build under a target, allowing
# for how far this history's rates wander. The smaller print is the count for the top of that range. A dash means that
# no sensible count is enough, so the test needs a fix or a quarantine.

# %% label="needed"
TARGET, MOST = attempts.TARGET, attempts.MOST_ATTEMPTS  # or your own, such as 0.001, 3
needed = attempts.attempts_per_test(history, target=TARGET, most=MOST)
worse = (needed["status"] == "worsened") | needed["shift_run"].notna()
worsened, needed = needed[worse], needed[~worse]
if not worsened.empty:
    show.say(
        "Give no more attempts to {tests:tests}: the rate has risen, so find what changed.",
        tests=worsened["label"],
    )
if needed.empty and worsened.empty:
    show.say("No test needs a retry on this evidence. {why}", why=ranking.why_none_flake(history))
elif not needed.empty:
    show.say(
        "For a target of {target:%} red builds per test, up to {most} attempts are enough for {met} of "
        "{flaky:#flaky test}.",
        target=TARGET,
        most=MOST,
        met=needed["attempts"].notna().sum(),
        flaky=len(needed),
    )

# %% label="per_test"
if not needed.empty:
    show.table(
        needed,
        {
            "Test\nand its window": "{label:test}\n{window}",
            "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
            "Next 30 runs\n4 times in 5": "{next_low:%}–{next_high:%}",
            "Attempts\nif it goes badly": "{attempts}\n{attempts_high}",
        },
        limit=10,
    )

# %% [markdown]
# ## Are the retries independent?
#
# The arithmetic treats a retry as a fresh draw. If it is, a retry fails as often as a first attempt, and the dot's
# interval covers the diamond. A dot far to the right means that something carries the failure over: look for a
# cached reply, a fixed seed or leftover state.

# %% label="independence"
retried = retrying.independence(history).query("retried > 0")
retried = retried.sort_values(["sticky", "retried"], ascending=False).head(8)
sticky = retried[retried["sticky"]]
if retried.empty:
    show.say(
        "This history holds no retries of a flaky test, so their independence is assumed and not measured. If your "
        "runner does retry, its reports hide that: use pytest-rerunfailures 16.6.1 or later, or the retry recipe."
    )
else:
    picture = plots.intervals(
        retried["label"],
        retried[["retry_rate", "retry_low", "retry_high"]],
        against=retried["fail_rate"],
        legend=("retry, with 95% interval", "first attempt"),
        x="How often it fails",
        alt="For the most retried tests, how often a retry fails, beside how often a first attempt does.",
    )
    if sticky.empty:
        show.figure(picture, "No test's retries fail clearly more often than its first attempts")
    else:
        show.figure(picture, "Retries of {tests:tests} are not fresh draws", tests=sticky["label"])

# %% label="sticky"
for row in sticky.head(3).to_dict("records"):
    show.say(
        "{label:test} fails {fail_rate:%} of first attempts, but {retry_rate:%} of {retried:#retry/retries}.",
        **row,
    )

# %% label="outages"
again = retrying.first_retries(history).query("not branch_broke")
during, outside = (again.loc[again["in_incident"] == flag, "failed_again"] for flag in (True, False))
if len(during) and len(outside):
    show.say(
        "During provider incidents, {during:%} of {n:#retry/retries} failed too. At other times, {outside:%} did.",
        during=during.mean(),
        n=len(during),
        outside=outside.mean(),
    )
elif len(during):
    show.say(
        "Every retry fell in a provider incident, and {during:%} of them failed too.", during=during.mean()
    )
elif len(outside):
    show.say("No retry in this history fell in a provider incident.")
