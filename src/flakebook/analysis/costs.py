"""What each attempt cost, and where the money goes. A cost that is not known is null, and never zero."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from flakebook.analysis import draws
from flakebook.analysis.planned import extra_trials
from flakebook.errors import InputError
from flakebook.history import History
from flakebook.history.table import FAILURES, plain

if TYPE_CHECKING:
    from pytest_flakebook import prices as price_lists
else:
    from flakebook._shared import prices as price_lists

Prices = Mapping[str, Sequence[float]]
PARTS = ("retries_usd", "never_fails_usd", "never_passes_usd", "rest_usd")
_TOKENS = ["tokens_in", "tokens_out", "tokens_cached"]


def prices_from(entries: list[str]) -> Prices:
    """From entries such as "my-model=0.4,1.6"."""
    return dict(map(price_lists.split_entry, entries))


def has_usage(rows: pd.DataFrame) -> pd.Series:
    return rows["cost_usd"].notna() | rows["tokens_in"].notna() | rows["tokens_out"].notna()


def billed_to(rows: pd.DataFrame) -> pd.Series:
    models = plain(rows[["billed_model", "model"]])
    return models["billed_model"].fillna(models["model"])


def priced(history: History, prices: Prices | None = None) -> pd.Series:
    """Each row's cost: its tokens at the user's price, or else its recorded cost, or else its tokens at list price."""
    cost = history.rows["cost_usd"]
    rows = history.rows[history.rows["tokens_in"].notna() & history.rows["tokens_out"].notna()]
    if rows.empty:
        return cost
    try:
        own = price_lists.own_prices(prices)
    except ValueError as error:
        raise InputError(str(error)) from None
    cost, tokens = cost.copy(), rows[_TOKENS].fillna(0)
    tokens["tokens_cached"] = tokens["tokens_cached"].clip(upper=tokens["tokens_in"])
    for (model, day), part in tokens.groupby(
        [billed_to(rows), rows["started_at"].dt.floor("D")], dropna=False
    ):
        part = part if model in own else part[cost[part.index].isna()]
        if len(part) and pd.notna(model):
            price = own.get(model) or price_lists.listed_price(model, None if pd.isna(day) else day.date())
            cost[part.index] = price.of(*(part[name] for name in _TOKENS)) if price else np.nan
    return cost


def per_call(history: History) -> pd.Series:
    """By test, the mean cost of an attempt, for those that have any known."""
    cost = priced(history).dropna()
    return cost.groupby(history.rows["test"][cost.index].astype("str")).mean()


def unpriced_models(history: History, prices: Prices | None = None) -> list[str]:
    """The models that have tokens, but no cost. Tokens with no model are under an empty name."""
    rows = history.rows
    return sorted(billed_to(rows[has_usage(rows) & priced(history, prices).isna()]).fillna("").unique())


def spend(history: History, *, by_job: bool = False, prices: Prices | None = None) -> pd.DataFrame:
    """What each test cost in US dollars, dearest first, over the runs that record any usage.

    Args:
        history: A CI history.
        by_job: Give a row for each test in each job.
        prices: Dollars for a million tokens in and out, and cached if you like, such as `{"my-model": (0.4, 1.6)}`.
            They are added to those of `FLAKEBOOK_PRICES`, and outrank both the list and any recorded cost.

    Returns:
        `test`; its `runs` and `calls`, and how many of the calls are `unpriced`; `tokens_in` and `tokens_out`; and
        `cost_usd`, the total of what is known, which is null if nothing is. That is split into `retries_usd`, for
        every draw made because of a failure; `never_fails_usd` and `never_passes_usd`, for the other draws of a test
        that always did the same in its job; and `rest_usd`. A call that met a provider's error costs nothing.
    """
    rows = history.rows.assign(cost_usd=priced(history, prices))
    rows = rows[rows["run"].isin(rows.loc[has_usage(rows), "run"].unique()) & (rows["outcome"] != "skipped")]
    answered = pd.Series(~rows.index.isin(draws.unanswered(history).index), rows.index)
    key = [rows["test"], rows["job"]]
    passes, fails = (
        (rows["outcome"].isin(outcomes) & answered).groupby(key).transform("any")
        for outcomes in (["passed"], FAILURES)
    )
    part = np.select(
        [(rows["attempt"] > 1) | extra_trials(rows), passes & ~fails, fails & ~passes], [0, 1, 2], 3
    )
    rows = rows.assign(
        unpriced=rows["cost_usd"].isna() & answered,
        **{name: rows["cost_usd"] * (part == n) for n, name in enumerate(PARTS)},
    )
    tests = rows.groupby(["test", "job"] if by_job else ["test"])
    found = tests.agg(runs=("run", "nunique"), calls=("run", "size"), unpriced=("unpriced", "sum"))
    found = found.join(tests[["tokens_in", "tokens_out", "cost_usd", *PARTS]].sum(min_count=1))
    return plain(found.sort_values("cost_usd", ascending=False, kind="stable").reset_index())
