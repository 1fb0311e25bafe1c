"""Figures about a real model's replies, and the checks and judges that read them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flakebook.display import plots
from flakebook.display.plots import BLUE, GREY, ORANGE


def agreement(fooled: pd.DataFrame) -> Figure:
    return plots.lines(
        fooled,
        x="Draws compared",
        y="Probes in which all agree",
        alt="How often a sampling model's draws agree, for four prompts: most for a tool call, least if open-ended.",
    )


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


def grades(shares: pd.Series) -> Figure:
    return plots.bars(
        shares.reindex(range(1, 6), fill_value=0).rename("grade {:.0f}".format).to_frame(),
        x="Share of the judge's grades",
        alt="Bars of how often the judge gave each grade from 1 to 5 to one unchanged answer.",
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
