"""Figures about a CI history."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flakebook import formatting
from flakebook.display import plots
from flakebook.display.plots import BLUE, GREY, ORANGE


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
