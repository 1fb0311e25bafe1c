"""The records that recipes write, one per draw: see docs/reference/draws.md."""

import json
import sys
from typing import Any

from flakebook.history import table
from flakebook.ingest.parsing import usage, values
from flakebook.ingest.parsing.report import Attempt
from flakebook.ingest.parsing.sequences import Result, ending

PROPERTY = "flakebook.draw"


def overrule(test: str, records: list[str], final: Attempt, problems: list[str]) -> Result | None:
    """The result of a test that the runner reported as `final`. None if it has no records, or a bad one."""
    if not records:
        return None
    try:
        draws = [_attempt(record) for record in dict.fromkeys(records)]
    except ValueError as error:
        problems.append(f"{test}: {error}, so the test was read without its records")
        return None
    if not final.blocking:
        draws = [draw._replace(blocking=False) for draw in draws]
    last = draws[-1]
    shown_as_skip = final.outcome == "skipped" or not final.blocking
    quarantined = shown_as_skip and last.outcome in table.FAILURES and not last.blocking
    return draws, last.outcome if quarantined else ending([final])[1]


def _attempt(text: str) -> Attempt:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("a draw record is not valid JSON") from None
    if not isinstance(record, dict) or "v" not in record:
        raise ValueError("a draw record has no version")
    if record["v"] != 1:
        raise ValueError(
            f"a draw record is of version {record['v']!r:.20}, and this flakebook reads version 1"
        )
    fields = {name: record[name] for name in _VALID if record.get(name) is not None}
    for name, value in ({"outcome": None} | fields).items():
        if not _VALID[name](value):
            raise ValueError(f"a draw record has {value!r:.40} as its {name}")
    # Readers of version 1 have always ignored these fields, so a bad one is unknown and spoils nothing else.
    used = usage.total([usage.Call(record.get("billed_model"), *map(record.get, table.AMOUNTS))])
    return Attempt(**fields, **used, recorded=True)._replace(message=values.message(fields.get("message")))


def _is_count(value: Any) -> bool:
    return type(value) is int and 1 <= value < 2**31


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < sys.float_info.max)


_VALID = {
    "outcome": lambda value: value in ("passed", "failed", "error", "skipped"),
    "trial": _is_count,
    "attempt": _is_count,
    "message": lambda value: isinstance(value, str),
    "blocking": lambda value: isinstance(value, bool),
    "score": _is_number,
    "duration_s": _is_number,
}
