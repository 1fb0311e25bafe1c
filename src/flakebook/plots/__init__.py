"""Numbers in, matplotlib figure out. Each figure fits a phone, suits both themes and carries its alt text."""

from flakebook.plots.axes import BLUE, GREEN, GREY, ORANGE, PINK, canvas
from flakebook.plots.charts import bars, intervals, lines
from flakebook.plots.timelines import heatmap, trend

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PINK",
    "bars",
    "canvas",
    "heatmap",
    "intervals",
    "lines",
    "trend",
]
