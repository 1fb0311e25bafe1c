"""The report's first screen and its steps, without the rest."""

from flakebook.history import History
from flakebook.report import blocks, glance, steps
from flakebook.report.page import Page


def html(history: History) -> str:
    page = Page(history)
    return page.part("overview") + page.part("steps")


def markdown(history: History) -> str:
    """For a job summary."""
    found = blocks.markdown([*glance.blocks(history), *steps.blocks(history)])
    assumed = "" if history.main_branch else f"{history.assumed}\n\n"
    return f"# Flaky test report\n\n{history}\n\n{assumed}{found}"
