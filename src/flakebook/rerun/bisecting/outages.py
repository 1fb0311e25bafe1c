"""Tells an outage from evidence. A bad commit leaves the earlier ones passing, and an outage fails them all."""

import math

from flakebook.rerun.bisecting.record import Record

LONG_STREAK, LAST_STREAK = (
    6,
    3,
)  # failures in a row that call for a check: during the search, and before a verdict
_FALSE_ALARM = 0.002
_FEWEST, _MOST = 5, 30


def streak(record: Record) -> int:
    """The failures since the last pass."""
    return [passed for _, passed in record.runs[record.confirmed :]].count(False)


def control(record: Record) -> int | None:
    """The commit likeliest to pass: the earliest that has, or else the earliest that can run."""
    skipped = {index for index, passed in record.runs if passed is None}
    passing = {index for index, passed in record.runs if passed} - skipped
    return min(passing or set(range(len(record.commits))) - skipped, default=None)


def tries(record: Record) -> int:
    """How many failures in a row on the control would be too many for the rate seen before the streak."""
    earlier = [passed for _, passed in record.runs[: record.confirmed] if passed is not None]
    rate = (earlier.count(False) + 1) / (len(earlier) + 2)
    return min(max(math.ceil(math.log(_FALSE_ALARM) / math.log(rate)), _FEWEST), _MOST)
