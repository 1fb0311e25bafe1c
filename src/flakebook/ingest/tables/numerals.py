"""Numbers and durations in a table. Whether a point or a comma is the decimal mark is settled for a column."""

import math
import re
import unicodedata
from collections.abc import Sequence

_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_POINT = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?")
_COMMA = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?")
_GAP = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # as accountants write it
_UNIT = re.compile(r"(?i)\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|%)$")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_CLOCK = re.compile(r"(?:(\d{1,4}) days?,? )?(\d{1,4}):(\d\d):(\d\d(?:[.,]\d+)?)")


class Numbers:
    """Reads one column. `doubts` gives the cause for each cell that could be read in two ways.

    `point_is_usual` is false for a file with semicolons, which is how countries with a decimal comma save CSV.
    """

    def __init__(self, texts: Sequence[str], *, point_is_usual: bool) -> None:
        self.doubts: dict[str, str] = {}
        self.unitless = False
        marks = set()
        if not point_is_usual or any("," in text for text in texts):
            for digits, _ in map(_split, texts):
                point, comma = _POINT.fullmatch(digits), _COMMA.fullmatch(digits)
                if bool(point) != bool(comma):
                    marks.add("." if point else ",")
        self._mark = next(iter(marks)) if len(marks) == 1 else None
        self._point = self._mark == "." or (point_is_usual and not marks)

    def number(self, text: str) -> float | None:
        value, unit = self._quantity(text)
        return None if value is None or unit not in ("", "%") else value / (100 if unit else 1)

    def seconds(self, text: str, *, per_second: int = 1) -> float | None:
        if ":" in text and (clock := _CLOCK.fullmatch(text)):
            days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        value, unit = self._quantity(text)
        if value is None or value < 0 or unit == "%":
            return None
        self.unitless |= not unit
        return value * _SECONDS.get(unit, _SECONDS[unit[0]]) if unit else value / per_second

    def _quantity(self, text: str) -> tuple[float | None, str]:
        if self._point and (value := _finite(text)) is not None:  # the usual case, for a million cells
            return value, ""
        digits, unit = _split(text)
        if either := _EITHER.fullmatch(digits):
            mark = "." if self._point and either[1] == "." else self._mark
            if mark is None:
                self.doubts[text] = "could be a decimal or thousands (write numbers as 1234 or 1.2340)"
                return None, unit
        elif _POINT.fullmatch(digits):
            mark = "."
        elif _COMMA.fullmatch(digits):
            mark = ","
        else:
            return None, unit
        return _finite(digits.replace("," if mark == "." else ".", "").replace(",", ".")), unit


def _split(text: str) -> tuple[str, str]:
    text = unicodedata.normalize("NFKC", text)
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    unit = _UNIT.search(text[-20:])
    digits = text.removesuffix(unit[0]) if unit else text
    return _GAP.sub("", digits).replace("\u2212", "-"), unit[1].lower() if unit else ""


def _finite(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
