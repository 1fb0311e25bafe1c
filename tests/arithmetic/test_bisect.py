import random
from collections import Counter

import numpy as np
import pytest

from flakebook.arithmetic import bisect


def step(culprit, before=0.0, after=1.0, seed=0, skip=(), log=None):
    draws = random.Random(seed)

    def probe(commit):
        passed = None if commit in skip else draws.random() >= (after if commit >= culprit else before)
        if log is not None:
            log.append((commit, passed))
        return passed

    return probe


@pytest.mark.slow
@pytest.mark.parametrize(("counts", "most"), [({}, 70), ({"good": (20, 200), "bad": (30, 50)}, 53)])
def test_is_as_often_right_as_it_claims(counts, most):
    culprits = list(range(1, 65)) * 4
    ends = [bisect.search(64, step(c, 0.1, 0.6, 5000 + n), **counts) for n, c in enumerate(culprits)]
    right = [end.culprit == c for end, c in zip(ends, culprits, strict=True)]
    runs = np.array([end.runs for end in ends])
    # Two standard errors are allowed for so few searches. The benchmark holds the targets themselves.
    assert np.mean(right) >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(ends))
    assert runs.mean() <= most + 2 * runs.std() / np.sqrt(len(ends))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 0.9, 1])
def test_rarely_blames_a_commit_when_nothing_changed(rate):
    seeds = range(6000, 6020 if 0 < rate < 1 else 6001)
    ends = Counter(bisect.search(64, step(1, rate, rate, seed)).status for seed in seeds)
    assert ends["found"] <= 0.05 * len(seeds)
    assert ends["no_change"] >= 0.7 * len(seeds)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_counts_alone_convict_no_commit(rate):
    ends = Counter(
        bisect.search(64, step(1, rate, rate, seed), good=(20, 200), bad=(30, 50)).status
        for seed in range(7000, 7060)
    )
    assert ends["found"] <= 3
    assert ends["no_change"] >= 0.7 * 60  # as with no counts, which it must be shown without


@pytest.mark.parametrize(("n", "most"), [(1, 20), (2, 20), (64, 25), (5000, 35)])
def test_finds_a_clean_break_quickly(n, most):
    for culprit in {1, n // 3 + 1, n // 2 + 1, n}:
        found = bisect.search(n, step(culprit))
        assert (found.status, found.culprit) == ("found", culprit)
        assert found.runs <= most


def test_the_posterior_matches_a_plain_sum_over_every_explanation():
    seen = [(0, True), (2, True), (2, False), (4, False), (5, False), (1, True), (4, False)]
    rates, prior = bisect._RATES, bisect._Evidence(5, None, None)

    def likelihood(culprit, before, after):
        return np.prod([abs(passed - (after if at >= culprit else before)) for at, passed in seen])

    rises = [
        sum(weight * likelihood(c, rates[i], rates[j]) for (i, j), weight in np.ndenumerate(prior.rise))
        for c in range(1, 6)
    ]
    level = sum(weight * likelihood(0, rate, rate) for rate, weight in zip(rates, prior.level, strict=True))
    weights = np.append(np.array(rises) * (1 - bisect._UNCHANGED) / 5, level * bisect._UNCHANGED)
    found = bisect.search(5, step(1), max_runs=0, seen=seen).candidates
    assert [found[c] for c in range(1, 6)] == pytest.approx(weights[:-1] / weights.sum())
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_running_out_of_runs_is_undecided_and_resuming_loses_nothing():
    whole, parts = [], []
    expected = bisect.search(64, step(40, 0.1, 0.6, skip={32}, log=whole))
    probe = step(40, 0.1, 0.6, skip={32}, log=parts)
    stopped = bisect.search(64, probe, max_runs=10)
    assert (stopped.status, stopped.culprit, stopped.runs) == ("undecided", None, 10)
    assert bisect.search(64, probe, seen=list(parts)) == expected
    assert parts == whole


def test_a_skipped_commit_is_tried_once():
    log = []
    assert bisect.search(64, step(50, skip=range(10, 45), log=log)).culprit == 50
    skipped = [commit for commit, passed in log if passed is None]
    assert len(skipped) == len(set(skipped)) > 0


def test_a_culprit_among_skipped_commits_is_undecided():
    found = bisect.search(64, step(21, skip={20, 21, 22}))
    assert (found.status, found.culprit) == ("undecided", None)
    assert list(found.candidates)[:4] == [20, 21, 22, 23]
    assert found.runs < 40


@pytest.mark.parametrize(("culprit", "skip"), [(1, {0}), (8, {8}), (4, range(9))])
def test_a_skipped_end_is_not_mistaken_for_no_change(culprit, skip):
    found = bisect.search(8, step(culprit, skip=skip))
    assert found.status == "undecided"
    assert found.runs < 400


def test_huge_counts_that_point_the_wrong_way_are_overruled():
    assert bisect.search(64, step(9), good=(10**6, 10**6), bad=(0, 10**6)).culprit == 9


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"n": 0}, "n must"),
        ({"confidence": 95}, "confidence"),
        ({"max_runs": -1}, "max_runs"),
        ({"good": (5, 2)}, "good"),
        ({"bad": (-1, 2)}, "bad"),
        ({"seen": [(-1, True)]}, "commit -1"),
    ],
)
def test_bad_arguments_are_named(wrong, message):
    with pytest.raises(ValueError, match=message):
        bisect.search(**{"n": 4, "probe": step(1)} | wrong)


@pytest.mark.slow
def test_stale_counts_seldom_convict_an_innocent_commit():
    """Simulated: the counts say 10% and then 60%, but every commit now fails a third of the time."""
    draws = random.Random(7)
    ends = [
        bisect.search(64, lambda _: draws.random() >= 0.33, good=(20, 200), bad=(30, 50)) for _ in range(400)
    ]
    assert sum(end.status == "found" for end in ends) <= 20


@pytest.mark.slow
def test_stale_counts_seldom_misplace_a_smaller_rise():
    """Simulated: the counts say 10% and then 60%, but the rise is now from 10% to 35%."""
    ends = [
        (culprit, bisect.search(64, step(culprit, 0.1, 0.35, 7000 + n), good=(20, 200), bad=(30, 50)).culprit)
        for n, culprit in enumerate(list(range(1, 65)) * 4)
    ]
    assert sum(named not in (culprit, None) for culprit, named in ends) <= 0.05 * len(ends)
    assert sum(named == culprit for culprit, named in ends) >= 0.75 * len(ends)
