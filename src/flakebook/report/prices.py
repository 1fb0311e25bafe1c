"""What one step of the plan saves, and what it costs."""

import pandas as pd

from flakebook.advice import plan, plan_backtest
from flakebook.analysis import costs
from flakebook.arithmetic import voting
from flakebook.history import History
from flakebook.report.blocks import Text
from flakebook.report.reasons import Action

_FINDING = "the time to find the cause. Builds make no more calls."


def saves(action: Action) -> Text:
    step = action["step"]
    if step == "skips":
        return Text("no red builds, but it brings back {n:#check}.", n=len(action["tests"]))
    if step == "release":
        return Text("no red builds, but it brings back a check.")
    per_100, template = action["saves"], "about {builds:#red build} in 100"
    if step in ("fix", "shift", "job"):
        per_100 = 100 * action["reds"] / max(action["runs"], 1) * (1 - plan_backtest.share_left(action))
    if step not in ("retry", "vote"):
        template = "up to {builds:#red build} in 100"
    if step == "fix" and not action["reds"]:
        template = "no red builds yet, but it ends a regression that they would not show"
    if step == "fix" and pd.notna(action["call_usd"]):
        template += ", and {wasted_usd_per_100_runs:$} of failed calls"
    return Text(template + ".", **action | {"builds": round(per_100, 1 if per_100 < 10 else None)})


def cost(history: History, action: Action) -> Text:
    match action["step"]:
        case "skips":
            return Text("about {n:#more call} a build.", n=len(action["tests"]))
        case "release":
            template = "it may fail up to {fail_high:%} of first attempts, and those can block again."
        case "timeout":
            template = "up to {longer:.0f} s more for each slow answer, and no more calls."
            return Text(template, longer=action["suggested"] - action["limit"])
        case "errors":
            template = "a wait and one more request after each of the provider's errors."
        case "incidents":
            template = "one short call a job, and a wait after each error. After a long outage, a re-run."
        case "quarantine":
            template = "one check: however badly this test breaks, no build will be red."
        case "gate":
            return _gate(history)
        case "retry" | "vote":
            return _draws(action)
        case _:
            template = _FINDING
    return Text(template, **action)


def _gate(history: History) -> Text:
    tried = plan_backtest.tried(history)
    if tried is None:
        return Text("one call for a test that passes, and a few more after a failure.")
    number = list(plan.with_gate(history)["step"]).index("gate")
    before, after = tried.scores["calls"].iloc[number : number + 2] / tried.builds
    template = "{after:#call} a build in place of {before}"
    if pd.notna(each := costs.priced(history).mean()):
        template += ", or {usd_after:$} in place of {usd:$} at the mean known cost of a call"
    values = {"before": before, "after": after, "usd": before * each, "usd_after": after * each}
    return Text(template + ", in the backtest.", **values)


def _draws(action: Action) -> Text:
    k, n = int(action["k"]), int(action["n"])
    then = voting.expected_calls(k=k, n=n, pass_rate=1 - action["draw_rate"])
    return Text(
        "{then:.1f} calls a build in place of {calls:.1f}"
        + (", or {usd_then:$} in place of {usd:$}" if pd.notna(action["call_usd"]) else "")
        + ". If it began to fail half the time, it would still pass {passes:%} of builds.",
        then=then,
        usd=action["calls"] * action["call_usd"],
        usd_then=then * action["call_usd"],
        passes=voting.pass_chance(k=k, n=n, pass_rate=plan.VOTE["broken_pass"]),
        **action,
    )
