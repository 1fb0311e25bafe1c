"""The plan in words: each step with its evidence and snippet, and how such a plan did on later runs."""

from typing import Any

import pandas as pd

from flakebook import formatting
from flakebook.advice import backtest, gate_backtest, plan
from flakebook.analysis import costs, outlook, ranking
from flakebook.analysis.provider_errors import CONTENT_FILTER, provider_cause
from flakebook.analysis.runs import runs
from flakebook.arithmetic import voting
from flakebook.display import show, snippets
from flakebook.history import History
from flakebook.report import today
from flakebook.report.blocks import Block, Code, Heading, Minor, Subheading, Text, html, when

_TITLES = {
    "skips": "Get the skipped tests running again",
    "shift": "Find what made many tests fail more at once",
    "job": "Mend or drop the job {job:code}",
    "fix": "Fix the regression in {label:test}",
    "differs": "Find out why {test:test} fails in {job:code}",
    "timeout": "Lengthen the timeout of {label:test}",
    "gate": "Judge each test against main",
    "errors": "Retry the provider's errors in {label:test}",
    "retry": "Allow more attempts for {label:test}",
    "vote": "Vote on {label:test}",
    "quarantine": "Quarantine {label:test}",
    "release": "Release {label:test}",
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
    actions, ranked = plan.with_gate(history), ranking.ranked(history)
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
        title = f"{number}. {_TITLES[action['step']]}"
        if action["step"] == "fix" and pd.isna(action["changed_run"]):
            title = f"{number}. Mend or remove {{label:test}}"
        found += [
            Subheading(title, **action),
            *(_gate(history, action) if action["step"] == "gate" else _step(action)),
        ]
    if actions["step"].isin(["gate", "quarantine"]).any():
        found.append(Text("The plugin and the downloads are on the Recipes page of flakebook's site."))
    return found


def _step(action: dict[Any, Any]) -> list[Block]:
    return [_evidence(action), _advice(action), Code(*snippets.for_step(action))]


def _gate(history: History, action: dict[Any, Any]) -> list[Block]:
    template = (
        "Builds keep going red by chance, on {labels:tests}. The gate draws a failed test again until the evidence is "
        "clear, and is red only if it fails more than on main. It needs no markers."
    )
    found: list[Block] = [Text(template, **action)]
    if len(runs(history)) >= backtest.MIN_RUNS and (tried := gate_backtest.gated(history)):
        (before, after), (calls, then) = (tried.totals.loc[row] for row in ("chance", "calls"))
        template = (
            "Backtested on {builds:#later build}, it leaves {after:.1f} of {before:#chance red}, and makes "
            "{ratio:.2f} times the calls."
        )
        if pd.notna(each := costs.priced(history).mean() / tried.builds):
            template += " At the mean known cost of a call, a build goes from {usd:$} to {usd_then:$}."
        if len(tried.steps):
            template += " That is with {sticky:tests} in quarantine, as more draws repeat the same answer."
        values = {"builds": tried.builds, "before": round(before), "after": after, "ratio": then / calls}
        values |= {"usd": calls * each, "usd_then": then * each}
        found.append(Text(template, sticky=list(tried.steps["test"]), **values))
    found += [Code(*snippets.for_step(action)), Text("If you cannot use the gate, these markers help most.")]
    for marker in action["markers"]:
        found += [Minor(_TITLES[marker["step"]], **marker), *_step(marker)]
    return found


def _evidence(action: dict[Any, Any]) -> Text:
    if action["step"] == "skips":
        return Text("These are skipped, so a green build says nothing about them: {tests:tests}.", **action)
    if action["step"] in ("shift", "job"):
        found = today.regression(action)
        template = found.template + " The tests are {names:tests}."
        if pd.notna(action["signature"]):
            template += " Their commonest failure is {signature:code}."
        return Text(template, **found.values | {"names": action["tests"]})
    place = formatting.split_id(action["test"])[0]
    template = "This test, in {place:code}," if place else "This test"
    if action["step"] == "release":
        return Text(
            template + " has passed {streak:#run} in a row on main while in quarantine.",
            place=place,
            **action,
        )
    template += (
        f" failed {{fail_rate:%}} of first attempts {today.window(action)} (95% "
        f"interval {{fail_low:%}}–{{fail_high:%}})"
    )
    if pd.notna(action["changed_run"]):
        template += ", against {fail_rate_before:%} before"
        template += (
            "" if action["changed_run"] == action["since_run"] else f" a change {when(action['changed_at'])}"
        )
    template += ". It turned {reds} of its last {runs:#build} red."
    if pd.notna(action["call_usd"]):
        template += " Its failed calls cost {wasted_usd_per_100_runs:$} in 100 runs."
    if action["step"] in ("retry", "vote", "quarantine"):
        template += " In the next {next_runs} runs, expect it to fail {next_low:%}–{next_high:%}."
    if pd.notna(action["signature"]):
        where = "" if action["step"] == "fix" else " in those builds"
        template += f" Its commonest failure{where} is {{signature:code}}."
        if provider_cause(action["signature"]) == CONTENT_FILTER:
            template += " A filter answers to the prompt, so try rewording that first."
    return Text(template, place=place, next_runs=outlook.NEXT_RUNS, **action)


def _advice(action: dict[Any, Any]) -> Text:
    match action["step"]:
        case "release":
            return Text("Let it block builds again.")
        case "skips":
            if pd.isna(action["reason"]):
                return Text(
                    "The usual cause is an API key that is missing in CI. Restore it, and make a "
                    "skip for want of a key fail on main."
                )
            return Text(
                "Restore what they need. Then make that skip fail on main, so that it cannot go unseen.",
                **action,
            )
        case "shift":
            return Text(_shared_lead(action), **action | action["shift"])
        case "job":
            return Text(
                "When most of a job fails, suspect what its tests share: the model, its "
                "settings or its key. No retry will help."
            )
        case "differs":
            template = (
                "In {other_job:code} it fails {other_rate:%}, so the cause lies in what differs between the two jobs. "
                "More attempts would hide that."
            )
            return Text(template, **action)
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
    then = voting.expected_calls(**draws)
    return Text(
        rule
        + " That saves about {saves:.1f} red builds in 100, and takes {then:.1f} calls a build in place of {calls:.1f}"
        + (", or {usd_then:$} in place of {usd:$}" if pd.notna(action["call_usd"]) else "")
        + ". If it began to fail half the time, it would still pass {passes:%} of builds.",
        then=then,
        usd=action["calls"] * action["call_usd"],
        usd_then=then * action["call_usd"],
        passes=_passes_broken(action),
        **action,
    )


def _shared_lead(action: dict[Any, Any]) -> str:
    """Where to look for a shift's cause."""
    shift, lead = action["shift"], "This is one regression, and retries would only hide it."
    if pd.notna(shift["new_model"]):
        return lead + " Try the old model first."
    if pd.notna(shift["new_runner"]):
        return lead + " They moved to the runner {new_runner:code} at that time, so try the old one first."
    if action["all_broken"]:
        lead += (
            " Tests that all stop passing at once have often lost their key, their credit "
            "or their model: check those first."
        )
    if pd.isna(shift["good_commit"]):
        return lead
    if shift["good_commit"] == shift["bad_commit"]:
        return lead + " The recorded commit did not change, which also points away from the code."
    return lead + " Read the commits from {good_commit:commit} to {bad_commit:commit}."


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
        return lead + " The recorded commit did not change, so look at the provider and the runner."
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
    gated = gate_backtest.gated(history)
    if gated is None:
        return html([title, Text("There is nothing to backtest: too few builds can be judged.")])

    named = history.rows["model"].notna().any()
    calls = "Model calls, at one per attempt" if named else "Attempts (no report names a model)"
    totals = found.totals.assign(what=["Red builds", "Red by chance", calls], gate=gated.totals["after"])
    records = steps.to_dict("records")
    steps = steps.assign(
        rule=[_LABELS.get(row["step"], row["step"]).format(**row) for row in records],
        passes=[None if row["step"] == "release" else _passes_broken(row) for row in records],
    ).astype({"passes": float})
    method = Text(
        "A baseline for the gate, and a plan of markers, were made from the first {fitted} runs alone. Here they are "
        "scored on the {builds:#later build} that no incident spoiled.",
        fitted=fitted,
        builds=found.builds,
    )
    caveat = Text(
        "Attempts that were never made are counted as expectations, so those columns are estimates. The baseline is "
        "never refreshed here, so a regression stays red on every branch. No record says how a fix would have gone."
    )
    missed = Text(
        "**What it would miss.** Under the gate, {gate} of those builds would have gone green with a really "
        "broken test.",
        gate=gated.missed or "none",
    )
    scores = {"Later builds": "{what}", "As they ran": "{before:,.0f}", "With the gate": "{gate:,.0f}"}
    scores |= {} if steps.empty else {"With markers": "{after:,.0f}"}
    parts = [
        html([title, method]),
        show.table_html(totals, scores, limit=len(totals)),
        html([caveat, missed]),
    ]
    if not steps.empty:
        template = "With markers, {missed} would. Each marker also decides how often a future regression gets through:"
        misses = {
            "Test": "{label:test}",
            "Step": "{rule}",
            "Builds passed\nif it failed half the time": "{passes:%}",
        }
        parts += [
            Text(template, missed=found.missed or "none").html(),
            show.table_html(steps, misses, limit=len(steps)),
        ]
    return "\n".join(parts)
