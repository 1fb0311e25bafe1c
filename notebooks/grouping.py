# %% [markdown]
# # Grouping failures
#
# From many failure messages to a few causes: how well signatures find them, then the incidents and causes in a CI
# history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import pandas as pd

from flakebook.analysis import causes, incidents, runs
from flakebook.datasets import known_failures
from flakebook.display import plots, show

# %% [markdown]
# ## What a signature keeps
#
# These failures were raised by real SDKs, validators and assertions under pytest and Vitest. The provider was
# scripted and the replies invented, so the cause of each is known.

# %% label="examples"
known = known_failures.failures()
known["signature"] = fb.signatures(known["message"])
chosen = ["wrong queue, pytest", "rate limit", "quota", "model lacks id, pytest"]
examples = known.query("runner == 'pytest'").drop_duplicates("cause").set_index("cause").loc[chosen]
examples["start"] = examples["message"].str.split().str.join(" ").str[:90] + "…"
show.table(examples, {"Signature\nand a message that has it": "{signature:code}\n{start}"})

# %% [markdown]
# Take every pair of failures. Precision is the share of pairs grouped together that have one cause. Recall is the
# share of pairs with one cause that are grouped together. The built-in rules were adjusted against this set, so
# expect lower figures on your own messages.

# %% label="accuracy"
ways = {
    "Whole message": known["message"],
    "Digits removed": known["message"].str.replace(r"\d+", "", regex=True),
    "Exception type": known["message"].str.extract(r"^([\w.]*)")[0],
    "Signature": known["signature"],
}
scores = pd.DataFrame(
    {"way": way} | known_failures.pairwise(groups=groups, causes=known["cause"])
    for way, groups in ways.items()
)
show.table(
    scores,
    {"Grouped by": "{way}", "Groups": "{groups}", "Precision": "{precision:%}", "Recall": "{recall:%}"},
)

# %% label="known"
show.say("The set holds {n:#failure} with {causes:#cause}.", n=len(known), causes=known["cause"].nunique())

# %% [markdown]
# The simulated sample is a second check: its messages are worded separately, and its causes are planted too.

# %% label="second"
from flakebook.datasets.samples import truth

planted = pd.Series({row: cause for cause, rows in truth()["causes"].items() for row in rows})
show.say(
    "On the simulated sample's {n:#failure}, precision is {precision:%} and recall {recall:%}.",
    n=len(planted),
    **known_failures.pairwise(
        groups=fb.signatures(fb.sample().rows["message"][planted.index]), causes=planted
    ),
)

# %% [markdown] report=25
# ## Incidents
#
# An incident is a burst of one provider error across tests, or a run or two in which most of a job failed. Its
# failures say nothing about those tests, so every flake rate leaves them out.
# A missing key counts too: it usually marks a pull request from a fork.

# %% label="left_out"
found = fb.incidents(history)
failures = incidents.signed_failures(history)
if not found.empty:
    show.say(
        "This history holds {n:#incident}. Flake rates leave out {left:#failed first attempt} for that reason, "
        "{share:%} of all that failed.",
        n=len(found),
        left=found["first_failures"].sum(),
        share=found["first_failures"].sum() / max((failures["attempt"] == 1).sum(), 1),
    )
elif failures.empty:
    show.say("Nothing failed in this history, so there are no incidents.")
else:
    show.say("No incident was found, so no failure is left out of a flake rate for that reason.")

# %% label="incidents"
if not found.empty:
    began = "{start:time}" if found["start"].notna().all() else "run {first_run}"
    show.table(
        found.sort_values("failures", ascending=False).assign(
            what=found["signature"].str.removeprefix("provider: ")
        ),
        {
            "Incident\nand when it began": "{what}\n" + began,
            "Runs": "{runs}",
            "Tests": "{tests}",
            "Failed attempts": "{failures}",
        },
    )

# %% label="timeline"
order = runs.runs(history)["order"]
if not found.empty and len(order) > 1:
    inside = failures.index.isin(incidents.incident_rows(history).index)
    placed = failures.assign(order=runs.run_order(history, failures))
    picture, axes = plots.canvas(
        x="Run, oldest first",
        y="Tests with a failure",
        alt="Failing tests in each run. Crosses mark failures in incidents, and dots mark all others.",
    )
    for name, rows, marker, size, colour in [
        ("other failures", placed[~inside], ".", 3, plots.BLUE),
        ("in an incident", placed[inside], "x", 5, plots.ORANGE),
    ]:
        counts = rows.groupby("order")["test"].nunique()
        counts = counts.iloc[:: len(counts) // 1000 + 1]  # a long history is thinned, to keep the page light
        axes.plot(counts.index + 1, counts, marker, markersize=size, color=colour, label=name)
    axes.set_ylim(bottom=0)
    picture.legend(loc="outside upper center", ncols=2, frameon=False)
    show.figure(
        picture,
        "Incidents touched {hit} of {n:#run}, and caused {share:%} of failed attempts",
        hit=placed.loc[inside, "order"].nunique(),
        n=len(order),
        share=inside.mean(),
    )

# %% [markdown]
# ## Failures by cause
#
# A signature is a failure's message without the parts that change each time. These are the commonest among the
# failures that flake rates count. A test with two recurring signatures has two problems, each needing its own fix.

# %% label="count"
RULES = []  # your own, such as [(r"psycopg\.OperationalError", "database is down")]
split = causes.by_test(history, RULES)
if split.empty:
    show.say("No failures are left to group.")
elif failures["message"].isna().all():
    split = split.iloc[:0]
    show.say("These reports hold no failure messages. Collect JUnit XML, which has them, to see causes.")
else:
    show.say(
        "Flake rates count {n:#failure}, with {signatures:#signature}. Tests with more than one problem: {tests}.",
        n=split["failures"].sum(),
        signatures=split["signature"].nunique(),
        tests=split.loc[split["problems"] > 1, "test"].nunique(),
    )

# %% label="commonest"
if not split.empty:
    commonest = split.groupby("signature", sort=False).agg(
        failures=("failures", "sum"), tests=("test", "size"), test=("test", "first")
    )
    show.table(
        commonest.sort_values("failures", ascending=False).reset_index(),
        {
            "Signature\nand the test it hits most": "{signature:code}\n{test:code}",
            "Failures": "{failures}",
            "Tests": "{tests}",
        },
        limit=6,
    )

# %% [markdown]
# These tests have more than one recurring signature:

# %% label="two"
several = split.query("recurs and problems > 1").sort_values("test", kind="stable")
if not several.empty:
    show.table(
        several,
        {
            "Signature\nand its test": "{signature:code}\n{test:code}",
            "Failures": "{failures}",
            "Last seen": "{last_at}" if several["last_at"].notna().all() else "run {last_run}",
        },
    )
