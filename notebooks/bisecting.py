# %% [markdown]
# # Bisecting a prompt change
#
# How often `git bisect` blames the wrong commit when a test fails by chance, what it costs to do better, and which
# commits to search for each test that got worse in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

import flakebook as fb
from flakebook.analysis import suspects
from flakebook.arithmetic import bisect, rates, voting
from flakebook.display import plots, show, snippets

# %% [markdown]
# ## Halving
#
# `git bisect` is right only if every step is. Here each step calls a commit bad if it fails k runs of n, and stops
# once that is settled. The results are exact, averaged over every place that the culprit could be.

# %% label="example"
COMMITS, BEFORE, AFTER = 64, 0.10, 0.60
STEPS = round(np.log2(COMMITS))


def halving(k: int, n: int) -> dict[str, float]:
    good, bad = (voting.pass_chance(k=n - k + 1, n=n, pass_rate=1 - f) for f in (BEFORE, AFTER))
    calls = np.mean([voting.expected_calls(k=n - k + 1, n=n, pass_rate=1 - f) for f in (BEFORE, AFTER)])
    step = (good + 1 - bad) / 2
    return {"k": k, "n": n, "step": step, "right": step**STEPS, "runs": STEPS * calls}


show.say(
    "One of {commits} commits took a test from {before:%} failures to {after:%}. With one run a step, each of the "
    "{steps} steps is right {step:%} of the time, and all of them {right:%}. A bad commit passes {passes:%} of runs.",
    commits=COMMITS,
    before=BEFORE,
    after=AFTER,
    steps=STEPS,
    passes=1 - AFTER,
    **halving(1, 1),
)

# %% label="probes"
best = [
    max((halving(k, n) for k in range(1, n + 1)), key=lambda row: row["right"]) for n in (1, 3, 6, 12, 18)
]
show.table(
    pd.DataFrame(best),
    {
        "Bad if it fails": "{k} of {n}",
        "One step right": "{step:%}",
        "Culprit found": "{right:%}",
        "Runs in all": "{runs:.0f}",
    },
)

# %% label="probe"
show.say(
    "A probe of {k} failures in {n} runs is right {right:%} of the time, in {runs:.0f} runs.", **best[-1]
)

# %% [markdown]
# ## A search that can change its mind
#
# Here is one simulated search. After every run, it reweighs every commit.

# %% label="one"
draws = np.random.default_rng(2026)


def simulate(
    culprit: int, before: float, after: float, **counts: bisect.Counts
) -> tuple[bisect.Result, list]:
    seen = []

    def probe(commit: int) -> bool:
        seen.append((commit, draws.random() >= (after if commit >= culprit else before)))
        return seen[-1][1]

    return bisect.search(COMMITS, probe, **counts), seen


CULPRIT = 41
found, seen = simulate(CULPRIT, BEFORE, AFTER)
tried = pd.DataFrame(seen, columns=["commit", "passed"], index=range(1, found.runs + 1))
picture, axes = plots.canvas(
    x="Run",
    y="Commit tested",
    alt="The commit tested in each run of one simulated search. The runs roam at first, then gather at the culprit.",
)
axes.axhline(CULPRIT - 0.5, color=plots.GREY, linewidth=1)
for passed, marker, colour, name in ((True, "o", plots.BLUE, "passed"), (False, "x", plots.ORANGE, "failed")):
    axes.plot(tried.loc[tried["passed"] == passed, "commit"], marker, color=colour, markersize=4, label=name)
axes.plot([], color=plots.GREY, linewidth=1, label="where the rate rose")
picture.legend(loc="outside upper right", ncols=3, frameon=False, columnspacing=1)
show.figure(
    picture,
    "One simulated search spends {near} of its {runs} runs on the culprit and its parent",
    near=tried["commit"].isin([CULPRIT - 1, CULPRIT]).sum(),
    runs=found.runs,
)

# %% [markdown]
# Now many searches, with the culprit in every place. "Given counts" adds 200 simulated runs from before the change and
# 50 from after it, as a history would.


# %% label="searches"
def searches(name: str, number: int, before: float, after: float, counts: bool = False) -> dict:
    ends = []
    for culprit in np.linspace(1, COMMITS + 1, number, endpoint=False).astype(int):
        known = {"good": (draws.binomial(200, before), 200), "bad": (draws.binomial(50, after), 50)}
        end, _ = simulate(culprit, before, after, **(known if counts else {}))
        right = end.culprit == culprit if after > before else end.status == "no_change"
        ends.append({"right": right, "undecided": end.status == "undecided", "runs": end.runs})
    ends = pd.DataFrame(ends)
    low, high = rates.interval(failures=ends["right"].sum(), trials=number)
    wrong = (~ends["right"] & ~ends["undecided"]).mean()
    about = {"name": name, "before": before, "after": after, "number": number}
    return about | ends.mean().to_dict() | {"low": low, "high": high, "wrong": wrong}


cases = [
    searches("rates unknown", 256, BEFORE, AFTER),
    searches("given counts", 256, BEFORE, AFTER, counts=True),
    searches("a clean break", 64, 0, 1),
    searches("a small rise", 40, BEFORE, 0.3),
    searches("no change", 40, BEFORE, BEFORE),
]
show.table(
    pd.DataFrame(cases),
    {
        "Failure rate": "{before:%} to {after:%}\n{name}",
        "Right\n95% interval": "{right:%}\n{low:%}–{high:%}",
        "Wrong": "{wrong:%}",
        "Undecided": "{undecided:%}",
        "Mean runs": "{runs:.0f}",
    },
)

# %% label="cost"
show.say(
    "The search averages {unknown:.0f} runs, or {counts:.0f} given counts. A rise to only {small:%} takes {slow:.0f}.",
    unknown=cases[0]["runs"],
    counts=cases[1]["runs"],
    small=cases[3]["after"],
    slow=cases[3]["runs"],
)

# %% [markdown]
# Counts mislead when neither is still true. Here they promise the usual rise, but every commit fails at one rate.

# %% label="stale"
STEADY, TRIES = 0.35, 50
stale = {"good": (round(200 * BEFORE), 200), "bad": (round(50 * AFTER), 50)}
show.say(
    "With every commit failing {steady:%} of the time, stale counts convict one in {blamed} of {tries} searches.",
    steady=STEADY,
    blamed=sum(simulate(1, STEADY, STEADY, **stale)[0].status == "found" for _ in range(TRIES)),
    tries=TRIES,
)

# %% [markdown] report=60
# ## Which commits to search
#
# A history dates a rise only roughly, so its search starts well before it and ends well after it, on the main branch.
# A break needs only a few commits. Run each command in your repository. Replace `reports/` with the path of this
# history, and make sure that the command after `--` runs that one test once, with retries off.

# %% label="commands"
MOST = 5
worse = fb.rank(history, by_job="auto").query("status in ['worsened', 'broken']")
changed = worse[worse["fail_rate_before"].notna()]
if worse.empty:
    show.say("No test has worsened or broken on this evidence, so there is nothing to bisect.")
elif len(changed) < len(worse):
    show.say(
        "This history has no good commit for {tests:tests}. Find an older one to start from.",
        tests=worse["label"].drop(changed.index),
    )
for row in suspects.around_change(history, changed.head(MOST)).to_dict("records"):
    rise = "{label:test} went from {fail_rate_before:%} failures to {fail_rate:%}"
    if pd.notna(row["new_model"]):
        rise += ", at about the time that its model changed to {new_model:code}"
    if pd.isna(row["good_commit"]):
        show.say(rise + ". Its runs lack commits: record them to get a range.", **row)
    elif row["good_commit"] == row["bad_commit"]:
        show.say(rise + ". The commit stayed the same, so look at the provider and the model.", **row)
    else:
        show.say(rise + ".", **row)
        show.code(*snippets.bisect(row))
if len(changed) > MOST:
    show.say("That leaves {tests:tests}.", tests=changed["label"].iloc[MOST:])
