"""Copy the home page's figure from a built site to the README's picture. A slow test says when that is due."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

if __name__ == "__main__":
    home = (Path(sys.argv[1] if sys.argv[1:] else ROOT / "site") / "index.html").read_text(encoding="utf-8")
    figure = re.search(r"</figcaption>(<svg.*?</svg>)", home, re.DOTALL)[1]
    # An image cannot follow the page's theme, so it brings its own paper.
    figure = re.sub(
        r'style="width[^"]*"', 'style="background: #fff; font-family: sans-serif"', figure, count=1
    )
    (ROOT / ".github" / "gate.svg").write_text(figure + "\n", encoding="utf-8")
