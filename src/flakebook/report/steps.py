"""The plan in words: each step with its evidence and snippet, and how such a plan did on later runs."""

from typing import Any

import pandas as pd

from flakebook import show, words
from flakebook.analysis import plan, ranking, replay
from flakebook.analysis.runs import runs
from flakebook.arithmetic import voting
from flakebook.history import History
from flakebook.report import glance
from flakebook.report.blocks import Block, Heading, Subheading, Text, html
from flakebook.report.snippets import snippet

_TITLES = {
    "fix": "Fix the regression in",
    "retry": "Change the retries of",
    "vote": "Vote on",
    "quarantine": "Quarantine",
    "release": "Release",
}
_RATE = "It fails {fail_rate:%} of first attempts (95% interval {fail_low:%}–{fail_high:%})"
_COST = ", and turned {reds} of {runs:#build} red. "
_OBSTACLES = {
    "sticky": "Its retries fail more often than its first attempts, so more draws will not help: look for a cache "
    "or shared state.",
    "too_flaky": "No affordable vote can tell that from a broken test, so it needs rewriting.",
    "too_few_runs": "On these runs, no affordable vote is sure to tell that from a broken test.",
}


def blocks(history: History) -> list[Block]:
    found: list[Block] = [Heading("What to do")]
    actions, ranked = plan.actions(history), ranking.rank(history)
    if actions.empty and ranked["status"].isin(ranking.FLAKING).any():
        found.append(Text("Nothing yet. No flaky test turns enough builds red to be worth a change."))
    elif actions.empty:
        found.append(Text("Nothing yet. {why}", why=ranking.why_none_flake(history)))
    for number, action in enumerate(actions.to_dict("records"), 1):
        title = f"{number}. {_TITLES[action['step']]} {{test:test}}"
        found += [Subheading(title, **action), _advice(action), snippet(action)]
    return found


def _advice(action: dict[str, Any]) -> Text:
    step = action["step"]
    if step == "release":
        template = (
            "It has passed {streak:#run} in a row on main while in quarantine. Let it block builds again."
        )
        return Text(template, **action)
    if step == "quarantine":
        advice = _OBSTACLES[action["obstacle"]] + " In quarantine it still runs, but cannot block a build."
    elif step == "fix":
        advice = "It is not known to have worked in this history. Mend it or remove it."
        if pd.notna(action["changed_run"]):
            advice = f"It failed {{fail_rate_before:%}} until a change {glance.when(action['changed_at'])}"
            advice += ", at or near {changed_commit:commit}" if pd.notna(action["changed_commit"]) else ""
            advice += ". Find the cause: a retry or a quarantine would only hide it."
    else:
        vote = {"k": int(action["k"]), "n": int(action["n"]), "pass_rate": 1 - action["fail_rate"]}
        action = action | {"calls": voting.expected_calls(**vote), "passes": _passes_broken(action)}
        advice = (
            "Allow {n} attempts." if step == "retry" else "Require {k} passes in {n} draws, with no retries."
        )
        advice += (
            " That saves about {saves:.1f} red builds in 100, and takes {calls:.1f} calls a build. "
            "If it began to fail half the time, it would still pass {passes:%} of builds."
        )
    place = words.split_id(action["test"])[0]
    return Text(_RATE + _COST + advice + (" It is in {place:code}." if place else ""), place=place, **action)


def _passes_broken(action: dict[str, Any]) -> float:
    """The chance that a test passing only `BROKEN_PASS` of its draws gets through this step's build."""
    if action["step"] == "quarantine":
        return 1
    return voting.pass_chance(k=int(action["k"]), n=int(action["n"]), pass_rate=plan.BROKEN_PASS)


def replayed(history: History) -> str:
    """The replay, as HTML."""
    title, total = Heading("Would it have worked?"), len(runs(history))
    if total < replay.MIN_RUNS:
        template = "A replay needs {least} runs: some to make a plan from, and some to score it on."
        return html([title, Text(template, least=replay.MIN_RUNS)])
    found, fitted = replay.replay(history), replay.fitted_runs(history)
    steps = found.steps[found.steps["step"] != "fix"]
    if steps.empty or not found.builds:
        template = "There is nothing to replay: " + (
            "the first {fitted} runs call for no retry, vote, quarantine or release."
            if steps.empty
            else "no build after the first {fitted} runs can be judged."
        )
        return html([title, Text(template, fitted=fitted)])

    named = history.rows["model"].notna().any()
    calls = "Model calls, at one per attempt" if named else "Attempts (no report names a model)"
    totals = found.totals.assign(what=["Red builds", "Red by chance", calls])
    records = steps.to_dict("records")
    steps = steps.assign(
        label=[
            row["step"] + (f", {row['k']:.0f} of {row['n']:.0f}" if row["n"] > 0 else "") for row in records
        ],
        passes=[None if row["step"] == "release" else _passes_broken(row) for row in records],
    ).astype({"passes": float})
    method = Text(
        "The same rules made a plan from the first {fitted} runs alone, so its steps may differ from those above. "
        "Here it is scored on the {builds:#later build} that no incident spoiled.",
        fitted=fitted,
        builds=found.builds,
    )
    caveat = Text(
        "Attempts that were never made are counted as expectations at the fitted rates, so the last column is an "
        "estimate. Fixes earn nothing here, since no record says when they would have landed."
    )
    missed = Text(
        "**What it would miss.** It would have hidden a really broken test in {missed} of those builds. "
        "Each step also decides how often a future regression gets through:",
        missed=found.missed or "none",
    )
    scores = {"Later builds": "{what}", "As they ran": "{before:,.0f}", "Under that plan": "{after:,.0f}"}
    misses = {
        "Test": "{test:test}",
        "Step": "{label}",
        "Builds passed\nif it failed half the time": "{passes:%}",
    }
    return "\n".join(
        [
            html([title, method]),
            show.table_html(totals, scores, limit=len(totals)),
            html([caveat, missed]),
            show.table_html(steps, misses, limit=len(steps)),
        ]
    )
