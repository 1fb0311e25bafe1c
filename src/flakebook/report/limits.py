"""What the data could not show."""

from flakebook.analysis import ranking
from flakebook.analysis.trials import first_attempts
from flakebook.display import gaps
from flakebook.history import History
from flakebook.report.blocks import Text

_ALWAYS = (
    "A report does not say how many calls an attempt made, or what an SDK retried unseen. Give the client "
    "`max_retries=0`, and retry in the test."
)


def to_collect(history: History) -> list[Text]:
    """What would make the next report better, the most useful first."""
    needs = ("runs", "messages", "commits", "retries", "models", "times", "verdicts")
    return [Text(words) for words in gaps.missing(history, *needs)]


def notes(history: History) -> list[Text]:
    first, found = first_attempts(history), [*to_collect(history), Text(_ALWAYS)]
    if new := (ranking.ranked(history)["status"] == "too_few_runs").sum():
        found.append(
            Text("{n:#test} ran too seldom to judge. Each needs {least} runs.", n=new, least=ranking.MIN_RUNS)
        )
    if never := history.rows["test"].nunique() - first["test"].nunique():
        found.append(Text("{n:#test} never ran to a result.", n=never))
    for column, where in (("in_incident", "in incidents"), ("branch_broke", "on branches that broke a test")):
        if count := first[column].sum():
            found.append(Text("The rates leave out {n:#failure} {where}.", n=count, where=where))
    return found
