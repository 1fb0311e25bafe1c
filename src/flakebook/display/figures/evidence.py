"""Figures about what a few runs can prove."""

import pandas as pd
from matplotlib.figure import Figure

from flakebook.display import plots
from flakebook.display.plots import BLUE, GREY, ORANGE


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
