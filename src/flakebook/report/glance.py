"""The report's first screen: chance reds, greens bought by retries, incidents, and what changed."""

import pandas as pd

from flakebook.analysis import builds, chance_reds, ranking, timeline
from flakebook.analysis.incidents import incidents
from flakebook.analysis.runs import runs
from flakebook.analysis.trials import first_attempts
from flakebook.history import History
from flakebook.report.blocks import Block, Heading, Items, Text

_CHANGES, _LATEST = 4, 100


def blocks(history: History) -> list[Block]:
    facts = Items([_chance(history), _bought(history), _incidents(history)], kind="glance")
    return [Heading("At a glance"), facts, Heading("What changed"), *_changes(history)]


def _chance(history: History) -> Text:
    judged = chance_reds.judged(history)
    if judged.empty:
        return Text("**No build can be judged.** None ran a blocking test outside an incident.")
    found, broken = chance_reds.red_rate(judged), (judged["cause"] == "broken").sum()
    if len(judged) < ranking.MIN_RUNS:
        template = "**{n} of {runs:#build} went red.** That is too few builds to tell chance from breakage."
        return Text(template, n=found["reds"] + broken, **found)
    template = (
        "**{rate:%} of builds went red by chance.** That is {reds} of {runs} (95% interval {low:%}–{high:%})"
    )
    latest = chance_reds.red_rate(judged.tail(min(len(judged) // 3, _LATEST)))
    template += ", and {latest_reds} of the last {latest}." if latest["runs"] >= ranking.MIN_RUNS else "."
    if worse := chance_reds.worsened_reds(history):
        template += " A test that has got worse failed in {worse} of the {reds}."
    if broken:
        template += " A broken test stopped {broken} more."
    return Text(
        template, latest=latest["runs"], latest_reds=latest["reds"], worse=worse, broken=broken, **found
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
        return Text("**No provider incident was found.** No failure is left out for one.")
    return Text(
        "**{n:#provider incident} turned {lost:#build} red.** The other figures leave those builds out.",
        n=len(found),
        lost=(builds.outcomes(history)["cause"] == "incident").sum(),
    )


def _changes(history: History) -> list[Block]:
    ranked = ranking.rank(history)
    changed = ranked[ranked["changed_run"].notna()]
    items = []
    for row in changed.head(_CHANGES).to_dict("records"):
        template = "{test:test} went from failing {fail_rate_before:%} of first attempts to {fail_rate:%}"
        items.append(Text(f"{template} {when(row['changed_at'])}.", **row))
    if len(changed) > _CHANGES:
        items.append(Text("The rate of {n:#other test} changed too.", n=len(changed) - _CHANGES))
    for row in timeline.model_changes(history, first_attempts(history)).tail(1).to_dict("records"):
        at = runs(history)["started_at"].iloc[row["order"]]
        template = f"The latest change of model was to {{model:code}}, {when(at)}."
        items.append(Text(template, model=row["model"], changed_at=at, changed_run=row["run"]))
    return [Items(items) if items else Text("No test's failure rate is known to have changed.")]


def when(time: pd.Timestamp) -> str:
    """The piece of a template that dates a change."""
    return "in run {changed_run:code}" if pd.isna(time) else "on {changed_at}"
