"""Run a command on two commits by turns, count its failures on each, and give the verdict as Markdown."""

import random
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace

from scipy.special import bdtrc

from flakebook.arithmetic import compare, rates
from flakebook.errors import InputError
from flakebook.formatting import code_span, count, markdown_table, percent
from flakebook.rerun import git

_MOST_DROPPED = 3
_HOPELESS_PAIRS = 10


@dataclass(frozen=True)
class Comparison:
    """`base` and `head` are (failures, runs)."""

    base: compare.Counts
    head: compare.Counts
    margin: float = compare.MARGIN
    risk: float = compare.RISK

    @property
    def verdict(self) -> compare.Verdict:
        return compare.verdict(base=self.base, head=self.head, margin=self.margin, risk=self.risk)

    @property
    def options(self) -> str:
        """The counts as the command takes them."""
        return "--base {}/{} --head {}/{}".format(*self.base, *self.head)

    def after(self, base_failed: bool, head_failed: bool) -> "Comparison":
        """The same comparison, with one more pair of runs."""
        (x, n), (y, m) = self.base, self.head
        return replace(self, base=(x + base_failed, n + 1), head=(y + head_failed, m + 1))

    def markdown(self, commits: tuple[str, str] | None = None) -> str:
        """The verdict, the counts and the risk. `commits` describes base and head."""
        names = [f" {code_span(commit)}" for commit in commits] if commits else ["", ""]
        rows = [
            [label + name, f"{failures:,} of {runs:,}", _rate(failures, runs)]
            for label, name, (failures, runs) in zip(
                ("base", "head"), names, (self.base, self.head), strict=True
            )
        ]
        table = markdown_table(["Commit", "Failed", "Failure rate (95% interval)"], rows).rstrip()
        risk = (
            f"The chance of a false alarm is at most {percent(self.risk)}, and so is the chance of missing a rise of "
            f"{self._points}. Both hold however often you add runs and ask again."
        )
        never = 0 < self.base[0] == self.base[1] and self.verdict == "no regression"
        warning = ["The test never passed on base, so it could not get worse. Check that it runs there."]
        return "\n\n".join([self._headline(), table, *warning[:never], risk])

    @property
    def _points(self) -> str:
        return count(100 * self.margin, "percentage point")

    def _headline(self) -> str:
        if self.verdict == "regression":
            return "**Regression.** The test fails more often on head than on base."
        if self.verdict == "no regression":
            return f"**No regression.** The failure rate has not risen by {self._points} or more."
        more = compare.runs_needed(base=self.base, head=self.head, margin=self.margin, risk=self.risk)
        if more is None:
            return (
                f"**Undecided.** Even {compare.MOST_NEEDED:,} more runs may not settle it. Raise `--margin`."
            )
        return f"**Undecided.** If these rates hold, it will take about {count(more, 'more run')} of each commit."


def _rate(failures: int, runs: int) -> str:
    if not runs:
        return "–"
    low, high = rates.interval(failures=failures, trials=runs)
    return f"{percent(failures / runs)} ({percent(float(low))}–{percent(float(high))})"


class CannotRun(InputError):
    """The command keeps saying, with exit code 125, that it cannot run, or it keeps running no test."""


def is_lopsided(*, base: int, head: int) -> bool:
    """Whether head had more runs dropped than chance would give it in 1 comparison of 20, were the commits alike."""
    return bool(head and bdtrc(head - 1, base + head, 0.5) < 0.05)


def rerun_pairs(
    repository: git.Repository,
    *,
    base: str,
    head: str,
    command: Sequence[str],
    most: int,
    on_drop: Callable[[str, str], None],
) -> Generator[tuple[bool, bool] | None]:
    """Whether base and head failed, for up to `most` pairs. None stands for a pair in which one could not run."""
    dropped = counted = passes = 0
    # A checkout each, so that one commit never runs what the other built.
    with (
        git.scratch_checkout(repository, on_drop) as first,
        git.scratch_checkout(repository, on_drop) as second,
    ):
        sides = [(base, first), (head, second)]
        for _ in range(most):
            passed: dict[int, bool] = {}
            # A fixed order would always hand one commit the warm cache, or the spent rate limit.
            for side in random.sample([0, 1], 2):
                commit, checkout = sides[side]
                result = checkout.run(commit, command)
                if result is None:
                    break
                passed[side] = result
            if len(passed) < 2:
                dropped += 1
                if dropped == _MOST_DROPPED:
                    raise CannotRun(
                        f"the command cannot run on {commit[:10]} (exit code 125, no test ran, or no such folder), "
                        f"and {dropped} pairs in a row were dropped{checkout.last_words}"
                    )
                yield None
                continue
            dropped, counted, passes = 0, counted + 1, passes + sum(passed.values())
            # A missing module or a mistyped test fails on both commits alike, and must not end as "no regression".
            if counted == _HOPELESS_PAIRS and not passes:
                raise InputError(
                    f"the command never passed on either commit, in {counted} runs of each{second.last_words}"
                )
            yield not passed[0], not passed[1]
