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
from flakebook.arithmetic import bisect, voting
from flakebook.display import figures, gaps, show, snippets

show.briefly()

# %% [markdown]
# ## Halving
#
# One commit made a test fail more often. If each step of `git bisect` runs the test once, the step is right when a good
# commit passes, or a bad one fails. Averaged over both, this is the chance that one step is right.

# %%
COMMITS, BEFORE, AFTER = 64, 0.10, 0.60
bad_passes = 1 - AFTER
step = ((1 - BEFORE) + AFTER) / 2
step

# %% [markdown]
# `git bisect` is right only if every step is. Here are the number of steps and that chance.

# %%
steps = round(np.log2(COMMITS))
right = step**steps
steps, right

# %% [markdown]
# Now let each step call a commit bad if it fails k runs of n, and stop once that is settled.


# %%
def halving(k: int, n: int) -> dict[str, float]:
    good, bad = (voting.pass_chance(k=n - k + 1, n=n, pass_rate=1 - rate) for rate in (BEFORE, AFTER))
    calls = np.mean([voting.expected_calls(k=n - k + 1, n=n, pass_rate=1 - rate) for rate in (BEFORE, AFTER)])
    one = (good + 1 - bad) / 2
    return {"k": k, "n": n, "step": one, "right": one**steps, "runs": steps * calls}


# %% [markdown]
# For each `n`, keep the best `k`. `step` is the chance that one step is right, `right` is the chance of finding the
# culprit, and `runs` is the average number of runs in the whole search.

# %%
votes = pd.DataFrame(halving(k, n) for n in (1, 3, 6, 12, 18) for k in range(1, n + 1))
probes = votes.loc[votes.groupby("n").right.idxmax()].set_index("n")
probes

# %% [markdown]
# ## A search that can change its mind
#
# Keep a probability for each commit, and discard none. Say that commit 32 fails once. That is likelier if the culprit
# is at or before it, so the probability that it is among the first 32 rises from a half to this.

# %%
culprits = np.arange(1, COMMITS + 1)
weight = np.where(culprits <= 32, AFTER, BEFORE)
belief = weight / weight.sum()
belief[culprits <= 32].sum()

# %% [markdown]
# `bisect.search` does that after every run, learns the two rates as it goes, and chooses where to run next. Give it a
# simulated test.


# %%
def simulate(culprit: int, before: float, after: float, **counts: bisect.Counts) -> bisect.Result:
    def probe(commit: int) -> bool:
        seen.append((commit, rng.random() >= (after if commit >= culprit else before)))
        return seen[-1][1]

    return bisect.search(COMMITS, probe, **counts)


# %% [markdown]
# Here is one search: the commit that it names, the runs that it took, and how many of them were on the culprit or the
# commit before it.

# %%
CULPRIT, rng, seen = 41, np.random.default_rng(2026), []
found = simulate(CULPRIT, BEFORE, AFTER)
tried = pd.DataFrame(seen, columns=["commit", "passed"])
near = tried.commit.isin([CULPRIT - 1, CULPRIT]).sum()
found.culprit, found.runs, near

# %%
one_search = figures.search(tried, culprit=CULPRIT)
one_search

# %% [markdown]
# Now many searches, with the culprit in every place. With `counts`, each starts from 200 simulated runs before the
# change and 50 after it, as a history would.


# %%
def search(culprit: int, before: float, after: float, counts: bool) -> dict:
    known = {"good": (rng.binomial(200, before), 200), "bad": (rng.binomial(50, after), 50)}
    end = simulate(culprit, before, after, **(known if counts else {}))
    right = end.culprit == culprit if after > before else end.status == "no_change"
    return {"right": right, "undecided": end.status == "undecided", "runs": end.runs}


# %%
def searches(number: int, before: float, after: float, counts: bool = False) -> dict:
    places = np.linspace(1, COMMITS + 1, number, endpoint=False).astype(int)
    ends = pd.DataFrame(search(culprit, before, after, counts) for culprit in places)
    return {"before": before, "after": after, "searches": number, **ends.mean()}


# %% [markdown]
# Each row sums up that many `searches`, with the true failure rates `before` and `after` the culprit. `right`, `wrong`
# and `undecided` are shares of those searches, and `runs` is their average length.

# %%
cases = {
    "rates unknown": searches(256, BEFORE, AFTER),
    "with a history": searches(256, BEFORE, AFTER, counts=True),
}
cases["a clean break"] = searches(64, 0, 1)
cases["a small rise"] = searches(40, BEFORE, 0.3)
cases["no change"] = searches(40, BEFORE, BEFORE)
results = pd.DataFrame(cases).T
results["wrong"] = (1 - results.right - results.undecided).round(6).abs()
results

# %% [markdown] tags=["yours"]
# ## Which commits to search in your history

# %%
gaps.check(history, "runs", "failures", "commits")

# %% [markdown]
# These tests have broken or got worse. Each `label` names a test, whose failure rate went from `fail_rate_before` to
# `fail_rate` at about the time `changed_at`.

# %%
worse = fb.rank(history, by_job="auto").query("status in ['worsened', 'broken'] and fail_rate_before.notna()")
worse[["label", "fail_rate_before", "fail_rate", "changed_at"]].head()

# %% [markdown]
# Search from `good_commit` to `bad_commit`. If the two are the same commit, or the test moved to a `new_model` at about
# that time, look at the provider first.

# %%
ranges = suspects.around_change(history, worse.head())
ranges[["label", "good_commit", "bad_commit", "new_model"]]

# %% [markdown]
# Run these in your repository, with the test's retries turned off.

# %%
searchable = ranges.dropna(subset="good_commit").query("good_commit != bad_commit")
commands = "\n\n".join(snippets.bisect(row).text for row in searchable.to_dict("records"))
print(commands or "There is nothing to bisect.")
