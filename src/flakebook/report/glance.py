"""The report's first screen: the state of the build today, why builds were red, and what changed."""

from typing import Any

import pandas as pd

from flakebook.analysis import builds, ranking, shifting, timeline
from flakebook.analysis.incidents import incidents
from flakebook.analysis.runs import runs
from flakebook.analysis.trials import first_attempts
from flakebook.arithmetic import rates
from flakebook.display import markup
from flakebook.history import History
from flakebook.report import today
from flakebook.report.blocks import Block, Heading, Items, Text, when

_CHANGES, _SHIFTS, _LATEST = 3, 3, 100
_NOT_CHANCE = {
    "broken": "{broken} had a broken test",
    "worsened": "{worsened} had a test that had got worse",
    "chronic": "{chronic} had a test that fails most builds",
    "incident": "{incident} fell in an incident",
    "unclear": "{unclear} had failures too new or too bunched to call chance",
}


def blocks(history: History) -> list[Block]:
    facts = Items([reds(history), *context(history)], kind="glance")
    return [
        Heading("At a glance"),
        *today.blocks(history),
        facts,
        Heading("What changed"),
        *changes(history),
    ]


def context(history: History) -> list[Text]:
    return [_bought(history), _incidents(history)]


def reds(history: History) -> Text:
    """How many builds were red, and why."""
    found = builds.outcomes(history)
    if found["incident"].all():
        return Text("**No build can be judged.** None ran a blocking test outside an incident.")
    total, red = len(found), found["red"].sum()
    if total < ranking.MIN_RUNS:
        return Text(
            "**{red} of {total:#build} went red.** That is too few builds to tell chance from breakage.",
            red=red,
            total=total,
        )
    counts = found["cause"].value_counts().reindex(builds.CAUSES, fill_value=0)
    low, high = rates.interval(failures=counts["chance"], trials=total)
    latest = found.tail(min(total // 3, _LATEST))["cause"] == "chance"
    recently = ", and {latest_reds} of the last {latest}." if len(latest) >= ranking.MIN_RUNS else "."
    if others := [text for cause, text in _NOT_CHANCE.items() if counts[cause]]:
        template = "**{red} of {total} builds were red ({red_share:%}), {chance} of them by chance.** Of the others, "
        template += markup.listed(others, len(others)) + "."
    else:
        template = (
            "**{share:%} of builds went red by chance.** That is {chance} of {total} (95% interval {low:%}–{high:%})"
            + recently
        )
    shares = {"share": counts["chance"] / total, "red_share": red / total, "low": low, "high": high}
    return Text(
        template, red=red, total=total, latest=len(latest), latest_reds=latest.sum(), **shares, **counts
    )


def _bought(history: History) -> Text:
    if not (history.rows["attempt"] > 1).any():
        return Text("**No retry is on record.** No green is known to have been bought by one.")
    green = builds.bought(history)
    if green.empty:
        return Text("**No build was green.** Not even retries made one so.")
    template = "**{share:%} of green builds were bought by retries.** That is {n} of {green}."
    return Text(template, share=green.mean(), n=green.sum(), green=len(green))


def _incidents(history: History) -> Text:
    found = incidents(history)
    if found.empty:
        return Text("**No incident was found.** No failure is left out for one.")
    return Text(
        "**{n:#incident} hit {lost:#build}.** Many tests failed at once, so flake rates leave those failures out.",
        n=len(found),
        lost=builds.outcomes(history)["incident"].sum(),
    )


def changes(history: History) -> list[Block]:
    """The few that matter most."""
    shifts = shifting.shifts(history)
    size = shifts["tests"] * (shifts["after"] - shifts["before"])
    shown = shifts.assign(size=size).sort_values(["ongoing", "size"], ascending=False).head(_SHIFTS)
    items = [_shift(shift) for shift in shown.to_dict("records")]
    if len(shifts) > len(shown):
        items.append(Text("Many tests moved together at {n:#other moment} too.", n=len(shifts) - len(shown)))
    changed = ranking.ranked(history).query(
        "changed_run.notna() and shift_run.isna() and status != 'retired'"
    )
    mended = ~changed["status"].isin(["broken", "worsened"])
    changed = pd.concat([changed[~mended], changed[mended].sort_values("changed_at", ascending=False)])
    listed = ranking.changes(history)
    for row in changed.head(_CHANGES).to_dict("records"):
        own = listed[listed["label"] == row["label"]].tail(2).to_dict("records")
        if [change["kind"] == "usual" for change in own] == [False, True]:
            items.append(_spell(row, own[0]))
            continue
        template = (
            f"{{label:test}} changed {when(row['changed_at'])}: it failed "
            f"{{fail_rate_before:%}} of first attempts before, "
        )
        since = "since" if row["since_run"] == row["changed_run"] else today.window(row)
        items.append(Text(f"{template}and {{fail_rate:%}} {since}.", **row))
    if len(changed) > _CHANGES:
        items.append(Text("The rate of {n:#other test} changed too.", n=len(changed) - _CHANGES))
    for row in timeline.model_changes(history, first_attempts(history)).tail(1).to_dict("records"):
        at = runs(history)["started_at"].iloc[row["order"]]
        if row["model"] not in set(shown["new_model"]):
            template = f"The latest change of model was to {{model:code}}, {when(at)}."
            items.append(Text(template, model=row["model"], changed_at=at, changed_run=row["run"]))
    return [Items(items) if items else Text("No test's failure rate is known to have changed.")]


def _spell(test: dict[Any, Any], rise: dict[Any, Any]) -> Text:
    start = "in run {run:code}" if pd.isna(rise["started_at"]) else "on {started_at}"
    template = f"{{label:test}} had a bad spell that began {start} and ended {when(test['changed_at'])}. "
    template += f"It failed {{after:%}} of first attempts then, and {{fail_rate:%}} {today.window(test)}."
    return Text(template, **test | rise)


def _shift(shift: dict[Any, Any]) -> Text:
    template = "{tests} tests together went from failing {before:%} of first attempts to {after:%} "
    template += when(shift["started_at"])
    template += "".join(
        f", when the {name} changed to {{new_{name}:code}}"
        for name in ("model", "runner")
        if pd.notna(shift[f"new_{name}"])
    )
    if shift["after"] > shift["before"] and not shift["ongoing"]:
        template += ". That is over"
    return Text(template + ".", changed_at=shift["started_at"], changed_run=shift["run"], **shift)
