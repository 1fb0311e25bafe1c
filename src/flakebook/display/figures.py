"""Each figure that a notebook draws. The numbers are the notebook's, and only the labels and the layout are here.

A figure shows itself when it is a cell's value. One that has nothing to draw is a sentence that says so.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flakebook import formatting
from flakebook.advice.policies import GATE
from flakebook.arithmetic.voting import SequentialVote
from flakebook.display import plots
from flakebook.display.plots import BLUE, GREY, ORANGE

# Figures about retries, votes and gates.


def green_by_attempts(green: pd.DataFrame) -> Figure:
    """The chance of green, by failure rate, with a column for each count of attempts."""
    names = {
        n: "no retry" if n == 1 else f"{n} attempts" if n == green.columns[-1] else str(n) for n in green
    }
    # Each is named just above its own curve, where that has fallen to two thirds.
    places = {name: ((green[n] - 0.66).abs().idxmin() + 0.02, 0.69) for n, name in names.items()}
    places |= {"no retry": (0.08, 0.55), names[green.columns[-1]]: (0.7, 1.05)}
    return plots.lines(
        green.rename(columns=names),
        x="How often one attempt fails",
        y="Builds that are green",
        percent="xy",
        alt="Green builds against failure rate. The more attempts, the longer the curve stays near 100%.",
        label_at=places,
    )


def pooled_against_observed(three: pd.DataFrame) -> Figure:
    return plots.bars(
        three,
        x="Tests that fail 3 of 3",
        alt="Bars for three real suites. In each, far more tests fail three times than the pooled formula says.",
    )


def green_by_vote(green: pd.DataFrame, *, healthy: float, broken: float) -> Figure:
    """The chance of green, by pass rate, with a column for a large vote and then one for a small."""
    large, small = green
    picture = plots.lines(
        green,
        x="How often one draw passes",
        y="Builds that are green",
        percent="xy",
        alt=f"Green builds against pass rate. {small} rises gently; {large} stays low, then climbs steeply.",
        label_at={small: (0.17, 0.30), large: (0.67, 0.25)},
    )
    for name, rate in {"broken": broken, "healthy": healthy}.items():
        picture.axes[0].axvline(rate, color=GREY, linestyle=":")
        picture.axes[0].text(rate, 1.07, name, ha="center")
    return picture


def gate_grid(gate: SequentialVote) -> Figure:
    """Every count of passes and failures that a sequential gate can reach."""
    picture, axes = plots.canvas(
        x="Passes so far",
        y="Failures so far",
        alt="A grid of passes against failures. In a diagonal band it draws again; above it fails, below it passes.",
    )
    marks = {"pass": ("o", BLUE, 5), "fail": ("X", ORANGE, 6), None: (".", GREY, 4)}
    reached = [(0, 0)]
    for passes, failures in reached:  # the list grows as it is walked
        verdict = gate.decide(passes=passes, failures=failures)
        marker, colour, size = marks[verdict]
        axes.plot(passes, failures, marker, color=colour, markersize=size)
        if verdict is None:
            reached += [
                step for step in ((passes + 1, failures), (passes, failures + 1)) if step not in reached
            ]
    axes.text(0.15, 0.75, "stop: fail", color=ORANGE, weight="bold", transform=axes.transAxes)
    axes.text(0.68, 0.15, "stop: pass", color=BLUE, weight="bold", transform=axes.transAxes)
    return picture


def policies(scores: pd.DataFrame) -> Figure:
    """From `policies.simulated`: a bar for each policy, in a group for each kind of change."""
    picture, axes = plots.canvas(
        x="Regressions caught, and calls for each test",
        percent="x",
        height=4.4,
        alt="What four policies catch, and their calls, for three kinds of change. The gate catches most in each.",
    )
    touches, names = (scores.index.get_level_values(level) for level in range(2))
    places = pd.Series(1.3 * pd.factorize(touches)[0] + np.arange(1, len(scores) + 1), touches)
    drawn = axes.barh(
        places, scores["caught"], 0.75, color=[BLUE if name == GATE else GREY for name in names]
    )
    labels = [
        f"{row.caught:.0%} for {row.calls:.2g} call{'s' * (row.calls != 1)}" for row in scores.itertuples()
    ]
    axes.bar_label(drawn, labels, padding=3)
    changed = {"none": "No request", "a tenth": "A tenth of requests", "all": "Every request"}
    for group, top in places.groupby(level=0).min().items():
        axes.text(0.01, top - 1, f"{changed[group]} changed", weight="bold", va="center")
    axes.set_yticks(places, names)
    axes.set(xlim=(0, 1.8), ylim=(places.max() + 0.7, -0.6), xticks=[0, 0.5, 1])
    axes.grid(False)
    return picture


def replayed(scores: pd.DataFrame) -> Figure:
    """Each policy's `chance_red`, `could_not_tell` and `caught` on one real history, side by side."""
    picture, axes = plots.canvas(
        x="Share of builds",
        percent="x",
        height=3.1,
        alt="Innocent builds that go red, and regressions caught. The gate has the fewest reds, and catches most.",
    )
    rows = np.arange(len(scores))
    unsure = scores["could_not_tell"].map(
        lambda share: f", and {formatting.percent(share)} could not tell" if share else ""
    )
    for shift, column, name, colour, remark in (
        (-0.2, "chance_red", "red for nothing", ORANGE, unsure),
        (0.2, "caught", "regressions caught", BLUE, ""),
    ):
        drawn = axes.barh(rows + shift, scores[column], 0.36, color=colour, label=name)
        axes.bar_label(drawn, list(scores[column].map(formatting.percent) + remark), padding=3)
    axes.set_yticks(rows, scores.index)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.grid(False, axis="y")
    picture.legend(loc="outside upper right", ncols=2, frameon=False, columnspacing=1, handlelength=1)
    return picture


def failure_counts(healthy: np.ndarray, doubled: np.ndarray, *, allowed: int) -> Figure:
    """The chance of each count of failures, as the suite is and with every rate doubled."""
    picture, axes = plots.canvas(
        x="Evals that fail in one run",
        y="Share of runs",
        percent="y",
        alt="Two humps: failures per run when healthy, and with every rate doubled. The limit lies between them.",
    )
    for name, chances, colour, left in (("healthy", healthy, BLUE, 3), ("rates doubled", doubled, ORANGE, 0)):
        shown = chances[: 2 * allowed + 1]
        axes.bar(np.arange(len(shown)), shown, alpha=0.65, color=colour)
        axes.text(int(shown.argmax()) - left, shown.max() + 0.006, name, color=colour, weight="bold")
    axes.axvline(allowed + 0.5, color="black", linestyle="--", linewidth=1)
    axes.text(allowed + 1, 1.1 * healthy.max(), "red from here")
    axes.set_ylim(0, 1.2 * healthy.max())
    return picture


# Figures about what a few runs can prove.


def false_alarms(so_far: pd.DataFrame, *, risk: float) -> Figure:
    """False alarms by the number of looks, for Fisher's test and then for `flakebook compare`."""
    fisher, ours = "Fisher, p ≤ 0.05", "flakebook compare"
    picture = plots.lines(
        so_far.set_axis([fisher, ours], axis=1),
        x="Pairs of runs, with a look after each",
        y="False alarms so far",
        alt="False alarms against looks. Fisher's test climbs far past 5%, and flakebook compare stays below it.",
        label_at={fisher: (70, 0.11), ours: (55, 0.032)},
    )
    picture.axes[0].axhline(risk, color=GREY, linestyle="--", linewidth=1)
    return picture


def search(tried: pd.DataFrame, *, culprit: int) -> Figure:
    """The `commit` of each run of one search, and whether it `passed`."""
    picture, axes = plots.canvas(
        x="Run",
        y="Commit tested",
        alt="The commit tested in each run of one simulated search. The runs roam at first, then gather at the culprit.",
    )
    for passed, marker, colour, name in ((True, "o", BLUE, "passed"), (False, "x", ORANGE, "failed")):
        commits = tried.loc[tried["passed"] == passed, "commit"]
        axes.plot(commits.index + 1, commits, marker, color=colour, markersize=4, label=name)
    axes.axhline(culprit - 0.5, color=GREY, linewidth=1, label="the culprit")
    picture.legend(loc="outside upper right", ncols=3, frameon=False, columnspacing=1, handlelength=1)
    return picture


def streaks(luck: pd.DataFrame) -> Figure:
    """The chance of each length of streak, in first `attempts` and in `builds`."""
    return plots.lines(
        luck[["builds", "attempts"]].set_axis(["green builds", "clean first attempts"], axis=1),
        x="Runs in a row",
        y="Chance, with no fix at all",
        alt="With no fix, a streak of green builds stays likely, while a streak of clean first attempts soon is not.",
        label_at={"green builds": (50, 0.83), "clean first attempts": (20, 0.22)},
    )


def lucky_streaks(lucky: pd.DataFrame, *, streak: int) -> Figure:
    """The chance of having had a streak, by the runs waited, with a column for each failure rate."""
    return plots.lines(
        lucky.rename(columns="fails {:.0%}".format),
        x="Runs spent waiting",
        y=f"Has had {streak} clean in a row",
        alt="The chance of a lucky streak against the runs spent waiting, for three failure rates. Each keeps rising.",
    )


def resends(power: pd.DataFrame) -> Figure:
    """The chance of blame, by resends, with a column for each percentage of bad replies."""
    named = power.rename(columns="{}% bad".format)
    return plots.lines(
        named,
        x="Resends of each request",
        y="Chance of blaming the request",
        alt="The chance of blaming a worse request rises with resends: fast for a large effect, slowly for a small one.",
        label_at={"90% bad": (11, 0.88), "50% bad": (30, 0.74), "30% bad": (62, 0.42)},
    )


def attempts_that_failed(counts: pd.DataFrame) -> Figure:
    return plots.intervals(
        [f"{test} ({row.failures:.0f} of {row.attempts:.0f})" for test, row in counts.iterrows()],
        counts[["rate", "low", "high"]],
        x="Failed, with 95% interval",
        alt="Two of the three tests failed most attempts. The third never failed, but its interval is wide.",
    )


def endings(chances: pd.Series) -> Figure:
    return plots.bars(
        chances.to_frame(),
        x="Jobs that end this way",
        alt="The chance of passing at each attempt falls slowly, and failing all eight is one of the likeliest endings.",
    )


# Figures about a real model's replies, and the checks and judges that read them.


def agreement(fooled: pd.DataFrame) -> Figure:
    return plots.lines(
        fooled,
        x="Draws compared",
        y="Probes in which all agree",
        alt="How often a sampling model's draws agree, for four prompts: most for a tool call, least if open-ended.",
    )


def repeated_tasks(chances: pd.DataFrame) -> Figure:
    """By k, the columns `pass@k` and `pass^k`."""
    once, every = "pass@k: at least once", "pass^k: every time"
    picture = plots.lines(
        chances[["pass@k", "pass^k"]].set_axis([once, every], axis=1),
        x="Trials of each task (k)",
        y="Share of tasks",
        alt="As trials are added, more tasks pass at least once, and fewer tasks pass every time.",
        label_at={once: (2, chances["pass@k"].max() + 0.08), every: (2, chances["pass^k"].min() - 0.08)},
    )
    picture.axes[0].set_ylim(0, 1)
    return picture


def assertions(held: pd.Series, low: np.ndarray, high: np.ndarray) -> Figure:
    return plots.intervals(
        held.index,
        held.to_frame().assign(low=low, high=high),
        x="Replies, with 95% interval",
        alt="Four things that a test might assert about a reply, and the share of real replies for which each holds.",
    )


def contracts(broke: pd.DataFrame) -> Figure:
    """By task, the share that broke under the `good` prompt, with its `low` and `high`, and under the `regressed`."""
    return plots.intervals(
        broke.index,
        broke[["good", "low", "high"]],
        against=broke["regressed"],
        legend=("good prompt", "after a bad edit"),
        x="Replies that break it, with 95% interval",
        alt="For each task, how often a real model's reply breaks its contract, before and after a bad prompt edit.",
    )


def before_and_after(passes: pd.DataFrame) -> Figure:
    """Each problem's passes in ten, under the `old` prompt and the `new`."""
    cells = passes.value_counts().reset_index()
    picture, axes = plots.canvas(
        x="Passes in 10 with the old prompt",
        y="Passes in 10 with the new",
        height=3.5,
        alt="A dot for each pair of counts. Most problems lie in two corners, and some far off the diagonal.",
    )
    colours = np.select([cells["new"] > cells["old"], cells["new"] < cells["old"]], [BLUE, ORANGE], GREY)
    axes.scatter(cells["old"], cells["new"], s=17 * np.sqrt(cells["count"]), c=colours, linewidths=0)
    for old, new, problems in cells.query("old in [0, 10] and new in [0, 10]").itertuples(index=False):
        offset, side = ((12, 0), "left") if old else ((-12, 0), "right")
        axes.annotate(problems, (old, new), offset, textcoords="offset points", ha=side, va="center")
    axes.set(xlim=(-1.9, 12), ylim=(-0.8, 10.8), xticks=range(0, 11, 2))
    return picture


def judges(shares: pd.DataFrame) -> Figure:
    """By judge, the share of pairs on which it `changes` with the order, and is `wrong` both ways."""
    return plots.bars(
        shares[["changes", "wrong"]].set_axis(["changes with order", "wrong both ways"], axis=1),
        x="Share of pairs",
        alt="For six judges, how often the choice changes with the order, and how often it is wrong both ways.",
    )


def both_sides(sides: pd.DataFrame) -> Figure:
    """From `labelled.both_sides`, sorted by task."""
    picture, axes = plots.canvas(
        x="Replies that the check fails",
        percent="x",
        height=1.1 + 0.23 * (len(sides) + sides["task"].nunique()),
        alt="For each task and check, the share of acceptable replies and of bad replies that it fails, with intervals.",
    )
    place = sides.groupby("task").ngroup() + np.arange(1, len(sides) + 1)
    for side, name, colour, mark, shift in (
        ("alarm", "acceptable replies", ORANGE, "D", -0.13),
        ("catch", "bad replies", BLUE, "o", 0.13),
    ):
        axes.hlines(place + shift, sides[f"{side}_low"], sides[f"{side}_high"], color=colour, linewidth=2)
        axes.plot(sides[side], place + shift, mark, color=colour, markersize=5, label=name, clip_on=False)
    for task, top in place.groupby(sides["task"]).min().items():
        axes.text(
            -0.03, top - 1, task, weight="bold", ha="right", va="center", transform=axes.get_yaxis_transform()
        )
    axes.set_yticks(place, sides["check"])
    axes.set(xlim=(0, 1), ylim=(place.max() + 0.6, -0.5), xticks=[0, 0.5, 1])
    axes.tick_params(axis="y", length=0, pad=7)
    picture.legend(loc="outside upper right", ncols=2, frameon=False, columnspacing=1, handlelength=1)
    return picture


# Figures about a CI history.


def rates_by_period(
    rates: pd.DataFrame, edges: pd.Index, *, incidents: Iterable[int], model_changes: Iterable[int]
) -> Figure | str:
    """Tests by periods, with the periods to mark."""
    if rates.empty or len(edges) < 3:
        return "There is nothing to draw: it takes failures, and at least two runs."
    return plots.heatmap(
        rates,
        edges,
        incidents=incidents,
        model_changes=model_changes,
        alt="A heatmap with a row per test, in which stronger colour marks the times when more first attempts failed.",
    )


def jobs_by_period(rates: pd.DataFrame, edges: pd.Index) -> Figure:
    """gptme's jobs by periods."""
    return plots.heatmap(
        rates.rename(lambda job: job.split("/")[-1].removeprefix("claude-").replace("-instruct", "")),
        edges,
        incidents=[],
        model_changes=[],
        alt="A heatmap with a row per job. Failures come in solid blocks, and the five Claude rows end in the same one.",
    )


def suite_trend(rates: pd.DataFrame, edges: pd.Index) -> Figure | str:
    """`flake_rate`'s columns, by period."""
    if len(rates) < 2:
        return "A trend needs results from at least two runs."
    return plots.trend(
        rates[["fail_rate", "fail_low", "fail_high"]],
        edges,
        y="Flake rate, with 95% interval",
        alt="The whole suite's flake rate over time, as steps inside a band that shows the interval.",
    )


def retries_beside_first_attempts(retried: pd.DataFrame) -> Figure | str:
    """From `retrying.independence`."""
    if retried.empty:
        return "No flaky test was retried, so the independence of retries is assumed and not measured."
    return plots.intervals(
        retried["label"],
        retried[["retry_rate", "retry_low", "retry_high"]],
        against=retried["fail_rate"],
        legend=("retry, with 95% interval", "first attempt"),
        x="How often it fails",
        alt="For the most retried tests, how often a retry fails, beside how often a first attempt does.",
    )


def forecast(ahead: pd.DataFrame) -> Figure | str:
    """From `chance_reds.forecast`."""
    if ahead.empty:
        return "A prediction needs 40 builds that only chance could have turned red."
    return plots.intervals(
        [f"runs {first}–{last}" for first, last in zip(ahead["first"], ahead["last"], strict=True)],
        ahead[["rate", "low", "high"]],
        against=ahead["predicted"],
        legend=("seen, with 95% interval", "predicted"),
        x="Builds red by chance",
        alt="For each stretch of runs, the share of builds red by chance, beside the share that earlier runs predict.",
    )


def overlap(worst: pd.DataFrame) -> Figure | str:
    """From `jobs.overlap_per_test`."""
    if worst.empty:
        return "No test failed more in overlapped jobs than in jobs that ran alone."
    return plots.intervals(
        worst["test"],
        worst[["fail_rate", "fail_low", "fail_high"]],
        against=worst["other_rate"],
        legend=("overlapped, with 95% interval", "alone"),
        x="Flake rate",
        alt="For the tests that differ most, the flake rate in overlapped jobs beside the rate in jobs that ran alone.",
    )


def rivals(shares: pd.DataFrame) -> Figure:
    return plots.bars(
        shares,
        x="Judged rightly, in 500 runs",
        alt="For six kinds of planted test, the share that flakebook, the raw rate and the flip rate judge rightly.",
    )


def failures_by_run(tests: pd.Series) -> Figure | str:
    """How many tests failed, by whether that was inside an incident and by run order."""
    if tests.empty:
        return "Nothing failed, so there is nothing to draw."
    picture, axes = plots.canvas(
        x="Run, oldest first",
        y="Tests with a failure",
        alt="Failing tests in each run. Crosses mark failures in incidents, and dots mark all others.",
    )
    styles = {False: ("other failures", ".", 3, BLUE), True: ("in an incident", "x", 5, ORANGE)}
    for inside, counts in tests.groupby(level=0):
        name, marker, size, colour = styles[inside]
        counts = counts.droplevel(0).iloc[:: len(counts) // 1000 + 1]  # thinned, to keep the page light
        axes.plot(counts.index + 1, counts, marker, markersize=size, color=colour, label=name)
    axes.set_ylim(bottom=0)
    picture.legend(loc="outside upper center", ncols=2, frameon=False)
    return picture


def still_waiting(waits: pd.DataFrame, worst: pd.DataFrame) -> Figure | str:
    """From `timeouts.waits`, for rows of `timeouts.per_test` that are indexed by their kind."""
    if worst.empty:
        return "No test has timed out often enough to show a pattern."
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
        label = f"{row.Index}\n{formatting.printable(name, 18)}"
        axes.plot(seconds, waiting, color=ORANGE if row.Index == "stall" else BLUE, label=label)
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    axes.legend(loc="upper right", frameon=False, labelcolor="linecolor", handlelength=0, borderaxespad=0)
    return picture


def spend(by_test: pd.DataFrame) -> Figure:
    """Dollars by test, in three columns: for when it never fails, sometimes fails and never passes."""
    by_test = by_test.set_axis(["never fails", "varies", "never passes"], axis=1)
    by_test = by_test.loc[by_test.sum(axis=1).sort_values().index]
    picture, axes = plots.canvas(
        x="US dollars",
        height=2.6,
        alt="A bar for each of five tests, split by whether it never fails, sometimes fails or never passes.",
    )
    for (part, dollars), colour in zip(by_test.items(), (GREY, BLUE, ORANGE), strict=True):
        axes.barh(
            range(len(by_test)),
            dollars,
            left=by_test.cumsum(axis=1)[part] - dollars,
            color=colour,
            label=part,
        )
    axes.set_yticks(range(len(by_test)), by_test.index)
    picture.legend(loc="outside upper center", ncols=3, frameon=False, columnspacing=1, handlelength=1)
    return picture
