"""Make one model call before the tests marked `live`, and fail once if none can work.

Paste this file as conftest.py, or save it as preflight.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later, filelock and your SDK. Edit KEY, MODEL and
`ask`. It adds a test, `test_preflight`, whenever a live test is selected.

A permanent error fails that test and skips the live ones. A transient error lets them
run. A missing key is permanent, unless MODEL_KEY_OPTIONAL=true, as on a fork.
"""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

KEY = "OPENAI_API_KEY"
MODEL = "gpt-4.1-mini"


def ask() -> None:
    """A real call: listing the models would not spend, so cannot check, your credit."""
    from openai import OpenAI

    with OpenAI(max_retries=0, timeout=30) as client:
        client.chat.completions.create(
            model=MODEL, messages=[{"role": "user", "content": "Reply with OK."}]
        )


PERMANENT = {401: "bad key", 402: "no credit", 403: "no access", 404: "unknown model"}
NO_CREDIT = ("insufficient_quota", "credit_balance", "spend_limit", "usage_limit")
NO_CREDIT += ("credit balance is too low",)
FOLDER = pytest.StashKey[str]()


def permanent_cause(error: Exception) -> str | None:
    """The name of an error that waiting cannot cure."""
    status = getattr(error, "status_code", 0)
    text = f"{error} {getattr(error, 'body', '')}"
    if any(words in text for words in NO_CREDIT):
        return "no credit"  # it may come as a 429, like a rate limit
    lost = any(cls.__name__ == "APIConnectionError" for cls in type(error).__mro__)
    if lost or status in (408, 409, 429) or status >= 500:
        return None
    return PERMANENT.get(status, "bad request")


def check() -> tuple[str, str]:
    """One of "ready", "transient", "no key" and "permanent", and the reason."""
    key = os.environ.get(KEY, "").strip()  # a withheld secret arrives empty
    if not key:
        optional = os.environ.get("MODEL_KEY_OPTIONAL") == "true"
        return "no key" if optional else "permanent", f"missing key: {KEY} is not set"
    try:
        ask()
    except Exception as error:
        cause = permanent_cause(error)
        text = " ".join(f"{type(error).__name__}: {error}".replace(key, "***").split())
        state = "permanent" if cause else "transient"
        return state, f"{cause or 'transient error'}: {text[:500]}"
    return "ready", ""


def result(config: pytest.Config) -> list[str]:
    """The first process to ask makes the call, and the others read its answer."""
    path = Path(config.stash[FOLDER], "result.json")
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.write_text(json.dumps(check()))
        return json.loads(path.read_text())


class Preflight(pytest.Item):
    """A test of its own, so that no xfail swallows the failure and no test is blamed."""

    def runtest(self) -> None:
        state, reason = result(self.config)
        if state == "permanent":
            pytest.fail(reason, pytrace=False)
        if state != "ready":
            pytest.skip(reason)

    def reportinfo(self) -> tuple[str, int, str]:
        return __file__, 0, self.name


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "live: calls a real model")
    folder = getattr(config, "workerinput", {}).get("preflight")
    if folder is None:
        scratch = tempfile.TemporaryDirectory(prefix="preflight-")
        config.add_cleanup(scratch.cleanup)
        folder = scratch.name
    config.stash[FOLDER] = folder


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["preflight"] = node.config.stash[FOLDER]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Any:
    yield  # after -k, -m and --last-failed have chosen, so that none of them drops it
    if any(item.get_closest_marker("live") for item in items):
        name = "test_preflight"
        test = Preflight.from_parent(session, name=name, nodeid=f"preflight::{name}")
        items.insert(0, test)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("live"):
        state, reason = result(item.config)
        if state in ("permanent", "no key"):
            pytest.skip(f"preflight: {reason.partition(':')[0]}")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    path = Path(config.stash[FOLDER], "result.json")
    state, reason = json.loads(path.read_text()) if path.exists() else ("ready", "")
    if state != "ready":
        effect = "ran anyway" if state == "transient" else "DID NOT RUN"
        # GitHub shows such a line on the run's summary page, even when it is green.
        prefix = "::warning::" if os.environ.get("GITHUB_ACTIONS") else ""
        terminalreporter.write_line(f"{prefix}Live tests {effect}: {reason}", bold=True)
