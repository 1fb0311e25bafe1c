"""Which of a table's columns holds the outcome, and what its cells mean."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from flakebook import formatting
from flakebook.errors import Unreadable
from flakebook.history import table
from flakebook.ingest.tables import cells, headings
from flakebook.ingest.tables.cells import Column

AN_OUTCOME = "one of " + ", ".join(table.OUTCOMES)


def read(
    found: Mapping[str, list[Column]], renamed: Mapping[str, str], problems: list[str]
) -> dict[str, pd.Categorical]:
    """`outcome`, and `blocking` where a word such as xfail gives it."""
    candidates = [(field, column) for field in headings.OUTCOME for column in found.get(field, ())]
    if not renamed.keys() & headings.OUTCOME:
        if exact := [pair for pair in candidates if headings.same(pair[1].heading, "outcome")]:
            candidates = exact
        else:
            _refuse_counts(found, flags=all(field != "outcome" for field, _ in candidates))
    readable, causes = [], []
    for field, column in candidates:
        try:
            readable.append((column, column.spread(_meanings(field, column))))
        except Unreadable as error:
            causes.append((column, error))
    if not readable:
        raise causes[0][1]
    column, outcomes = readable[0]
    # A rival with one bad cell is still a rival: only a column with no outcome in it is set aside.
    rivals = [other for other, _ in causes if any(map(cells.outcome, other.texts))]
    rivals += [other for other, theirs in readable[1:] if _differ(outcomes, theirs)]
    if rivals:
        raise Unreadable(
            f"both {column.heading!r} and {rivals[0].heading!r} could be the outcome, and they differ; "
            f'choose with columns={{"outcome": "{column.heading}"}}'
        )
    problems += [
        f"the outcome was read from {column.heading!r}, not {other.heading!r}" for other, _ in causes
    ]
    if empty := int(column.where(cells.is_null).sum()):
        problems.append(
            f"{formatting.count(empty, 'row')} with nothing under {column.heading!r}: read as unknown"
        )
    blocking = [cells.word(text) not in cells.EXPECTED_TO_FAIL for text in column.texts]
    return {"outcome": outcomes} | ({} if all(blocking) else {"blocking": column.spread(blocking)})


def _meanings(field: str, column: Column) -> list[str]:
    if all(map(cells.is_null, column.texts)):
        raise Unreadable(f"row {column.rows[0]} has no outcome, and nor has any other")
    named = headings.fields([column.heading], {})
    if field == "outcome":  # columns= may give a heading such as `failed` as the outcome
        field = next((flag for flag in ("passed", "failed") if flag in named), field)
    meanings = []
    for text in column.texts:
        meaning = "unknown" if cells.is_null(text) else cells.outcome(text)
        truth = cells.truth(text)
        # Under `status`, 0 may be an exit code and F may be short for failed, which is false either way.
        if truth is not None and (field != "outcome" or cells.count(text) is None):
            meaning = "passed" if truth != (field == "failed") else "failed"
        if meaning is None:
            raise Unreadable(f"{column.first(text)} as its outcome, {_why_not(field, column, text)}")
        meanings.append(meaning)
    return meanings


def _why_not(field: str, column: Column, text: str) -> str:
    if field == "outcome" and cells.truth(text) is not None:
        return (
            f'which could mean either; give columns={{"passed": "{column.heading}"}} if 1 is a pass, '
            f'or {{"failed": "{column.heading}"}} if 0 is'
        )
    if field != "outcome" and cells.count(text):
        return "which is a count; the table needs a row for each attempt"
    return f'which is not {AN_OUTCOME}; replace it, or give another column with columns={{"outcome": "..."}}'


def _differ(ours: pd.Categorical, theirs: pd.Categorical) -> bool:
    """A column of true and false cannot say `skipped`, so the two need only agree on passes or on failures."""
    return not any(
        np.array_equal(ours.isin(kind), theirs.isin(kind)) for kind in (["passed"], table.FAILURES)
    )


def _refuse_counts(found: Mapping[str, list[Column]], *, flags: bool) -> None:
    """One row that stands for five trials would be read as one attempt, and hide every flake."""
    for column in [*found.get("passes", ()), *(found.get("total", ()) if flags else ())]:
        for text in column.texts:
            if (cells.count(text) or 0) > 1:
                raise Unreadable(
                    f"it holds counts, not attempts ({column.first(text)} under {column.heading!r}); give a row "
                    'for each attempt, or if each row is one, name its outcome with columns={"outcome": "..."}'
                )
