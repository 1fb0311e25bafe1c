from collections import Counter
from fractions import Fraction
from itertools import combinations, count, product
from math import prod

import pytest

from flakebook.arithmetic import agreement


@pytest.mark.parametrize("draws", [1, 2, 3, 5, 8])
def test_agreement_is_the_share_of_sets_that_agree(draws):
    replies = "aaaabbcd"
    agree = [len(set(chosen)) == 1 for chosen in combinations(replies, draws)]
    assert agreement.all_agree(Counter(replies).values(), draws=draws) == sum(agree) / len(agree)


def test_agreement_is_unbiased():
    shares = {"a": 0.6, "b": 0.3, "c": 0.1}
    mean = sum(
        prod(map(shares.get, sample)) * agreement.all_agree(Counter(sample).values(), draws=3)
        for sample in product(shares, repeat=5)
    )
    assert mean == pytest.approx(sum(share**3 for share in shares.values()))


@pytest.mark.parametrize(
    ("odd", "miss"), list(product(["1", "0.9", "0.5", "0.01"], ["0.125", "0.05", "0.001", "1"]))
)
def test_draws_needed_is_the_first_count_that_meets_the_target(odd, miss):
    first = next(n for n in count(2) if (1 - Fraction(odd)) ** n <= Fraction(miss))
    assert agreement.draws_needed(odd_rate=float(odd), miss=float(miss)) == first


def test_impossible_questions_are_refused():
    with pytest.raises(ValueError, match="3 replies seen"):
        agreement.all_agree([2, 1], draws=4)
    with pytest.raises(ValueError, match="no number of draws"):
        agreement.draws_needed(odd_rate=0, miss=0.05)
    with pytest.raises(ValueError, match="odd_rate"):
        agreement.draws_needed(odd_rate=5, miss=0.05)
