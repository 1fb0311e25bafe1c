"""How often repeated draws all give the same reply, although the server could have given another."""

import math
from collections.abc import Iterable

from flakebook.arithmetic import clean_runs
from flakebook.arithmetic.rates import check_rate


def all_agree(counts: Iterable[int], *, draws: int) -> float:
    """The chance that `draws` replies are identical, from how often each distinct reply was seen.

    The true chance is `sum(p**draws)`. Putting observed shares into that overstates it, since it lets a reply
    match itself. This is the unbiased estimate: the share of all sets of `draws` samples that agree.
    """
    seen = list(counts)
    if not 1 <= draws <= sum(seen):
        raise ValueError(f"draws must be between 1 and the {sum(seen)} replies seen, not {draws}")
    return sum(math.comb(count, draws) for count in seen) / math.comb(sum(seen), draws)


def draws_needed(*, odd_rate: float, miss: float) -> int:
    """The fewest draws that all agree with chance at most `miss`, if `odd_rate` of replies are one-offs.

    The other replies are all the same, so n draws agree with chance `(1 - odd_rate)**n`, for n of 2 or more.
    """
    check_rate(odd_rate=odd_rate, miss=miss)
    if not odd_rate or not miss:
        raise ValueError("odd_rate and miss must be above 0: no number of draws proves determinism")
    return 2 if 1 in (odd_rate, miss) else max(2, clean_runs.needed(fail_rate=odd_rate, confidence=1 - miss))
