"""Two systems on the same tests: how far would chance alone move their difference? See docs/reference/methods.md."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import ndtri

from flakebook.arithmetic.rates import check_rate

RISK, POWER = 0.05, 0.8
Z = float(ndtri(1 - RISK / 2))
_SHUFFLE_RISK, _MANY_TESTS = 0.04, 15
_STEPS, _SHUFFLES = 600, 4999  # a difference is counted in steps of 1/600
Pair = tuple[np.ndarray, np.ndarray]  # one test's results before and after, each from 0 to 1


class Shuffled(NamedTuple):
    """The `chances` of each difference, from the `least`, if the results were dealt to the two sides at random."""

    least: int
    chances: np.ndarray
    seen: int

    @property
    def p_value(self) -> float:
        at = self.seen - self.least
        return min(1.0, 2 * float(min(self.chances[: at + 1].sum(), self.chances[at:].sum())))


def shuffled(before: np.ndarray, after: np.ndarray) -> Shuffled:
    """One test. It is exact for passes and failures, and for a few scores."""
    both = np.concatenate([before, after])
    if both.min() == both.max():
        return Shuffled(0, np.ones(1), 0)
    if ((both == 0) | (both == 1)).all():
        return _of_counts(int(before.sum()), len(before), int(after.sum()), len(after))
    seen = after.mean() - before.mean()
    if min(len(before), len(after)) == 1:  # the lone result could have been any of them
        rest = (both.sum() - both) / (len(both) - 1)
        possible = both - rest if len(after) == 1 else rest - both
    else:
        possible = scipy.stats.permutation_test(
            (before, after),
            lambda one, other, axis: other.mean(axis) - one.mean(axis),
            n_resamples=_SHUFFLES,
            batch=500,
            rng=0,
        ).null_distribution
    if len(possible) == _SHUFFLES:
        possible = np.append(possible, seen)
    return _on_steps(possible, np.full(len(possible), 1 / len(possible)), seen)


@lru_cache(maxsize=4096)
def _of_counts(passed_before: int, before: int, passed_after: int, after: int) -> Shuffled:
    passed = passed_before + passed_after
    later = np.arange(max(0, passed - before), min(passed, after) + 1)
    return _on_steps(
        later / after - (passed - later) / before,
        scipy.stats.hypergeom.pmf(later, before + after, passed, after),
        passed_after / after - passed_before / before,
    )


def _on_steps(possible: np.ndarray, chances: np.ndarray, seen: float) -> Shuffled:
    steps = np.rint(np.round(np.append(possible, seen) * _STEPS, 6)).astype(int)
    least = int(steps.min())
    return Shuffled(least, np.bincount(steps[:-1] - least, chances), int(steps[-1]))


def interval(pairs: Sequence[Pair]) -> tuple[float, float]:
    """A 95% interval for the mean difference on these very tests."""
    tests, moved = len(pairs), np.array([after.mean() - before.mean() for before, after in pairs])
    difference = float(moved.mean())
    # Results that all agree do not show that the next would, so allow for about four that were not drawn.
    unseen = Z**2 * float(np.mean([1 / min(map(len, pair)) for pair in pairs])) / tests
    spread = sum(
        sum(side.var(ddof=1) / len(side) for side in pair) if min(map(len, pair)) > 1 else step**2
        for pair, step in zip(pairs, moved, strict=True)
    )
    reach = unseen / 2 + float(np.sqrt(Z**2 * spread / tests**2 + unseen**2 / 4))
    low, high = difference - reach, difference + reach
    # That is cautious where few tests vary. Shuffling is exact about zero, so it may move the nearer end off it.
    # It says less of other values, so the end goes only half way to where shuffling would put it.
    total = _total([shuffled(*pair) for pair in pairs])
    below = total.least + int((total.chances.cumsum() <= _SHUFFLE_RISK / 2).sum())
    above = (
        total.least + len(total.chances) - 1 - int((total.chances[::-1].cumsum() <= _SHUFFLE_RISK / 2).sum())
    )
    least, most = ((total.seen - edge) / _STEPS / tests for edge in (above, below))
    # The spread of a handful of results may be small by luck, so then only shuffling can rule out zero.
    few = np.count_nonzero(moved) < _MANY_TESTS
    low = max(low, least / 2) if least > 0 else min(low, least) if few else low
    high = min(high, most / 2) if most < 0 else max(high, most) if few else high
    return max(low, -1.0), min(high, 1.0)


def _total(tests: list[Shuffled]) -> Shuffled:
    while len(tests) > 1:
        tests = [
            Shuffled(a.least + b.least, scipy.signal.convolve(a.chances, b.chances).clip(0), a.seen + b.seen)
            for a, b in zip(tests[::2], tests[1::2], strict=False)
        ] + tests[len(tests) // 2 * 2 :]
    return tests[0]


def trials_needed(*, tests: int, drop: float, flips: float) -> int:
    """The trials of each test, on each side, that show a fall in the suite's pass rate four times in five.

    Args:
        tests: The tests in the suite.
        drop: The fall, such as 0.03 for three points.
        flips: How often two trials of one test disagree, when nothing has changed.
    """
    check_rate(drop=drop, flips=flips)
    if tests < 1 or not drop:
        raise ValueError("it takes at least one test, and a drop above zero")
    # The passes that are lost are flips too. The last term is for counting in whole trials.
    draws = (Z + float(ndtri(POWER))) ** 2 * (flips + drop) / drop**2 + 2 / drop
    return ceil(draws / tests)
