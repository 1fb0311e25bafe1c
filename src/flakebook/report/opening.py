"""Everything in the report before the notebooks: the plan, its limits, and the tests behind it."""

from flakebook.analysis import ranking
from flakebook.analysis.runs import runs
from flakebook.analysis.trials import first_attempts
from flakebook.display import show
from flakebook.history import History
from flakebook.report import blocks, glance, steps
from flakebook.report.blocks import Heading, Items, Text

_TESTS = {
    "Test": "{label:test}",
    "Status": "{status}",
    "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
    "Runs": "{runs}\n{window}",
    "Red builds per 100 runs": "{reds_per_100_runs:.1f}",
}
_FAILURES = {"Test": "{label:test}", "First attempts that failed": "{failures} of {trials}\n{window}"}


def html(history: History) -> str:
    plan = blocks.html([*glance.blocks(history), *steps.blocks(history)])
    return "\n".join([plan, steps.backtested(history), _limits(history), _lists(history)])


def markdown(history: History) -> str:
    """The first screen and the steps, for a job summary."""
    found = blocks.markdown([*glance.blocks(history), *steps.blocks(history)])
    return f"# Flaky test report\n\n{history}\n\n{found}"


def _lists(history: History) -> str:
    ranked = ranking.ranked(history)
    flaky = ranked[ranked["status"].isin(ranking.FLAKING)]
    broken = ranked[ranked["status"] == "broken"]
    unsure = ranked[(ranked["status"] == "too_few_runs") & (ranked["failures"] > 0)]
    parts = ["<h2>Flaky tests</h2>"]
    if flaky.empty:
        parts.append(
            Text("No test is flaky on this evidence. {why}", why=ranking.why_none_flake(history)).html()
        )
    else:
        parts.append(
            Text(
                "**{n:#test}** both passed and failed. The worst comes first. The last column adds {extra} imagined "
                "green runs to each test, so that a short record cannot top the list.",
                n=len(flaky),
                extra=ranking.MIN_RUNS,
            ).html()
        )
        parts.append(show.table_html(flaky, _TESTS, limit=50))
    if not broken.empty:
        parts += [
            "<h2>Broken tests</h2>",
            Text("These now fail every time, or nearly, so no retry will help.").html(),
        ]
        parts.append(show.table_html(broken, _FAILURES, limit=25))
    if not unsure.empty:
        parts += ["<h2>Failed, with too few runs to judge</h2>", show.table_html(unsure, _FAILURES, limit=25)]
    if len(retired := ranked[ranked["status"] == "retired"]):
        template = "These no longer run, so no step or list above counts them: {tests:tests}."
        parts += ["<h2>Retired tests</h2>", Text(template, tests=list(retired["label"])).html()]
    return "\n".join(parts)


def _limits(history: History) -> str:
    first, rows = first_attempts(history), history.rows
    gaps = {
        "These reports name no commits, so a change cannot be tied to one. Save a `run.json` with `commit` and "
        "`branch` beside each report.": rows["commit"].isna().all(),
        "Some runs have no time, so all are taken in the order read. Add `started_at` to `run.json`.": (
            runs(history)["started_at"].isna().any()
        ),
        "These reports show no retries. If your runner retries but reports only the last attempt, the true flake "
        "rates are higher: use a reporter that keeps every attempt.": not (rows["attempt"] > 1).any(),
        "These reports give no verdicts, so a build counts as red if any one of a test's trials failed.": (
            rows["verdict"].isna().all() and (rows["trial"] > 1).any()
        ),
        "No report names a model, so a change of model cannot be seen. Add `model` to `run.json`.": (
            rows["model"].isna().all()
        ),
        "No failure has a message, so most provider incidents cannot be told from flakes. Keep the runner's own "
        "reports, which hold them.": first["failed"].any() and rows["message"].isna().all(),
        "A report does not say how many calls an attempt made, or what an SDK retried unseen. Give the client "
        "`max_retries=0`, and retry in the test.": True,
    }
    notes = [Text(note) for note, applies in gaps.items() if applies]
    if new := (ranking.ranked(history)["status"] == "too_few_runs").sum():
        notes.append(
            Text("{n:#test} ran too seldom to judge. Each needs {least} runs.", n=new, least=ranking.MIN_RUNS)
        )
    if never := len(set(rows["test"].unique()) - set(first["test"].unique())):
        notes.append(Text("{n:#test} never ran to a result.", n=never))
    for column, where in (
        ("in_incident", "in incidents"),
        ("branch_broke", "on branches that broke a test"),
    ):
        if count := first[column].sum():
            notes.append(Text("The rates leave out {n:#failure} {where}.", n=count, where=where))
    found = blocks.html([Heading("What the data could not show"), Items(notes)])
    if history.problems.empty:
        return found
    return found + show.table_html(
        history.problems, {"File": "{source:code}", "Problem": "{problem}"}, limit=25
    )
