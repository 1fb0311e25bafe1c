"""Code to paste, for one test of a history: commands, and the plan's steps in the recipes' syntax."""

import json
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd

from flakebook import formatting
from flakebook.history.table import DEFAULTS

_QUARANTINE = timedelta(weeks=3)
_PLUGIN = "pytest-flakebook, or its download"
_JEST = "// In Jest, import it from flakebook-jest.ts, and"
_YOUR_COMMAND = "./run-this-test.sh  # or any command that runs just this test, once"


class Snippet(NamedTuple):
    text: str
    language: str


def for_step(action: Mapping[Any, Any]) -> Snippet:
    """For a row of `plan.actions` or `plan.with_gate`."""
    if action["step"] == "gate":
        return _gate(action["test"])
    if action["step"] in ("fix", "shift"):
        return _in_job(_fix(action), action)
    if action["step"] in ("skips", "job", "differs"):
        return _in_job(Snippet(run_alone(action["test"]), "sh"), action)
    return _in_job(_settings(action), action)


def _gate(test: str) -> Snippet:
    place, name = _split(test)
    if _is_javascript(place):
        run = "# Needs Vitest, with the baseline.ts recipe as its globalSetup.\n"
        run += "FLAKEBOOK_BASELINE=flakebook-baseline.json npx vitest run"
    elif _is_pytest(place, name):
        run = "# Needs pytest-flakebook.\npytest --flakebook-baseline flakebook-baseline.json"
    else:
        run = "# After a change's tests have run. It says which of them to run again.\n"
        run += "flakebook check head/ --history reports/"
    return Snippet(f"# After each run on main:\nflakebook baseline reports/\n{run}", "sh")


def _in_job(snippet: Snippet, action: Mapping[Any, Any]) -> Snippet:
    if pd.isna(action.get("job")) or action["job"] == DEFAULTS["job"]:
        return snippet
    note = f"{'//' if snippet.language == 'ts' else '#'} For the job {_one_line(action['job'])}\n"
    return snippet._replace(text=note + snippet.text)


def _settings(action: Mapping[Any, Any]) -> Snippet:
    place, name = _split(action["test"])
    if _is_javascript(place):
        return Snippet(_vitest(action, name.rpartition(" > ")[2]), "ts")
    if _is_pytest(place, name):
        return Snippet(_pytest(action, name), "python")
    return Snippet(_any_runner(action), "text")


def bisect(change: Mapping[Any, Any]) -> Snippet:
    """The search for a row of `suspects.around_change` that has its commits."""
    lines = ["flakebook bisect " + shlex.join(_commits(change))]
    # Counts from before a change of model would make the search blame a commit for it.
    if pd.isna(change["new_model"]):
        lines[0] += " --history reports/"
        lines.append(f"--test {shlex.quote(_one_line(change['test']))}")
    return Snippet(" \\\n  ".join([*lines, f"-- {run_alone(change['test'])}"]), "sh")


def run_alone(test: str) -> str:
    """The shell command that runs just this test, or a stand-in where its runner cannot be told."""
    place, name = _split(test)
    if _is_javascript(place):
        # Vitest matches the names of the groups and the test joined by spaces, or in later versions by " > ".
        parts = [re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", part) for part in name.split(" > ")]
        return shlex.join(["npx", "vitest", "run", place, "-t", f"^{' (> )?'.join(parts)}$"])
    if not _is_pytest(place, name):
        return _YOUR_COMMAND
    node = pytest_node(test)
    return shlex.join(["pytest", node] if node else ["pytest", "-k", name.partition("[")[0]])


def pytest_node(test: str) -> str | None:
    """`tests.test_a.TestB::test_c` as pytest takes it, `tests/test_a.py::TestB::test_c`. None if the file is unclear."""
    place, name = _split(test)
    if dotted := re.fullmatch(r"((?:[\w-]+\.)*?(?:test_\w*|\w*_test))((?:\.[A-Z]\w*)*)", place):
        return f"{dotted[1].replace('.', '/')}.py{dotted[2].replace('.', '::')}::{name}"
    return f"{place}::{name}" if place.endswith(".py") else None


def _one_line(text: str) -> str:
    return " ".join(formatting.printable(text).splitlines())


def _split(test: str) -> tuple[str, str]:
    place, name = formatting.split_id(_one_line(test))
    return place.lstrip("-"), name  # or a command would take it for an option


def _is_javascript(place: str) -> bool:
    return bool(re.search(r"\.[cm]?[jt]sx?$", place))


def _is_pytest(place: str, name: str) -> bool:
    return bool(re.search(r"\.py$|(?:^|\.)test_", place) or re.fullmatch(r"test_\w*(?:\[.*)?", name))


def _commits(change: Mapping[Any, Any]) -> list[str]:
    ends = [_one_line(change[end]).lstrip("-") for end in ("good_commit", "bad_commit")]
    return [end[:12] if re.fullmatch(r"[0-9a-f]+", end) else end for end in ends]


def _fix(action: Mapping[Any, Any]) -> Snippet:
    """A break shows in one run, so read the few commits. A rise takes a search."""
    run = run_alone(action["test"])
    if pd.isna(action["good_commit"]) or action["good_commit"] == action["bad_commit"]:
        return Snippet(run, "sh")
    if action["status"] == "broken" or action["step"] == "shift":
        return Snippet(f"git log --stat {shlex.quote('..'.join(_commits(action)))}\n{run}", "sh")
    return bisect(action)


def _entry(action: Mapping[Any, Any]) -> dict[str, str]:
    return {
        "reason": f"fails {formatting.percent(action['fail_rate'])} of first attempts",
        "owner": "your-team",
        "until": f"{datetime.now(UTC) + _QUARANTINE:%Y-%m-%d}",
    }


def _pytest(action: Mapping[Any, Any], name: str) -> str:
    function, _, case = name.partition("[")
    function = last if (last := function.rpartition("::")[2]).isidentifier() else "test_yours"
    match action["step"]:
        case "errors":
            call = "reply = retry(lambda: ...)  # your call to the model, and not the assertion"
            return f"# Needs {_PLUGIN} retry_transient.py.\ndef {function}(retry):\n    {call}"
        case "timeout":
            need = "pytest-timeout. If the client has a timeout, raise that too"
            marker = f"timeout({action['suggested']:.0f})"
        case "retry":
            need, marker = "pytest-rerunfailures", f"flaky(reruns={action['n'] - 1:.0f})"
        case "vote":
            need = f"{_PLUGIN} k_of_n.py. It replaces any flaky or k_of_n marker"
            marker = f"k_of_n(k={action['k']:.0f}, n={action['n']:.0f})"
        case "quarantine":
            fields = "".join(f'    {key}="{value}",\n' for key, value in _entry(action).items())
            need, marker = f"{_PLUGIN} quarantine.py", f"quarantine(\n{fields})"
        case _:
            return f"# Delete its quarantine or xfail marker.\ndef {function}(): ..."
    if case:  # a marker on the function would cover its other cases too
        where = f"# In the parametrize list of {function}, wrap the values of the case [{case}:"
        return f"# Needs {need}.\n{where}\npytest.param(..., marks=pytest.mark.{marker}),"
    return f"# Needs {need}.\n@pytest.mark.{marker}\ndef {function}(): ..."


def _vitest(action: Mapping[Any, Any], name: str) -> str:
    start, body = f"test({json.dumps(name, ensure_ascii=False)}, ", "async () => { /* as now */ }"
    match action["step"]:
        case "errors":
            return (
                'import { retryTransient } from "./retry-transient.js"; // the retry-transient.ts recipe\n\n'
                f"{start}async ({{ task }}) => {{\n"
                "  const reply = await retryTransient(task, async () => { /* your call to the model */ });\n});\n"
                f"{_JEST} leave out `task`."
            )
        case "timeout":
            note = "// If the client has a timeout, raise that too."
            return f"{note}\n{start}{{ timeout: {1000 * action['suggested']:.0f} }}, {body});"
        case "retry":
            return f"{start}{{ retry: {action['n'] - 1:.0f} }}, {body});"
        case "vote":
            vote = f"kOfN({{ k: {action['k']:.0f}, n: {action['n']:.0f} }})"
            return (
                'import { kOfN } from "./k-of-n.js"; // the k-of-n.ts recipe\n\n'
                f"{start}{vote}, {body});\n{_JEST} call kOfN(...) first in the body."
            )
        case "quarantine":
            fields = "".join(f'    {key}: "{value}",\n' for key, value in _entry(action).items())
            return (
                'import { quarantine } from "./quarantine.js"; // the quarantine.ts recipe\n\n'
                f"{start}({{ task }}) =>\n  quarantine(task, {{\n{fields}  }}, {body}));\n"
                f"{_JEST} call quarantine({{ ... }}) first in the body."
            )
    return f"// Take the body out of quarantine(...):\n{start}{body});"


def _any_runner(action: Mapping[Any, Any]) -> str:
    """The settings alone, for a runner that has no recipe."""
    match action["step"]:
        case "errors":
            settings = {"retry the call on": "429, 5xx, timeouts and dropped connections"}
        case "timeout":
            settings = {"timeout": f"{action['suggested']:.0f} s"}
        case "retry":
            settings = {"retries": f"{action['n'] - 1:.0f}"}
        case "vote":
            settings = {"draws": f"{action['n']:.0f}", "passes needed": f"{action['k']:.0f}"}
        case "quarantine":
            settings = {"blocking": "no", **_entry(action)}
        case _:
            settings = {"blocking": "yes"}
    return "\n".join(
        f"{key}: {value}" for key, value in {"test": _one_line(action["test"]), **settings}.items()
    )
