"""Which of a table's rows are results: not empty rows, the header again, totals or notes."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from flakebook.ingest.tables import cells
from flakebook.ingest.tables.cells import Column

_TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summary|average|mean)\b[^a-z]*(tests?|rows?)?\W*")


def find(body: pd.DataFrame, test: Column, outcome: Column, problems: list[str]) -> NDArray[np.bool_]:
    """True for each row of `body` that is a result, or that should have been one."""
    kept = ~(test.where(test.heading.__eq__) & outcome.where(outcome.heading.__eq__))
    nameless = test.where(lambda text: not text)
    # Only these rows are looked at one by one. Under a column of ones and zeros no row has an outcome word.
    odd = Column.of("", body.iloc[:, 0]).where(_TOTAL.fullmatch) | test.where(_TOTAL.fullmatch)
    odd |= outcome.where(lambda text: not text)
    suspects = np.flatnonzero(nameless | (odd & ~outcome.where(cells.outcome)))
    last = np.delete(np.arange(len(body)), suspects).max(initial=-1)
    left_out = []
    for row, texts in zip(suspects, body.iloc[suspects].to_numpy(dtype=object), strict=True):
        filled = [text.strip() for text in texts if text.strip()]
        name, result = test.texts[test.codes[row]], outcome.texts[outcome.codes[row]]
        if not filled:
            kept[row] = False
        elif _is_remark(filled, name, result, at_head=row == 0, at_foot=row > last):
            kept[row] = False
            left_out.append(f"row {body.index[row]} ({filled[0]!r:.40})")
    if left_out:
        more = f" and {len(left_out) - 3:,} more" if left_out[3:] else ""
        problems.append(f"left out as totals or notes: {', '.join(left_out[:3])}{more}")
    return kept


def _is_remark(filled: list[str], name: str, result: str, *, at_head: bool, at_foot: bool) -> bool:
    """Whether a row with these cells is a total, a note or a row of units."""
    # A test may be called `total`, but then it has a result, and is not capitalised at the foot.
    has_result = name and cells.truth(result) is not None and (not at_foot or filled[0].islower())
    is_total = _TOTAL.fullmatch(filled[0]) and not has_result
    is_note = len(filled) == 1 and not result and (at_foot or filled[0].startswith("#"))
    # Milliseconds are not passed over, since the durations would then be read as seconds.
    is_units = at_head and not name and not result and not re.search(r"(?i)\d|\bms\b|milli", " ".join(filled))
    return bool(is_total or is_note or is_units)
