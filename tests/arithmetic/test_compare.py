from math import comb

import numpy as np
import pytest
from scipy import stats

from flakebook.arithmetic import compare


def exactly(base_rate, head_rate, pairs, margin=compare.MARGIN):
    """Sum over every path, looking after each pair: P(regression), P(no regression), mean runs."""
    live, ends, runs = np.ones((1, 1)), np.zeros(2), 0
    for n in range(1, pairs + 1):
        runs += 2 * live.sum()
        live = np.pad(live, (0, 1))
        live = live * (1 - base_rate) + np.roll(live, 1, axis=0) * base_rate
        live = live * (1 - head_rate) + np.roll(live, 1, axis=1) * head_rate
        x, y = np.nonzero(live > 1e-10)
        for end, value in enumerate(compare.evidence(base=(x, n), head=(y, n), margin=margin)):
            stop = x[value >= 20], y[value >= 20]
            ends[end] += live[stop].sum()
            live[stop] = 0
    return *ends, runs


@pytest.mark.parametrize(
    ("before", "after"), [((1, 20), (8, 20)), ((0, 3), (12, 13)), ((9, 10), (0, 4)), ((40, 900), (70, 1000))]
)
def test_fisher_agrees_with_scipy_and_with_counting(before, after):
    table = [[x, n - x] for x, n in (after, before)]
    expected = stats.fisher_exact(table, alternative="greater").pvalue
    assert compare.fisher(before=before, after=after) == pytest.approx(expected)
    total = before[0] + after[0]
    ways = sum(comb(after[1], x) * comb(before[1], total - x) for x in range(after[0], total + 1))
    assert expected == pytest.approx(ways / comb(before[1] + after[1], total))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5, 0.8])
def test_looking_after_every_pair_keeps_both_risks(rate):
    assert 0 < exactly(rate, rate, 100)[0] <= 0.05
    assert 0 < exactly(rate, rate + compare.MARGIN, 100)[1] <= 0.05


@pytest.mark.parametrize(("n", "m"), [(1, 1), (12, 12), (60, 5), (3, 40)])
def test_each_e_value_has_a_mean_of_at_most_one_where_its_claim_is_false(n, m):
    x, y = np.ogrid[: n + 1, : m + 1]
    worse, within = compare.evidence(base=(x, n), head=(y, m), margin=0.2)
    for p in np.linspace(0, 0.8, 9):
        for values, q in [(worse, p), (worse, p / 2), (within, p + 0.2), (within, 1)]:
            assert (values * stats.binom.pmf(x, n, p) * stats.binom.pmf(y, m, q)).sum() <= 1 + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.05, 0.4])
def test_the_risks_hold_when_only_head_gains_runs(rate):
    rng = np.random.default_rng(0)
    x = rng.binomial(100, rate, 1000)
    for end, head_rate in enumerate([rate, rate + compare.MARGIN]):
        y = (rng.random((60, 1000)) < head_rate).cumsum(axis=0)
        values = [compare.evidence(base=(x, 100), head=(y[m], m + 1))[end] for m in range(60)]
        assert (np.max(values, axis=0) >= 20).mean() <= 0.05


def test_a_large_regression_takes_a_few_dozen_runs():
    found, _, runs = exactly(0.1, 0.6, 100)
    assert found > 0.99
    assert runs < 36


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ((0, 20), (20, 20), "regression"),
        ((4, 200), (9, 20), "regression"),
        ((20, 200), (20, 200), "no regression"),
        ((100, 200), (100, 200), "no regression"),
        ((20, 20), (0, 20), "no regression"),
        ((0, 1), (1, 1), "undecided"),
        ((0, 0), (50, 50), "undecided"),
        ((0, 10**6), (10**6, 10**6), "regression"),
    ],
)
def test_plain_cases(base, head, expected):
    assert compare.verdict(base=base, head=head) == expected


@pytest.mark.parametrize("head_fails", [0, 1])
def test_runs_needed_is_the_first_count_that_decides(head_fails):
    n = 1 + compare.runs_needed(base=(0, 1), head=(head_fails, 1))
    assert compare.verdict(base=(0, n), head=(head_fails * n, n)) != "undecided"
    assert compare.verdict(base=(0, n - 1), head=(head_fails * (n - 1), n - 1)) == "undecided"
    assert compare.runs_needed(base=(0, n), head=(head_fails * n, n)) == 0


def test_a_tiny_margin_is_out_of_reach():
    assert compare.runs_needed(base=(5, 10), head=(5, 10), margin=0.001) is None


@pytest.mark.parametrize("bad", [{"head": (3, 2)}, {"base": (-1, 2)}, {"margin": 0}, {"risk": 1}])
def test_impossible_input(bad):
    with pytest.raises(ValueError, match="must be between"):
        compare.verdict(**{"base": (0, 2), "head": (1, 2)} | bad)
