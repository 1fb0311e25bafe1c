"""Two reports of one job in two formats count once."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from flakebook.loading.assembly import Added
from flakebook.loading.finding import Found

_SAME_START = pd.Timedelta(seconds=10)


def stem(found: Found) -> Path:
    """`results.xml` and `results.reportlog.jsonl` have one stem."""
    return found.path.parent / found.path.name.split(".")[0]


def count_once(rows: pd.DataFrame, files: list[Added]) -> pd.DataFrame:
    """For each test, keep the format with a recipe's records, or else the most attempts, or else the most detail."""
    if len({file.format for file in files if not file.whole_history}) < 2:
        return rows
    _join_loose_files(rows, files)
    ranks = np.array([file.format for file in files])[rows["file"]]
    reports = ~np.array([file.whole_history for file in files])[rows["file"]]
    key = ["run", "job", "test"]
    part = rows.loc[reports, [*key, "recorded"]].assign(format=ranks[reports])
    part["attempts"] = part.groupby([*key, "format"])["format"].transform("size")
    best = part.sort_values(["recorded", "attempts", "format"], ascending=[False, False, True])
    losers = best.index[best["format"] != best.groupby(key)["format"].transform("first")]
    kept = rows.drop(losers).reset_index(drop=True)
    left = set(kept["file"].unique())
    for position, count in rows.loc[losers, "file"].value_counts().items():
        file = files[position]
        if position in left:
            file.problems.append(
                f"{count:,} of its results are also in another format, and were counted once"
            )
        else:
            file.problems, file.zoneless = (
                ["another format reports the same job, so it was counted once"],
                False,
            )
    return kept


def _join_loose_files(rows: pd.DataFrame, files: list[Added]) -> None:
    """Each loose file is a run, unless it is plainly another format's account of its neighbour's run."""
    folders: dict[Path, list[int]] = defaultdict(list)
    for position, file in enumerate(files):
        if file.loose:
            folders[file.path.parent].append(position)
    pairs = []
    starts = rows.groupby("file")["started_at"].min()
    for members in folders.values():
        formats = [files[position].format for position in members]
        alone = len(set(formats)) == len(formats)
        for a, b in combinations(members, 2) if len(set(formats)) > 1 else ():
            if files[a].format == files[b].format:
                continue
            gap = starts[a] - starts[b]
            apart = pd.notna(gap) and abs(gap) > _SAME_START
            if _same_name(files[a], files[b]) or (alone and not apart):
                pairs.append((a, b))
    positions = rows.groupby("file").indices
    tests, runs = rows["test"].cat.codes.to_numpy(), rows["run"].cat.codes.to_numpy().copy()
    for a, b in pairs:
        ours, theirs = set(tests[positions[a]]), set(tests[positions[b]])
        if 2 * len(ours & theirs) > min(len(ours), len(theirs)):
            runs[positions[b]] = runs[positions[a][0]]
    rows["run"] = pd.Categorical.from_codes(runs, dtype=rows["run"].dtype).remove_unused_categories()


def _same_name(a: Added, b: Added) -> bool:
    """Whether only words that name a format tell the two apart: run.1.xml and run.2.json differ."""

    def core(file: Added) -> list[str]:
        first, *rest = file.path.name.split(".")
        return [first, *(part for part in rest if not part.isalpha())]

    return core(a) == core(b)
