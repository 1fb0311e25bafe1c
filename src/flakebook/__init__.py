"""Flaky tests that call a model: read a CI history, and do the arithmetic."""

from flakebook import aliases as _aliases  # noqa: F401 (first, so that it sees every other import)
from flakebook.advice.baselines import baseline
from flakebook.advice.checking import check
from flakebook.advice.gate import Gate
from flakebook.analysis.costs import spend
from flakebook.analysis.differences import diff
from flakebook.analysis.flake_rates import flake_rate
from flakebook.analysis.incidents import incidents
from flakebook.analysis.provider_errors import provider_cause
from flakebook.analysis.ranking import changes, rank
from flakebook.analysis.shifting import shifts
from flakebook.analysis.signatures import signatures
from flakebook.datasets.choice import choose
from flakebook.datasets.samples import sample
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.ingest.loading import load

__all__ = [
    "Gate",
    "History",
    "InputError",
    "baseline",
    "changes",
    "check",
    "choose",
    "diff",
    "flake_rate",
    "incidents",
    "load",
    "provider_cause",
    "rank",
    "sample",
    "shifts",
    "signatures",
    "spend",
]
