# %% [markdown]
# # Flake or regression?
#
# How many re-runs tell two commits apart, how often the verdict is wrong, and what a history already knows about its
# latest red run.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from flakebook.analysis import red_run
from flakebook.arithmetic import compare
from flakebook.display import figures, gaps, show
from flakebook.rerun.comparing.comparison import Comparison

show.briefly()

# %% [markdown]
# ## One re-run, then twenty
#
# Take a test that fails 10% of the time by chance, and a prompt edit that takes it to 60%. How often does one re-run
# still pass, and how often does at least one of three?

# %%
NOISE, REGRESSED = 0.10, 0.60
one_rerun, any_of_three = 1 - REGRESSED, 1 - REGRESSED**3
one_rerun, any_of_three

# %% [markdown]
# So run both commits 20 times. Say that the old one (the base) fails once, and the new one (the head) eight times. If
# they were equally good, how often would eight or more of those nine failures fall on the head?

# %%
BASE, HEAD = (1, 20), (8, 20)
p = hypergeom.sf(HEAD[0] - 1, BASE[1] + HEAD[1], BASE[0] + HEAD[0], HEAD[1])
p

# %% [markdown]
# That is Fisher's test, and it is valid only if you fix the number of runs first and check once. `compare.evidence`
# gives a score that you may check after every run. Here is that score, and the score that a verdict of "regression"
# needs.

# %%
RISK, margin = compare.RISK, 100 * compare.MARGIN
evidence, needed = float(compare.evidence(base=BASE, head=HEAD)[0]), 1 / RISK
evidence, needed

# %% [markdown]
# This is what `flakebook compare` would print.

# %%
comment = Comparison(BASE, HEAD).markdown()
print(comment)

# %% [markdown]
# ## Looking after every pair
#
# Here are both methods as rules, with `compare.evidence` as `ours`. Each takes the two commits' failures after n pairs
# of runs, and says whether to blame the head, and whether to clear it.


# %%
def ours(base: np.ndarray, head: np.ndarray, n: int) -> np.ndarray:
    return np.array(compare.evidence(base=(base, n), head=(head, n))) >= needed


def fisher(base: np.ndarray, head: np.ndarray, n: int) -> np.ndarray:
    return np.array([hypergeom.sf(head - 1, 2 * n, base + head, n) <= RISK, np.zeros(len(head), bool)])


# %% [markdown]
# Simulate many comparisons, and ask the rule after each pair. The first verdict stands.


# %%
def watch(base_rates: float | np.ndarray, head_rates: float | np.ndarray, rule=ours) -> pd.DataFrame:
    base, head = (
        (rng.random((COMPARISONS, PAIRS)) < rates).cumsum(axis=1) for rates in (base_rates, head_rates)
    )
    said = np.array([rule(base[:, n - 1], head[:, n - 1], n) for n in looks])
    blame, clear = np.where(said.any(axis=0), said.argmax(axis=0) + 1, np.inf)
    pairs = np.minimum(np.minimum(blame, clear), PAIRS)
    return pd.DataFrame({"blamed": blame == pairs, "cleared": clear == pairs, "pairs": pairs})


# %% [markdown]
# Here both commits fail equally often, so any blame is a false alarm. This is the share of comparisons in which each
# rule raises one.

# %%
PAIRS, COMPARISONS, SAME = 150, 2000, 0.30
rng, looks = np.random.default_rng(0), np.arange(1, PAIRS + 1)
ends = {"fisher": watch(SAME, SAME, fisher), "ours": watch(SAME, SAME)}
false_alarms = pd.Series({name: end.blamed.mean() for name, end in ends.items()})
false_alarms

# %%
so_far = pd.DataFrame(
    {name: {n: (end.blamed & (end.pairs <= n)).mean() for n in looks} for name, end in ends.items()}
)
peeking = figures.false_alarms(so_far, risk=RISK)
peeking

# %% [markdown]
# ## What a verdict costs
#
# Now simulate `flakebook compare` at several true failure rates, `base` and `head`. `blamed` is the share of
# comparisons that end in "regression", and `cleared` the share that end in "no regression". The rest are undecided.
# `runs` is the average number of runs, counting both commits.

# %%
CASES = [(0, 1), (NOISE, REGRESSED), (NOISE, 0.4), (NOISE, NOISE + compare.MARGIN), (NOISE, NOISE), (0, 0)]
cost = pd.DataFrame([watch(*case).mean() for case in CASES]).join(
    pd.DataFrame(CASES, columns=["base", "head"])
)
cost["runs"], cap = 2 * cost.pairs, 2 * PAIRS
cost[["base", "head", "blamed", "cleared", "runs"]]

# %% [markdown]
# ## Why the commits take turns
#
# Now the commits are equally good, but the provider slowly gets worse. Do all the base's runs and then all the
# head's. How often is the head blamed?

# %%
WORST = 0.5
slots = np.linspace(NOISE, WORST, 2 * PAIRS)
head_first = rng.integers(2, size=(COMPARISONS, PAIRS))
in_blocks = watch(slots[:PAIRS], slots[PAIRS:]).blamed.mean()
in_blocks

# %% [markdown]
# Or take turns, tossing a coin for which goes first.

# %%
by_turns = watch(slots[2 * looks - 2 + head_first], slots[2 * looks - 1 - head_first]).blamed.mean()
by_turns

# %% [markdown]
# ## Is a familiar failure harmless?
#
# Two real projects ran their tests every night. Find each failure of a test that had passed the night before, and had
# failed on one to four of the last 20 nights. Then count its failures on the 20 nights that followed.


# %%
def failures_afterwards(project: str) -> pd.Series:
    rows = fb.sample(project).attempts.query("outcome != 'skipped'").sort_values(["started_at", "trial"])
    rows = rows.drop_duplicates(["run", "job", "test"])
    failed = (rows.outcome != "passed").astype(int).groupby([rows.job, rows.test], observed=True)
    earlier = failed.transform(lambda nights: nights.rolling(NIGHTS).sum().shift(1))
    later = failed.transform(lambda nights: nights.rolling(NIGHTS).sum().shift(-NIGHTS))
    return later[(failed.diff() == 1) & earlier.between(1, 4)].dropna()


# %% [markdown]
# `failures` counts those familiar failures, and `got_worse` counts the ones after which the test failed on at least
# half of the nights. Such a failure was harmless in one project and often not in the other, so it proves little.

# %%
NIGHTS = 20
afterwards = pd.concat({project: failures_afterwards(project) for project in ("gptme", "watsonx")})
familiar = (afterwards >= NIGHTS / 2).groupby(level=0).agg(failures="size", got_worse="sum")
familiar

# %% [markdown] tags=["yours"]
# ## Your latest red run

# %%
gaps.check(history, "failures", "commits", "messages", "times")

# %% [markdown]
# Before you pay for re-runs, find the latest red run, its branch, and the tests that failed in it.

# %%
failures = history.attempts.query("blocking and outcome in ['failed', 'error']")
red = failures[failures.verdict != "passed"].sort_values("started_at", kind="stable")
latest = red[red.run.isin(red.run.tail(1))].drop_duplicates("test")
latest[["run", "branch", "test"]].head()

# %% [markdown]
# `explained` looks for clues about each of those tests, which it names in `label`. `same_tree` counts other runs in
# which the test passed on the same files. `seen` counts earlier runs in which it failed with the same message, and
# `branches` counts other branches on which it did so at about the same time. `reading` is the strongest clue.
#
# If it is "same code passed" or "familiar failure", that shows only that the test can pass, and does not clear your
# change.

# %%
clues = red_run.explained(history)
clues.reindex(columns=["label", "reading", "same_tree", "seen", "branches"]).head(10)
