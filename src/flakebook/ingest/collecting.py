"""`flakebook collect`: add reports to a folder of Parquet parts. See docs/reference/store.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flakebook.history import Problems
from flakebook.history.store.parts import locked
from flakebook.ingest.merging import Merger
from flakebook.ingest.reading import Paths, Reading

PART_ROWS = 500_000


@dataclass
class Collected:
    """What was found in the reports, and how much of it was new."""

    runs: set[str] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)
    attempts: int = 0
    added_runs: set[str] = field(default_factory=set)
    added_attempts: int = 0
    problems: Problems = field(default_factory=list)
    of_no_branch: set[str] = field(default_factory=set)


def collect(
    paths: Paths,
    into: str | Path,
    *,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    log_pattern: str | None = None,
    quiet: bool = False,
) -> Collected:
    """Add whatever is new in the reports to the history in the folder `into`. The rest is as for `load`."""
    folder = Path(into).expanduser()
    reading = Reading(
        paths, pattern=pattern, columns=columns, log_pattern=log_pattern, without=folder.resolve()
    )
    done = Collected()
    with locked(folder) as parts:
        merger = Merger(parts)
        for batch in reading.batches(quiet=quiet, rows=PART_ROWS):
            rows, is_new, clashes = merger.merge(batch)
            problems = clashes + batch.problems
            done.runs.update(rows["run"].unique())
            done.tests.update(rows["test"].unique())
            done.attempts += len(rows)
            done.problems += problems
            if is_new.any():
                new = rows[is_new]
                merger.learn(parts.add(new, problems, batch.test_runners))
                done.added_runs.update(new["run"].unique())
                done.added_attempts += len(new)
                done.of_no_branch.update(new.loc[new["branch"].isna(), "run"].unique())
    return done
