"""Flaky tests that call a model: read a CI history, and do the arithmetic."""

from flakebook.errors import InputError
from flakebook.history import History

__all__ = ["History", "InputError"]
