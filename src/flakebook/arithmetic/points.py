"""A small drop in many tests: each early failure costs points, the more so the less the test usually fails."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, comb

from flakebook.arithmetic import stopping

LEAST_TESTS = 3
_DROP = 0.1  # the share of every test's passes whose loss the points are tuned to show
_SHARED_DRIFT = 0.3  # the standard deviation, in log-odds, by which all rates may move together
_SHIFTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


def of(failures: ArrayLike, draws: ArrayLike) -> np.ndarray:
    """What a failure costs a test with this record: twice the log of the odds ratio that the drop would cause."""
    a, b = stopping.belief(failures, draws)
    rate, worse = a / (a + b), 1 - (1 - _DROP) * b / (a + b)
    return np.asarray(np.rint(2 * np.log(worse * (1 - rate) / (rate * (1 - worse)))), int)


def _chances(rates: np.ndarray, points: np.ndarray, counts: np.ndarray, draws: int) -> np.ndarray:
    """The chance of each total, for `counts` tests at each failure rate in a row of `rates`, drawn `draws` times."""
    failed = np.arange(draws + 1)
    a, b = stopping.WORTH * rates[..., None], stopping.WORTH * (1 - rates[..., None])
    each = comb(draws, failed) * np.exp(betaln(a + failed, b + draws - failed) - betaln(a, b))
    # Long enough that no chance worth counting wraps round.
    size = int(2 * draws * ((counts * rates) @ points).max() + 20 * draws * points.max(initial=1))
    turn = -2j * np.pi * np.arange(size // 2 + 1) / size
    product = np.ones((len(rates), len(turn)), complex)
    for chance, cost, count in zip(each.swapaxes(0, 1), points, counts, strict=True):
        product *= (chance @ np.exp(np.outer(failed * cost, turn))) ** count
    return np.asarray(np.fft.irfft(product, size).clip(0))


def allowance(records: np.ndarray, *, false_red: float, draws: int = 1) -> int:
    """The points that a suite may lose, so that chance exceeds them at most `false_red` of the time.

    `records` has a row of failures and draws for each test.
    """
    return (
        _allowance(tuple(sorted(map(tuple, records.tolist()))), false_red, draws)
        if len(records) >= LEAST_TESTS
        else 0
    )


@lru_cache(maxsize=256)
def _allowance(records: tuple[tuple[int, ...], ...], false_red: float, draws: int) -> int:
    distinct, counts = np.unique(records, axis=0, return_counts=True)
    failures, drawn = distinct.T
    # Tests that have not failed yet share as many failures as there are tests that failed once (Good and Turing).
    unseen = (counts[failures == 1].sum() + 1) / max(counts[failures == 0].sum(), 1)
    rates = (np.where(failures == 0, min(unseen, 1), failures) / drawn).clip(1e-9, 0.99)
    spread = np.sqrt(_SHARED_DRIFT**2 + 1 / (counts @ failures + 3))
    odds = rates / (1 - rates) * np.exp(spread * _SHIFTS[:, None] - spread**2 / 2)
    chances = _WEIGHTS @ _chances(odds / (1 + odds), of(failures, drawn), counts, draws) / _WEIGHTS.sum()
    return int((1 - chances.cumsum() > false_red).sum())


def red_chance(rates: ArrayLike, points: ArrayLike, allowed: int, *, draws: int = 1) -> float:
    """The exact chance that tests with these failure rates lose too many points, from enough tests."""
    # By the tests that have lost points, and the total. The last row and column stand for "or more".
    table = np.zeros((LEAST_TESTS + 1, allowed + 2))
    table[0, 0] = 1
    tests, total = np.indices(table.shape)
    for rate, cost in zip(np.ravel(rates), np.ravel(points), strict=True):
        if not cost or not rate:
            continue
        following = table * (1 - rate) ** draws
        for failed in range(1, draws + 1):
            to = np.minimum(tests + 1, LEAST_TESTS), np.minimum(total + failed * cost, allowed + 1)
            np.add.at(
                following, to, table * comb(draws, failed) * rate**failed * (1 - rate) ** (draws - failed)
            )
        table = following
    return float(table[-1, -1])
