"""Run a test n times and require k passes: what a vote decides, what it costs, and how to choose one.

Draws are taken to be independent. A *false alarm* is a healthy test losing its vote; a *miss* is a
broken test winning it.
"""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from scipy.special import betainc, rel_entr

from flakebook.arithmetic.gates import Gate, Targets, cheapest_gate, tidy

MAX_DRAWS = 10_000
"""The largest vote that `design` will consider."""


class TooManyDraws(ValueError):
    """The request makes sense, but no vote of an allowed size meets it."""


@dataclass(frozen=True)
class Vote:
    """Require `k` passes in `n` draws.

    Attributes:
        k: Passes needed.
        n: Most draws made.
        false_alarm: Exact chance that the healthy test loses.
        miss: Exact chance that the broken test wins.
        healthy_calls: Mean draws on the healthy test, stopping once decided.
        broken_calls: The same on the broken test.
    """

    k: int
    n: int
    false_alarm: float
    miss: float
    healthy_calls: float
    broken_calls: float


def pass_chance(*, k: int, n: int, pass_rate: float) -> float:
    """Chance of at least k passes in n draws: the sum over i >= k of `C(n, i) p**i (1 - p)**(n - i)`."""
    _check_vote(k, n, pass_rate)
    return float(betainc(k, n - k + 1, pass_rate))


def expected_calls(*, k: int, n: int, pass_rate: float) -> float:
    """Mean draws of a vote that stops at its k-th pass, or at the failure that puts k out of reach."""
    _check_vote(k, n, pass_rate)
    # The m-th event of chance p comes at draw t with chance C(t-1, m-1) p**m (1-p)**(t-m). Weighting by t
    # and summing to n gives m/p times the chance of more than m such events in n + 1 draws.
    endings = ((k, pass_rate), (n - k + 1, 1 - pass_rate))
    return float(sum(m * betainc(m + 1, n - m + 1, p) / p for m, p in endings if p > 0))


def pass_chance_after_failure(*, k: int, n: int, pass_rate: float) -> float:
    """Chance of green when a first pass ends the test, and a first failure starts n fresh draws.

    This is `p + (1 - p) * pass_chance`, so it is never below the pass rate p, however strict the vote.
    """
    won = pass_chance(k=k, n=n, pass_rate=pass_rate)
    return pass_rate + (1 - pass_rate) * won


def expected_calls_after_failure(*, k: int, n: int, pass_rate: float) -> float:
    """Mean draws when only a first failure starts the vote: `1 + (1 - p) * expected_calls`."""
    calls = expected_calls(k=k, n=n, pass_rate=pass_rate)
    return 1 + (1 - pass_rate) * calls


def design(
    *,
    healthy_pass: float,
    broken_pass: float,
    false_alarm: float,
    miss: float,
    max_draws: int = MAX_DRAWS,
) -> Vote:
    """The vote with the fewest draws that keeps both error rates. All rates are fractions, such as 0.95.

    Args:
        healthy_pass: Pass rate of one draw when nothing is wrong.
        broken_pass: The lower pass rate that the vote must catch.
        false_alarm: Highest acceptable chance that the healthy test loses.
        miss: Highest acceptable chance that the broken test wins.
        max_draws: The largest n to consider, at most 10,000.

    Raises:
        ValueError: The request is impossible. If size is the only obstacle, this is a `TooManyDraws`.
    """
    targets = _targets(healthy_pass, broken_pass, false_alarm, miss)
    if not isinstance(max_draws, Integral) or not 1 <= max_draws <= MAX_DRAWS:
        raise ValueError(f"max_draws must be a whole number from 1 to {MAX_DRAWS:,}, not {max_draws!r}")
    # That n draws suffice does not mean that n + 1 do, so every n is tried, in blocks.
    for first in range(1, max_draws + 1, 100):
        sizes = np.arange(first, min(first + 100, max_draws + 1))
        needed = _fewest_passes(sizes, targets)
        for k, n in zip(needed.tolist(), sizes.tolist(), strict=True):
            if k <= n and (alarms := tidy(betainc(n - k + 1, k, 1 - healthy_pass))) <= false_alarm:
                return Vote(
                    k=k,
                    n=n,
                    false_alarm=alarms,
                    miss=tidy(pass_chance(k=k, n=n, pass_rate=broken_pass)),
                    healthy_calls=expected_calls(k=k, n=n, pass_rate=healthy_pass),
                    broken_calls=expected_calls(k=k, n=n, pass_rate=broken_pass),
                )
    raise TooManyDraws(
        f"no vote of up to {max_draws:,} draws tells a pass rate of {healthy_pass} from {broken_pass} "
        "at these error rates: lower broken_pass, or allow more false alarms or misses"
    )


def sequential(*, healthy_pass: float, broken_pass: float, false_alarm: float, miss: float) -> Gate:
    """A gate that looks after every draw, and keeps the same error rates as `design` in fewer calls.

    Its error rates are summed exactly over every path. Its `max_calls` is at most twice the n of `design`,
    and on a healthy test it never averages more calls than that vote. Arguments and errors are as there.
    """
    vote = design(healthy_pass=healthy_pass, broken_pass=broken_pass, false_alarm=false_alarm, miss=miss)
    return cheapest_gate(_targets(healthy_pass, broken_pass, false_alarm, miss), k=vote.k, n=vote.n)


def wald_bound(*, healthy_pass: float, broken_pass: float, false_alarm: float, miss: float) -> float:
    """Wald's lower bound on the mean draws that any rule with these error rates spends on a healthy test.

    It is the evidence that the verdict must carry, divided by the mean evidence in one draw.
    """
    targets = _targets(healthy_pass, broken_pass, false_alarm, miss)
    if false_alarm + miss >= 1 or broken_pass == 0:
        return 0.0  # a coin toss would do, or one draw can carry unlimited evidence
    return float(rel_entr(1 - false_alarm, miss) + rel_entr(false_alarm, 1 - miss)) / targets.evidence


def _fewest_passes(sizes: np.ndarray, targets: Targets) -> np.ndarray:
    """For each n, the lowest k that keeps the miss rate, or n + 1 if none does. Found by bisection."""
    low, high = np.zeros_like(sizes), sizes + 1
    while (high - low > 1).any():
        k = np.maximum((low + high) // 2, 1)
        misses = betainc(k, sizes - k + 1, targets.broken_pass)
        enough = np.array([tidy(chance) <= targets.miss for chance in misses])
        low, high = np.where(enough, low, k), np.where(enough, k, high)
    return np.asarray(high)


def _targets(healthy_pass: float, broken_pass: float, false_alarm: float, miss: float) -> Targets:
    _check_rate("healthy_pass", healthy_pass)
    _check_rate("broken_pass", broken_pass)
    for name, rate in (("false_alarm", false_alarm), ("miss", miss)):
        _check_rate(name, rate)
        if rate == 1:
            raise ValueError(f"{name} must be below 1, which would allow any result; for 1%, write 0.01")
    if healthy_pass <= broken_pass:
        raise ValueError(
            f"healthy_pass ({healthy_pass}) must be above broken_pass ({broken_pass}); both count passes"
        )
    if false_alarm == 0 and healthy_pass < 1:
        raise ValueError("false_alarm=0 needs healthy_pass=1: a test that can fail can lose any vote")
    if miss == 0 and broken_pass > 0:
        raise ValueError("miss=0 needs broken_pass=0: a test that can pass can win any vote")
    return Targets(float(healthy_pass), float(broken_pass), float(false_alarm), float(miss))


def _check_vote(k: object, n: object, pass_rate: float) -> None:
    if not (isinstance(k, Integral) and isinstance(n, Integral) and 1 <= int(k) <= int(n)):
        raise ValueError(f"k and n must be whole numbers with 1 <= k <= n, not k={k!r} and n={n!r}")
    _check_rate("pass_rate", pass_rate)


def _check_rate(name: str, rate: object) -> None:
    if not isinstance(rate, Real) or not 0 <= float(rate) <= 1:
        raise ValueError(f"{name} must be a fraction from 0 to 1 (0.95 for 95%), not {rate!r}")
