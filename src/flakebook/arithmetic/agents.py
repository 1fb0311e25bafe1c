"""A test of many steps: which step fails, and how often the whole test passes when it is repeated."""

import math
from collections.abc import Sequence


def step_fail_rates(*, failures: Sequence[int], runs: int) -> list[float]:
    """How often each step fails, out of the runs that reached it.

    `failures[i]` counts the runs whose first failure was at step i. Those runs say nothing about the later steps. A
    step that no run reached has the rate NaN.
    """
    if min(failures, default=0) < 0 or sum(failures) > runs:
        raise ValueError(
            f"each of the {runs} runs has at most one first failure, so {list(failures)} cannot be"
        )
    rates, reached = [], runs
    for failed in failures:
        rates.append(failed / reached if reached else math.nan)
        reached -= failed
    return rates


def pass_hat_k(*, passes: int, trials: int, k: int) -> float:
    """pass^k: the chance that k trials of one task all pass, estimated as `C(passes, k) / C(trials, k)`.

    That is the share of the ways to pick k of the trials in which all k passed. It is unbiased for independent trials,
    whereas `(passes / trials)**k` is too high on average.
    """
    if not 0 <= passes <= trials or not 1 <= k <= trials:
        raise ValueError(f"with {trials} trials, passes must be from 0 to {trials}, and k from 1 to {trials}")
    return math.comb(passes, k) / math.comb(trials, k)


def pass_at_k(*, passes: int, trials: int, k: int) -> float:
    """pass@k: the chance that at least one of k trials of one task passes, which is that they do not all fail."""
    return 1 - pass_hat_k(passes=trials - passes, trials=trials, k=k)
