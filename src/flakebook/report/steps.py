"""The plan in words: each step with its evidence and snippet, and how such a plan did on later runs."""

from typing import Any

import pandas as pd

from flakebook import formatting
from flakebook.advice import backtest, plan
from flakebook.analysis import ranking
from flakebook.analysis.runs import runs
from flakebook.arithmetic import voting
from flakebook.display import show, snippets
from flakebook.history import History
from flakebook.report import glance
from flakebook.report.blocks import Block, Code, Heading, Subheading, Text, html

_TITLES = {
    "fix": "Fix the regression in",
    "timeout": "Lengthen the timeout of",
    "errors": "Retry the provider's errors in",
    "retry": "Allow more attempts for",
    "vote": "Vote on",
    "quarantine": "Quarantine",
    "release": "Release",
}
_LABELS = {"retry": "{n:.0f} attempts", "vote": "vote, {k:.0f} of {n:.0f}"}
_OBSTACLES = {
    "sticky": "Its retries fail more often than its first attempts, so more draws will not help: look for a cache "
    "or shared state.",
    "too_flaky": "No sensible count of retries or draws can quieten it, so it needs rewriting.",
    "too_few_runs": "On these runs, no sensible count of retries or draws is sure to quieten it.",
}


def blocks(history: History) -> list[Block]:
    found: list[Block] = [Heading("What to do")]
    actions, ranked = plan.actions(history), ranking.rank(history)
    if actions.empty and ranked["status"].isin(ranking.FLAKING).any():
        found.append(Text("Nothing yet. No flaky test turns enough builds red to be worth a change."))
    elif actions.empty:
        found.append(Text("Nothing yet. {why}", why=ranking.why_none_flake(history)))
    elif (total := len(runs(history))) < backtest.MIN_RUNS:
        template = (
            "These steps rest on only {total:#run}, so the rates are rough. Report again at about a hundred."
        )
        found.append(Text(template, total=total))
    for number, action in enumerate(actions.to_dict("records"), 1):
        title = f"{number}. {_TITLES[action['step']]} {{test:test}}"
        found += [
            Subheading(title, **action),
            _evidence(action),
            _advice(action),
            Code(*snippets.for_step(action)),
        ]
    if actions["step"].isin(["errors", "vote", "quarantine"]).any():
        found.append(Text("A recipe is one file to copy, from `docs/recipes/` in flakebook's repository."))
    return found


def _evidence(action: dict[Any, Any]) -> Text:
    place = formatting.split_id(action["test"])[0]
    template = "This test, in {place:code}," if place else "This test"
    if action["step"] == "release":
        return Text(
            template + " has passed {streak:#run} in a row on main while in quarantine.",
            place=place,
            **action,
        )
    template += " fails {fail_rate:%} of first attempts (95% interval {fail_low:%}–{fail_high:%})"
    if pd.isna(action["changed_run"]):
        template += ", and turned {reds} of its last {runs:#build} red."
    else:
        template += f", against {{fail_rate_before:%}} before a change {glance.when(action['changed_at'])}."
        template += " Since then it has turned {reds} of {runs:#build} on main red."
    if pd.notna(action["signature"]):
        where = "" if action["step"] == "fix" else " in those builds"
        template += f" Its commonest failure{where} is {{signature:code}}."
    return Text(template, place=place, **action)


def _advice(action: dict[Any, Any]) -> Text:
    match action["step"]:
        case "release":
            return Text("Let it block builds again.")
        case "fix":
            return Text(_lead(action), **action)
        case "timeout":
            template = (
                "Answers were still arriving when it gave up at {limit:.0f} s. Allow {suggested:.0f} s."
            )
            return Text(template, **action)
        case "errors":
            template = (
                "Provider errors caused {provider_share:%} of those reds, and retrying those hides no regression. "
                "If it retries them already, send fewer requests at once."
            )
            return Text(template, **action)
        case "quarantine":
            return Text(
                _OBSTACLES[action["obstacle"]] + " In quarantine it still runs, but cannot block a build."
            )
    draws = {"k": int(action["k"]), "n": int(action["n"]), "pass_rate": 1 - action["draw_rate"]}
    rule = "Require {k} passes in {n} draws, with no retries."
    if action["step"] == "retry":
        rule = "Allow {n} attempts in place of {attempts_now}."
    return Text(
        rule
        + " That saves about {saves:.1f} red builds in 100, and takes {then:.1f} calls a build in place of "
        "{calls:.1f}. If it began to fail half the time, it would still pass {passes:%} of builds.",
        then=voting.expected_calls(**draws),
        passes=_passes_broken(action),
        **action,
    )


def _lead(fix: dict[Any, Any]) -> str:
    """Where to look for a regression's cause."""
    if pd.isna(fix["changed_run"]):
        return "It is not known to have worked in this history. Mend it or remove it."
    lead = "Find the cause: a retry or a quarantine would only hide it."
    if pd.notna(fix["new_model"]):
        lead += " Its model changed to {new_model:code} at about that time, so try the old one first."
    if pd.isna(fix["good_commit"]):
        return lead
    if fix["good_commit"] == fix["bad_commit"]:
        return lead + " The code did not change, so look at the provider and the runner."
    if fix["status"] == "broken":
        return lead + " It last passed at {good_commit:commit}: read the commits since."
    lead += " The date is rough, so search the commits around it, with the test's retries off."
    return lead + (" Put this history's path for `reports/`." if pd.isna(fix["new_model"]) else "")


def _passes_broken(action: dict[Any, Any]) -> float:
    """The chance that a test which has begun to fail half of its draws gets through this step's build."""
    if action["step"] == "quarantine":
        return 1
    return voting.pass_chance(k=int(action["k"]), n=int(action["n"]), pass_rate=plan.VOTE["broken_pass"])


def backtested(history: History) -> str:
    """The backtest, as HTML."""
    title, total = Heading("Would it have worked?"), len(runs(history))
    if total < backtest.MIN_RUNS:
        template = "A backtest needs {least} runs: some to make a plan from, and some to score it on."
        return html([title, Text(template, least=backtest.MIN_RUNS)])
    found, fitted = backtest.backtest(history), backtest.fitted_runs(history)
    steps = found.steps[~found.steps["step"].isin(plan.MENDS)]
    if steps.empty or not found.builds:
        template = "There is nothing to backtest: " + (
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
        label=[_LABELS.get(row["step"], row["step"]).format(**row) for row in records],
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
        "estimate. Only the steps listed below count: no record says how a fix or a longer timeout would have gone."
    )
    missed = Text(
        "**What it would miss.** {missed} of those builds would have gone green with a really broken test. "
        "Each step also decides how often a future regression gets through:",
        missed=found.missed or "None",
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
