"""The results of two histories, lined up test by test and put on one scale."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from flakebook.analysis import costs, draws
from flakebook.analysis.planned import extra_trials
from flakebook.errors import InputError
from flakebook.formatting import count
from flakebook.history import History
from flakebook.history.table import RAN, TRIAL, plain

KEY = ["test", "job"]
_PROVIDER = r"^\[(.*?)\] (?=prompt \d+::)"  # as promptfoo's ids start


def comparable(before: History, after: History) -> tuple[History, History]:
    """The two, without the model's name in their ids if that is all that keeps them apart."""
    sides = before, after
    one, other = (side.rows["test"].cat.categories for side in sides)
    if one.intersection(other).empty and all(
        len(set(ids.str.extract(_PROVIDER)[0])) == 1 for ids in (one, other)
    ):
        before, after = (
            History(side.attempts.assign(test=side.attempts["test"].str.replace(_PROVIDER, "", regex=True)))
            for side in sides
        )
    names = [set(side.rows["test"].unique()) for side in (before, after)]
    if not names[0] & names[1]:
        old, new = (min(own, default="") for own in names)
        raise InputError(
            f"the two sides have no test in common: one has {old!r:.80}, and the other {new!r:.80}"
        )
    return before, after


def lined_up(
    before: History, after: History, warnings: list[str], *, scores: bool
) -> tuple[pd.DataFrame, tuple[float, float]]:
    """Both sides' rows, with whether each is `after`, and as `_valued` gives them."""
    rows = pd.concat(
        [_answers(before).assign(after=False), _answers(after).assign(after=True)], ignore_index=True
    )
    return _valued(_paired_jobs(rows), warnings, scores=scores)


def _answers(history: History) -> pd.DataFrame:
    """The first answer of each planned trial. A retry runs only after a failure, so it would flatter its side."""
    rows = history.rows.assign(cost_usd=costs.priced(history)).drop(draws.unanswered(history).index)
    rows = rows[rows["outcome"].isin(RAN) | ((rows["outcome"] == "unknown") & rows["score"].notna())]
    rows = rows.sort_values("attempt", kind="stable").drop_duplicates(TRIAL)
    return plain(rows.loc[~extra_trials(rows), [*TRIAL, "outcome", "score", "cost_usd"]])


def _paired_jobs(rows: pd.DataFrame) -> pd.DataFrame:
    """A test that several jobs run is paired job by job, if the sides share any. Otherwise its `job` is empty."""
    shared = (rows.groupby(KEY)["after"].transform("nunique") == 2).groupby(rows["test"]).transform("any")
    return rows.assign(
        job=rows["job"].where(shared & (rows.groupby("test")["job"].transform("nunique") > 1), "")
    )


def _valued(
    rows: pd.DataFrame, warnings: list[str], *, scores: bool
) -> tuple[pd.DataFrame, tuple[float, float]]:
    """The rows with a `value` from 0 to 1, and the lowest score and the span that those two stand for."""
    passed, score = rows["outcome"] == "passed", rows["score"].where(np.isfinite(rows["score"]) & scores)

    def per_test(values: pd.Series, how: str) -> pd.Series:
        return values.groupby([rows[name] for name in KEY]).transform(how)

    scored = (per_test(rows["after"].where(score.notna()), "nunique") == 2) & ~per_test(
        passed & score.isna(), "any"
    )
    backwards = per_test(score.where(rows["outcome"] == "failed"), "mean") > per_test(
        score.where(passed), "mean"
    )
    if n := rows.loc[scored & backwards, "test"].nunique():
        warnings.append(
            f"In {count(n, 'test')}, failures score higher than passes, so the scores were not used."
        )
    scored &= ~backwards
    lowest, span = _scales(score.where(scored), per_test)
    scales = set(zip(lowest[scored], span[scored], strict=True))
    if len(scales) > 1 or (scales - {(0, 1)} and not scored.all()):
        warnings.append("The tests have different scales, so each was rescaled to lie from 0 to 1.")
    # A failure with no score, such as a crash, is as bad as any.
    value = ((score - lowest) / span).fillna(0).where(scored, passed.astype(float))
    return rows.assign(value=value, scored=scored)[scored | (rows["outcome"] != "unknown")], (
        scales.pop() if len(scales) == 1 else (0, 1)
    )


def _scales(score: pd.Series, per_test: Callable[[pd.Series, str], pd.Series]) -> tuple[pd.Series, pd.Series]:
    """Each row's lowest score and span. Tests share a scale if their largest scores are up to 1, or to 10, or to 100."""
    size = np.ceil(np.log10(per_test(score.abs(), "max").clip(lower=1)))
    # A score that never moves shows nothing of its scale, so it takes the commonest that it fits.
    still = per_test(score, "nunique") == 1
    size = size.mask(still, size.clip(lower=size[~still].mode().max()))
    lowest = score.groupby(size).transform("min").clip(upper=0)
    return lowest, score.groupby(size).transform("max").clip(lower=1) - lowest
