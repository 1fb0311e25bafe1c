"""Run a search in a scratch checkout, recording each run as it ends."""

from collections.abc import Callable, Sequence

from flakebook.arithmetic import bisect
from flakebook.rerun.bisecting.record import WORDS, Record
from flakebook.rerun.git import Repository, scratch_checkout

_LINES_SHOWN = 10


def search(
    repository: Repository,
    record: Record,
    command: Sequence[str],
    *,
    confidence: float,
    max_runs: int,
    good: bisect.Counts | None,
    bad: bisect.Counts | None,
    progress: Callable[[str], None],
) -> bisect.Result:
    """Search the record's commits, going on from its runs."""
    shown: set[bool | None] = {True}
    with scratch_checkout(repository) as checkout:

        def probe(index: int) -> bool | None:
            commit = record.commits[index]
            passed = checkout.run(commit, command)
            record.add(index, passed)
            progress(f"run {len(record.runs)} {WORDS[passed]} on {repository.describe(commit)}")
            # One sample of each, so that a missing key or module is noticed before the runs are spent.
            if passed not in shown:
                shown.add(passed)
                for line in checkout.output.strip().splitlines()[-_LINES_SHOWN:]:
                    progress(f"  | {line[:200]}")
            return passed

        last = len(record.commits) - 1
        return bisect.search(
            last, probe, confidence=confidence, max_runs=max_runs, good=good, bad=bad, seen=list(record.runs)
        )
