"""Dates as spreadsheets and people spell them. Whether day or month is first is settled for a whole column."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from flakebook.readers.values import Clock

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?i)(?:,? (?:at )?|T)(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:(?:UTC|GMT)? ?([+-]\d\d(?::?\d\d)?)(?: UTC)?|(UTC|GMT|Z))?(?= \d{4}$|$)"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
_NAMED = [
    re.compile("[-/., ]+".join(parts), re.I) for parts in ((_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR))
]
_FINE_EPOCH = re.compile(r"\d{16}(\d{3})?")
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # a spreadsheet's days, from 1982 to 2091
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)


class Dates:
    """Reads one column. `doubts` gives the cause for each cell that could be read in two ways."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.clock = Clock()
        self.doubts: dict[str, str] = {}
        self.assumed: set[str] = set()
        dates = [date for text in texts if (date := _YEAR_LAST.match(_WEEKDAY.sub("", text)))]
        self._day_first = any(int(date[1]) > 12 for date in dates)
        self._month_first = any(int(date[3]) > 12 for date in dates)

    def read(self, text: str) -> datetime | None:
        if moment := self.clock.read(text):
            return moment
        if _FINE_EPOCH.fullmatch(text):
            return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(text[:16]))
        if _SERIAL.fullmatch(text):
            self.clock.zoneless = True
            self.assumed.add("times such as 46082.5 were read as a spreadsheet's days since 1900")
            return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        rest, time = _WEEKDAY.sub("", " ".join(text.split())), ""
        if found := _TIME.search(rest):
            hour, minute, seconds, half, offset, utc = found.groups("")
            hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
            time = f"T{hours:02}:{minute}{seconds}{'Z' if utc else offset}"
            rest = rest[: found.start()] + rest[found.end() :]
        if not (date := self._date(rest, text)):
            return None
        year, month, day = date
        if year < 100:
            self.assumed.add("the last two digits of each date were read as its year")
            year += 2000 if year < 70 else 1900
        return self.clock.read(f"{year:04}-{month:02}-{day:02}{time}")

    def _date(self, text: str, cell: str) -> tuple[int, int, int] | None:
        if found := _YEAR_FIRST.fullmatch(text):
            return int(found[1]), int(found[2]), int(found[3])
        if found := _YEAR_LAST.fullmatch(text):
            first, second, year = int(found[1]), int(found[3]), int(found[4])
            if max(first, second) > 12 or first == second:
                return year, min(first, second), max(first, second)
            if self._day_first != self._month_first:
                return (year, second, first) if self._day_first else (year, first, second)
            self.doubts[cell] = "could have the day or the month first (save the column as YYYY-MM-DD)"
            return None
        for pattern in _NAMED:
            if found := pattern.fullmatch(text):
                for month, name in enumerate(_MONTHS.split(), 1):
                    if name.startswith(found["m"].lower()):
                        return int(found["y"]), month, int(found["d"])
        return None
