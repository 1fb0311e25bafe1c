"""A history in a form that a test can state in one line."""


def stories(history):
    """For each test, "trial.attempt outcome" in order, with a question mark after an inferred outcome."""
    told = {}
    for row in history.attempts.sort_values(["trial", "attempt"]).itertuples():
        told.setdefault(row.test, []).append(f"{row.trial}.{row.attempt} {row.outcome}{'?' * row.inferred}")
    return {test: " ".join(each) for test, each in told.items()}
