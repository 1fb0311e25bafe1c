"""A step of the plan as code to paste, in the recipes' syntax."""

import json
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from flakebook import words
from flakebook.report.blocks import Code

_QUARANTINE = timedelta(weeks=3)


def snippet(action: Mapping[str, Any]) -> Code:
    """For a row of `plan.actions`."""
    place, name = words.split_id(" ".join(words.printable(action["test"]).splitlines()))
    vitest = bool(re.search(r"\.[cm]?[jt]sx?$", place))
    name = name.rpartition(" > ")[2] if vitest else name.partition("[")[0]
    if action["step"] == "fix":
        return Code(_commands(action, name, vitest=vitest), "sh")
    entry = {
        "reason": f"fails {words.percent(action['fail_rate'])} of first attempts",
        "owner": "your-team",
        "until": f"{datetime.now(UTC) + _QUARANTINE:%Y-%m-%d}",
    }
    return (
        Code(_vitest(action, name, entry), "ts") if vitest else Code(_pytest(action, name, entry), "python")
    )


def _commands(action: Mapping[str, Any], name: str, *, vitest: bool) -> str:
    """Run the test alone, and list the suspect commits if the history names them."""
    pattern = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name)
    run = (
        f"npx vitest run {shlex.quote(f'--testNamePattern={pattern}')}"
        if vitest
        else f"pytest -k {shlex.quote(name)}"
    )
    good, bad = str(action["good_commit"]), str(action["bad_commit"])
    if all(re.fullmatch(r"[0-9a-f]{7,64}", commit) for commit in (good, bad)):
        return f"git log --stat {good[:12]}..{bad[:12]}\n{run}"
    return run


def _pytest(action: Mapping[str, Any], name: str, entry: dict[str, str]) -> str:
    fields = "".join(f'    {key}="{value}",\n' for key, value in entry.items())
    above = {
        "retry": f"# Needs pytest-rerunfailures.\n@pytest.mark.flaky(reruns={action['n'] - 1:.0f})",
        "vote": f"# Needs the k_of_n.py recipe.\n@pytest.mark.k_of_n(k={action['k']:.0f}, n={action['n']:.0f})",
        "quarantine": f"# Needs the quarantine.py recipe.\n@pytest.mark.quarantine(\n{fields})",
        "release": "# Delete @pytest.mark.quarantine(...) from:",
    }
    return f"{above[action['step']]}\ndef {name if name.isidentifier() else 'test_yours'}(): ..."


def _vitest(action: Mapping[str, Any], name: str, entry: dict[str, str]) -> str:
    start = f"test({json.dumps(name, ensure_ascii=False)}, "
    body = "async () => { /* as now */ }"
    fields = "".join(f'    {key}: "{value}",\n' for key, value in entry.items())
    return {
        "retry": f"{start}{{ retry: {action['n'] - 1:.0f} }}, {body});",
        "vote": 'import { kOfN } from "./k-of-n.js";\n\n'
        f"{start}kOfN({{ k: {action['k']:.0f}, n: {action['n']:.0f} }}), {body});",
        "quarantine": 'import { quarantine } from "./quarantine.js";\n\n'
        f"{start}({{ task }}) =>\n  quarantine(task, {{\n{fields}  }}, {body}));",
        "release": f"// Take the body out of quarantine(...):\n{start}{body});",
    }[action["step"]]
