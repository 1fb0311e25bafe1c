"""`flakebook.check`'s result as Markdown for a pull request: the verdict, then each failure and what to do."""

import re
from typing import Any

import pandas as pd

from flakebook.analysis.costs import total_in_words
from flakebook.analysis.runners import command_for_one_test, runner_of
from flakebook.formatting import code_block, code_span, count, markdown_table, money, printable
from flakebook.gate import verdict
from flakebook.gate.checking import NO_REPORT, Check
from flakebook.gate.verdict import FLAKE, NEW_WAY, ON_MAIN, OWN_RULE, PLAIN, PROVIDER
from flakebook.history.table import DEFAULTS
from flakebook.ingest.parsing.masking import mask, without_addresses

# GitHub refuses a comment of over 65,536 characters.
_LONGEST, _LONGEST_COMMANDS = 65_000, 10_000
_COMMANDS, _MESSAGE = 10, 250
# Programs read `kind`, so the comment has its own words for the kinds that people could not.
_KINDS = {PLAIN: "failure with no model call", OWN_RULE: "not compared with main", "": "too few results"}
_TO_FIX = {
    ON_MAIN: "Fix it, or accept its new rate with `flakebook baseline --accept`.",
    PLAIN: (
        "Fix it. If it calls a model in a way that flakebook cannot see, "
        "name it in `FLAKEBOOK_LIVE` or mark it `live`."
    ),
    NEW_WAY: "Look for the cause in this change.",
    OWN_RULE: "Read the runner's log. The runner failed this test itself, as it does when a vote is lost.",
}
_LASTING = {
    "quota": "Restore the account's credit",
    "bad key": "Fix the API key",
    "missing key": "Give the job its API key",
    "retired model": "Change the model",
    "no judgement": "Find out why the judge gave no verdict",
}
# How each runner is told to leave a report in a folder.
_REPORT_FLAGS = {
    "pytest": "--junitxml={}/report.xml",
    "vitest": "--reporter=junit --outputFile={}/report.xml",
    "jest": "--json --outputFile={}/report.json",
    "mocha": "--reporter json --reporter-option output={}/report.json",
    "node": "--test-reporter=junit --test-reporter-destination={}/report.xml",
    "go": "-json > {}/report.jsonl",
}


def markdown(result: Check) -> str:
    """The comment. It shows fewer tests if it would otherwise be too long to post."""
    return next(
        text for most in (30, 10, 3, 0) if len(text := _markdown(result, most)) < _LONGEST or not most
    )


def _markdown(result: Check, most: int) -> str:
    tests, dropped = result.tests, result.suite[result.suite["red"]]
    parts = [f"### {_headline(result)}", *map(_drop, dropped.head(most).to_dict("records"))]
    if result.missing:
        parts += _missing(result, most)
    if result.incomplete and result.verdict == "undecided":
        parts.append(
            "Give `flakebook check` every job's reports. If you ran only some on purpose, add `--subset`."
        )
    if result.headline.endswith(NO_REPORT):
        parts.append(
            'If a job is gone or runs only now and then, list it in `flakebook.toml`, as in `retired = ["job:NAME"]`.'
        )
    if len(tests):
        rows = [
            _row(test, test["job"] in set(dropped["job"])) for test in tests.head(most).to_dict("records")
        ]
        parts.append(markdown_table(["Test", "Kind of failure", "Evidence", "What to do"], rows).rstrip())
    if len(tests) > most:
        rest = tests[most:].groupby(["kind", "verdict"], sort=False).size()
        others = [f"{n} more: {_KINDS.get(kind, kind)} ({said})" for (kind, said), n in rest.items()]
        parts.append(f"And {'; '.join(others)}.")
    if result.verdict == "undecided":
        parts += _reruns(tests[tests["more_runs"].notna()], f"reruns/{result.label}", result.test_runners)
    if pd.notna(result.cost_usd):
        parts.append(f"This run made {count(result.calls, 'call')}, and cost {total_in_words(vars(result))}.")
    parts += [f"**Warning.** {warning}" for warning in result.warnings]
    return without_addresses("\n\n".join(parts)) + "\n"


def _fit_to_post(text: str) -> str:
    """Masked before it is cut, as half an address or a key would not be recognised."""
    return printable(without_addresses(mask(text)), _MESSAGE)


def _headline(result: Check) -> str:
    tests, why = result.tests, _as_text(_fit_to_post(result.headline))
    headline = f"{result.verdict.title()}: {why}"
    lost = tests.loc[tests["runner_failed"] & (tests["kind"] == FLAKE), "test"].nunique()
    return headline + f". The runner failed {count(lost, 'known flake')}" * bool(
        lost and result.verdict == "pass"
    )


def _drop(job: dict[Any, Any]) -> str:
    suite = verdict.Suite(*(job[name] for name in verdict.Suite._fields))
    return f"**The suite is worse as a whole{_in(job['job'])}.** {suite.in_words}"


def _missing(result: Check, most: int) -> list[str]:
    shown = list(result.why_missing.items())[:most]
    lines = [f"- {code_span(test)}: {code_span(_fit_to_post(why))}" for test, why in shown]
    lines += [f"- and {len(result.missing) - most:,} more"] * (len(result.missing) > most)
    return [
        "Main runs these tests, and they may call a model:",
        "\n".join(lines),
        "Look for a missing API key or a cap on spend. If you deleted, renamed or switched off a test on purpose, "
        'list it in `flakebook.toml`, as in `retired = ["tests/test_a.py::test_old"]`.',
    ]


def _row(test: dict[Any, Any], dropped: bool) -> list[str]:
    said = {name: _fit_to_post(test[name]) for name in ("evidence", "message")}
    evidence = _as_text(said["evidence"] or f"{count(test['errors'], 'call')} got no answer: {test['cause']}")
    if said["message"]:
        evidence += f". Last failure: {code_span(said['message'])}"
    mark = "**{}**" if test["verdict"] == "fail" else "{}?" if test["verdict"] == "undecided" else "{}"
    return [
        code_span(test["test"]) + _in(test["job"]),
        PROVIDER if test["kind"] == PROVIDER else mark.format(_KINDS.get(test["kind"], test["kind"])),
        evidence,
        _advice(test, dropped),
    ]


def _as_text(words: str) -> str:
    """A reason may come from a report, so anything but plain words is shown as code."""
    is_plain = re.fullmatch(r"[\w ,;'-]+(?:(?:\. |: | \(|\))[\w ,;'-]*)*", words)
    return words if is_plain and not re.search(r"\b_", words) else code_span(words)


def _advice(test: dict[Any, Any], dropped: bool) -> str:
    kind, said = test["kind"], test["verdict"]
    if kind == PROVIDER:
        if said == "pass":
            return "Nothing: the provider answered a later attempt, and the test passed."
        return f"{_LASTING.get(test['cause'], 'Wait for the provider')}, then run it again."
    if kind == OWN_RULE and said != "fail":
        return "Deal with the reason given here, then run it again. The runner's log has the details."
    if said == "fail":
        return _TO_FIX.get(kind, "Look for the cause in this change. A rerun is unlikely to help.")
    if kind == ON_MAIN and said == "pass":
        return "Fix it on main. Until then, this test says nothing about the change."
    if dropped:
        return "It may have the same cause as the other tests that got worse."
    if said == "undecided" and pd.isna(test["more_runs"]):
        return "Look at its failures. If they are not this change's, run the build again."
    if said == "undecided":
        price = f", for about {money(test['more_usd'])}" if pd.notna(test["more_usd"]) else ""
        return f"It has too few results to tell. Run it {count(test['more_runs'], 'more time')}{price}."
    if test["runner_failed"] and kind == FLAKE:
        return (
            "The runner failed it, by its own vote or limit on attempts. That can happen at its usual failure rate, "
            "so run it again."
        )
    return (
        "Nothing: this is within its usual failure rate."
        if kind == FLAKE
        else "Nothing yet: it passed too often to be called broken."
    )


def _in(job: str) -> str:
    return "" if job == DEFAULTS["job"] else f" in {code_span(job)}"


def _reruns(tests: pd.DataFrame, folder: str, runners: dict[str, str]) -> list[str]:
    """A rerun without a job counts for one job only, so a test that is undecided in several needs its jobs rerun."""
    if tests.empty:
        return []
    alone = tests.drop_duplicates("test", keep=False)
    loops = [
        _rerun(test, int(runs), folder, runners.get(test))
        for test, runs in zip(alone["test"], alone["more_runs"], strict=True)
    ]
    too_long = len(loops) > _COMMANDS or sum(len(loop or "") for loop in loops) > _LONGEST_COMMANDS
    if len(alone) < len(tests) or too_long or None in loops:
        return [
            f"Run these tests up to {count(tests['more_runs'].max(), 'more time')} in the same jobs, "
            "keeping each report. Then give `flakebook check` those reports beside this run's."
        ]
    return [
        f"To settle it, run these. Then give `flakebook check` `{folder}-*` beside this run's reports.",
        code_block("\n".join(["mkdir -p reruns", *map(str, loops)]), "sh"),
    ]


def _rerun(test: str, runs: int, folder: str, runner: str | None) -> str | None:
    """A shell loop that leaves each report in a new folder. None if the test's runner or its real name is not known."""
    flags = _REPORT_FLAGS.get(runner_of(test, runner) or "")
    alone = command_for_one_test(without_addresses(test, keep_distinct=True), runner)
    if flags is None or alone is None:
        return None
    command = f"{alone} {flags.format(f'$(mktemp -d {folder}-XXXXXX)')}"
    return f"for i in $(seq {runs}); do {command} || true; done"
