"""Numbers in, matplotlib figure out. Each figure fits a phone, suits both themes and carries its alt text."""

from flakebook.display.plots.axes import BLUE, GREEN, GREY, ORANGE, PINK, canvas
from flakebook.display.plots.charts import bars, intervals, lines
from flakebook.display.plots.timelines import heatmap, trend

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
