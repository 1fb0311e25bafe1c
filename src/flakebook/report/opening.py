"""The report's first screen: what was read, and which tests are flaky."""

from typing import Any

from flakebook import show
from flakebook.analysis import ranking
from flakebook.analysis.trials import first_attempts
from flakebook.history import History

_TESTS = {
    "Test": "{test:test}",
    "Status": "{status}",
    "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
    "Runs": "{runs}",
    "Red builds per 100 runs": "{reds_per_100_runs:.1f}",
}
_FAILURES = {"Test": "{test:test}", "First attempts that failed": "{failures} of {trials}"}


def html(history: History) -> str:
    ranked = ranking.rank(history)
    flaky = ranked[ranked["status"].isin(ranking.FLAKING)]
    broken = ranked[ranked["status"] == "broken"]
    unsure = ranked[(ranked["status"] == "too_few_runs") & (ranked["failures"] > 0)]
    parts = ["<h2>Flaky tests</h2>"]
    if flaky.empty:
        parts.append(_say("No test is flaky on this evidence. {why}", why=ranking.why_none_flake(history)))
    else:
        parts.append(_say("**{n:#test}** passed and failed by chance. The worst comes first.", n=len(flaky)))
        parts.append(show.table_html(flaky, _TESTS, limit=50))
    if not broken.empty:
        parts += ["<h2>Broken tests</h2>", _say("These fail every time now, so no retry will help.")]
        parts.append(show.table_html(broken, _FAILURES, limit=25))
    if not unsure.empty:
        parts += ["<h2>Failed, with too few runs to judge</h2>", show.table_html(unsure, _FAILURES, limit=25)]
    if notes := _limits(history):
        parts += ["<h2>What was left out or missing</h2>", *notes]
    return "\n".join(parts)


def _limits(history: History) -> list[str]:
    first, rows = first_attempts(history), history.rows
    notes = []
    for column, where in (
        ("in_incident", "in provider incidents"),
        ("branch_broke", "on branches that broke a test"),
    ):
        if count := first[column].sum():
            notes.append(_say("The rates leave out {n:#failure} {where}.", n=count, where=where))
    if rows["commit"].isna().all():
        notes.append(
            _say(
                "These reports name no commits, so a change cannot be tied to one. Save a `run.json` with `commit` "
                "and `branch` beside each report."
            )
        )
    if not (rows["attempt"] > 1).any():
        notes.append(
            _say(
                "These reports show no retries. If your runner retries but reports only the last attempt, "
                "the true flake rates are higher."
            )
        )
    if not history.problems.empty:
        notes.append(
            show.table_html(history.problems, {"File": "{source:code}", "Problem": "{problem}"}, limit=25)
        )
    return notes


def _say(template: str, /, **values: Any) -> str:
    return f"<p>{show.fill(template, values)[0]}</p>"
