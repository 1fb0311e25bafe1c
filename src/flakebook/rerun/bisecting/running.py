"""Run a search in a scratch checkout, recording each run as it ends."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from flakebook.arithmetic import bisect
from flakebook.formatting import count
from flakebook.rerun.bisecting import outages
from flakebook.rerun.bisecting.record import WORDS, Record
from flakebook.rerun.git import Repository, scratch_checkout

_LINES_SHOWN = 10


class Outage(Exception):
    """Every run is failing, and none of them is kept."""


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
    """Search the record's commits, going on from its runs. Raises `Outage`."""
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

        def check_for_outage() -> None:
            for _ in range(outages.tries(record)):
                if len(record.runs) >= max_runs or (index := outages.control(record)) is None or probe(index):
                    return
            give_up()

        def give_up() -> NoReturn:
            failures = outages.streak(record)
            record.drop_unconfirmed()
            raise Outage(f"the last {count(failures, 'run')} all failed{checkout.last_words}")

        last = len(record.commits) - 1
        while True:
            # One run at a time, so that a streak of failures is checked before it is believed.
            made = len(record.runs)
            most = min(made + 1, max_runs)
            result = bisect.search(last, probe, confidence, most, good, bad, seen=list(record.runs))
            ended = result.status != "undecided" or len(record.runs) == made
            if outages.streak(record) >= (outages.LAST_STREAK if ended else outages.LONG_STREAK):
                made = len(record.runs)
                check_for_outage()
                ended &= len(record.runs) == made
            if ended:
                if result.status != "undecided" and not record.confirmed:
                    give_up()
                return result
