"""Rates over time: a heatmap of tests, and one line with its interval."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from flakebook.display.plots.axes import BLUE, GREY, ORANGE, canvas, row_names

MOST_ROWS, MOST_COLUMNS = 14, 120
# Top rate, name, colour and opacity. Opacity, unlike lightness, reads the same way in both themes.
_SHADES = (
    (0, "0%", GREY, 0.13),
    (0.25, "≤25%", ORANGE, 0.33),
    (0.5, "≤50%", ORANGE, 0.63),
    (1, ">50%", ORANGE, 1),
)


def heatmap(
    rates: pd.DataFrame, edges: pd.Index, *, incidents: Iterable[int], model_changes: Iterable[int], alt: str
) -> Figure:
    """A row per test and a column per period, blank where the rate is missing.

    Args:
        rates: Tests by periods, which are numbered from 0. The first 14 tests and last 120 periods are drawn.
        edges: Where each period starts, and the last one ends: times, or run numbers.
        incidents: The periods to mark as having a provider incident.
        model_changes: The periods to mark as having a change of model.
        alt: What the figure shows, for someone who cannot see it.
    """
    shown = range(len(edges) - 1)[-MOST_COLUMNS:]
    rates = rates.head(MOST_ROWS).reindex(columns=shown)
    figure, axes, x = _time_axes(edges, y="", alt=alt, height=1.5 + 0.2 * len(rates))
    shades = np.searchsorted([top for top, *_ in _SHADES], rates.to_numpy(dtype=float))
    for shade, (_, name, colour, opacity) in enumerate(_SHADES):
        # One path per shade, with neighbouring cells joined, keeps the SVG small.
        rows, ends = np.nonzero(np.diff(shades == shade, prepend=False, append=False))
        left, right = x[shown.start + ends].reshape(-1, 2).T
        top, bottom = rows[::2] - 0.42, rows[::2] + 0.42
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1)
        path = Path.make_compound_path_from_polys(corners)
        axes.add_patch(PathPatch(path, facecolor=colour, alpha=opacity, linewidth=0, label=name))

    names = row_names(rates.index)
    middles = (x[:-1] + x[1:]) / 2
    for name, marked, mark in (("provider incident", incidents, "v"), ("model change", model_changes, "D")):
        if at := sorted(set(marked) & set(shown)):
            names.insert(0, name)
            row = len(rates) - len(names)
            axes.plot(middles[at], [row] * len(at), mark, color=BLUE, markersize=4, clip_on=False)
            if mark == "D":
                axes.vlines(middles[at], row, len(rates) - 0.5, color=BLUE, linewidth=0.8, linestyle=":")
    above = len(names) - len(rates)
    axes.set_yticks(range(-above, len(rates)), names)
    for label in axes.get_yticklabels()[:above]:
        label.set(color=BLUE, weight="bold")
    axes.set(xlim=(x[shown.start], x[-1]), ylim=(len(rates) - 0.4, -above - 0.6))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False)
    figure.legend(loc="outside upper right", ncols=4, frameon=False, columnspacing=1, handlelength=1)
    return figure


def trend(rates: pd.DataFrame, edges: pd.Index, *, y: str, alt: str) -> Figure:
    """A step per period inside its interval. `rates` is indexed by period: the rate, its low and its high end."""
    figure, axes, x = _time_axes(edges, y=y, alt=alt, height=2.6)
    rate, low, high = rates.reindex(range(len(edges) - 1)).to_numpy(dtype=float).T
    axes.fill_between(x.repeat(2)[1:-1], low.repeat(2), high.repeat(2), color=BLUE, alpha=0.22, linewidth=0)
    axes.hlines(rate, x[:-1], x[1:], color=BLUE, linewidth=2)
    axes.set(xlim=(x[0], x[-1]), ylim=(0, None))
    return figure


def _time_axes(edges: pd.Index, *, y: str, alt: str, height: float) -> tuple[Figure, Axes, np.ndarray]:
    dates = isinstance(edges, pd.DatetimeIndex)
    label = "Date (UTC)" if dates else "Run"
    figure, axes = canvas(x=label, y=y, alt=alt, percent="y", dates=dates, height=height)
    if dates:
        return figure, axes, date2num(edges)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    return figure, axes, edges.to_numpy() - 0.5
