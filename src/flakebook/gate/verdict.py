"""The gate's one judge: from a baseline and a run's draws, the verdict on each test and on the run.

The plugin and `flakebook check` both call this, so that they cannot disagree. The plugin carries this file too, so it
imports only the standard library, `baseline_file` and `settings`.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self

from . import baseline_file
from .baseline_file import (
    MOCKED,
    NEW,
    NO_CALL,
    PARTIAL,
    REPEATED,
    SWALLOWED,
    THOROUGH_DRAWS,
    UNSEEN,
    Contents,
    Entry,
)
from .settings import is_named

Outcome = Literal["pass", "fail", "undecided"]
# The kinds of finding.
NEW_FAILURE, FLAKE, ON_MAIN, PROVIDER = "new", "known flake", "already failing on main", "provider"
PLAIN, NEW_WAY, OWN_RULE = "plain failure", "fails in a new way", "own rule"
# How a test ended, where its draws do not decide it.
FAILED, NO_VERDICT, PASSED, QUARANTINED, SKIPPED = "failed", "no verdict", "passed", "quarantined", "skipped"
ENDINGS = (FAILED, NO_VERDICT, "", PASSED, QUARANTINED, SKIPPED)  # the worst first

NEW_WAY_DRAWS = 3  # failures of a kind that main lacks, which make a random test red
_USUAL_RETRIES = 2
_MAY_HIDE_RETRIES = "the baseline was made from reports that may hide retries"
_LONGEST_MESSAGE = 200
_MEASURED = re.compile(r"\d\.\d{3}")  # as a time or a random number is
_IF_MEANT = "If that is meant, list it under `retired` in flakebook.toml"


class Draw(NamedTuple):
    """One run of a test. `model_call` is as in the table, and `cause` is the provider's if it gave no answer."""

    passed: bool
    model_call: str | None = None
    message: str = ""
    cause: str | None = None


@dataclass
class Result:
    """What one test did in one job.

    Attributes:
        ending: Empty if the draws decide. Otherwise the runner's word stands, as for a vote or a skip.
        why: The reason for that ending, or for drawing no more.
    """

    test: str
    job: str | None = None
    draws: list[Draw] = field(default_factory=list)
    ending: str = ""
    why: str = ""


@dataclass(frozen=True)
class RunNote:
    """What the plugin writes into its report, so that `check` knows all that it knew.

    Attributes:
        baseline: The digest of the baseline.
        file: Where that file was, as the flag gave it.
        endings: For each test that has one, its `Result.ending` and `Result.why`.
        left_out: The tests that main runs, and that were deselected or retired.
        lacking: Those that should have given a result, and did not.
        failed: Why the run failed apart from its tests, if it did.
        cut_short: Why it ended early, if it did.
        retries: As in `Terms`.
    """

    baseline: str
    file: str
    chance_red: float
    on_main: bool
    thorough: bool
    job: str | None
    endings: dict[str, tuple[str, str]]
    left_out: list[str]
    lacking: list[str]
    failed: str
    cut_short: str
    retries: int | None = 0
    v: int = 1

    @classmethod
    def of(cls, said: dict[str, Any]) -> Self:
        """From its JSON, whose other fields are ignored."""
        if said["v"] != cls.v:
            raise ValueError(f"it is of version {said['v']!r:.20}, and this flakebook reads version {cls.v}")
        said = {"retries": 0} | said
        note = cls(**{each.name: said[each.name] for each in fields(cls)})
        if note.retries is not None and (type(note.retries) is not int or note.retries < 0):
            raise ValueError("it is damaged")
        texts: list[object] = [
            note.file,
            note.job or "",
            note.failed,
            note.cut_short,
            *note.left_out,
            *note.lacking,
        ]
        texts += [why if ending in ENDINGS else None for ending, why in note.endings.values()]
        if not all(isinstance(text, str) for text in texts) or not 0 < note.chance_red < 1:
            raise ValueError("it is damaged")
        kinds = [type(value) for value in (note.on_main, note.thorough, note.left_out, note.lacking)]
        if kinds != [bool, bool, list, list]:
            raise ValueError("it is damaged")
        return note


@dataclass(frozen=True)
class Finding:
    """The verdict on one test.

    Attributes:
        more_runs: The further draws that should settle an undecided test. 0 if more would not help.
        record: The name of the record on main that it was set against.
        points: What its early failures add to the suite's total.
        doubtful_points: The same, if main's record hides no retries, where that is not known.
        usual_failures: How many early failures its record leads one to expect.
    """

    test: str
    job: str | None
    verdict: Outcome
    kind: str = ""
    evidence: str = ""
    message: str = ""
    passes: int = 0
    failures: int = 0
    errors: int = 0
    cause: str | None = None
    more_runs: int = 0
    random: bool = False
    record: str = NEW
    points: int = 0
    doubtful_points: int = 0
    usual_failures: float = 0


@dataclass(frozen=True)
class Terms:
    """What a run is judged by. `live` holds the patterns of `FLAKEBOOK_LIVE`, and `retired` those of `flakebook.toml`.

    `retries` is how many the suite gives each test when the gate is off, or None if it may have given some.
    """

    file: Contents
    on_main: bool = False
    thorough: bool = False
    live: Sequence[str] = ()
    retries: int | None = 0
    retired: Sequence[str] = ()

    @property
    def side(self) -> str:
        return "accepted" if self.on_main else "now"

    def suite(self, job: str | None) -> dict[str, Any]:
        return dict(self.file["jobs"].get(job, self.file)["suite"])


def judge_test(terms: Terms, result: Result) -> Finding:
    """A random test is set against its record. Any other failure stands, unless main has the same one."""
    entry = baseline_file.entry(terms.file, result.test, result.job)
    answers = [draw for draw in result.draws if not draw.cause]
    answers[1:] = [draw for draw in answers[1:] if draw.model_call != REPEATED]
    failures = [draw for draw in answers if not draw.passed]
    errors = [draw for draw in result.draws if draw.cause]
    counted = Finding(
        result.test,
        result.job,
        "pass",
        PROVIDER if errors and not failures else "",
        message=_in_brief([*errors, *failures][-1].message) if errors or failures else "",
        passes=len(answers) - len(failures),
        failures=len(failures),
        errors=len(errors),
        cause=errors[-1].cause if errors else None,
        random=_is_random(terms, entry, result),
        record=entry[terms.side],
    )
    if result.ending:
        verdict: Any = {FAILED: "fail", NO_VERDICT: "undecided"}.get(result.ending, "pass")
        kind = "" if verdict == "pass" else OWN_RULE
        return replace(counted, verdict=verdict, kind=kind, evidence=_in_brief(result.why))
    doubt = "" if is_named(result.test, terms.retired) else unchecked(entry, result.draws)
    if not answers:
        found = replace(counted, verdict="undecided", kind=PROVIDER, more_runs=1)
    elif counted.random:
        found = _judge_random(terms, entry, answers, counted)
    else:
        found = _judge_plain(terms, entry, failures, counted)
    if doubt and found.verdict != "fail":
        return replace(found, verdict="undecided", kind=OWN_RULE, more_runs=0, evidence=doubt)
    if found.verdict != "undecided":
        return found
    why = result.why
    if result.draws and result.draws[-1].cause:
        who = "judge gave no verdict" if found.cause == "no judgement" else "provider gave no answer"
        why = f"the {who}" + f" ({found.cause})" * (found.cause != "no judgement")
    return replace(found, evidence="; ".join(filter(None, [found.evidence, why])))


def unchecked(entry: Entry, draws: Sequence[Draw]) -> str:
    """Why a pass among these draws is no evidence, since it had no reply to check. Empty if each pass counts."""
    for draw in draws:
        if not (draw.passed and draw.model_call):
            continue
        if draw.message.startswith(SWALLOWED):
            if not baseline_file.fails_alike(draw.message, entry.get("swallows", ()), replies_vary=False):
                return f"{draw.message}, and it does not pass that way on main. {_IF_MEANT}"
        elif draw.model_call == PARTIAL and entry.get("always_calls"):
            return f"{SWALLOWED}, which none does on main. {_IF_MEANT}"
    silent = [
        draw.passed and draw.model_call in (NO_CALL, UNSEEN) and draw.message != MOCKED for draw in draws
    ]
    if entry.get("always_calls") and silent and all(silent):
        return f"it passed without calling the model, which it calls on main. {_IF_MEANT}"
    return ""


def _is_random(terms: Terms, entry: Entry, result: Result) -> bool:
    """It called a model, it both passes and fails on main, or the user named it."""
    watched = {draw.model_call for draw in result.draws} - {None}
    if watched - {NO_CALL} or is_named(result.test, terms.live):
        return True
    if baseline_file.is_flaky(entry):
        # With no call to explain it, only a failure that main has shown can be chance.
        failures = [
            draw.message for draw in result.draws if draw.model_call and not (draw.passed or draw.cause)
        ]
        ways = entry.get("flakes", [{}])
        return all(baseline_file.fails_alike(message, ways, replies_vary=False) for message in failures)
    if watched or "calls_model" in entry:
        return not watched and entry["calls_model"]
    return not terms.live  # nobody watched and nobody was named, so any test may call a model


def _judge_plain(terms: Terms, entry: Entry, failures: list[Draw], counted: Finding) -> Finding:
    if not failures:
        return counted
    ways = [] if entry.get("passed_last") else baseline_file.ways_of_failing(terms.file, entry)
    if not ways and all(_may_be_a_flake(draw.message, entry) for draw in failures):
        evidence = "it has flaked on main with this message, but too seldom to show which numbers in it vary"
        return replace(counted, verdict="undecided", kind=NEW_WAY, evidence=evidence)
    if not ways:
        evidence = (
            "it was not seen to call a model, and does not flake this way on main, so it is not run again"
        )
        return replace(counted, verdict="fail", kind=PLAIN, evidence=evidence)
    if not all(baseline_file.fails_alike(draw.message, ways, replies_vary=False) for draw in failures):
        return replace(counted, verdict="fail", kind=NEW_WAY, evidence=_how_main_fails(ways))
    if terms.on_main and terms.file["rules"][entry["accepted"]]["red"]:
        evidence = "the baseline expects it to pass, and this failure was never accepted"
        return replace(counted, verdict="fail", kind=ON_MAIN, evidence=evidence)
    return replace(counted, kind=ON_MAIN, evidence=_against(terms, entry, counted))


def _may_be_a_flake(message: str, entry: Entry) -> bool:
    ways = entry.get("flakes", ())
    return bool(_MEASURED.search(message)) and baseline_file.fails_alike(message, ways, replies_vary=True)


def _judge_random(terms: Terms, entry: Entry, answers: list[Draw], counted: Finding) -> Finding:
    calls_model = any(draw.model_call not in (None, NO_CALL) for draw in answers)
    if calls_model and entry.get("calls_model") is False and not baseline_file.is_flaky(entry):
        entry = dict.fromkeys(baseline_file.SIDES, NEW)  # its record is from when it called no model
    rules = terms.file["rules"]
    rule = rules[entry[terms.side]]
    counted = replace(counted, record=entry[terms.side], evidence=_against(terms, entry, counted))
    if not rule["red"]:
        return _judge_failing(baseline_file.ways_of_failing(terms.file, entry), answers, counted)

    # One pass says too little about a model test that has no record.
    named = calls_model or is_named(counted.test, terms.live)
    green = rule["thorough" if terms.thorough or (named and entry["now"] == NEW) else "green"]
    retries = _hidden_retries(terms, entry, answers)
    reported = _as_reported(answers, _USUAL_RETRIES if retries is None else retries)
    verdict, more_runs = _walk(rule["red"], green, terms.file["max_calls"], reported if retries else answers)
    if retries is None and verdict == "fail":  # red only if it would be so either way
        verdict, more_runs = _walk(rule["red"], green, terms.file["max_calls"], reported)
        if verdict != "fail":
            verdict, more_runs = "undecided", more_runs * (not counted.passes)
            counted = replace(counted, evidence=f"{counted.evidence}; but {_MAY_HIDE_RETRIES}")
    elif verdict == "undecided" and not more_runs:
        counted = replace(
            counted, evidence=f"{counted.evidence}; that is too many failures for green, and too few for red"
        )
    failed_on_main, drawn_on_main = baseline_file.record_of(counted.record)
    early, early_reported = (each[: THOROUGH_DRAWS if terms.thorough else 1] for each in (answers, reported))
    main_is_worse = entry.get("worse") or not rules[entry["now"]]["red"]
    if not counted.failures:
        kind = counted.kind
    elif main_is_worse and (terms.on_main or verdict != "fail"):
        kind = ON_MAIN
    else:
        kind = FLAKE if failed_on_main and verdict != "fail" else NEW_FAILURE
    return replace(
        counted,
        verdict=verdict,
        kind=kind,
        more_runs=more_runs,
        evidence=". ".join(
            [counted.evidence, *[entry.get("note", "").rstrip(".")] * (verdict == "fail")]
        ).rstrip(". "),
        points=rule["points"] * sum(not draw.passed for draw in early_reported),
        doubtful_points=rule["points"] * sum(not draw.passed for draw in early) * (retries is None),
        usual_failures=len(early) * failed_on_main / drawn_on_main if rule["points"] else 0,
    )


def _hidden_retries(terms: Terms, entry: Entry, answers: list[Draw]) -> int | None:
    """The retries that each result in the test's record may hide, and these draws do not. None if it is not known."""
    if terms.side not in entry.get("unwatched", ()):
        return 0
    suspected = terms.file.get("retries_suspected") and any(draw.model_call for draw in answers)
    return None if suspected and not terms.retries else terms.retries


def _as_reported(answers: list[Draw], retries: int) -> list[Draw]:
    """What a report that hides so many retries would show: each pass, and each failure that has used them all up."""
    reported, failures = [], 0
    for draw in answers:
        failures += not draw.passed
        if draw.passed or failures > retries:
            reported.append(draw)
            failures = 0
    return reported


def _walk(red: list[int], green: list[int], most: int, answers: list[Draw]) -> tuple[Outcome, int]:
    """The verdict, and the draws still wanted. Later passes cannot undo a red, and extra draws start a new count."""

    def decide(passes: int, failures: int) -> Outcome | None:
        return baseline_file.decide(red, green, most, passes=passes, failures=failures)

    passes = failures = 0
    verdicts = []
    for draw in answers:
        if passes + failures == most:
            verdicts.append(decide(passes, failures))
            passes = failures = 0
        passes, failures = passes + draw.passed, failures + (not draw.passed)
        if decide(passes, failures) == "fail":
            return "fail", 0
    if "undecided" in verdicts:
        return "undecided", 0
    if verdict := decide(passes, failures):
        return verdict, 0
    if_all_pass = next(more for more in range(most + 1) if decide(passes + more, failures))
    if_all_fail = next(more for more in range(most + 1) if decide(passes, failures + more))
    return "undecided", max(if_all_pass, if_all_fail) if failures else if_all_pass


def _judge_failing(ways: list[baseline_file.Way], answers: list[Draw], counted: Finding) -> Finding:
    """Main fails this test too often for counts to show anything, so only a new kind of failure can."""
    unlike = [
        draw
        for draw in answers
        if not draw.passed and not baseline_file.fails_alike(draw.message, ways, replies_vary=True)
    ]
    if not unlike:
        return replace(counted, kind=ON_MAIN if counted.failures else counted.kind)
    always = len(unlike) == len(answers)
    return replace(
        counted,
        verdict="fail" if always and len(unlike) >= NEW_WAY_DRAWS else "undecided",
        kind=NEW_WAY,
        more_runs=max(NEW_WAY_DRAWS - len(unlike), 0) if always else 0,
        message=_in_brief(unlike[-1].message),
        evidence=f"{_how_main_fails(ways)}, in {len(unlike)} of {len(answers)} draws",
    )


def _how_main_fails(ways: list[baseline_file.Way]) -> str:
    kinds = " or ".join(way.get("type", "another message") for way in ways)
    return f"main fails it too, with {kinds or 'another message'}, but this failure is different"


def main_says(terms: Terms, entry: Entry) -> str:
    """The test's record, as the end of a sentence about its failures."""
    says = terms.file["rules"][entry[terms.side]]["says"]
    if entry[terms.side] != NEW:
        return f"the baseline expects a test that {says}" if terms.on_main else f"on main it {says}"
    lack = "it has no record on main" if entry["now"] == NEW else "its failures on main were never accepted"
    return f"{lack}, so it is taken as a test that {says}"


def _against(terms: Terms, entry: Entry, counted: Finding) -> str:
    return f"failed {counted.failures} of {counted.passes + counted.failures}; {main_says(terms, entry)}"


def _in_brief(message: str) -> str:
    """An exception's first line. Other text, such as a doctest's, says most at its end."""
    message = message.partition("\n[place ")[0]
    if baseline_file.TYPED.match(message):
        message = message.partition("\n")[0]
        return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"
    message = " ".join(message.split())
    return message if len(message) <= _LONGEST_MESSAGE else "…" + message[-_LONGEST_MESSAGE:]


class Suite(NamedTuple):
    """One job's early failures: the tests that `failed`, how many failures were `expected`, and their `points`."""

    job: str | None
    failed: int
    expected: float
    points: int
    allowed: int

    @property
    def red(self) -> bool:
        return self.failed >= baseline_file.LEAST_TESTS and self.points > self.allowed

    @property
    def in_words(self) -> str:
        return (
            f"{self.failed} tests failed at or near their first try, and main usually has "
            f"{self.expected:.1f} such failures. Look at what they share: the model, its settings or a system prompt."
        )


@dataclass(frozen=True)
class Conclusion:
    """The verdict on a run.

    Attributes:
        headline: Why, as a sentence without its full stop.
        findings: One for each test that was not skipped, the worst first.
        missing: For each test that main runs, that may call a model, and that gave no result here: the reason.
    """

    verdict: Outcome
    headline: str
    findings: list[Finding]
    suites: list[Suite]
    missing: dict[str, str]


def judge_run(
    terms: Terms,
    results: Iterable[Result],
    expected: Collection[str],
    *,
    failed: str = "",
    cut_short: str = "",
    lost_in_a_job: Collection[str] = (),
) -> Conclusion:
    """Green needs evidence: every test cleared, every expected test run, and nothing else wrong.

    Args:
        terms: The baseline, and whose build it is.
        results: Each test that ran or was skipped.
        expected: The tests that must give a result.
        failed: Why the run failed apart from its tests, if it did.
        cut_short: Why the run ended early, if it did.
        lost_in_a_job: Tests that lack a result in one job, though they may have one in another.
    """
    results = sorted(results, key=lambda result: (result.test, result.job or ""))
    findings = [judge_test(terms, result) for result in results if result.ending != SKIPPED]
    findings.sort(key=lambda finding: ["fail", "undecided", "pass"].index(finding.verdict))
    suites = _suites(terms, findings)
    absent = set(expected) - {finding.test for finding in findings}
    missing = {
        test: "not in this run" if test in absent else "not in one of its jobs"
        for test in sorted({*absent, *lost_in_a_job})
    }
    for result in results:
        if result.ending == SKIPPED and result.test in missing:
            missing[result.test] = f"skipped or xfailed: {_in_brief(result.why) or 'no reason given'}"

    def tests(verdict: Outcome, *kinds: str) -> int:
        return len({f.test for f in findings if f.verdict == verdict and (not kinds or f.kind in kinds)})

    in_doubt = _suites(terms, [replace(f, points=max(f.points, f.doubtful_points)) for f in findings])
    against = "the baseline allows" if terms.on_main else "on main"
    red, unsettled, old = tests("fail"), tests("undecided"), tests("pass", ON_MAIN)
    unanswered = unsettled == tests("undecided", PROVIDER)
    no_judge = all(f.cause == "no judgement" for f in findings if f.verdict == "undecided")
    who = "judge gave no verdict on" if no_judge else "provider did not answer"
    endings: list[tuple[object, Outcome, str]] = [
        (red and red == tests("fail", PLAIN, OWN_RULE), "fail", f"{_tests(red)} failed"),
        (red, "fail", f"{_tests(red)} failed more than {against}"),
        (any(suite.red for suite in suites), "fail", f"many tests fail a little more than {against}"),
        (failed, "fail", failed),
        (cut_short, "undecided", cut_short),
        (missing, "undecided", f"{_tests(len(missing))} that main runs gave no result here"),
        (unsettled and unanswered, "undecided", f"the {who} {_tests(unsettled)}"),
        (unsettled, "undecided", f"there is no verdict on {_tests(unsettled)}"),
        (
            any(suite.red for suite in in_doubt),
            "undecided",
            f"many tests failed at least once, but {_MAY_HIDE_RETRIES}",
        ),
        (not findings, "undecided", "no test ran"),
    ]
    for applies, verdict, headline in endings:
        if applies:
            return Conclusion(verdict, headline, findings, suites, missing)
    headline = f"none of {_tests(tests('pass'))} failed more than {against}"
    headline += f", but {old} {'is' if old == 1 else 'are'} already failing on main" * bool(old)
    return Conclusion("pass", headline, findings, suites, missing)


def _suites(terms: Terms, findings: list[Finding]) -> list[Suite]:
    jobs: dict[str | None, list[Finding]] = {}
    for finding in findings:
        jobs.setdefault(finding.job, []).append(finding)
    return [
        Suite(
            job,
            failed=sum(bool(finding.points) for finding in own),
            expected=sum(finding.usual_failures for finding in own),
            points=sum(finding.points for finding in own),
            allowed=terms.suite(job)[terms.side][terms.thorough],
        )
        for job, own in jobs.items()
    ]


def _tests(number: int) -> str:
    return f"{number:,} test{'s' * (number != 1)}"
