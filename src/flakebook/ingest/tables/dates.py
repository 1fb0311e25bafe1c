"""Dates as spreadsheets and people spell them. Whether day or month is first is settled for a whole column."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from dateutil import parser

from flakebook.ingest.parsing.values import Clock

_YEAR_LAST = re.compile(r"(?<![\d./:-])(\d\d?)([-/.]) ?(\d\d?)\2 ?\d\d")
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # a spreadsheet's days, from 1982 to 2091
# dateutil reads UTC+01:00 as POSIX does, an hour behind, and does not know the marks of a Chinese date.
_NOISE = re.compile(r"(?:UTC|GMT) ?(?=[+-]\d)|(?<=[+-]\d{4}) UTC|[年月日]")


class Dates:
    """Reads one column. `doubts` gives the cause for each cell that could be read in two ways."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.clock = Clock()
        self.doubts: dict[str, str] = {}
        self.assumed: set[str] = set()
        dates = filter(None, map(_YEAR_LAST.search, texts))
        self._day_first = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}

    def read(self, text: str) -> datetime | None:
        if moment := self.clock.read(text):
            return moment
        if re.fullmatch(r"\d{16}(\d{3})?", text):
            return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(text[:16]))
        if _SERIAL.fullmatch(text):
            self.assumed.add("times such as 46082.5 were read as a spreadsheet's days since 1900")
            days = timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
            return self.clock.read(str(datetime(1899, 12, 30) + days))
        date = _YEAR_LAST.search(text)
        if (
            date
            and len(self._day_first) != 1
            and len(parts := {int(date[1]), int(date[3])}) == 2
            and max(parts) <= 12
        ):
            self.doubts[text] = "could have the day or the month first (save the column as YYYY-MM-DD)"
            return None
        try:
            # dateutil fills gaps from a default, so only a whole date comes out the same from two.
            (moment,) = {
                parser.parse(
                    _NOISE.sub(" ", text),
                    default=default,
                    dayfirst=bool(date) and any(self._day_first),
                    tzinfos=_zone,
                )
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            }
        except (ValueError, OverflowError):
            return None
        if str(moment.year) not in text:
            self.assumed.add("the last two digits of each date were read as its year")
        return self.clock.read(moment.isoformat())


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"{name} may be one of several zones")
    return offset
