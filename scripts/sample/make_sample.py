"""Simulate the sample CI history, and write it with its planted truth: `uv run scripts/sample/make_sample.py`."""

import json
from pathlib import Path
from random import Random
from typing import Any

import duckdb
import pandas as pd
from sample_commits import triggers
from sample_runs import play
from sample_truth import describe

from flakebook import History

SEED = 1
DATA = Path(__file__).parents[2] / "src" / "flakebook" / "datasets" / "data"


def simulate(seed: int = SEED) -> tuple[History, dict[str, Any]]:
    """The history and its truth. The standard library draws the numbers: NumPy's streams may change."""
    planned = triggers(Random(f"{seed} commits"))
    rows = pd.DataFrame(play(planned, seed))
    return History(rows, simulated=True), describe(rows, planned)


def write(history: History, truth: dict[str, Any], folder: Path) -> None:
    with duckdb.connect() as connection:
        rows = connection.from_df(history.attempts)
        rows.write_parquet(str(folder / "sample.parquet"), compression="zstd")
    # One line for each test, incident and so on keeps the file short and its diffs readable.
    sections = (
        f"{json.dumps(name)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in section.items())
        + "\n}"
        for name, section in truth.items()
    )
    (folder / "sample_truth.json").write_text("{" + ",\n".join(sections) + "}\n", encoding="utf-8")


if __name__ == "__main__":
    simulated, planted = simulate()
    write(simulated, planted, DATA)
    print(simulated)
