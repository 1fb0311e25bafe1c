"""Code to paste for a step of the plan. A snippet is only ever what to add, so pasting it cannot replace a test."""

import json
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd

from flakebook import formatting, releases
from flakebook.analysis import runners
from flakebook.analysis.runners import one_line
from flakebook.history.table import DEFAULTS

Action = Mapping[Any, Any]

_QUARANTINE = timedelta(weeks=3)
_YOUR_COMMAND = "YOUR_COMMAND  # one that runs just this test, once"
# Each commit is tried in a fresh checkout, which has no node_modules. Exit code 125 skips a commit.
_WITH_PACKAGES = """sh -c 'npm install --silent || exit 125; "$@"' sh"""
_RUN_IT = ("skips", "job", "differs")
_GATED_COMMANDS = {"pytest": "pytest", "vitest": "npx vitest run", "jest": "npx jest"}
_GATE_SETTINGS = {
    "vitest": ' First add `globalSetup: "flakebook/vitest/setup"` under `test` in `vitest.config.ts`.',
    "jest": ' First add `runner: "flakebook/jest/runner"` to Jest\'s config.',
}
_PYTEST_NEEDS = {"retry": "pytest-rerunfailures", "timeout": "pytest-timeout"}
# The steps that need a recipe, with the name to import in Vitest or Jest.
_RECIPES = {
    "errors": "retryTransient",
    "incidents": "retryTransient",
    "vote": "kOfN",
    "quarantine": "quarantine",
}


class Snippet(NamedTuple):
    """`note` is a `markup` template for the step's row. A command gets no comment, as zsh's prompt would run it."""

    text: str
    language: str
    note: str = ""


def for_step(action: Action) -> Snippet:
    """For a row of `plan.actions` or `plan.with_gate`, which may name its `test_runner`.

    The text is empty where there is nothing to paste, as for a command in a runner that cannot be told.
    """
    if action["step"] == "gate":
        return _gate(_runner(action))
    if action["step"] == "incidents":
        return _incidents(action)
    if action["step"] in ("fix", "shift"):
        return _in_job(_fix(action), action)
    if action["step"] in _RUN_IT:
        return _in_job(Snippet(_alone(action), "sh"), action)
    return _in_job(_settings(action), action)


def set_up(action: Action) -> Snippet:
    """What to install before `for_step`'s snippet will run. The text is empty if nothing is needed."""
    runner, step, code = _runner(action), action["step"], for_step(action).text
    lines = [releases.install_line(releases.PACKAGE)] if code.startswith("flakebook ") else []
    if runner == "pytest" and step in _PYTEST_NEEDS:
        lines.append(f"pip install {_PYTEST_NEEDS[step]}")
    elif runner in _GATED_COMMANDS and code and step in ("gate", *_RECIPES):
        lines.append(
            releases.install_line(releases.PLUGIN) if runner == "pytest" else releases.npm_install_line()
        )
    return Snippet("\n".join(lines), "sh")


def bisect(change: Action) -> Snippet:
    """The search for a row of `suspects.around_change` that has its commits."""
    run = _alone(change) or _YOUR_COMMAND
    if run.startswith(("npx ", "node ")):
        run = f"{_WITH_PACKAGES} \\\n  {run}"
    command = f"flakebook bisect {shlex.join(_commits(change))} \\\n  -- {run}"
    # Counts from before a change of model would make the search blame a commit for it.
    if pd.notna(change["new_model"]):
        return Snippet(command, "sh")
    # Whoever reads the report may have the history anywhere, or not at all, so the command does not name it.
    note = "If you have CI's reports, they save runs: give their folder to `--history`, and {test:code} to `--test`."
    return Snippet(command, "sh", note)


def _runner(action: Action) -> str | None:
    return runners.runner_of(action["test"], action.get("test_runner"))


def _alone(action: Action) -> str:
    return runners.command_for_one_test(action["test"], action.get("test_runner")) or ""


def has_gate(action: Action) -> bool:
    """Whether `flakebook gate` works with the runner of this step's test."""
    return _runner(action) in _GATED_COMMANDS


def _gate(runner: str | None) -> Snippet:
    if command := _GATED_COMMANDS.get(runner or ""):
        note = f"Run this in place of `{command}`, on main and on every pull request."
        note += _GATE_SETTINGS.get(runner or "", "")
        return Snippet(f"flakebook gate -- {command}", "sh", note)
    note = "Here, `head/` holds the reports of a change's tests, and `reports/` holds those of main's runs."
    return Snippet("flakebook check head/ --history reports/", "sh", note)


def _incidents(action: Action) -> Snippet:
    if action["remedy"] == "retry" and _runner(action) in ("pytest", "vitest", "jest"):
        return _settings({**action, "step": "errors"})
    if action["remedy"] != "retry" and _runner(action) == "pytest":
        said = (
            "# In pytest.ini, under [pytest]. Then put @pytest.mark.live above each test that calls the model.\n"
            "# It uses OpenAI's SDK and the model that $MODEL names. The guide shows how to use another SDK."
        )
        return Snippet(f"{said}\nflakebook_preflight = true", "ini")
    return Snippet("", "text")


def _in_job(snippet: Snippet, action: Action) -> Snippet:
    if not snippet.text or pd.isna(action.get("job")) or action["job"] == DEFAULTS["job"]:
        return snippet
    return snippet._replace(note=f"This is for the job {{job:code}}. {snippet.note}".rstrip())


def _settings(action: Action) -> Snippet:
    runner, name = _runner(action), runners.file_and_name(action["test"])[1]
    if runner == "pytest":
        return Snippet(_pytest(action, name), "python")
    if runner in ("vitest", "jest"):
        # JSON's escapes keep a name from ending the comment that it is quoted in.
        test = f"In the test {json.dumps(name.rpartition(' > ')[2], ensure_ascii=False)},"
        return Snippet((_vitest if runner == "vitest" else _jest)(action, test), "ts")
    return Snippet(_any_runner(action), "text")


def _commits(change: Action) -> list[str]:
    ends = [one_line(change[end]).lstrip("-") for end in ("good_commit", "bad_commit")]
    return [end[:12] if re.fullmatch(r"[0-9a-f]+", end) else end for end in ends]


def _fix(action: Action) -> Snippet:
    """A break shows in one run, so read the few commits. A rise takes a search."""
    run = _alone(action)
    if pd.isna(action["good_commit"]) or action["good_commit"] == action["bad_commit"]:
        return Snippet(run, "sh")
    if action["status"] == "broken" or action["step"] == "shift":
        return Snippet(f"git log --stat {shlex.quote('..'.join(_commits(action)))}\n{run}".rstrip(), "sh")
    return bisect(action)


def _entry(action: Action) -> dict[str, str]:
    return {
        "reason": f"fails {formatting.percent(action['fail_rate'])} of first attempts",
        "owner": "your-team",
        "until": f"{datetime.now(UTC) + _QUARANTINE:%Y-%m-%d}",
    }


def _pytest(action: Action, name: str) -> str:
    function, _, case = name.partition("[")
    function = function.rpartition("::")[2]
    match action["step"]:
        case "errors":
            said = f"# Add the fixture `retry` to the arguments of {function}. Wrap its call, and not its assertion:"
            return f"{said}\nreply = retry(lambda: your_call_to_the_model())"
        case "timeout":
            marker = f"timeout({action['suggested']:.0f})"
        case "retry":
            marker = f"flaky(reruns={action['n'] - 1:.0f})"
        case "vote":
            marker = f"k_of_n(k={action['k']:.0f}, n={action['n']:.0f})"
        case "quarantine":
            fields = "".join(f'    {key}="{value}",\n' for key, value in _entry(action).items())
            marker = f"quarantine(\n{fields})"
        case _:
            return f"# Delete the quarantine or xfail marker above {function}."
    # pytest ignores a marker that it does not know, so without the plugin a vote would pass on one draw.
    fixture = f'@pytest.mark.usefixtures("flakebook_{marker.partition("(")[0]}")' * (
        action["step"] in _RECIPES
    )
    if case:  # a marker on the function would cover its other cases too
        where = f"# In the parametrize list of {function}, wrap the values of the case [{case}:"
        guard = f"\n# And above {function}, so that it fails without the plugin: {fixture}" * bool(fixture)
        return f"{where}\npytest.param(..., marks=pytest.mark.{marker}),{guard}"
    instead = ", in place of any flaky or k_of_n marker" if action["step"] in ("retry", "vote") else ""
    return f"# Above {function}{instead}. Its file needs `import pytest`.\n@pytest.mark.{marker}\n{fixture}".rstrip()


def _object(action: Action) -> str:
    if action["step"] == "vote":
        return f"{{ k: {action['k']:.0f}, n: {action['n']:.0f} }}"
    return "{\n" + "".join(f'  {key}: "{value}",\n' for key, value in _entry(action).items()) + "}"


def _vitest(action: Action, test: str) -> str:
    match action["step"]:
        case "errors":
            line = f"// {test} take `{{ task }}` as the function's argument, and wrap the call:\n"
            line += "const reply = await retryTransient(task, () => yourCallToTheModel());"
        case "timeout":
            return f"// {test} after its name:\n{{ timeout: {1000 * action['suggested']:.0f} }},"
        case "retry":
            return f"// {test} after its name:\n{{ retry: {action['n'] - 1:.0f} }},"
        case "vote":
            line = f"// {test} after its name:\nkOfN({_object(action)}),"
        case "quarantine":
            line = f"// {test} before its function, with one more `)` after that:\n"
            line += f"({{ task }}) => quarantine(task, {_object(action)},"
        case _:
            return f"// {test} take the function out of quarantine(...)."
    return f'import {{ {_RECIPES[action["step"]]} }} from "flakebook/vitest";\n\n{line}'


def _jest(action: Action, test: str) -> str:
    match action["step"]:
        case "errors":
            line = (
                f"// {test} wrap the call:\nconst reply = await retryTransient(() => yourCallToTheModel());"
            )
        case "timeout":
            return f"// {test} after its function:\n, {1000 * action['suggested']:.0f}"
        case "retry":
            said = f"// {test} at the top of its file. Jest then retries every test in that file:"
            return f"{said}\njest.retryTimes({action['n'] - 1:.0f});"
        case "vote" | "quarantine":
            line = f"// {test} as its first line:\n{_RECIPES[action['step']]}({_object(action)});"
        case _:
            return f"// {test} delete the call to quarantine(...)."
    # Without Babel or TypeScript, Jest cannot read `import`. With either, it reads this too.
    return f'const {{ {_RECIPES[action["step"]]} }} = require("flakebook/jest"); // or import it\n\n{line}'


def _any_runner(action: Action) -> str:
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
        f"{key}: {value}" for key, value in {"test": one_line(action["test"]), **settings}.items()
    )
