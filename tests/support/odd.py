"""Odd histories of over 127 tests, where pandas' category codes change type."""

import pandas as pd

from support.histories import written

KNOWN = {
    "started_at": list(pd.date_range("2026-01-01", periods=40, freq="7h", tz="UTC")),
    "duration_s": [1.5] * 40,
    "commit": [f"{n:040x}" for n in range(40)],
    "branch": ["main", "pr"] * 20,
    "model": ["m"] * 40,
}
CHANGES = {"a": "FP P FFF P " * 10, "b": "P " * 20 + "F " * 20, "c": "F " * 20 + "P " * 20}
CASES = {
    "one run": ({"a": "F"}, "P", {}),
    "clean": ({}, "P " * 40, KNOWN),
    "skips": ({}, "S " * 12, {}),
    "bare": ({"a": "P F " * 20}, "P " * 40, {}),
    "changes": (CHANGES, "P " * 40, KNOWN | {"message": ["boom"] * 40}),
    "outage": ({}, "P " * 39 + "F", KNOWN | {"message": ["openai.RateLimitError: Error code: 429"] * 40}),
    "timeouts": ({}, "F " * 40, KNOWN | {"message": ["Failed: Timeout (>30.0s) from pytest-timeout."] * 40}),
    "soft": ({"a": "P F " * 20}, "P " * 40, KNOWN | {"blocking": [False] * 40, "score": [0.5] * 40}),
    "two jobs": ({"a": "P F P P " * 10}, "P " * 40, KNOWN | {"job": ["x", "y"] * 20}),
}


def history(case):
    odd, usual, columns = CASES[case]
    return written(odd | {f"t{n}": usual for n in range(150)}, **columns)
