# %% [markdown]
# # The provider or your code?
#
# Why a repeatable failure does not prove a bug, and how many replays a verdict needs.

# %%
import numpy as np
import pandas as pd
from scipy.stats import binom, hypergeom

from flakebook.arithmetic import clean_runs, rates
from flakebook.datasets import recordings
from flakebook.display import plots, show

# %% [markdown]
# ## One test, two faults
#
# These are a real, small model's replies to the refund ticket. A reply is valid if it names billing and no other label.
# The support desk's parser is stricter: it wants that one word.

# %% label="replies"
wanted = "task == 'classify' and prompt == 'good' and case == 'original' and temperature > 0"
text = recordings.replies().query(wanted)["text"].str.lower()
valid = text.str.contains("billing") & ~text.str.contains("shipping|account")
parsed = text.str.strip(" .\n") == "billing"
show.say(
    "Of {replies} replies from {model}, {failed} fail the test. The parser dropped {dropped} valid replies, and "
    "{invalid} were invalid.",
    replies=len(text),
    model=recordings.setup()["model"].split("/")[-1],
    failed=(~parsed).sum(),
    dropped=(valid & ~parsed).sum(),
    invalid=(~valid).sum(),
)

# %% label="split"
split = pd.DataFrame(
    [
        ("Valid, but dropped by the parser", "Your code", (valid & ~parsed).sum()),
        ("Invalid", "The provider", (~valid).sum()),
    ],
    columns=["reply", "blame", "count"],
)
low, high = rates.interval(failures=split["count"], trials=len(text))
show.table(
    split.assign(rate=split["count"] / len(text), low=low, high=high),
    {
        "The reply was": "{reply}",
        "Whose fault": "{blame}",
        "Share of replies\n95% interval": "{rate:%}\n{low:%}–{high:%}",
    },
)

# %% [markdown]
# ## Seeing it once
#
# Catching a failure live and catching a race in a replay are the same sum: repeat until missing it is unlikely.

# %% label="defaults"
FLAKE, RACE = 0.05, 0.1
show.say(
    "{runs} live runs catch a test that fails {flake:%} of the time, and {replays} replays expose a race that lets "
    "{race:%} of them pass, each with 95% confidence.",
    flake=FLAKE,
    race=RACE,
    runs=clean_runs.needed(fail_rate=FLAKE),
    replays=clean_runs.needed(fail_rate=RACE),
)

# %% [markdown]
# ## Telling two requests apart
#
# Each request is sent the same number of times. The failing run's request is blamed if Fisher's one-sided test gives
# 1% or less. The chances below are exact sums over every pair of counts.

# %% label="power"
RESENDS, LEVEL = 30, 0.01


def blamed(resends: int, *, suspect_rate: float, other_rate: float) -> float:
    suspect, other = np.ogrid[: resends + 1, : resends + 1]
    luck = hypergeom.pmf(np.arange(resends + 1)[:, None], 2 * resends, resends, np.arange(2 * resends + 1))
    p = luck[::-1].cumsum(axis=0)[::-1][suspect, suspect + other]
    chance = binom.pmf(suspect, resends, suspect_rate) * binom.pmf(other, resends, other_rate)
    return chance[p <= LEVEL].sum()


usual = (~valid).mean()
power = pd.DataFrame(
    {
        f"{rate:.0%} bad": {n: blamed(n, suspect_rate=rate, other_rate=usual) for n in range(5, 101, 5)}
        for rate in (0.9, 0.5, 0.3)
    }
)
picture = plots.lines(
    power,
    x="Resends of each request",
    y="Chance of blaming the request",
    alt="The chance of blaming a worse request rises with resends: fast for a large effect, slowly for a small one.",
    label_at={"90% bad": (16, 0.92), "50% bad": (32, 0.76), "30% bad": (62, 0.45)},
)
show.figure(
    picture,
    "{resends} resends catch a request that takes bad replies from {usual:%} to 50% in {large:%} of tries, "
    "and to 30% in {small:%}",
    resends=RESENDS,
    usual=usual,
    large=power.loc[RESENDS, "50% bad"],
    small=power.loc[RESENDS, "30% bad"],
)

# %% label="innocent"
show.say(
    "If the difference is harmless, the request is blamed at most {worst:%} of the time.",
    worst=max(blamed(RESENDS, suspect_rate=rate, other_rate=rate) for rate in np.linspace(0.02, 0.98, 49)),
)
