import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakebook.arithmetic import retries


@pytest.mark.parametrize("f", [0, 0.1, 0.5, 0.8, 1])
@pytest.mark.parametrize("n", [1, 2, 5])
def test_formulas_match_enumeration(f, n):
    green = calls = 0
    for draws in itertools.product([True, False], repeat=n):
        chance = math.prod(1 - f if passed else f for passed in draws)
        green += chance * any(draws)
        calls += chance * (draws.index(True) + 1 if any(draws) else n)
    assert retries.hidden(fail_rate=f, attempts=n) == pytest.approx(green)
    assert retries.calls(fail_rate=f, attempts=n) == pytest.approx(calls)


def test_builds_until_red_is_the_mean_wait():
    wait = sum(build * 0.875 ** (build - 1) * 0.125 for build in range(1, 1000))
    assert retries.builds_until_red(fail_rate=0.5, attempts=3) == pytest.approx(wait)
    assert retries.builds_until_red(fail_rate=0, attempts=3) == math.inf


@given(st.floats(0.001, 0.95), st.floats(0.001, 0.95), st.floats(1e-6, 0.5))
def test_attempts_needed_is_the_fewest_that_meet_the_target(first, again, target):
    n = retries.attempts_needed(fail_rate=first, retry_fail_rate=again, target=target)
    assert first * again ** (n - 1) <= target * (1 + 1e-6)
    assert n == 1 or first * again ** (n - 2) > target


def test_attempts_needed_at_the_edges():
    assert retries.attempts_needed(fail_rate=0.1, target=0.001) == 3
    assert retries.attempts_needed(fail_rate=0, target=0) == 1
    assert retries.attempts_needed(fail_rate=1, target=0.01) is None
    assert retries.attempts_needed(fail_rate=0.1, target=0) is None


def test_suite_red_reproduces_tau_benchs_published_figures():
    by_passes = [14, 12, 10, 4, 10]
    # Reversing the counts swaps passes and failures, which turns "all fail" into tau-bench's pass^k.
    all_pass = [retries.suite_red(by_passes[::-1], attempts=k) for k in (1, 2, 3, 4)]
    assert all_pass == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert retries.suite_red(by_passes, attempts=3) == pytest.approx(0.340)


@pytest.mark.parametrize(
    ("f", "n", "cause"), [(10, 3, "fail_rate"), (math.nan, 3, "fail_rate"), (0.1, 0, "attempts")]
)
def test_bad_input_is_named(f, n, cause):
    with pytest.raises(ValueError, match=cause):
        retries.hidden(fail_rate=f, attempts=n)
