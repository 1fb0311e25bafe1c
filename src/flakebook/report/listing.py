"""The list of all tests, and what each one's own view starts with: its advice, its runs and its figures."""

from typing import Any

import numpy as np
import pandas as pd

from flakebook.advice import per_test, plan
from flakebook.analysis import programs, strips
from flakebook.analysis.runs import on_main, runs
from flakebook.display import commands, markup
from flakebook.history import History
from flakebook.report import blocks, steps
from flakebook.report.blocks import Block, Guide, Minor, Text
from flakebook.report.embedded import Embedded

_STRIP_CELLS = 20_000_000
# Each piece of advice in a few words, and in full for a test that has no step of its own.
_ADVICE = {
    "skips": (
        "get it running",
        "It is listed, but skipped. Restore what it needs, which is most often an API key.",
    ),
    "shift": ("find the shared cause", "It got worse together with other tests, so look at what they share."),
    "job": ("mend its job", ""),
    "fix": (
        "fix it",
        "It has broken or got worse. Find the cause: a retry or a quarantine would only hide it.",
    ),
    "differs": ("compare its jobs", ""),
    "timeout": ("lengthen its timeout", ""),
    "gate": ("use the gate", "It fails by chance, at a steady rate. Let the gate judge it against main."),
    "errors": ("retry its errors", ""),
    "retry": ("allow more attempts", ""),
    "vote": ("hold a vote", ""),
    "quarantine": ("quarantine it", ""),
    "release": (
        "release it",
        "Its clean streak shows that it can block builds again. Take it out of quarantine.",
    ),
    "stay": (
        "keep it non-blocking",
        "It cannot block a build, and has not yet shown that it fails under 5% of the time.",
    ),
    "watch": (
        "watch it",
        "Its rate changed lately, or its latest failures are too bunched to call chance. "
        "Do not give it more attempts yet.",
    ),
    "cache": (
        "look for a cache",
        "Its retries fail more often than its first attempts. Look for a cache or shared state.",
    ),
    "wait": ("wait for more runs", "It has run too seldom to judge."),
    "leave": ("no step", "It fails now and then, but turns too few builds red for a step to save any."),
    "retired": ("nothing", "It no longer runs, so no step counts it."),
    "nothing": ("nothing", "There is nothing to do."),
}
_GUIDES = {
    "fix": Guide("bisecting", "Bisect a prompt change"),
    "gate": Guide("gate", "Judge a test against main"),
    "cache": Guide("retries#check-that-a-retry-is-a-fresh-draw", "Check that a retry is a fresh draw"),
    "stay": Guide("quarantine", "Quarantine a test"),
}
COLUMNS = {
    "Status": "{state}",
    "Flake rate\n95% interval": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
    "Runs": "{runs}\n{window}",
    "Red builds\nper 100 runs": "{reds_per_100_runs:.1f}",
    "Advice": "{do}",
}
_FIGURES = {
    "Flake rate": "{fail_rate:%}\n{failures} of {trials} first attempts, {window}",
    "95% interval": "{fail_low:%}–{fail_high:%}",
    "In the next 30 runs": "{next_low:%}–{next_high:%}\nfour times in five",
    "Red builds": "{reds_per_100_runs:.1f}\nper 100 runs",
    "Failed attempts": "{wasted_attempts_per_100_runs:.1f}\nper 100 runs",
    "Minutes lost": "{wasted_minutes_per_100_runs:.1f}\nper 100 runs",
    "Money lost": "{wasted_usd_per_100_runs:$}\nper 100 runs",
    "Failures left out": "{incident_failures} in incidents\n{branch_failures} on branches that broke it",
}


def tests(history: History) -> pd.DataFrame:
    """`per_test.advice`, with each test's `state` and what to `do`, in words."""
    found = per_test.advice(history)
    state = found["status"].str.replace("_", " ")
    state += np.select(
        [found["quarantined"], found["shift_run"].notna()], [", non-blocking", ", in a shift"], ""
    )
    return found.assign(
        state=state, do=found["advice"].map({name: words[0] for name, words in _ADVICE.items()})
    )


def data(history: History, page: Embedded) -> dict[str, Any]:
    """What the script needs, beside the tables."""
    found, known = tests(history), runs(history).tail(_STRIP_CELLS // len(page.names))
    letters, runners = strips.strips(history, last=len(known)), programs.by_test(history)
    said = [_run(run) for run in known.to_dict("records")]
    at, advice = pd.factorize(pd.Series(_advice(history, found, page)))
    ordered = ["fail_rate", "runs", "reds_per_100_runs"]
    return {
        "list": page.encoded(found, COLUMNS, by="label"),
        "figures": page.encoded(found, _FIGURES, by="")["columns"],
        "tests": page.names.get_indexer(found["test"]).tolist(),
        "status": list(found["status"]),
        "keys": [
            list(found["state"]),
            *(found[name].fillna(-1).round(6).tolist() for name in ordered),
            list(found["do"]),
        ],
        "advice": {"cells": list(advice), "at": at.tolist()},
        "commands": [commands.alone(test, runners.get(test)) for test in found["test"]],
        "strips": [letters[label] for label in found["label"]],
        "letters": strips.LETTERS,
        "runs": said,
        "allRuns": len(runs(history)),
        "onMain": on_main(history, known).tolist(),
    }


def _run(run: dict[Any, Any]) -> str:
    when = None if pd.isna(run["started_at"]) else markup.value_html(run["started_at"], "time")
    commit = run["commit"][:8] if pd.notna(run["commit"]) else None
    return ", ".join(
        str(part) for part in (f"Run {run['run']}", when, run["branch"], commit) if pd.notna(part)
    )


def _advice(history: History, found: pd.DataFrame, page: Embedded) -> list[str]:
    """Each test's advice as HTML. Tests that share a step share the words."""
    planned = steps.planned(history)
    own = {
        label: action
        for action in plan.weighed(history).to_dict("records")[::-1]
        for label in plan.labels_of(action)
    }
    written: dict[tuple[Any, ...], str] = {}

    def words(label: str, advice: str, number: int) -> str:
        parts: list[Block] = []
        if number and advice != "gate":
            parts += _whole(planned[number - 1])
        elif label in own and advice != "gate":
            parts += _whole(steps.step(history, own[label]))
        else:
            parts += [Text(_ADVICE[advice][1]), *([_GUIDES[advice]] if advice in _GUIDES else [])]
            parts += steps.hidden_by_retries(history) if advice == "leave" else []
        html = blocks.html(parts, page)
        if number:
            html += f'<p>This is <a href="#step-{number}">step {number} of the plan</a>.</p>'
        if advice == "gate" and label in own:
            marker = blocks.html(_whole(steps.step(history, own[label])), page)
            html += f"<details><summary>If you cannot use the gate</summary>{marker}</details>"
        return html

    def shared(label: str, advice: str, number: int) -> str:
        key = (advice, number, id(own.get(label)))
        if key not in written:
            written[key] = words(label, advice, number)
        return written[key]

    return list(map(shared, found["label"], found["advice"], found["number"].fillna(0).astype(int)))


def _whole(step: steps.Step) -> list[Block]:
    return [Minor(step.title.template, **step.title.values), step.price(), *step.body]
