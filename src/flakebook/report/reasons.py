"""The words of one step of the plan: the evidence for it, and what to do."""

from typing import Any

import pandas as pd

from flakebook import formatting
from flakebook.analysis import outlook
from flakebook.analysis.provider_errors import CONTENT_FILTER, provider_cause
from flakebook.report import today
from flakebook.report.blocks import Items, Text, when

Action = dict[Any, Any]

_INCIDENTS = {
    "retry": "**{retry:#build} met a rate limit or an outage.** Retry the call in every test that makes one, and pace "
    'your requests. Under the gate, an outage that outlasts the retries ends as "could not tell".',
    "preflight": "**{preflight:#build} met a bad key, a spent quota or a retired model.** No retry helps those. "
    "Make one "
    "call before the suite, so that they fail once, by name.",
    "forks": "**{forks:#build} had no key,** as on a fork. Skip the tests that call the model there, and only there.",
    "record": "**In {record:#build} most of a job failed, with no provider's error to say why.** Make one call "
    "before the "
    "suite, and keep each failure's message.",
}
_OBSTACLES = {
    "sticky": "Its retries fail more often than its first attempts, so more draws will not help: look for a cache "
    "or shared state.",
    "too_flaky": "No sensible count of retries or draws can quieten it, so it needs rewriting.",
    "too_few_runs": "On these runs, no sensible count of retries or draws is sure to quieten it.",
}


def evidence(action: Action) -> Text:
    if action["step"] == "skips":
        return Text("These are skipped, so a green build says nothing about them: {tests:tests}.", **action)
    if action["step"] == "gate":
        return Text("Builds keep going red by chance, on {labels:tests}.", **action)
    if action["step"] == "incidents":
        return Text("Incidents turned {reds} of {runs:#build} red, whatever the code did.", **action)
    if action["step"] in ("shift", "job"):
        found = today.regression(action)
        template = found.template + " The tests are {names:tests}."
        if pd.notna(action["signature"]):
            template += " Their commonest failure is {signature:code}."
        return Text(template, **found.values | {"names": action["labels"]})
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


def advice(action: Action) -> Text | Items:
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
        case "incidents":
            return Items([Text(_INCIDENTS[remedy], **action["remedies"]) for remedy in action["remedies"]])
        case "gate":
            return Text(
                "The gate draws a failed test again until the evidence is clear, and is red only if it fails "
                "more than on "
                "main. It needs no markers."
            )
        case "retry":
            return Text("Allow {n} attempts in place of {attempts_now}.", **action)
    return Text("Require {k} passes in {n} draws, with no retries.", **action)


def _shared_lead(action: Action) -> str:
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


def _lead(fix: Action) -> str:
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
