"""Score `fb.provider_cause` on error messages that people pasted into GitHub threads.

The causes in found_errors.csv are model-labelled, and docs/reference/provider-errors.md gives the method. To score
another version, put its `src` folder in PYTHONPATH. Pass --wrong to list the mistakes.
"""

import sys
from pathlib import Path

import pandas as pd

import flakebook as fb

LOOKALIKE = "not the provider"


def judged() -> pd.DataFrame:
    rows = pd.read_csv(Path(__file__).with_name("found_errors.csv"))
    rows["found"] = [fb.provider_cause(name) or LOOKALIKE for name in fb.signatures(rows["message"])]
    return rows


def score(rows: pd.DataFrame) -> str:
    """The cells of a table's row: providers' errors recognised, those with the right cause, and lookalikes blamed."""
    theirs, blamed = rows["cause"] != LOOKALIKE, rows["found"] != LOOKALIKE
    cells = [blamed[theirs], (rows["found"] == rows["cause"])[theirs], blamed[~theirs]]
    return " | ".join(f"{cell.sum()} of {len(cell)} ({cell.mean():.0%})" for cell in cells)


if __name__ == "__main__":
    rows = judged()
    print("sample | recognised | right cause | lookalikes blamed")
    for sample, part in rows.groupby("sample"):
        print(sample, "|", score(part))
    if "--wrong" in sys.argv:
        for row in rows[rows["found"] != rows["cause"]].itertuples():
            print(f"{row.cause}, taken for {row.found}: {row.message}")
