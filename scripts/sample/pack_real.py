"""Pack the real data sets as Parquet, each with its licence. docs/reference/real-data.md gives their sources.

uv run python scripts/sample/pack_real.py FOLDER

A run of gptme is a result folder of at least 25 rows, written between 02:00 and 06:59 UTC. A run of supabase is a
refresh of its results file committed between 06:00 and 07:59 UTC, and its `commit` is that commit's parent.
"""

import shutil
import sys
from pathlib import Path

import duckdb

TARGET = Path(__file__).parents[2] / "src" / "flakebook" / "datasets" / "data" / "real"


def main(folder: Path) -> None:
    """`folder` holds one folder per set, such as gptme_nightly, with a LICENSE and one gzipped CSV."""
    TARGET.mkdir(exist_ok=True)
    for source in sorted(folder.glob("*/*.csv.gz")):
        name = source.parent.name.partition("_")[0]
        # Dates stay text, because a run may be named after its day.
        duckdb.sql(
            "COPY (FROM read_csv($source, sample_size = -1, auto_type_candidates = ['BIGINT', 'DOUBLE', 'VARCHAR'])) "
            "TO $target (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 22, PARQUET_VERSION v2)",
            params={"source": str(source), "target": str(TARGET / f"{name}.parquet")},
        )
        shutil.copyfile(source.with_name("LICENSE"), TARGET / f"{name}.LICENSE")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
