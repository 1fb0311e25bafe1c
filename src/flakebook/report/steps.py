"""The plan's steps, each with what it saves and costs, its evidence, and the code to paste."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from flakebook.advice import backtest, plan
from flakebook.analysis import builds, programs, ranking
from flakebook.analysis.memo import once_per_history
from flakebook.analysis.runs import runs
from flakebook.display import snippets
from flakebook.history import History
from flakebook.ingest.runs import unstable_ids
from flakebook.report import prices, reasons
from flakebook.report.blocks import Block, Code, Guide, Heading, Items, Minor, Subheading, Text

_NO_ANSWER = Guide("no_answer", "When the model never answered")
_BISECTING = Guide("bisecting", "Bisect a prompt change")
_QUARANTINE = Guide("quarantine", "Quarantine a test")
_STEPS = {
    "skips": ("Get the skipped tests running again", _NO_ANSWER),
    "shift": ("Find what made {count:#test} fail more at once", Guide("nightly", "Red every night")),
    "job": ("Mend or drop the job {job:code}", Guide("nightly", "Red every night")),
    "fix": ("Fix the regression in {label:test}", _BISECTING),
    "differs": (
        "Find out why {label:test} fails more than in other jobs",
        Guide("local_ci", "Passes locally, fails in CI"),
    ),
    "timeout": ("Lengthen the timeout of {label:test}", _NO_ANSWER),
    "incidents": ("Keep the provider's incidents from failing tests", _NO_ANSWER),
    "gate": ("Judge each test against main", Guide("gate", "Judge a test against main")),
    "errors": ("Retry the provider's errors in {label:test}", Guide("retries", "How many retries?")),
    "retry": ("Allow more attempts for {label:test}", Guide("retries", "How many retries?")),
    "vote": ("Vote on {label:test}", Guide("voting", "Run N times, require K")),
    "quarantine": ("Quarantine {label:test}", _QUARANTINE),
    "release": ("Release {label:test}", _QUARANTINE),
}


@dataclass
class Step:
    """`markers` are the steps to take in the gate's place."""

    title: Text
    saves: Text
    costs: Text
    body: list[Block]
    markers: list["Step"]

    def price(self) -> Items:
        parts = {"Saves": self.saves, "Costs": self.costs}
        return Items(
            [Text(f"**{name}:** {text.template}", **text.values) for name, text in parts.items()], "price"
        )


@once_per_history
def planned(history: History) -> list[Step]:
    return [step(history, action) for action in plan.with_gate(history).to_dict("records")]


def step(history: History, action: dict[Any, Any]) -> Step:
    """For a row of `plan.with_gate` or `plan.weighed`."""
    action = action | {"test_runner": programs.by_test(history).get(action["test"])}
    title, guide = _STEPS[action["step"]]
    if action["step"] == "fix" and pd.isna(action["changed_run"]):
        title, guide = "Mend or remove {label:test}", Guide("provider", "The provider or your code?")
    body: list[Block] = [reasons.evidence(action), reasons.advice(action)]
    body += [Code(*code) for code in (snippets.set_up(action), snippets.for_step(action)) if code.text]
    markers = [step(history, marker) for marker in action["markers"]] if action["step"] == "gate" else []
    heading = Text(title, **action | {"count": len(plan.labels_of(action))})
    return Step(heading, prices.saves(action), prices.cost(history, action), [*body, guide], markers)


def preface(history: History) -> list[Block]:
    """Why there are no steps, or why to doubt them."""
    if not plan.with_gate(history).empty:
        template = (
            "These steps rest on only {total:#run}, so the rates are rough. Report again at about a hundred."
        )
        return [Text(template, total=total)] if (total := len(runs(history))) < backtest.MIN_RUNS else []
    if unstable := unstable_ids.diagnose(history.rows):
        return [Text("Mend the ids first. These {why}.", why=unstable[0][1])]
    flaking = ranking.ranked(history).query("status in @ranking.FLAKING")
    if flaking.empty:
        return [Text("Nothing yet. {why}", why=ranking.why_none_flake(history))]
    worst = flaking.loc[flaking["fail_low"].idxmax()].to_dict()
    template = (
        "No flaky test has turned enough builds red in {total:#run} for a step to save any, though {label:test} "
        "failed {failures} of {trials} first attempts."
    )
    return [Text(template, **worst | {"total": len(runs(history))}), *hidden_by_retries(history)]


def hidden_by_retries(history: History) -> list[Block]:
    """What is still worth doing where retries leave no red build for a step to save."""
    if not (plan.with_gate(history).empty and builds.bought(history).any()):
        return []
    words = "Retries keep builds green, but they let regressions through too. The gate catches more of them."
    return [Text(words), _STEPS["gate"][1]]


def blocks(history: History) -> list[Block]:
    """All the steps, one after another."""
    found: list[Block] = [Heading("What to do"), *preface(history)]
    for number, each in enumerate(planned(history), 1):
        found += [
            Subheading(f"{number}. {each.title.template}", **each.title.values),
            each.price(),
            *each.body,
        ]
        found += [Text("If you cannot use the gate, these markers help most.")] * bool(each.markers)
        for marker in each.markers:
            found += [Minor(marker.title.template, **marker.title.values), marker.price(), *marker.body]
    return found
