"""Figures about retries, votes and gates."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flakebook import formatting
from flakebook.advice.policies import GATE
from flakebook.arithmetic.gates import Gate
from flakebook.display import plots
from flakebook.display.plots import BLUE, GREY, ORANGE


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


def gate_grid(gate: Gate) -> Figure:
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
    """From `policies.simulated`."""
    picture, axes = plots.canvas(
        x="Healthy builds that are red",
        y="Halved pass rates caught",
        percent="xy",
        log="x",
        height=3.8,
        alt="Regressions caught against chance reds. More attempts bring fewer of both. The gate lies far above them.",
    )
    retried = scores[scores.index.str.contains("retry|attempts")]
    axes.plot(retried["chance_red"], retried["caught"], color=GREY, linewidth=1)
    for policy, score in scores.iterrows():
        colour, at = BLUE if "gate" in policy else ORANGE, (score["chance_red"], score["caught"])
        axes.plot(*at, "o", color=colour)
        offset, side = (
            ((6, -10), "left") if "gate" in policy else ((-5, -22 if policy == "no retry" else 3), "right")
        )
        axes.annotate(
            f"{policy}\n{score['calls']:.2f} calls",
            at,
            offset,
            textcoords="offset points",
            ha=side,
            color=colour,
        )
    axes.set(xlim=(0.0005, 1.5), ylim=(-0.02, 0.9))
    return picture


def replayed(scores: pd.DataFrame) -> Figure:
    """A few policies' `chance_red` and `caught` on one real history, side by side."""
    shown = scores.loc[["no retry", "3 attempts", GATE]]
    picture, axes = plots.canvas(
        x="Share of builds",
        percent="x",
        height=2.7,
        alt="For no retry, three attempts and the gate: innocent builds that go red, and regressions that are caught.",
    )
    rows = np.arange(len(shown))
    for shift, column, name, colour in (
        (-0.2, "chance_red", "red for nothing", ORANGE),
        (0.2, "caught", "regressions caught", BLUE),
    ):
        drawn = axes.barh(rows + shift, shown[column], 0.36, color=colour, label=name)
        axes.bar_label(drawn, list(map(formatting.percent, shown[column])), padding=3)
    axes.set_yticks(rows, shown.index)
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
