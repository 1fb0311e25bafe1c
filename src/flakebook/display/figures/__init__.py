"""Each figure that a notebook draws. The numbers are the notebook's, and only the labels and the layout are here.

A figure shows itself when it is a cell's value. One that has nothing to draw is a sentence that says so.
"""

from flakebook.display.figures.answers import (
    agreement,
    assertions,
    before_and_after,
    both_sides,
    contracts,
    grades,
    judges,
)
from flakebook.display.figures.evidence import (
    attempts_that_failed,
    endings,
    false_alarms,
    lucky_streaks,
    resends,
    search,
    streaks,
)
from flakebook.display.figures.histories import (
    failures_by_run,
    forecast,
    jobs_by_period,
    overlap,
    rates_by_period,
    retries_beside_first_attempts,
    rivals,
    spend,
    still_waiting,
    suite_trend,
)
from flakebook.display.figures.rules import (
    failure_counts,
    gate_grid,
    green_by_attempts,
    green_by_vote,
    policies,
    pooled_against_observed,
    replayed,
)

__all__ = [
    "agreement",
    "assertions",
    "attempts_that_failed",
    "before_and_after",
    "both_sides",
    "contracts",
    "endings",
    "failure_counts",
    "failures_by_run",
    "false_alarms",
    "forecast",
    "gate_grid",
    "grades",
    "green_by_attempts",
    "green_by_vote",
    "jobs_by_period",
    "judges",
    "lucky_streaks",
    "overlap",
    "policies",
    "pooled_against_observed",
    "rates_by_period",
    "replayed",
    "resends",
    "retries_beside_first_attempts",
    "rivals",
    "search",
    "spend",
    "still_waiting",
    "streaks",
    "suite_trend",
]
