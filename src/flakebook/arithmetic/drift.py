"""What to expect next of a failure rate that wanders.

Rates are compared as angles, `arcsin(sqrt(rate))`, on which scale `n` trials have a variance of `1 / (4 n)` whatever the
rate. `drift` is the standard deviation that wandering adds: 0.1 takes a rate of 10% to somewhere from 5% to 17%.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from flakebook.arithmetic.rates import Floats

COVERAGE = 0.8
"""How often a range holds. Real tests break or are mended outright so often that a surer one would span most rates."""

_Z = ndtri((1 + COVERAGE) / 2)
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


def next_range(
    *, fail_rate: ArrayLike, trials: ArrayLike, next_trials: ArrayLike, drift: float
) -> tuple[Floats, Floats]:
    """The range that holds the share of failures in the next trials, `COVERAGE` of the time."""
    half_trial = 0.5 / np.asarray(next_trials)
    reach = _Z * np.sqrt(_variance(trials) + _variance(next_trials) + drift**2)
    low, high = (_rate(_angle(fail_rate) + side * reach) + side * half_trial for side in (-1, 1))
    return low.clip(0, 1), high.clip(0, 1)


def needed(
    *, fail_rate: ArrayLike, trials: ArrayLike, next_rate: ArrayLike, next_trials: ArrayLike
) -> Floats:
    """The least drift at which `next_range` holds `next_rate`."""
    half_trial = 0.5 / np.asarray(next_trials)
    nearest = np.clip(fail_rate, next_rate - half_trial, next_rate + half_trial)
    gap = (_angle(nearest) - _angle(fail_rate)) / _Z
    return np.asarray(np.sqrt(np.maximum(gap**2 - _variance(trials) - _variance(next_trials), 0)))


def top(*, fail_rate: ArrayLike, trials: ArrayLike, drift: float) -> Floats:
    """The top of that range for the rate itself, without the luck of the next trials."""
    return _rate(_angle(fail_rate) + _Z * np.sqrt(_variance(trials) + drift**2))


def red(*, fail_rate: float, trials: float, drift: float, attempts: int) -> float:
    """Chance that every attempt fails, averaged over where the rate may go. Bad spells make it more than `f**n`."""
    rates = _rate(_angle(fail_rate) + _POINTS * np.sqrt(_variance(trials) + drift**2))
    return float(np.average(rates**attempts, weights=_WEIGHTS))


def attempts_needed(*, fail_rate: float, trials: float, drift: float, target: float, most: int) -> int | None:
    """The fewest attempts that keep `red` at or under `target`. None if `most` do not."""
    chances = (red(fail_rate=fail_rate, trials=trials, drift=drift, attempts=n) for n in range(1, most + 1))
    return next((n for n, chance in enumerate(chances, 1) if chance <= target), None)


def _variance(trials: ArrayLike) -> Floats:
    return 0.25 / np.maximum(trials, 1e-9)


def _angle(rate: ArrayLike) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(rate)))


def _rate(angle: Floats) -> Floats:
    return np.asarray(np.sin(np.clip(angle, 0, np.pi / 2)) ** 2)
