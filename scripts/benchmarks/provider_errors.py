"""Score `fb.provider_cause` on error messages that people pasted into GitHub threads.

The causes in found_errors.csv are model-labelled, and docs/reference/provider-errors.md gives the method. To score
another version, put its `src` folder in PYTHONPATH. Pass --wrong to list the mistakes.
"""

import sys
from pathlib import Path

import pandas as pd

import flakebook as fb

HEADINGS = "found | right cause | found, if typed | blamed wrongly"
LOOKALIKE = "not the provider"
# A runner's report starts with the exception's type. The other messages are as an application showed them.
TYPED = r"[\w.]*(?:Error|Exception|Timeout|Failed|Exhausted)(?: \[\w+\])?: "


def judged() -> pd.DataFrame:
    rows = pd.read_csv(Path(__file__).with_name("found_errors.csv"))
    rows["found"] = [fb.provider_cause(name) or LOOKALIKE for name in fb.signatures(rows["message"])]
    return rows


def score(rows: pd.DataFrame) -> str:
    """A row's cells under HEADINGS."""
    theirs, blamed = rows["cause"] != LOOKALIKE, rows["found"] != LOOKALIKE
    typed, right = rows["message"].str.match(TYPED), rows["found"] == rows["cause"]
    cells = [blamed[theirs], right[theirs], blamed[theirs & typed], blamed[~theirs]]
    return " | ".join(f"{cell.sum()} of {len(cell)} ({cell.mean():.0%})" for cell in cells)


if __name__ == "__main__":
    rows = judged()
    print("sample |", HEADINGS)
    for sample, part in rows.groupby("sample"):
        print(sample, "|", score(part))
    if "--wrong" in sys.argv:
        for row in rows[rows["found"] != rows["cause"]].itertuples():
            print(f"{row.cause}, taken for {row.found}: {row.message}")
