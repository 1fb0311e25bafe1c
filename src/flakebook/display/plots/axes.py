"""The empty axes that every figure starts from, and the colours drawn on them."""

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from flakebook import formatting

# Okabe and Ito's colour-blind-safe hues, moved to a lightness that reads on white and on slate.
BLUE, ORANGE, GREEN, PINK, GREY = "#2b83c6", "#d2690a", "#16936f", "#bf5f9d", "#7d838c"
COLOURS = (BLUE, ORANGE, GREEN, PINK, GREY)


def canvas(
    *, x: str, y: str = "", alt: str, percent: str = "", log: str = "", dates: bool = False, height: float = 3
) -> tuple[Figure, Axes]:
    """Labelled, empty axes. Whatever is drawn on them in black takes the page's text colour.

    Args:
        x: The x axis's label, with its unit.
        y: The y axis's label.
        alt: What the figure shows, for someone who cannot see it.
        percent: Which axes hold shares: "x", "y" or "xy".
        log: Which axes are logarithmic.
        dates: Whether x holds times.
        height: In inches. The width is always 5.2, which stays readable at 390 px.
    """
    figure = Figure(figsize=(5.2, height), layout="constrained")
    figure.set_label(alt)
    axes = figure.add_subplot()
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY)
    axes.grid(color=GREY, alpha=0.2, linewidth=0.6)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in log:
            axes.set(**{f"{name}scale": "log"})
            axis.set_minor_locator(NullLocator())
        else:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        spell = formatting.percent if name in percent else formatting.number
        axis.set_major_formatter(FuncFormatter(lambda value, _, spell=spell: spell(round(value, 10))))
    if dates:
        locator = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        # The usual offset names the last tick's month, which reads as if it covered the whole axis.
        offsets = ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"]
        formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]
        starts = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
        dated = ConciseDateFormatter(locator, None, formats, offsets, starts)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(dated)
    return figure, axes
