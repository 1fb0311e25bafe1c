# %% [markdown]
# # Flake or regression?
#
# How many reruns tell two commits apart, how often the verdict is wrong, and what a history already knows about its
# latest red run.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
from collections.abc import Callable
from textwrap import fill

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import hypergeom

from flakebook.analysis import red_run
from flakebook.arithmetic import compare, retries
from flakebook.display import plots, show
from flakebook.rerun.comparing.comparison import Comparison

# %% [markdown]
# ## One rerun, then twenty
#
# Take a test that fails by chance now and then, and a prompt edit that may have made it worse.

# %% label="example"
NOISE, REGRESSED = 0.10, 0.60
show.say(
    "A test that went from failing {noise:%} of the time to {regressed:%} still passes {one:%} of reruns, and at "
    "least one of three {three:%} of the time.",
    noise=NOISE,
    regressed=REGRESSED,
    one=1 - REGRESSED,
    three=retries.hidden(fail_rate=REGRESSED, attempts=3),
)

# %% label="counts"
BASE, HEAD = (1, 20), (8, 20)
show.code("\n".join(fill(line, 64) for line in Comparison(BASE, HEAD).markdown().splitlines()))

# %% label="evidence"
show.say(
    "The evidence for a regression is {worse:.0f}, and a risk of {risk:%} needs {needed}. Fisher's test gives "
    "p = {p:.4f}, which is valid only for a number of runs fixed in advance. The margin is {margin} points.",
    worse=float(compare.evidence(base=BASE, head=HEAD)[0]),
    risk=compare.RISK,
    needed=1 / compare.RISK,
    p=compare.fisher(before=BASE, after=HEAD),
    margin=100 * compare.MARGIN,
)

# %% [markdown]
# ## Looking after every pair
#
# Each simulated comparison runs both commits once, asks a rule whether to stop, and repeats. `watch` gives the pair
# at which each one was called a regression, and the pair at which it was cleared.

# %%
PAIRS, COMPARISONS = 150, 2000
rng = np.random.default_rng(0)


def flakebook_rule(x: np.ndarray, y: np.ndarray, n: int) -> np.ndarray:
    return np.array(compare.evidence(base=(x, n), head=(y, n))) >= 1 / compare.RISK


def fisher_rule(x: np.ndarray, y: np.ndarray, n: int) -> np.ndarray:
    p = hypergeom.sf(y - 1, 2 * n, x + y, n)  # Fisher's one-sided test, for every comparison at once
    return np.array([p <= compare.RISK, np.zeros(len(p), bool)])


def watch(base_rates: ArrayLike, head_rates: ArrayLike, rule: Callable = flakebook_rule) -> np.ndarray:
    x, y = ((rng.random((COMPARISONS, PAIRS)) < rates).cumsum(axis=1) for rates in (base_rates, head_rates))
    ends = np.full((2, COMPARISONS), np.inf)
    for n in range(1, PAIRS + 1):
        live = np.isinf(ends).all(axis=0)
        cells, cell = np.unique(x[live, n - 1] * (n + 1) + y[live, n - 1], return_inverse=True)
        if live.any():
            ends[:, live] = np.where(rule(*np.divmod(cells, n + 1), n)[:, cell], n, np.inf)
    return ends


# %% label="peeking"
SAME = 0.30
looks = np.arange(1, PAIRS + 1)
rules = {"Fisher, p ≤ 0.05": fisher_rule, "flakebook compare": flakebook_rule}
alarms = pd.DataFrame(
    {name: (watch(SAME, SAME, rule)[0] <= looks[:, None]).mean(axis=1) for name, rule in rules.items()},
    index=looks,
)
picture = plots.lines(
    alarms,
    x="Pairs of runs, with a look after each",
    y="False alarms so far",
    alt="False alarms against looks. Fisher's test climbs far past 5%, and flakebook compare stays below it.",
    label_at={"Fisher, p ≤ 0.05": (70, 0.11), "flakebook compare": (70, 0.032)},
)
picture.axes[0].axhline(compare.RISK, color=plots.GREY, linestyle="--", linewidth=1)
show.figure(
    picture,
    "Asked after every pair, Fisher's test blames an innocent commit {fisher:%} of the time, and `flakebook compare` "
    "{ours:%} ({n:#simulated comparison}; both commits fail {rate:%} of runs; the dashes mark {risk:%})",
    fisher=alarms.iloc[-1, 0],
    ours=alarms.iloc[-1, 1],
    n=COMPARISONS,
    rate=SAME,
    risk=compare.RISK,
)

# %% [markdown]
# ## What a verdict costs
#
# The same simulation, at several rates. Runs count both commits. What is neither blamed nor cleared reached the cap
# undecided.

# %% label="cost"
rows = []
for base, head in [
    (0, 1),
    (NOISE, REGRESSED),
    (NOISE, 0.4),
    (NOISE, NOISE + compare.MARGIN),
    (NOISE, NOISE),
    (0, 0),
]:
    ends = watch(base, head)
    blamed, cleared = np.isfinite(ends).mean(axis=1)
    runs = 2 * np.minimum(ends.min(axis=0), PAIRS).mean()
    rows.append({"base": base, "head": head, "blamed": blamed, "cleared": cleared, "runs": runs})
cost = pd.DataFrame(rows)
show.table(
    cost,
    {
        "True failure rates": "{base:%} → {head:%}",
        "Blamed": "{blamed:%}",
        "Cleared": "{cleared:%}",
        "Mean runs": "{runs:.0f}",
    },
)

# %% label="runs"
show.say(
    "With a cap of {cap} runs, finding the large regression takes {found:.0f} on average, and clearing an unchanged "
    "flaky test takes {cleared:.0f}.",
    cap=2 * PAIRS,
    found=cost["runs"][1],
    cleared=cost["runs"][4],
)

# %% [markdown]
# ## Why the commits take turns
#
# Now the commits are equally good, but the provider slowly gets worse during the comparison.

# %% label="drift"
WORST = 0.5
slots = np.linspace(NOISE, WORST, 2 * PAIRS)
head_first = rng.integers(2, size=(COMPARISONS, PAIRS))
in_blocks = watch(slots[:PAIRS], slots[PAIRS:])
by_turns = watch(slots[2 * looks - 2 + head_first], slots[2 * looks - 1 - head_first])
show.say(
    "As failures drift from {start:%} to {end:%}, running all of base and then all of head blames head {blocks:%} of "
    "the time. Taking turns blames it {turns:%} of the time.",
    start=NOISE,
    end=WORST,
    blocks=np.isfinite(in_blocks[0]).mean(),
    turns=np.isfinite(by_turns[0]).mean(),
)

# %% [markdown] report=20
# ## The latest red run
#
# Before you pay for reruns, see what the history knows about each failure. A pass on the same code shows that the
# test can go either way there. It does not show that the rate is unchanged, and neither does a known signature: one
# with which the test has failed before, and then recovered.

# %% label="latest"
clues = red_run.clues(history)
if clues.empty:
    show.say("No test turned a run red in this history, so there is no failure to explain.")
else:
    run = clues.iloc[0]
    show.say(
        "The latest red run is {run:code}"
        + (", on {branch:code}" if pd.notna(run["branch"]) else "")
        + (", at commit {commit:commit}" if pd.notna(run["commit"]) else "")
        + ". {tests:#test} failed in it, and the history has a clue for {explained}.",
        **run[["run", "branch", "commit"]],
        tests=len(clues),
        explained=(clues["reading"] != "unexplained").sum(),
    )

# %% label="clues"
if not clues.empty:
    show.table(
        clues,
        {
            "Test, and best clue": "{test:test}\n**{reading}**",
            "Same tree\nruns that passed": "{same_tree}",
            "Same signature\nearlier runs": "{seen}",
            f"Other branches\nfailing within {red_run.NEARBY_HOURS} h": "{branches}",
        },
        limit=10,
    )

# %% label="next"
if not clues.empty:
    ADVICE = {
        "unexplained": "Nothing explains {tests:tests}. Rerun on both commits with `flakebook compare`.",
        "same code passed": "{tests:tests} passed on this same code in another run, so the result can flip by itself.",
        "familiar failure": "{tests:tests} failed this way before, and recovered. Suspect chance, unless the change "
        "touches the prompt or the model.",
        "provider incident": "{tests:tests} failed in a provider incident. Run again once it is over.",
        "model changed": "{tests:tests} last passed with another model. Try the old model before blaming the code.",
        "fails elsewhere too": "{tests:tests} failed the same way on other branches at about that time. Look at "
        "what they share: main, the provider or the runner.",
    }
    for reading, tests in clues.groupby("reading", sort=False)["test"]:
        show.say(ADVICE[reading], tests=tests)
    needs = {"same_tree": "commits", "seen": "failure messages", "branches": "branches with start times"}
    if missing := [need for column, need in needs.items() if clues[column].isna().any()]:
        show.say("A dash means that the reports cannot say. Record {missing}.", missing=", ".join(missing))
