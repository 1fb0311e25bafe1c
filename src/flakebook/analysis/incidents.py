"""Spells in which the provider, and not the tests, caused the failures."""

import re

import pandas as pd

from flakebook.analysis.memo import once_per_history
from flakebook.history import History
from flakebook.table import FAILURES

_PROVIDER = re.compile(
    r"RateLimit|APIConnection|APITimeout|InternalServer|Overloaded|ServiceUnavailable|Authentication|"
    r"ConnectionError|Error code: [45]\d\d|api[_ ]key|model_not_found|\b(?:429|50[0234]|529)\b",
    re.IGNORECASE,
)
_OUTAGE_TESTS = 3


@once_per_history
def incident_rows(history: History) -> pd.DataFrame:
    """Failures with a provider's error, in jobs where several tests had one."""
    rows = history.rows
    failures = rows[rows["outcome"].isin(FAILURES)]
    messages = [text for text in failures["message"].dropna().unique() if _PROVIDER.search(text)]
    provider = failures[failures["message"].isin(messages)]
    return provider[provider.groupby(["run", "job"])["test"].transform("nunique") >= _OUTAGE_TESTS]
