# %% [markdown]
# # When the model never answered
#
# How many red builds had no answer to judge, and which timeouts the recorded durations support.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np

from flakebook import formatting
from flakebook.analysis import failure_kinds, timeouts
from flakebook.display import plots, show

# %% [markdown]
# ## The rate limit that a suite brings on itself
#
# Each worker sends its next request as soon as the last one returns. Put in your own numbers.

# %% label="pace"
JOBS, WORKERS, SECONDS, ALLOWED, REQUESTS = 3, 8, 2, 500, 1000
PACED = 0.8 * ALLOWED
show.say(
    "{jobs:#job} of {workers:#worker}, with calls of {seconds} s, send {sent} requests a minute. One job sends {one}, "
    "and the key allows {allowed}. Paced at {paced} a minute, {requests} requests take at least {minutes} minutes.",
    jobs=JOBS,
    workers=WORKERS,
    seconds=SECONDS,
    sent=60 * JOBS * WORKERS / SECONDS,
    one=60 * WORKERS / SECONDS,
    allowed=ALLOWED,
    paced=PACED,
    requests=REQUESTS,
    minutes=REQUESTS / PACED,
)

# %% [markdown] report=27
# ## Red builds with no answer to judge
#
# Each test that turned a build red is put down to its last failure. A build can have several causes, so the shares
# can add up to more than 100%. "Only cause" counts the builds that curing that one would have turned green, provided
# that the answers were then right.

# %% label="share"
red = failure_kinds.red_builds(history)
causes = failure_kinds.by_cause(history)
builds, silent = red["run"].nunique(), red.loc[red["unanswered"], "run"].nunique()
if red.empty:
    show.say("No build in this history is red.")
elif (red["cause"] == failure_kinds.UNKNOWN).all():
    show.say("No red build has a failure message, so the causes are unknown. Collect reports that keep them.")
else:
    show.say(
        "Provider errors and timeouts were the only failures in {silent} of {builds:#red build}, or {share:%}.",
        silent=silent,
        builds=builds,
        share=silent / builds,
    )

# %% label="causes"
if (causes["cause"] != failure_kinds.UNKNOWN).any():
    show.table(
        causes,
        {"Cause": "{cause}", "Red builds": "{builds}", "Share of reds": "{share:%}", "Only cause": "{alone}"},
    )

# %% [markdown]
# ## Would a longer timeout help?
#
# With a **slow tail**, answers keep arriving right up to the limit, so a longer one would let more in. With a
# **stall**, they stop well short of it: shorten the limit, and retry. Timeouts in provider incidents are left out.

# %% label="rule"
CUT_OFF = 0.001
tests = timeouts.per_test(history, cut_off=CUT_OFF)
late = tests[tests["timeouts"] > 0]
listed = late if len(late) else tests[tests["suggested"].notna()].head(5)
if not tests["answers"].any():
    show.say("No answer has a recorded duration, so no timeout can be chosen. Collect reports with times.")
elif listed.empty:
    show.say(
        "No attempt is known to have timed out. Suggesting a timeout takes {enough} timed answers from one test.",
        enough=timeouts.ENOUGH_ANSWERS,
    )
else:
    show.say(
        "{late:#test} timed out. A suggested timeout is estimated to cut off {cut_off:%} of answers. It takes "
        "{enough} answers and, where there were timeouts, a clear pattern.",
        late=len(late),
        cut_off=CUT_OFF,
        enough=timeouts.ENOUGH_ANSWERS,
    )

# %% label="timeouts"
if len(listed) and tests["answers"].any():
    columns = {"Test": "{test:test}", "Timeouts": "{timeouts}\n{kind}", "Slowest\nanswer, s": "{slowest:.1f}"}
    if len(late):  # reports show a limit only where a test ran into it
        columns["Limit\nnow, s"] = "{limit:.0f}"
    show.table(listed, columns | {"Limit\nto try, s": "{suggested:.0f}"}, limit=10)

# %% label="waiting"
worst = late[late["kind"] != "unclear"].drop_duplicates("kind")
if len(worst):
    waits = timeouts.waits(history)
    picture, axes = plots.canvas(
        x="Seconds since the attempt began",
        y="Attempts still waiting",
        percent="y",
        alt="Attempts still waiting against time. A slow tail is still falling at the timeout; a stall has gone flat.",
    )
    for row, name in zip(worst.itertuples(), formatting.short_names(worst["test"]), strict=True):
        answers = waits.loc[(waits["test"] == row.test) & ~waits["timed_out"], "duration_s"].sort_values()
        seconds = np.linspace(0, row.limit, 150)
        waiting = 1 - answers.searchsorted(seconds, side="right") / (row.answers + row.timeouts)
        colour = plots.ORANGE if row.kind == "stall" else plots.BLUE
        axes.plot(seconds, waiting, color=colour, label=f"{row.kind}\n{formatting.printable(name, 22)}")
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    axes.legend(loc="upper right", frameon=False, labelcolor="linecolor")
    show.figure(picture, "A longer timeout helps only where the curve is still falling at its end")

# %% label="slow"
for row in worst[worst["kind"] == "slow tail"].to_dict("records"):
    show.say(
        "{test:test} timed out {timeouts:#time} at {limit:.0f} s, and {near:#answer} came in the second half of "
        "that wait. Try {suggested:.0f} s.",
        **row,
    )

# %% label="stall"
for row in worst[worst["kind"] == "stall"].to_dict("records"):
    show.say(
        "{test:test} timed out {timeouts:#time} at {limit:.0f} s, yet the slowest of its {answers:#answer} took "
        "{slowest:.1f} s. A longer timeout is unlikely to help.",
        **row,
    )
