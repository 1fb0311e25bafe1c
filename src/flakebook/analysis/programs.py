"""Which program runs each test, as far as its reports tell."""

from flakebook.analysis.memo import once_per_history
from flakebook.history import History


@once_per_history
def by_test(history: History) -> dict[str, str]:
    """For each test that a report of a known runner holds: "pytest", "vitest", "jest" and so on."""
    rows = history.rows[["test", "source"]]
    last = rows[rows["source"].isin(list(history.test_runners))].drop_duplicates("test", keep="last")
    return {test: history.test_runners[source] for test, source in last.itertuples(index=False)}
