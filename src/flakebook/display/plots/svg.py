"""A figure as inline SVG that is the same on every build and follows the page's theme."""

import io
import re
import warnings

import matplotlib
from lxml import etree
from matplotlib.figure import Figure
from matplotlib.text import Text

from flakebook import formatting

_SVG = "{http://www.w3.org/2000/svg}"


def inline_svg(figure: Figure) -> str:
    """The figure's `<svg>` element. Text stays text, black becomes the text colour, and the label is the alt text."""
    alt = formatting.printable(str(figure.get_label()))
    buffer = io.BytesIO()
    # Salting ids with the alt text keeps them stable, and apart from those of other figures on the page.
    settings = {"svg.hashsalt": alt, "svg.fonttype": "none", "text.parse_math": False}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the letters, so it does not matter that matplotlib's font lacks some.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        for text in figure.findobj(Text):
            text.set_parse_math(False)
            text.set_text(formatting.printable(text.get_text()))
        figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})

    parser = etree.XMLParser(remove_blank_text=True, remove_comments=True, resolve_entities=False)
    root = etree.fromstring(buffer.getvalue(), parser)
    etree.strip_elements(root, f"{_SVG}metadata", f"{_SVG}style")
    for element in root.iter():
        if element.tag == f"{_SVG}g":
            element.attrib.pop("id", "")
        if style := element.get("style"):
            style = re.sub(r"font-family: [^;]*;? ?", "", style)
            element.set("style", style.replace("#000000", "currentColor"))
    del root.attrib["width"], root.attrib["height"]
    root.attrib.update(
        {
            "role": "img",
            "aria-label": alt,
            "fill": "currentColor",
            "style": "width: 100%; max-width: 470px; stroke-linejoin: round",
            "data-search-exclude": "",
        }
    )
    return etree.tostring(root, encoding="unicode")
