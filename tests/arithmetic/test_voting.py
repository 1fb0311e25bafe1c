from collections import Counter
from fractions import Fraction
from itertools import count, product
from math import comb, inf, log, nan

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scipy.stats import binom

from flakebook.arithmetic import voting

ROUNDING = 1 + 1e-9


def ask(healthy_pass=0.9, broken_pass=0.5, false_alarm=0.01, miss=0.05):
    return {
        "healthy_pass": healthy_pass,
        "broken_pass": broken_pass,
        "false_alarm": false_alarm,
        "miss": miss,
    }


def follow(decide, rate):
    """(pass chance, fail chance, mean calls) of a rule, by asking it at every count that it can reach."""
    ended, calls, live = Counter(), 0, {(0, 0): 1}
    while live:
        following = Counter()
        for (passes, failures), chance in live.items():
            if verdict := decide(passes=passes, failures=failures):
                ended[verdict] += chance
            else:
                calls += chance
                following[passes + 1, failures] += chance * rate
                following[passes, failures + 1] += chance * (1 - rate)
        live = following
    return ended["pass"], ended["fail"], calls


def fixed(k, n):
    return lambda passes, failures: "pass" if passes >= k else "fail" if failures > n - k else None


@st.composite
def requests(draw):
    broken = draw(st.just(0.0) | st.floats(0, 0.85))
    healthy = draw(st.just(1.0) | st.floats(broken + 0.15, 1))
    errors = st.floats(1e-4, 0.2) | st.floats(1e-4, 0.999)
    request = ask(healthy, broken, draw(errors), draw(errors))
    try:
        voting.design(**request, max_draws=80)
    except voting.TooManyDraws:
        reject()
    return request


@pytest.mark.parametrize("rate", [0, 0.03, 0.5, 0.9, 1])
def test_votes_match_following_every_path(rate):
    for n in range(1, 9):
        for k in range(1, n + 1):
            vote = {"k": k, "n": n, "pass_rate": rate}
            won, _, calls = follow(fixed(k, n), rate)
            assert voting.pass_chance(**vote) == pytest.approx(won)
            assert voting.expected_calls(**vote) == pytest.approx(calls)


def test_voting_after_a_failure_matches_simulation():
    draws = np.random.default_rng(1).random((200_000, 6)) < 0.6
    first, passes, failures = draws[:, 0], draws[:, 1:].cumsum(axis=1), (~draws[:, 1:]).cumsum(axis=1)
    decided_at = ((passes >= 4) | (failures >= 2)).argmax(axis=1) + 1
    vote = {"k": 4, "n": 5, "pass_rate": 0.6}
    green, calls = first | (passes[:, -1] >= 4), 1 + ~first * decided_at
    assert voting.pass_chance_after_failure(**vote) == pytest.approx(green.mean(), abs=0.004)
    assert voting.expected_calls_after_failure(**vote) == pytest.approx(calls.mean(), abs=0.02)


@pytest.mark.parametrize(
    ("healthy", "broken", "k", "n", "vote_calls", "gate_calls", "bound"),
    [
        (0.95, 0.7, 28, 33, 29.4, 15.2, 14.5),
        (0.9, 0.6, 23, 30, 25.5, 13.9, 12.9),
        (0.9, 0.5, 13, 18, 14.4, 9.0, 7.9),
    ],
)
def test_reference_cases(healthy, broken, k, n, vote_calls, gate_calls, bound):
    request = ask(healthy, broken)
    vote, gate = voting.design(**request), voting.sequential(**request)
    assert (vote.k, vote.n, round(vote.healthy_calls, 1)) == (k, n, vote_calls)
    assert round(voting.wald_bound(**request), 1) == bound
    assert follow(gate.decide, healthy)[2] <= gate_calls
    # In whole fractions, so that rounding cannot be what keeps the error rates.
    assert follow(gate.decide, Fraction(str(healthy)))[1] <= Fraction(1, 100)
    assert follow(gate.decide, Fraction(str(broken)))[0] <= Fraction(5, 100)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("healthy", "drop", "miss"), list(product([0.8, 0.95, 0.99], [0.25, 0.4], [0.05, 0.1]))
)
def test_gate_is_near_walds_bound(healthy, drop, miss):
    broken = healthy - drop
    needed = 0.99 * log(0.99 / miss) + 0.01 * log(0.01 / (1 - miss))
    per_draw = healthy * log(healthy / broken) + (1 - healthy) * log((1 - healthy) / (1 - broken))
    calls = follow(voting.sequential(**ask(healthy, broken, miss=miss)).decide, healthy)[2]
    assert 1 <= calls / (needed / per_draw) <= 1.15


@given(requests())
def test_design_is_the_smallest_vote(request):
    healthy, broken, false_alarm, miss = request.values()
    vote = voting.design(**request)
    assert vote.false_alarm <= false_alarm and vote.miss <= miss
    assert vote.false_alarm == pytest.approx(follow(fixed(vote.k, vote.n), healthy)[1])
    assert vote.miss == pytest.approx(follow(fixed(vote.k, vote.n), broken)[0])
    for n in range(1, vote.n):
        lost = np.arange(n)
        misses = np.cumsum([comb(n, i) * broken**i * (1 - broken) ** (n - i) for i in range(n, 0, -1)])[::-1]
        assert not ((binom.cdf(lost, n, healthy) * ROUNDING < false_alarm) & (misses * ROUNDING < miss)).any()


@pytest.mark.slow
@settings(max_examples=40)
@given(requests())
def test_every_gate_keeps_its_promises(request):
    vote, gate = voting.design(**request), voting.sequential(**request)
    _, alarms, calls = follow(gate.decide, request["healthy_pass"])
    misses, _, broken_calls = follow(gate.decide, request["broken_pass"])
    assert alarms <= request["false_alarm"] * ROUNDING and misses <= request["miss"] * ROUNDING
    assert (gate.false_alarm, gate.miss) == pytest.approx((alarms, misses))
    assert (gate.healthy_calls, gate.broken_calls) == pytest.approx((calls, broken_calls))
    assert (gate.pass_chance(pass_rate=0.7), gate.expected_calls(pass_rate=0.7)) == pytest.approx(
        follow(gate.decide, 0.7)[::2]
    )
    assert gate.max_calls <= 2 * vote.n
    assert calls <= vote.healthy_calls * ROUNDING

    size = range(gate.max_calls + 5)
    score = {"fail": -1, None: 0, "pass": 1}
    grid = np.array([[score[gate.decide(passes=p, failures=f)] for f in size] for p in size])
    assert grid[0, 0] == 0
    assert grid[np.add.outer(size, size) >= gate.max_calls].all()
    assert (np.diff(grid, axis=0) >= 0).all(), "a further pass made the verdict worse"
    assert (np.diff(grid, axis=1) <= 0).all(), "a further failure made the verdict better"

    table = gate.table()

    def by_table(passes, failures):
        if failures >= len(table) or passes < table[failures][0]:
            return "fail"
        return "pass" if passes >= table[failures][1] else None

    assert follow(by_table, 0.7) == pytest.approx(follow(gate.decide, 0.7))


def test_counts_far_past_the_cap_are_judged_by_their_rate():
    gate = voting.sequential(**ask())
    assert gate.decide(passes=900, failures=100) == "pass"
    assert gate.decide(passes=500, failures=500) == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(
    "request_",
    [
        ask(1, 0, 0, 0),
        ask(1, 0.9, false_alarm=0),
        ask(0.1, 0, miss=0),
        ask(false_alarm=0.9, miss=0.9),
        ask(0.99, 0.2, 1e-15, 1e-15),
        ask(0.999, 0.001, 1e-200, 1e-200),
        ask(0.99, 0.96),
        ask(1 - 1e-15, 1e-300),
    ],
)
@pytest.mark.filterwarnings("error")
def test_edges(request_):
    gate = voting.sequential(**request_)
    assert follow(gate.decide, request_["healthy_pass"])[1] <= request_["false_alarm"] * ROUNDING
    assert follow(gate.decide, request_["broken_pass"])[0] <= request_["miss"] * ROUNDING
    assert gate.max_calls <= 2 * voting.design(**request_).n
    assert voting.wald_bound(**request_) <= gate.healthy_calls


def test_a_large_vote_is_still_the_smallest():
    def enough(n):
        return binom.sf(binom.ppf(0.01, n, 0.99) - 1, n, 0.96) <= 0.05

    assert voting.design(**ask(0.99, 0.96)).n == next(filter(enough, count(1)))


def test_a_target_met_exactly_is_met():
    vote = voting.design(**ask(0.95, 0.1, false_alarm=0.05, miss=0.1))
    assert (vote.k, vote.n, vote.false_alarm) == (1, 1, 0.05)


@pytest.mark.parametrize("function", [voting.design, voting.sequential])
@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (ask(0.7, 0.7), "must be above broken_pass"),
        (ask(0.5, 0.9), "must be above broken_pass"),
        (ask(95, 70), "healthy_pass must be a fraction"),
        (ask(broken_pass=nan), "broken_pass must be a fraction"),
        (ask(broken_pass="0.5"), "broken_pass must be a fraction"),
        (ask(miss=inf), "miss must be a fraction"),
        (ask(miss=-0.1), "miss must be a fraction"),
        (ask(false_alarm=1), "for 1%, write 0.01"),
        (ask(false_alarm=0), "needs healthy_pass=1"),
        (ask(miss=0), "needs broken_pass=0"),
        (ask(0.9, 0.899), "no vote of up to 10,000 draws"),
    ],
)
def test_impossible_requests(function, request_, message):
    with pytest.raises(ValueError, match=message):
        function(**request_)


def test_other_bad_input():
    for k, n in [(0, 5), (6, 5), (2.5, 5)]:
        with pytest.raises(ValueError, match="1 <= k <= n"):
            voting.pass_chance(k=k, n=n, pass_rate=0.9)
    with pytest.raises(ValueError, match="max_draws must be"):
        voting.design(**ask(), max_draws=0)
    gate = voting.sequential(**ask())
    with pytest.raises(ValueError, match="must be counts"):
        gate.decide(passes=-1, failures=0)
    with pytest.raises(ValueError, match="must be a fraction"):
        gate.pass_chance(pass_rate=90)
