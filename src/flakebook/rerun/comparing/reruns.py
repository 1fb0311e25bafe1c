"""Run a command on two commits by turns, and count its failures on each."""

import random
from collections.abc import Generator, Sequence

from flakebook.errors import InputError
from flakebook.rerun import git

_MOST_DROPPED = 3
_HOPELESS_PAIRS = 10


class CannotRun(InputError):
    """The command keeps saying, with exit code 125, that it cannot run."""


def pairs(
    repository: git.Repository, *, base: str, head: str, command: Sequence[str], most: int
) -> Generator[tuple[bool, bool] | None]:
    """Whether base and head failed, for up to `most` pairs. None stands for a pair in which one could not run."""
    dropped = counted = passes = 0
    # A checkout each, so that one commit never runs what the other built.
    with git.scratch_checkout(repository) as first, git.scratch_checkout(repository) as second:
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
                        f"the command cannot run on {commit[:10]} (exit code 125, or no such folder), "
                        f"and {dropped} pairs in a row were dropped{checkout.last_words}"
                    )
                yield None
                continue
            dropped, counted, passes = 0, counted + 1, passes + sum(passed.values())
            # A missing key or a mistyped test fails on both commits alike, and must not end as "no regression".
            if counted == _HOPELESS_PAIRS and not passes:
                raise InputError(
                    f"the command never passed on either commit, in {counted} runs of each{second.last_words}"
                )
            yield not passed[0], not passed[1]
