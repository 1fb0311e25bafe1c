"""Jest's JSON, which counts attempts, and Vitest's imitation of it, which only lists their errors."""

from typing import Any

from flakebook.readers import javascript, values
from flakebook.readers.file import File
from flakebook.readers.javascript import base_name, items, text
from flakebook.readers.junit.dialect import join
from flakebook.readers.namesakes import Namesakes
from flakebook.readers.records import expecting
from flakebook.readers.report import Attempt, Options, Report, Rows, retries
from flakebook.readers.sequences import ending

_OUTCOMES = {
    "passed": "passed",
    "failed": "failed",
    **dict.fromkeys(("pending", "skipped", "todo", "disabled"), "skipped"),
}


def recognises(file: File) -> bool:
    return javascript.has_keys(file, "numTotalTestSuites") or javascript.has_keys(file, "assertionResults")


def read(file: File, options: Options) -> Report:
    problems: list[str] = []
    rows, clock, namesakes = Rows(), values.Clock(), Namesakes(problems)
    with expecting("Jest or Vitest's JSON"):
        from_jest = "numRuntimeErrorTestSuites" in file.json or "wasInterrupted" in file.json
        # By path, so that namesakes are numbered alike whichever file finished first.
        for suite in sorted(
            items(file.json["testResults"]), key=lambda s: text(s["name"]).replace("\\", "/")
        ):
            name, cases = base_name(text(suite["name"])), items(suite["assertionResults"])
            rows.share(started_at=clock.read(str(suite.get("startTime"))))
            for case in cases:
                titles = [*filter(None, map(text, items(case.get("ancestorTitles")))), text(case["title"])]
                test = javascript.full_title(*titles) if from_jest else join(name, " > ".join(titles))
                attempts = (_jest if from_jest else _vitest)(case, problems)
                rows.add(namesakes.tell_apart(test), *ending(retries(attempts)))
            blamed = any(case["status"] == "failed" for case in cases)
            if suite.get("status") == "failed" and not blamed and (suite.get("message") or not cases):
                error = Attempt("error", values.message(suite.get("message")))
                rows.add(namesakes.tell_apart(name), [error], "error")
        if file.json.get("wasInterrupted"):
            problems.append("the run was interrupted, so tests may be missing")
    return Report(rows.columns(), list(dict.fromkeys(problems)), clock.zoneless)


def _final(case: dict[str, Any]) -> Attempt:
    messages = items(case.get("failureMessages"))
    message = values.message(messages[0]) if messages else None
    outcome = javascript.outcome(case["status"], _OUTCOMES)
    return Attempt(outcome, message, javascript.seconds(case.get("duration")))


def _jest(case: dict[str, Any], problems: list[str]) -> list[Attempt]:
    final = _final(case)
    if final.outcome == "skipped":
        return [final]
    if case.get("failing") and final.outcome == "passed":
        final = final._replace(outcome="failed", blocking=False, inferred=True)
    if case.get("invocations") is None:
        problems.append("this Jest hides retries: the JSON of a current version counts them")
        return [final]
    earlier = max(javascript.count(case["invocations"]) - 1, 0)
    # logErrorsBeforeRetry gives a reason for each error, so they may not pair off with attempts.
    reasons = [
        values.message(reason) for reason in items(case.get("retryReasons")) if isinstance(reason, str)
    ]
    if len(reasons) == earlier:
        return [*(Attempt("failed", reason) for reason in reasons), final]
    first = reasons[0] if reasons else None
    return [*(Attempt("failed", None if n else first, inferred=True) for n in range(earlier)), final]


def _vitest(case: dict[str, Any], problems: list[str]) -> list[Attempt]:
    final = _final(case)
    if case["status"] == "pending":  # not finished, where Jest means skipped
        return [Attempt("unknown")]
    if {"kOfN", "quarantine"} & set(case.get("meta") or ()):
        problems.append("the recipes' draw records are only in Vitest's JUnit XML: add --reporter=junit")
        return [final._replace(message=None) if final.outcome == "passed" else final]
    errors = len(items(case.get("failureMessages")))
    if errors > 1 or (errors and final.outcome == "passed"):
        problems.append(
            "Vitest's JSON lists errors, not attempts, so retries are a lower bound: "
            "a pass with errors was read as one failure and a pass, and a failure as one attempt"
        )
    if errors and final.outcome == "passed":
        return [Attempt("failed", final.message, inferred=True), final._replace(message=None)]
    return [final]
