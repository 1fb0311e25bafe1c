"""Does a test fail more often on one commit than on another? Counts are (failures, runs)."""

import numpy as np
from scipy.special import gammaln, softmax

Counts = tuple[int, int]


def fisher(*, before: Counts, after: Counts) -> float:
    """Fisher's one-sided p that `after` fails more. It is valid for one look, at a size fixed in advance."""
    _check(before, after)
    total = before[0] + after[0]
    # If the commit makes no difference, any of the runs could as well have been the failures.
    later = np.arange(max(0, total - before[1]), min(total, after[1]) + 1)
    chances = softmax(_log_choose(after[1], later) + _log_choose(before[1], total - later))
    return min(1.0, float(chances[later >= after[0]].sum()))


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _check(*sides: Counts) -> None:
    for failures, runs in sides:
        if not 0 <= failures <= runs:
            raise ValueError(f"{failures} failures in {runs} runs is impossible")
