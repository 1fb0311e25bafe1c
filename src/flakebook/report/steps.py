"""The plan's steps, each with what it saves and costs, its evidence, and the code to paste."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from flakebook import formatting
from flakebook.advice import backtest, plan
from flakebook.analysis import builds, costs, ranking, runners, shifting
from flakebook.analysis.runs import runs
from flakebook.analysis.signatures import CONTENT_FILTER, provider_cause
from flakebook.arithmetic import voting
from flakebook.display import markup, snippets
from flakebook.gate.settings import Settings
from flakebook.history import History, once_per_history
from flakebook.ingest import loading
from flakebook.report import first_screen
from flakebook.report.blocks import Block, Code, Guide, Heading, Items, Minor, Subheading, Text, when

_FEW_RUNS, _DATED = 30, 5
_MANY_TRIALS = 5  # in a run: enough for a low rate to turn many builds red
_NO_ANSWER = Guide("no_answer", "When the model never answered")
_BISECTING = Guide("bisecting", "Bisect a prompt change")
_QUARANTINE = Guide("quarantine", "Quarantine a test")
_PROVIDER = Guide("provider", "The provider or your code?")
_WITHOUT_GATE = (
    "The command below compares a change's results with main's history, so that a test which fails at its usual rate "
    "does not block the change. The gate does more, but it needs pytest, Vitest or Jest, and these reports name "
    "none of them."
)
INSTEAD = "If you cannot take this step, these changes help most"
_STEPS = {
    "skips": ("Get the skipped tests running again", _NO_ANSWER),
    "shift": ("Find what made tests fail together {when}", Guide("nightly", "Red every night")),
    "job": ("Fix or drop the job {job:code}", Guide("nightly", "Red every night")),
    "fix": ("Fix the regression in {label:test}", _BISECTING),
    "differs": (
        "Find out why {label:test} fails more than in other jobs",
        Guide("local_ci", "Passes locally, fails in CI"),
    ),
    "timeout": ("Lengthen the timeout of {label:test}", _NO_ANSWER),
    "incidents": ("Keep the provider's incidents from failing tests", _NO_ANSWER),
    "gate": ("Judge each test against main", Guide("gate", "Judge a test against main")),
    "errors": ("Retry the provider's errors in {label:test}", Guide("retries", "How many retries?")),
    "retry": ("Allow more attempts for {label:test}", Guide("retries", "How many retries?")),
    "vote": ("Vote on {label:test}", Guide("voting", "Run N times, require K")),
    "quarantine": ("Quarantine {label:test}", _QUARANTINE),
    "release": ("Release {label:test}", _QUARANTINE),
}

Action = dict[Any, Any]  # a row of `plan.actions`


@dataclass
class Step:
    """`markers` are the steps to take in the gate's place."""

    title: Text
    saves: Text
    costs: Text
    body: list[Block]
    markers: list["Step"]

    def price(self) -> Items:
        parts = {"Red builds": self.saves, "Costs": self.costs}
        return Items(
            [Text(f"**{name}:** {text.template}", **text.values) for name, text in parts.items()], "price"
        )


@once_per_history
def planned(history: History) -> list[Step]:
    return [step(history, action) for action in plan.with_gate(history).to_dict("records")]


def step(history: History, action: dict[Any, Any]) -> Step:
    """For a row of `plan.with_gate` or `plan.weighed`."""
    action = action | {"test_runner": runners.runners_by_test(history).get(action["test"])}
    title, guide = _STEPS[action["step"]]
    if action["step"] == "fix" and pd.isna(action["changed_run"]):
        title, guide = "Fix or remove {label:test}", _PROVIDER
    elif action["step"] == "fix" and _same_commit(action):
        guide = _PROVIDER
    body: list[Block] = [step_evidence(history, action), step_advice(action)]
    if action["step"] == "gate" and len(low := under_the_gates_rate(history).query("advice == 'gate'")):
        body.append(too_low(list(low["label"])))
    for code in (snippets.set_up(action), snippets.for_step(action)):
        body += [Text(code.note, **action)] if code.note else []
        body += [Code(code.text, code.language)] if code.text else []
    markers = [step(history, marker) for marker in action["markers"]] if action["step"] == "gate" else []
    if action["step"] == "shift":
        title = title.replace("{when}", first_screen.shift_date(action["shift"]))
    return Step(
        Text(title, **action), step_saves(history, action), step_cost(action), [*body, guide], markers
    )


@once_per_history
def has_gate(history: History) -> bool:
    """Whether the gate works with the runner of the plan's step for it, or with any test's if there is no such step."""
    known = runners.runners_by_test(history)
    tests = plan.with_gate(history).query("step == 'gate'")["test"]
    tests = tests if len(tests) else ranking.ranked(history)["test"]
    return any(snippets.has_gate({"test": test, "test_runner": known.get(test)}) for test in tests)


@once_per_history
def under_the_gates_rate(history: History) -> pd.DataFrame:
    """The rows of `plan.advice_per_test` that pass less often than the gate asks of main. None if there is no gate."""
    found = plan.advice_per_test(history).query(
        "status in ['flaky', 'worsened', 'broken'] and not quarantined"
    )
    return found[(found["fail_rate"] > 1 - Settings.pass_rate) & has_gate(history)]


def too_low(labels: list[str]) -> Text:
    return Text(
        "The gate asks a test on main to pass {rate:%} of the time, which is too much for {labels:tests}. "
        "Fix such a test, or accept its lower rate in `flakebook.toml`.",
        rate=Settings.pass_rate,
        labels=labels,
    )


def _same_commit(fix: Action) -> bool:
    return bool(pd.notna(fix["good_commit"]) and fix["good_commit"] == fix["bad_commit"])


def preface(history: History) -> list[Block]:
    """Why there are no steps, or why to doubt them."""
    if not plan.with_gate(history).empty:
        template = (
            "These steps rest on only {total:#run}, so the rates are rough. Report again at about a hundred."
        )
        return [Text(template, total=total)] if (total := len(runs(history))) < _FEW_RUNS else []
    if unstable := loading.unstable_ids(history.rows):
        return [Text("Fix the ids first. These {why}.", why=unstable[0][1])]
    flaking = ranking.ranked(history).query("status in @ranking.FLAKING")
    if flaking.empty:
        return [Text("Nothing yet. {why}", why=ranking.why_none_flake(history))]
    worst = flaking.loc[flaking["fail_low"].idxmax()].to_dict()
    template = (
        "No flaky test has turned enough builds red in {total:#run} for a step to save any, though {label:test} "
        "failed {failures} of {trials} first attempts."
    )
    return [Text(template, **worst | {"total": len(runs(history))}), *hidden_by_retries(history)]


def together(history: History) -> list[Block]:
    """What the whole plan comes to."""
    found = backtest.backtest(history)
    if found.steps.empty or not found.red:
        return []
    left = len(found.steps["left"].iloc[-1])
    template = (
        "Of the last {builds:#build}, {red} went red. The plan covers every failure in **{saved}** of them."
    )
    return [Text(template, builds=found.builds, red=len(found.red), saved=len(found.red) - left)]


def hidden_by_retries(history: History) -> list[Block]:
    """What is still worth doing where retries leave no red build for a step to save."""
    if not (plan.with_gate(history).empty and builds.bought(history).any()):
        return []
    words = "Retries keep builds green, but they let regressions through too. The gate catches more of them."
    return [Text(words), _STEPS["gate"][1]]


def blocks(history: History) -> list[Block]:
    """All the steps, one after another."""
    found: list[Block] = [Heading("What to do"), *preface(history), *together(history)]
    for number, each in enumerate(planned(history), 1):
        found += [
            Subheading(f"{number}. {each.title.template}", **each.title.values),
            each.price(),
            *each.body,
        ]
        found += [Text(INSTEAD + ".")] * bool(each.markers)
        for marker in each.markers:
            found += [Minor(marker.title.template, **marker.title.values), marker.price(), *marker.body]
    return found


# What a step saves, and what it costs.

_FINDING = "the time to find the cause. Builds make no more calls."


def step_saves(history: History, action: Action) -> Text:
    if action["step"] == "skips":
        return Text("none saved, but it brings back {n:#check}.", n=len(action["tests"]))
    if action["step"] == "release":
        return Text("none saved, but it brings back a check.")
    failed, alone, _ = backtest.stake(history, action)
    if not failed:
        template = "none of the last {builds} failed for this reason."
    elif len(alone) == len(failed):
        template = "{failed} of the last {builds} failed for this reason, and had no other failure."
    elif alone:
        template = (
            "{failed} of the last {builds} failed for this reason, and {alone} of those had no other failure."
        )
    else:
        which = "each" if failed[1:] else "it"
        template = (
            f"{{failed}} of the last {{builds}} failed for this reason, but {which} had another failure too."
        )
    return Text(template, failed=len(failed), alone=len(alone), builds=backtest.backtest(history).builds)


def step_cost(action: Action) -> Text:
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
            template = "you lose a check. However badly this test breaks, no build will be red."
        case "gate" if not snippets.has_gate(action):
            template = "keeping the reports of main's runs. The command makes no calls."
        case "gate":
            template = (
                "one call for a healthy test on main, almost none on a change that alters no request, "
                "and several for each test whose request changed."
            )
        case "retry" | "vote":
            return _draws_cost(action)
        case _:
            template = _FINDING
    return Text(template, **action)


def _draws_cost(action: Action) -> Text:
    k, n = int(action["k"]), int(action["n"])
    then = voting.expected_calls(k=k, n=n, pass_rate=1 - action["draw_rate"])
    same = abs(then - action["calls"]) < 0.1
    return Text(
        ("hardly any more calls" if same else "{then:.1f} calls a build in place of {calls:.1f}")
        + (", or {usd_then:$} in place of {usd:$}" if pd.notna(action["call_usd"]) else "")
        + ". If it began to fail half the time, it would still pass {passes:%} of builds.",
        then=then,
        usd=action["calls"] * action["call_usd"],
        usd_then=then * action["call_usd"],
        passes=voting.pass_chance(k=k, n=n, pass_rate=plan.VOTE["broken_pass"]),
        **action,
    )


# A step's evidence, and what to do.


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
    "sticky": "Its retries fail more often than its first attempts, so more attempts will not help: look for a cache "
    "or shared state.",
    "too_flaky": "No sensible number of retries or votes can keep it green, so it needs rewriting.",
    "too_few_runs": "On these runs, no sensible number of retries or votes is sure to keep it green.",
}


def step_evidence(history: History, action: Action) -> Text:
    if action["step"] == "skips":
        return Text("These are skipped, so a green build says nothing about them: {tests:tests}.", **action)
    if action["step"] == "gate":
        steady = list(plan.advice_per_test(history).query("advice == 'gate'")["label"])
        red = backtest.stake(history, action).labels
        template = "This step is for {n} whose failures now come at a steady rate"
        some = 0 < len(red) < len(steady)
        if some:
            template += ". Of those, {labels:tests} turned recent builds red."
        elif ranking.ranked(history).query("label in @steady")["test"].duplicated().any():
            template += ". Job by job, they are {labels:tests}."
        else:
            template += ": {labels:tests}."
        return Text(template, n=first_screen.how_many(history, steady), labels=red or steady)
    if action["step"] == "incidents":
        return Text("In the whole history, incidents hit {reds:#build}, whatever the code did.", **action)
    if action["step"] in ("shift", "job"):
        return _group_evidence(history, action)
    place = formatting.split_id(action["test"])[0]
    template = "This test, in {place:code}," if place else "This test"
    if action["step"] == "release":
        return Text(
            template + " has passed {streak:#run} in a row on main while in quarantine, incidents aside.",
            place=place,
            **action,
        )
    template += f" failed {{fail_rate:%}} of first attempts {first_screen.window_in_words(action)}"
    if pd.notna(action["changed_run"]):
        template += ", against {fail_rate_before:%} before"
        template += (
            "" if action["changed_run"] == action["since_run"] else f" a change {when(action['changed_at'])}"
        )
    if action["trials"] >= _MANY_TRIALS * action["runs"] > 0:
        template += f". Each run tries it about {action['trials'] / action['runs']:.0f} times"
    usd = ranking.basis(history)["wasted_usd"][action["label"]]
    template += ". Its failed calls in those runs cost {usd:$}" * bool(usd > 0)
    template += ", counting only those whose cost is known." if usd > 0 and partly_priced(history) else "."
    if pd.notna(action["signature"]):
        where = "" if action["step"] == "fix" else " in red builds"
        template += f" Its commonest failure{where} is {{signature:code}}."
        if provider_cause(action["signature"]) == CONTENT_FILTER:
            template += " A filter answers to the prompt, so try rewording that first."
    return Text(template, place=place, usd=usd, **action)


@once_per_history
def partly_priced(history: History) -> bool:
    """Whether some calls have no known cost, so that a sum of costs is too low."""
    return bool((costs.priced(history).isna() & costs.may_cost(history.rows)).any())


def _group_evidence(history: History, action: Action) -> Text:
    found = first_screen.regression(history, action)
    by_job = len(action["labels"]) > len(action["tests"])
    template = found.template + (" Job by job, they" if by_job else " They") + " are {names:tests}."
    earlier, apart = broken_earlier(history, action), left_out(history, action)
    names = [label for label in action["labels"] if label not in earlier]
    dated = []
    values: dict[str, Any] = {}
    for n, test in enumerate(list(earlier.values())[:_DATED]):
        dated.append(f"{{label_{n}:test}} ({own_date(test, f'_{n}')})")
        values |= {f"{name}_{n}": test[name] for name in ("label", "changed_at", "changed_run")}
    if earlier:
        template += f" Some had already broken, on dates of their own: {markup.listed(dated, len(earlier))}."
    template += " This step leaves out {apart:tests}, for which this report has other advice." * bool(apart)
    if pd.notna(action["signature"]):
        template += " Their commonest failure is {signature:code}."
    return Text(template, **found.values | values | {"names": [*names, *earlier, *apart], "apart": apart})


def left_out(history: History, action: Action) -> list[str]:
    """The labels of the tests that moved in a shift, but that its step is not for."""
    if action["step"] != "shift":
        return []
    moved = shifting.members(history, action["shift"])["label"]
    return list(moved[~moved.isin(action["labels"])])


def broken_earlier(history: History, action: Action) -> dict[str, dict[Any, Any]]:
    """By label, `rank`'s rows for the tests of a shift's step that had broken before the shift."""
    if action["step"] != "shift":
        return {}
    tests = ranking.ranked(history)
    own = tests[tests["label"].isin(action["labels"]) & (tests["status"] == "broken")]
    order = own["changed_run"].map(runs(history).set_index("run")["order"]).astype(float)
    own = own[~(order >= action["shift"]["order"] - shifting.SAME_MOMENT)]
    return {test["label"]: test for test in own.to_dict("records")}


def own_date(test: dict[Any, Any], suffix: str = "") -> str:
    """The piece of a template that says when a row of `rank` broke. `suffix` ends the name of its field."""
    if pd.isna(test["changed_run"]):
        return "from its first run"
    return (
        when(test["changed_at"])
        .replace("{changed_at", "{changed_at" + suffix)
        .replace("{changed_run", "{changed_run" + suffix)
    )


def step_advice(action: Action) -> Text | Items:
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
        case "gate" if not snippets.has_gate(action):
            return Text(_WITHOUT_GATE)
        case "gate":
            return Text(
                "Where a change asks the model what main asked, the gate replays main's replies, so luck cannot fail "
                "the test. Where the request changed, it calls the model, and runs main's code too before it blames "
                "the change. It needs no markers. A history holds no requests or replies, so it cannot show how "
                "many red builds the gate would have passed."
            )
        case "retry":
            return Text("Allow {n} attempts in place of {attempts_now}.", **action)
    return Text(
        "Require {k} passes in {n} draws, with no retries. A draw is one try of the test, and the vote stops "
        "once its result is certain.",
        **action,
    )


def _shared_lead(action: Action) -> str:
    """Where to look for a shift's cause."""
    shift, lead = action["shift"], "This is one regression, and retries would only hide it."
    if pd.notna(shift["new_model"]):
        return lead + " Try the old model first, if it is still available."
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
        return "It is not known to have worked in this history. Fix it or remove it."
    lead = "Find the cause: a retry or a quarantine would only hide it."
    if pd.notna(fix["new_model"]):
        lead += " Its model changed to {new_model:code}"
        lead += " at about that time." if pd.isna(fix["new_model_at"]) else " on {new_model_at}."
        if pd.notna(fix["latest_at"]) and fix["new_model_at"] > fix["changed_at"]:
            lead += " The date of a rise is an estimate, and this one may have begun as late as {latest_at}."
        lead += " Try the old model first, if it is still available."
    if pd.isna(fix["good_commit"]):
        return lead
    if _same_commit(fix):
        return lead + " The recorded commit did not change, so look at the provider and the runner."
    if fix["status"] == "broken":
        return lead + " It last passed at {good_commit:commit}: read the commits since."
    return lead + " Search the commits around that date, with the test's retries off."
