"""The state of the build today, before any figure about the past: what keeps it red, and what no longer runs."""

from typing import Any

import pandas as pd

from flakebook.advice import plan
from flakebook.analysis import builds, ranking
from flakebook.history import History
from flakebook.history.table import DEFAULTS
from flakebook.report.blocks import Block, Items, Text, when

_REASONS, _JOBS = 3, 2
_LATEST = {
    "chance": "It looks like chance: {tests:tests} failed that often before, and passed again.",
    "incident": "It fell in an incident, so run it again.",
    "unclear": "It is too early to call it chance: {tests:tests} failed more than the record so far explains.",
}


def blocks(history: History) -> list[Block]:
    steps = plan.actions(history).to_dict("records")
    found: list[Block] = [skips(step) for step in steps if step["step"] == "skips"]
    if builds.outcomes(history).empty:
        return found
    streak = builds.streak(history)
    regressions = [step for step in steps if step["step"] in ("shift", "job", "fix")]
    where = " on main" if streak["main"].all() and not builds.outcomes(history)["main"].all() else ""
    if streak.empty:
        state = f"**The latest build{where} is green.**"
        if regressions:
            return [
                *found,
                Text(state + " But these have got worse, and still fail:"),
                Items(list(map(regression, regressions[:_REASONS]))),
            ]
        return [*found, Text(state + (" It does not check what is skipped." if found else ""))]

    state = (
        f"**The last {{n}} builds{where} are red" if len(streak) > 1 else f"**The latest build{where} is red"
    )
    red = builds.blockers(history)
    red = red[red["order"].isin(streak["order"].tail(ranking.MIN_RUNS))]
    guilty = [step for step in regressions if red["label"].isin(plan.labels_of(step)).any()][:_REASONS]
    if guilty:
        reasons = [
            *map(regression, guilty),
            *_others(red, [label for step in guilty for label in plan.labels_of(step)]),
        ]
        return [*found, Text(state + ".** These tests keep it so:", n=len(streak)), Items(reasons)]
    latest = streak.iloc[-1]
    tests = red.loc[(red["order"] == latest["order"]) & (red["cause"] == latest["cause"]), "label"]
    why = _LATEST.get(latest["cause"], "A re-run is unlikely to help {tests:tests}.")
    return [*found, Text(f"{state}.** {why}", n=len(streak), tests=list(tests.unique()))]


def colour(history: History) -> str:
    """Red, green, or amber for a green build that hides a regression or a skip."""
    if len(builds.streak(history)):
        return "red"
    hidden = plan.actions(history)["step"].isin(["skips", "shift", "job", "fix"]).any()
    return "amber" if hidden or builds.outcomes(history).empty else "green"


def _others(red: pd.DataFrame, named: list[str]) -> list[Text]:
    """Whether mending those would be enough, going by the latest red results."""
    rest = red[~red["label"].isin(named) & (red["cause"] != "incident")]
    left, total = rest["order"].nunique(), red["order"].nunique()
    if 2 * left <= total:
        return []
    tests = rest["label"].astype("str").value_counts().index
    template = (
        "Without those, {left} of the last {total} would still be red, from "
        "{n:#other test}, most often {worst:test}."
    )
    return [Text(template, left=left, total=total, n=len(tests), worst=tests[0])]


def skips(step: dict[Any, Any]) -> Text:
    """For a row of `plan.actions` about skipped tests."""
    subject = "{n:#test} " + ("has" if len(step["tests"]) == 1 else "have")
    if pd.isna(step["last_run"]):
        template = f"**{subject} never run: every result is a skip.**"
    else:
        since = "run {last_run:code}" + ("" if pd.isna(step["last_at"]) else ", on {last_at}")
        template = f"**{subject} not run since {since}.** That is {{skips:#skip}} in a row."
    template += (
        " The reports give no reason." if pd.isna(step["reason"]) else " The reason given is {reason:code}."
    )
    return Text(template, **step | {"n": len(step["tests"])})


def regression(step: dict[Any, Any]) -> Text:
    """One sentence for a row of `plan.actions` about a shift, a broken job, or a test that broke or worsened."""
    if step["step"] == "shift":
        shift = step["shift"]
        where = " in {jobs:codes}" if len(shift["jobs"]) <= _JOBS else f" in {len(shift['jobs'])} jobs"
        template = "{tests} tests" + ("" if shift["jobs"] == [DEFAULTS["job"]] else where)
        template += (
            f" went from failing {{before:%}} of first attempts to {{after:%}} {when(step['changed_at'])}"
        )
        template += ", when the model changed to {new_model:code}." if pd.notna(step["new_model"]) else "."
        template += f" They turned {_builds(step)} red."
        return Text(template, **step | shift)
    if step["step"] == "job":
        template = "{n} of the {job_tests} tests in {job:code} are broken."
        template += f" They turned {_builds(step)} red."
        return Text(template, **step | {"n": len(step["labels"])})
    template = "{label:test} is broken: it failed {failures} of {trials} first attempts"
    if step["status"] == "worsened":
        template = "{label:test} has got worse: it failed {failures} of {trials} first attempts"
    return Text(f"{template} {window(step)}.", **step)


def window(test: dict[Any, Any]) -> str:
    """The piece of a template that names the runs behind a row of `rank`."""
    if pd.isna(test["since_run"]):
        return "in all its runs"
    return "on main since " + ("run {since_run:code}" if pd.isna(test["since_at"]) else "{since_at}")


def _builds(step: dict[Any, Any]) -> str:
    return "the last {runs:#build}" if step["reds"] == step["runs"] else "{reds} of the last {runs:#build}"
