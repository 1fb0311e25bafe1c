"""The three charts that most guides need: curves, estimates with intervals, and bars."""

from collections.abc import Iterable, Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from flakebook import formatting
from flakebook.display.plots.axes import BLUE, COLOURS, ORANGE, canvas, row_names

_ROW_INCHES = 0.26


def lines(
    curves: pd.DataFrame,
    *,
    x: str,
    y: str,
    alt: str,
    percent: str = "y",
    log: str = "",
    label_at: Mapping[str, tuple[float, float]] | None = None,
) -> Figure:
    """One line per column against the index. Each is named at its right end, or from the point in `label_at`."""
    dates = isinstance(curves.index, pd.DatetimeIndex)
    figure, axes = canvas(x=x, y=y, alt=alt, percent=percent, log=log, dates=dates)
    whole = pd.api.types.is_integer_dtype(curves.index) and "x" not in log
    if whole:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ends = []
    for (name, values), colour in zip(curves.items(), cycle(COLOURS)):
        marker = "o" if len(curves) <= 12 else ""
        axes.plot(values.index, values, color=colour, linewidth=2, marker=marker, markersize=4)
        if label_at and name in label_at:
            axes.annotate(str(name), label_at[str(name)], color=colour, weight="bold", va="center")
        elif values.notna().any():
            ends.append((values.dropna().iloc[-1], str(name), colour))
    if "y" not in log and curves.min().min() >= 0:
        axes.set_ylim(bottom=0)
    _name_ends(axes, ends)
    return figure


def intervals(
    labels: Iterable[str],
    estimates: pd.DataFrame,
    *,
    x: str,
    alt: str,
    percent: bool = True,
    against: pd.Series | None = None,
    legend: tuple[str, str] = ("observed", "predicted"),
) -> Figure:
    """A dot and its interval per label. `estimates` has three columns: the value, its low and its high end.

    `against` adds a second mark to each row, and `legend` names the two.
    """
    figure, axes, rows = _rows(labels, x=x, alt=alt, percent=percent, extra=0.3 * (against is not None))
    value, low, high = estimates.to_numpy(dtype=float).T
    axes.hlines(rows, low, high, color=BLUE, linewidth=2)
    axes.plot(value, rows, "o", color=BLUE, clip_on=False, label=legend[0])
    if against is not None:
        axes.plot(against, rows, "D", color=ORANGE, markersize=5, clip_on=False, label=legend[1])
        figure.legend(loc="outside upper right", ncols=2, frameon=False, columnspacing=1, handlelength=1)
    axes.set_xlim(left=min(0, np.nanmin(low)))
    return figure


def bars(values: pd.DataFrame, *, x: str, alt: str, percent: bool = True) -> Figure:
    """A group of horizontal bars per row, one per column, each with its value written beside it."""
    group = len(values.columns)
    extra = (group - 1) * (0.2 * len(values) + 0.3)
    figure, axes, rows = _rows(values.index, x=x, alt=alt, percent=percent, extra=extra)
    spell = formatting.percent if percent else formatting.number
    for place, (name, column) in enumerate(values.items()):
        offset = (place - (group - 1) / 2) * 0.8 / group
        drawn = axes.barh(rows + offset, column.fillna(0), 0.72 / group, label=str(name))
        axes.bar_label(drawn, ["" if pd.isna(value) else spell(value) for value in column], padding=3)
    axes.margins(x=0.3)
    if percent:
        axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= min(1, axes.get_xlim()[1])])
    if group > 1:
        figure.legend(
            loc="outside upper right", ncols=min(group, 3), frameon=False, columnspacing=1, handlelength=1
        )
    return figure


def _rows(
    labels: Iterable[str], *, x: str, alt: str, percent: bool, extra: float
) -> tuple[Figure, Axes, np.ndarray]:
    """Axes with one named row per label, the first at the top."""
    names = row_names(labels)
    height = 0.8 + _ROW_INCHES * len(names) + extra
    figure, axes = canvas(x=x, alt=alt, percent="x" if percent else "", height=height)
    rows = np.arange(len(names))
    axes.set_yticks(rows, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=7)
    axes.grid(False, axis="y")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return figure, axes, rows


def _name_ends(axes: Axes, ends: list[tuple[float, str, str]]) -> None:
    """Write each name beside its line's end, pushed apart where two would overlap."""
    axes.get_ylim()  # settles the limits, which the transform below depends on
    to_share = axes.transData + axes.transAxes.inverted()
    ends = sorted(ends)
    gap = 0.085
    heights = [float(to_share.transform((1, value))[1]) for value, _, _ in ends]
    floor = 0.02
    for place, (_, name, colour) in enumerate(ends):
        height = max(min(heights[place], 1 - gap * (len(ends) - 1 - place)), floor)
        floor = height + gap
        label = formatting.printable(name, 24)
        axes.text(1.01, height, label, transform=axes.transAxes, color=colour, weight="bold", va="center")
