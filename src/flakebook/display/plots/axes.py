"""The empty axes that every figure starts from, and the colours drawn on them."""

from collections.abc import Iterable

from dateutil.rrule import DAILY, HOURLY, MINUTELY, MONTHLY, SECONDLY
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from flakebook import formatting
from flakebook.display.plots.svg import inline_svg

# Okabe and Ito's colour-blind-safe hues, moved to a lightness that reads on white and on slate.
BLUE, ORANGE, GREEN, PINK, GREY = "#2b83c6", "#d2690a", "#16936f", "#bf5f9d", "#7d838c"
COLOURS = (BLUE, ORANGE, GREEN, PINK, GREY)


class Picture(Figure):
    """A figure that a notebook shows as SVG, with its alt text, when it is a cell's value."""

    def _repr_html_(self) -> str:
        return f'<div class="fb-figure">{inline_svg(self)}</div>'


def canvas(
    *,
    x: str,
    y: str = "",
    alt: str,
    percent: str = "",
    log: str = "",
    dates: bool = False,
    height: float = 2.8,
) -> tuple[Figure, Axes]:
    """Labelled, empty axes. Whatever is drawn on them in black takes the page's text colour.

    Args:
        x: The x axis's label, with its unit.
        y: The y axis's label.
        alt: What the figure shows, for someone who cannot see it.
        percent: Which axes hold shares: "x", "y" or "xy".
        log: Which axes are logarithmic.
        dates: Whether x holds times.
        height: In inches. The width is always 4.2, at which its print is nearly 12 px high on a phone.
    """
    figure = Picture(figsize=(4.2, height), layout="constrained")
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
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        spell = formatting.percent if name in percent else formatting.number
        axis.set_major_formatter(FuncFormatter(lambda value, _, spell=spell: spell(round(value, 10))))
    if dates:
        locator = AutoDateLocator(minticks=2, maxticks=4)  # type: ignore[no-untyped-call]
        for unit, whole in {MONTHLY: 12, DAILY: 31, HOURLY: 24, MINUTELY: 60, SECONDLY: 60}.items():
            locator.intervald[unit].append(whole)  # or some spans would have no step that gives so few ticks
        axes.xaxis.set_major_locator(locator)
        # The usual offset names the last tick's month, which reads as if it covered the whole axis.
        offsets = ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"]
        formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]
        starts = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
        dated = ConciseDateFormatter(locator, None, formats, offsets, starts)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(dated)
    return figure, axes


def row_names(labels: Iterable[object]) -> list[str]:
    """Tests' names, short enough to leave half of a figure for its data."""
    return [
        formatting.printable(name.removeprefix("test_"), 24)
        for name in formatting.short_names(map(str, labels))
    ]
