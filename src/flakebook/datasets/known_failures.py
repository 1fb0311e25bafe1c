"""Real failures with planted causes, and how well a grouping recovers those causes."""

import json
from collections.abc import Iterable

import pandas as pd

from flakebook.datasets import DATA


def failures() -> pd.DataFrame:
    """What scripts/recordings/make_failures.py collected: `cause`, `runner`, `raised_by` and `message`."""
    stored = DATA / "failures.json"
    return pd.DataFrame(json.loads(stored.read_bytes())["failures"])


def pairwise(*, groups: Iterable[str], causes: Iterable[str]) -> dict[str, float]:
    """`precision`: the share of pairs in one group that have one cause. `recall`: the reverse."""
    table = pd.DataFrame({"group": list(groups), "cause": list(causes)})

    def pairs(*columns: str) -> float:
        sizes = table.value_counts(list(columns))
        return float((sizes * (sizes - 1)).sum() / 2)

    right = pairs("group", "cause")
    return {
        "groups": table["group"].nunique(),
        "precision": right / pairs("group"),
        "recall": right / pairs("cause"),
    }
