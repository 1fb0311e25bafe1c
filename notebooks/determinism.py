# %% [markdown]
# # Is this endpoint deterministic?
#
# How often repeating a request makes a sampling server look deterministic, measured on a real model's recorded
# replies. This notebook needs no CI history, and no model.

# %%
import pandas as pd

from flakebook.arithmetic import agreement, rates
from flakebook.datasets import recordings
from flakebook.display import plots, show

# %% [markdown]
# ## One flipped result
#
# The model labelled the same ticket many times. The test passes if the first category that a reply names is billing.

# %% label="flip"
replies, setup = recordings.replies(), recordings.setup()
TEMPERATURE = setup["settings"]["temperature"]
sampled = replies[replies["temperature"] == TEMPERATURE]
labelled = sampled.query("task == 'classify' and prompt == 'good' and case == 'original'")["text"]
wrong = labelled.str.lower().str.extract("(billing|shipping|account)")[0].ne("billing")
show.say(
    "At temperature {temperature}, with nothing changed, {model} fails the test in {wrong} of {samples} draws.",
    temperature=TEMPERATURE,
    model=setup["model"].split("/")[-1],
    wrong=wrong.sum(),
    samples=len(wrong),
)

# %% [markdown]
# ## How often a prompt fools the probe
#
# Every reply here was sampled, so the right verdict is "no". A probe is fooled when all its draws happen to agree.

# %% label="prompts"
names = {"good": "tool call", "low": "yes or no", "middling": "one fact", "open": "open-ended"}
questions = setup["tasks"]["probe"]["inputs"]["questions"] | {
    "good": setup["tasks"]["tool"]["inputs"]["request"]
}
compared = sampled[sampled["task"].isin(["probe", "tool"])]
counts = {prompt: compared.loc[compared["prompt"] == prompt, "text"].value_counts() for prompt in names}
DRAWS = 5
prompts = pd.DataFrame(
    {
        "name": names[prompt],
        "question": questions[prompt],
        "distinct": len(seen),
        "two": agreement.all_agree(seen, draws=2),
        "more": agreement.all_agree(seen, draws=DRAWS),
    }
    for prompt, seen in counts.items()
)
show.table(
    prompts,
    {
        "Prompt": "{name}\n{question}",
        "Different replies": "{distinct}",
        "2 draws agree": "{two:%}",
        f"{DRAWS} draws agree": "{more:%}",
    },
)

# %% label="curve"
fooled = pd.DataFrame(
    {
        names[prompt]: {n: agreement.all_agree(seen, draws=n) for n in range(2, 11)}
        for prompt, seen in counts.items()
    }
)
picture = plots.lines(
    fooled,
    x="Draws compared",
    y="Probes in which all agree",
    alt="How often all draws from a sampling model agree, for four prompts: most for a tool call, least if open-ended.",
)
show.figure(
    picture,
    "Asked for a tool call, a sampling model gives {draws} identical replies {fooled:%} of the time",
    fooled=fooled.loc[DRAWS, "tool call"],
    draws=DRAWS,
)

# %% [markdown]
# A small estimate from so few samples needs a limit. Pairs that share no reply are independent, so the count of those
# that match has an exact interval.

# %% label="bound"
texts = sampled.query("task == 'probe' and prompt == 'open'")["text"].to_numpy()
matches = texts[0::2] == texts[1::2]
show.say(
    "Of {pairs} separate pairs of open-ended replies, {matched} matched. The 95% interval for a match ends at {high:%}.",
    pairs=len(matches),
    matched=matches.sum(),
    high=rates.interval(failures=matches.sum(), trials=len(matches))[1],
)

# %% [markdown]
# ## How many draws are enough
#
# A server at temperature 0 may give its usual reply nearly always, and an odd one now and then. This is arithmetic,
# with no recordings: change `MISS` to the chance of a wrong "yes" that you can accept.

# %% label="enough"
MISS = 0.05
enough = pd.DataFrame(
    {"odd": odd, "fooled": (1 - odd) ** DRAWS, "draws": agreement.draws_needed(odd_rate=odd, miss=MISS)}
    for odd in (0.9, 0.5, 0.2, 0.05, 0.01)
)
show.table(
    enough,
    {
        "Odd replies": "{odd:%}",
        f"{DRAWS} draws say yes": "{fooled:%}",
        f"Draws to get that under {MISS:.0%}": "{draws}",
    },
)

# %% label="default"
show.say(
    "The probe's {draws} draws cost at most {calls} calls. They catch, {caught:%} of the time, a server on which "
    "{odd:%} of replies are odd.",
    draws=DRAWS,
    calls=2 * DRAWS,
    caught=1 - MISS,
    odd=1 - MISS ** (1 / DRAWS),
)

# %% [markdown]
# ## The real model
#
# Each task's good prompt was run again at temperature 0, alone and in batches of other sizes.

# %% label="repeats"
greedy = replies[replies["temperature"] == 0].groupby("task")["text"].agg(["size", "nunique"])
show.say(
    "At temperature 0, {steady} of {tasks:#task} gave one reply in {repeats} repeats, in batches of {least} to {most}.",
    steady=greedy["nunique"].eq(1).sum(),
    tasks=len(greedy),
    repeats=greedy["size"].min(),
    least=min(setup["settings"]["repeat_batches"]),
    most=max(setup["settings"]["repeat_batches"]),
)

# %% [markdown]
# The probe itself was run against the model's own server, once for each of three settings.

# %% label="server"
probes = recordings.probes()
show.say(
    "The server was {server:code}, and replies were cut at {tokens:#token}.",
    server=probes["server"],
    tokens=probes["max_tokens"],
)

# %% label="verdicts"
verdicts = pd.DataFrame(
    run["result"]
    | {
        "temperature": run["settings"]["temperature"],
        "extra": " with do_sample" if "extra_body" in run["settings"] else "",
        "calls": len(run["exchanges"]),
    }
    for run in probes["runs"].values()
)
show.table(
    verdicts.assign(
        request=lambda rows: "temperature " + rows["temperature"].map("{:g}".format) + rows["extra"]
    ),
    {"Request": "{request}", "Deterministic?": "{deterministic}\n{reason}", "Calls": "{calls}"},
)
