# %% [markdown]
# # Run N times, require K passes
#
# What a vote can tell apart and what it costs: first in general, then for each flaky test in a CI history.

# %% tags=["history"]
import flakebook as fb

history = fb.choose(None)  # for your own history: fb.choose("reports/")

# %%
import numpy as np
import pandas as pd

from flakebook.advice import plan, votes
from flakebook.analysis import ranking
from flakebook.arithmetic import voting
from flakebook.display import plots, show

# %% [markdown]
# ## The popular vote
#
# Take a test's pass rate when it is healthy, and the lower rate that you want to catch. A vote can be wrong in two
# ways: a false alarm fails the healthy test, and a miss passes the broken one. Change the rates to suit your own test.

# %% label="popular"
HEALTHY, BROKEN = 0.90, 0.50
show.say(
    "3 of 5 fails a test that passes {healthy:%} of draws in {alarm:%} of builds, at {calls:.1f} calls a build. "
    "It passes one that has dropped to {broken:%} in {miss:%} of builds.",
    healthy=HEALTHY,
    broken=BROKEN,
    alarm=1 - voting.pass_chance(k=3, n=5, pass_rate=HEALTHY),
    miss=voting.pass_chance(k=3, n=5, pass_rate=BROKEN),
    calls=voting.expected_calls(k=3, n=5, pass_rate=HEALTHY),
)

# %% [markdown]
# Asking for more of the same five draws only swaps one error for the other.

# %% label="five"
five = pd.DataFrame(
    {
        "k": k,
        "alarm": 1 - voting.pass_chance(k=k, n=5, pass_rate=HEALTHY),
        "miss": voting.pass_chance(k=k, n=5, pass_rate=BROKEN),
    }
    for k in range(1, 6)
)
show.table(five, {"Vote": "{k} of 5", "False alarms": "{alarm:%}", "Misses": "{miss:%}"})

# %% [markdown]
# ## The smallest vote that does the job
#
# State how often each error may happen, and `design` tries every size from one draw upwards.

# %% label="design"
wanted = {"healthy_pass": HEALTHY, "broken_pass": BROKEN, "false_alarm": 0.01, "miss": 0.05}
vote = voting.design(**wanted)
show.say(
    "For at most {false_alarm:%} false alarms and {miss:%} misses, the smallest vote is {k} of {n}. Its exact rates "
    "are {alarms:%} and {misses:%}, and a healthy build takes {calls:.1f} calls on average.",
    **wanted,
    k=vote.k,
    n=vote.n,
    alarms=vote.false_alarm,
    misses=vote.miss,
    calls=vote.healthy_calls,
)

# %% label="call"
arguments = "".join(f"    {name}={value},\n" for name, value in wanted.items())
show.code(
    "from flakebook.arithmetic import voting\n\n"
    f"vote = voting.design(\n{arguments})\nvote.k, vote.n  # {vote.k}, {vote.n}",
    "python",
)

# %% label="curve"
pass_rates = np.linspace(0, 1, 201)
designed = f"{vote.k} of {vote.n}"
green = pd.DataFrame(
    {
        f"{k} of {n}": [voting.pass_chance(k=k, n=n, pass_rate=p) for p in pass_rates]
        for k, n in ((vote.k, vote.n), (3, 5))
    },
    index=pass_rates,
)
picture = plots.lines(
    green,
    x="How often one draw passes",
    y="Builds that are green",
    percent="xy",
    alt=f"Green builds against pass rate. 3 of 5 rises gently; {designed} stays low, then climbs steeply.",
    label_at={"3 of 5": (0.22, 0.30), designed: (0.67, 0.30)},
)
for name, rate in {"broken": BROKEN, "healthy": HEALTHY}.items():
    picture.axes[0].axvline(rate, color=plots.GREY, linestyle=":")
    picture.axes[0].text(rate, 1.07, name, ha="center")
show.figure(
    picture,
    "A broken test passes {popular:%} of builds under 3 of 5, but {miss:%} under {vote}",
    popular=voting.pass_chance(k=3, n=5, pass_rate=BROKEN),
    miss=vote.miss,
    vote=designed,
)

# %% [markdown]
# ## A sequential gate
#
# A gate looks after every draw, and stops when the evidence is strong enough either way. Each row is one count of
# failures; with more failures than the last row, the test fails.

# %% label="rule"
gate = voting.sequential(**wanted)
rule = pd.DataFrame(gate.table(), columns=["fail_below", "pass_at"]).rename_axis("failures").reset_index()
rule["fail"] = [
    f"{below - 1} or fewer" if below > 1 else "0" if below else "–" for below in rule["fail_below"]
]
show.table(
    rule,
    {"Failures so far": "{failures}", "Green once passes reach": "{pass_at}", "Red if passes are": "{fail}"},
    limit=len(rule),
)

# %% label="gate"
show.say(
    "The gate passes after {streak} straight passes, and never makes more than {cap} draws. It averages {calls:.1f} "
    "calls on the healthy test and {broken_calls:.1f} on the broken one, with {alarms:%} false alarms and "
    "{misses:%} misses. Wald's bound says that no rule can average fewer than {bound:.1f} on the healthy test.",
    streak=rule["pass_at"].iloc[0],
    cap=gate.max_calls,
    calls=gate.healthy_calls,
    broken_calls=gate.broken_calls,
    alarms=gate.false_alarm,
    misses=gate.miss,
    bound=voting.wald_bound(**wanted),
)

# %% label="walk"
picture, axes = plots.canvas(
    x="Passes so far",
    y="Failures so far",
    alt="A grid of passes against failures. In a diagonal band the gate draws again; above it fails, below it passes.",
)
marks = {"pass": ("o", plots.BLUE, 5), "fail": ("X", plots.ORANGE, 6), None: (".", plots.GREY, 4)}
reached = [(0, 0)]
for passes, failures in reached:  # the list grows to every count that the gate can reach
    verdict = gate.decide(passes=passes, failures=failures)
    marker, colour, size = marks[verdict]
    axes.plot(passes, failures, marker, color=colour, markersize=size)
    if verdict is None:
        reached += [step for step in ((passes + 1, failures), (passes, failures + 1)) if step not in reached]
axes.text(0.15, 0.75, "stop: fail", color=plots.ORANGE, weight="bold", transform=axes.transAxes)
axes.text(0.70, 0.15, "stop: pass", color=plots.BLUE, weight="bold", transform=axes.transAxes)
show.figure(picture, "The sequential gate draws again only on the grey dots")

# %% [markdown]
# The smaller the drop that must be caught, the more either rule costs.

# %% label="sizes"
cases = [wanted | {"broken_pass": broken} for broken in (0.3, 0.5, 0.6, 0.7, 0.8)]
sizes = pd.DataFrame(
    vars(voting.design(**case)) | case | {"gate": voting.sequential(**case).healthy_calls}
    for case in cases
    if case["broken_pass"] < HEALTHY - 0.05
)
show.table(
    sizes,
    {
        "Catch a drop to": "{broken_pass:%}",
        "Smallest vote": "{k} of {n}",
        "Vote's calls": "{healthy_calls:.1f}",
        "Sequential gate's calls": "{gate:.1f}",
    },
)

# %% [markdown]
# ## Voting only after a failure
#
# A first pass ends the test. A first failure starts a vote on fresh draws. This is cheap, but a broken test gets
# through whenever its first draw happens to pass.

# %% label="patterns"
rules = {
    "One draw": (1, 1, voting.pass_chance, voting.expected_calls),
    "3 of 5": (3, 5, voting.pass_chance, voting.expected_calls),
    "4 of 5 after a failure": (4, 5, voting.pass_chance_after_failure, voting.expected_calls_after_failure),
    designed: (vote.k, vote.n, voting.pass_chance, voting.expected_calls),
}
patterns = pd.DataFrame(
    {
        "alarm": 1 - chance(k=k, n=n, pass_rate=HEALTHY),
        "miss": chance(k=k, n=n, pass_rate=BROKEN),
        "calls": calls(k=k, n=n, pass_rate=HEALTHY),
    }
    for k, n, chance, calls in rules.values()
).set_axis(list(rules))
patterns.loc["Sequential gate"] = gate.false_alarm, gate.miss, gate.healthy_calls
show.table(
    patterns.reset_index(names="rule"),
    {
        "Rule": "{rule}",
        "False alarms": "{alarm:%}",
        "Misses": "{miss:%}",
        "Calls when healthy": "{calls:.1f}",
    },
)

# %% label="cheap"
cheap = patterns.loc["4 of 5 after a failure"]
show.say(
    "4 of 5 after a failure costs {calls:.1f} calls a build and raises {alarm:%} false alarms. It misses {miss:%} of "
    "the time, so the first red takes {wait:.1f} builds on average.",
    **cheap,
    wait=1 / (1 - cheap["miss"]),
)

# %% [markdown]
# ## The bill, and the limits

# %% label="cost"
TESTS, BUILDS = 30, 40
show.say(
    "With {tests} such tests and {builds} builds a day, single draws make {single} calls a day, the vote {vote} and "
    "the gate {gate}. The vote's false alarms add up to {red:%} of builds.",
    tests=TESTS,
    builds=BUILDS,
    single=TESTS * BUILDS,
    vote=round(TESTS * BUILDS * vote.healthy_calls, -2),
    gate=round(TESTS * BUILDS * gate.healthy_calls, -2),
    red=1 - (1 - vote.false_alarm) ** TESTS,
)

# %% label="between"
middle, lower = (HEALTHY + BROKEN) / 2, HEALTHY - 0.05
show.say(
    "At a pass rate of {middle:%}, {vote} is green in {green:%} of builds. If the healthy rate is really {lower:%}, "
    "false alarms rise to {alarm:%}.",
    middle=middle,
    vote=designed,
    green=voting.pass_chance(k=vote.k, n=vote.n, pass_rate=middle),
    lower=lower,
    alarm=1 - voting.pass_chance(k=vote.k, n=vote.n, pass_rate=lower),
)

# %% [markdown] report=40
# ## A vote for each flaky test
#
# Each vote is the smallest that catches the drop named below, within its error rates. It is sized for the top of
# the flake rate's interval, so it tends to shrink as the history grows. The cheaper vote beside it allows more misses,
# which is enough where a regression may be caught one build late. That is the one which the report's plan proposes.

# %% label="advice"
TARGETS, MOST = {"broken_pass": 0.5, "false_alarm": 0.01, "miss": 0.05}, 40
advice = votes.votes_per_test(history, **TARGETS, most=MOST)
affordable = advice[advice["obstacle"].isna()]
if advice.empty:
    show.say("No test needs a vote on this evidence. {why}", why=ranking.why_none_flake(history))
else:
    show.say(
        "To catch a drop to {broken_pass:%} with at most {false_alarm:%} false alarms and {miss:%} misses, a vote of "
        "up to {most} draws suits {met} of {flaky:#flaky test}.",
        **TARGETS,
        most=MOST,
        met=len(affordable),
        flaky=len(advice),
    )

# %% label="per_test"
if not affordable.empty:
    cheaper = votes.votes_per_test(history, **plan.VOTE, most=MOST)
    strict, loose = (f"{100 * targets['miss']:g}% misses\nand mean calls" for targets in (TARGETS, plan.VOTE))
    # \xa0 is a space that a narrow screen will not break.
    show.table(
        affordable.merge(cheaper[["label", "k", "n", "calls"]], on="label", suffixes=("", "_cheap")),
        {
            "Test\nand its window": "{label:test}\n{window}",
            "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
            f"Vote, {strict}": "{k}\xa0of\xa0{n}\n{calls:.1f}",
            f"Cheaper, {loose}": "{k_cheap}\xa0of\xa0{n_cheap}\n{calls_cheap:.1f}",
        },
        limit=30,
    )

# %% label="obstacles"
reasons = {
    "too_flaky": "**No affordable vote exists** for {tests:tests}. The pass rate is already too low for {most} draws "
    "to tell it from broken: fix the prompt or the assertion.",
    "too_few_runs": "**Collect more runs** of {tests:tests}. The flake rate is too uncertain to say whether "
    "{most} draws are enough.",
    "provider": "**Provider errors** are most of the failures of {tests:tests}, so the flake rate says little about the "
    "answers. Pace the requests and retry those errors, then measure again.",
    "sticky": "**Draws are not independent** for {tests:tests}: a failure tends to repeat. Look for a cached reply or "
    "a fixed seed before paying for a vote.",
    "worsened": "**Find what changed** for {tests:tests}. The flake rate has risen, and a vote sized for it would "
    "accept the damage as normal.",
}
for obstacle, reason in reasons.items():
    blocked = advice.loc[advice["obstacle"] == obstacle, "label"]
    if len(blocked):
        show.say(reason, tests=blocked, most=MOST)
