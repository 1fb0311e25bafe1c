"""The report's first screen: the state of the build today, why builds were red, and what changed."""

import re
from typing import Any

import pandas as pd

from flakebook import formatting
from flakebook.advice import backtest, plan
from flakebook.analysis import builds, ranking, shifting, timeline
from flakebook.analysis.changes import MIN_RUNS
from flakebook.analysis.incidents import incidents
from flakebook.analysis.runs import runs
from flakebook.analysis.trials import first_attempts
from flakebook.display import markup
from flakebook.history import History
from flakebook.history.table import DEFAULTS
from flakebook.report.blocks import Block, Heading, Items, Text, when

_REASONS, _JOBS = 3, 2
_LATEST_BUILDS = {
    "chance": "It looks like chance: {tests:tests} failed that often before, and passed again.",
    "incident": "It fell in an incident, so run it again.",
    "unclear": "It is too early to call it chance: {tests:tests} failed more than the record so far explains.",
}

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
        *state_blocks(history),
        facts,
        Heading("What changed"),
        *changes(history),
    ]


def state_blocks(history: History) -> list[Block]:
    steps = plan.with_gate(history).to_dict("records")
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
                Items([regression(history, step) for step in regressions[:_REASONS]]),
            ]
        return [*found, Text(state + (" It does not check what is skipped." if found else ""))]

    state = (
        f"**The last {{n}} builds{where} are red" if len(streak) > 1 else f"**The latest build{where} is red"
    )
    red = builds.blockers(history)
    red = red[red["order"].isin(streak["order"].tail(MIN_RUNS))]
    guilty = [
        regression(history, step)
        for step in regressions
        if 2 * red.loc[red["label"].isin(plan.labels_of(step)), "order"].nunique() > red["order"].nunique()
    ]
    to_green = _to_green(history, streak["run"].iloc[-1])
    if guilty:
        guilty += _flakes_too(history, set(red["run"]))
        return [
            *found,
            Text(state + ".** The main " + ("causes now:" if guilty[1:] else "cause now:"), n=len(streak)),
            Items(guilty[:_REASONS]),
            *to_green,
        ]
    latest = streak.iloc[-1]
    tests = red.loc[(red["order"] == latest["order"]) & (red["cause"] == latest["cause"]), "label"]
    why = _LATEST_BUILDS.get(latest["cause"], "A re-run is unlikely to help {tests:tests}.")
    return [*found, Text(f"{state}.** {why}", n=len(streak), tests=list(tests.unique())), *to_green]


def _flakes_too(history: History, latest: set[str]) -> list[Text]:
    """The steady flakes, if they too failed in most of these red runs."""
    tried = backtest.backtest(history)
    template = "Flaky tests, at their usual rates, failed in {n} of the last {builds} builds."
    return [
        Text(template, n=len(failed), builds=tried.builds)
        for failed in tried.steps.loc[tried.steps["step"] == "gate", "failed"]
        if 2 * len(latest.intersection(failed)) > len(latest)
    ]


def state_colour(history: History) -> str:
    """Red, green, or amber for a green build that hides a regression or a skip."""
    if len(builds.streak(history)):
        return "red"
    hidden = plan.actions(history)["step"].isin(["skips", "shift", "job", "fix"]).any()
    return "amber" if hidden or builds.outcomes(history).empty else "green"


def _to_green(history: History, run: str) -> list[Text]:
    """The steps that it would take to turn that build green, unless one is enough."""
    red = backtest.backtest(history).failures
    red = red[red["run"] == run]
    numbers = [f"{number:.0f}" for number in sorted(red["number"].dropna().unique())]
    rest = red.loc[red["number"].isna(), "label"].nunique()
    if not numbers or (len(numbers) == 1 and not rest):
        return []
    needed = f"steps {markup.listed(numbers, len(numbers))} together" if numbers[1:] else f"step {numbers[0]}"
    template = f"No one step would turn the latest build green. That takes **{needed}**"
    template += ", and a fix for {rest:#failure} that the plan does not cover." if rest else "."
    return [Text(template, rest=rest)]


def how_many(history: History, labels: list[str]) -> str:
    """ "5 tests", or "5 tests in 3 jobs" where they have a row for each job. A test is counted once."""
    tests = ranking.ranked(history)
    tests = tests[tests["label"].isin(labels)]
    jobs = tests["job"].nunique() if tests["job"].notna().all() else 0
    return formatting.count(tests["test"].nunique(), "test") + f" in {jobs} jobs" * (jobs > 1)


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


def regression(history: History, step: dict[Any, Any]) -> Text:
    """One sentence for a row of `plan.actions` about a shift, a broken job, or a test that broke or worsened."""
    if step["step"] == "shift":
        found = shift_in_words(history, step["shift"])
        return Text(found.template, **step | found.values)
    if step["step"] == "job":
        return Text(
            "{n} of the {job_tests} tests in {job:code} are broken.", **step | {"n": len(step["labels"])}
        )
    template = "{label:test} is broken: it failed {failures} of {trials} first attempts"
    if step["status"] == "worsened":
        template = "{label:test} has got worse: it failed {failures} of {trials} first attempts"
    return Text(f"{template} {window_in_words(step)}.", **step)


def window_in_words(test: dict[Any, Any]) -> str:
    """The piece of a template that names the runs behind a row of `rank`."""
    if pd.isna(test["since_run"]):
        return "in all its runs"
    return "on main since " + ("run {since_run:code}" if pd.isna(test["since_at"]) else "{since_at}")


def context(history: History) -> list[Text]:
    return [_bought(history), _incidents(history)]


def reds(history: History) -> Text:
    """How many builds were red, and why."""
    found = builds.outcomes(history)
    if found["incident"].all():
        return Text("**No build can be judged.** None ran a blocking test outside an incident.")
    total, red = len(found), found["red"].sum()
    if total < MIN_RUNS:
        return Text(
            "**{red} of {total:#build} went red.** That is too few builds to tell chance from breakage.",
            red=red,
            total=total,
        )
    counts = found["cause"].value_counts().reindex(builds.CAUSES, fill_value=0)
    latest = found.tail(min(total // 3, _LATEST))["cause"] == "chance"
    recently = ", and {latest_reds} of the last {latest}." if len(latest) >= MIN_RUNS else "."
    if others := [text for cause, text in _NOT_CHANCE.items() if counts[cause]]:
        if on_branches := _broken_by_branches(history):
            others[0] += f" ({on_branches:,} of them on a branch that broke it)"
        template = "**{red} of {total} builds were red ({red_share:%})"
        template += (
            ", {chance} of them by chance alone.** Of the others, " if counts["chance"] else ".** Of those, "
        )
        template += markup.listed(others, len(others)) + "."
    else:
        template = "**{share:%} of builds went red by chance.** That is {chance} of {total}" + recently
    shares = {"share": counts["chance"] / total, "red_share": red / total}
    return Text(
        template, red=red, total=total, latest=len(latest), latest_reds=latest.sum(), **shares, **counts
    )


def _broken_by_branches(history: History) -> int:
    """The builds whose only broken tests were broken by the build's own branch."""
    broken = builds.blockers(history).query("cause == 'broken'")
    return int(broken.groupby("order")["branch_broke"].all().sum())


def _bought(history: History) -> Text:
    if not (history.rows["attempt"] > 1).any():
        return Text(
            "**These reports show no retry.** If your runner does retry, the true flake rates are higher."
        )
    green = builds.bought(history)
    if green.empty:
        return Text("**No build was green.** Not even retries made one so.")
    template = "**{share:%} of green builds passed only because a test was retried.** That is {n} of {green}."
    return Text(template, share=green.mean(), n=green.sum(), green=len(green))


def _incidents(history: History) -> Text:
    found = incidents(history)
    if found.empty:
        return Text("**No incident was found.** No failure is left out for one.")
    hit = builds.outcomes(history).query("incident")
    template = "**{n:#incident} hit {lost:#build}.** Many tests failed at once, so flake rates leave those failures out."
    if others := (hit["cause"] != "incident").sum():
        template += (
            " A test was failing anyway in {others} of those builds, so that test is given as the cause."
        )
    return Text(template, n=len(found), lost=len(hit), others=others)


def changes(history: History) -> list[Block]:
    """The latest few, newest first. Those that still do harm are chosen before those that have ended."""
    shifts, listed = shifting.shifts(history), ranking.changes(history)
    order = runs(history).set_index("run")["order"]
    shown = (shifts[shifts["ongoing"]] if shifts["ongoing"].any() else shifts).tail(_SHIFTS)
    dated = [(shift["order"], shift_in_words(history, shift)) for shift in shown.to_dict("records")]
    changed = ranking.ranked(history).query(
        "changed_run.notna() and shift_run.isna() and status != 'retired'"
    )
    changed = changed.assign(
        newest_break=changed["label"] == ranking.newest_break(history),
        harmful=changed["status"].isin(["broken", "worsened"]),
        order=changed["changed_run"].map(order).astype(int),
    ).sort_values(["newest_break", "harmful", "order"], ascending=False, kind="stable")
    for row in changed.head(_CHANGES).to_dict("records"):
        dated.append((row["order"], _change(row, listed[listed["label"] == row["label"]])))
    items = [words for _, words in sorted(dated, key=lambda each: -each[0])]
    if len(changed) > _CHANGES or len(shifts) > len(shown):
        totals = ["{n:#change} of rate in single tests"] * bool(len(listed))
        totals += ["{shifts:#moment} when many tests changed together"] * bool(len(shifts))
        template = f"Those are only some. The whole history has {' and '.join(totals)}."
        more = [Text(template, n=len(listed), shifts=len(shifts))]
    else:
        more = []
    for row in timeline.model_changes(history, first_attempts(history)).tail(1).to_dict("records"):
        at = runs(history)["started_at"].iloc[row["order"]]
        if row["model"] not in set(shown["new_model"]):
            template = f"The latest change of model was to {{model:code}}, {when(at)}."
            items.append(Text(template, model=row["model"], changed_at=at, changed_run=row["run"]))
    return [Items(items), *more] if items else [Text("No test's failure rate is known to have changed.")]


def _change(test: dict[Any, Any], own: pd.DataFrame) -> Text:
    """For a row of `rank`, and its rows of `ranking.changes`."""
    last = own.tail(2).to_dict("records")
    if [change["kind"] == "usual" for change in last] == [False, True]:
        return _spell(test, last[0])
    date = when(test["changed_at"], exact=test["status"] == "broken")
    template = f"{{label:test}} changed {date}: it failed {{fail_rate_before:%}} of first attempts before, "
    since = "since" if test["since_run"] == test["changed_run"] else window_in_words(test)
    return Text(f"{template}and {{fail_rate:%}} {since}.", **test)


def _spell(test: dict[Any, Any], rise: dict[Any, Any]) -> Text:
    exact = rise["kind"] == "broken"
    start = (
        when(rise["started_at"], exact=exact)
        .replace("changed_at", "started_at")
        .replace("changed_run", "run")
    )
    end = when(test["changed_at"], exact=exact)
    template = f"{{label:test}} had a period of failures that began {start} and ended {end}. "
    template += f"It failed {{after:%}} of first attempts then, and {{fail_rate:%}} {window_in_words(test)}."
    return Text(template, **test | rise)


def shift_date(shift: dict[Any, Any]) -> str:
    """The piece of a template that dates a shift."""
    return when(shift["started_at"], exact=shifting.has_exact_date(shift))


def shift_in_words(history: History, shift: dict[Any, Any]) -> Text:
    jobs, template = shift["jobs"], "{n:#test}"
    families = {re.split("[/:]", job)[0] for job in jobs}
    family = families.pop() if len(families) == 1 else ""
    if len(jobs) > _JOBS:
        template += f" in {len(jobs)} jobs" + ", all of them {family:code} jobs," * bool(family)
    elif jobs != [DEFAULTS["job"]]:
        template += " in {jobs:codes}"
    template += " together went from failing {before:%} of first attempts to {after:%} "
    template += shift_date(shift)
    template += "".join(
        f", when the {name} changed to {{new_{name}:code}}"
        for name in ("model", "runner")
        if pd.notna(shift[f"new_{name}"])
    )
    if shift["after"] > shift["before"] and not shift["ongoing"]:
        template += ". Most of them then recovered, at least for a time, or stopped running"
    values = {
        "changed_at": shift["started_at"],
        "changed_run": shift["run"],
        "family": family,
    }
    return Text(template + ".", n=shifting.members(history, shift)["test"].nunique(), **shift | values)
