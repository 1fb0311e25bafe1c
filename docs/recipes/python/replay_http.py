"""Record and replay a model's HTTP traffic. Needs pytest-recording and vcrpy 9.4+.

Paste this file as conftest.py, or name it in `pytest_plugins`.
"""

import json
import os
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest
from vcr.cassette import Cassette
from vcr.errors import CannotOverwriteExistingCassetteException
from vcr.request import Request

SECRETS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]  # environment variables
VOLATILE = {"fetched_at", "request_id"}  # fields of a tool's JSON result
# Its role or type in Chat Completions, the Responses API and Anthropic's Messages.
TOOL_RESULTS = ("tool", "function_call_output", "tool_result")
# Keeping a known few is safer than listing every header that can hold a credential.
HEADERS = {"content-type", "content-encoding"}
REFRESH = "Run this test with --record-mode=rewrite, then review its cassette."


def redact(data: bytes) -> bytes:
    for name in SECRETS:
        secret = os.environ.get(name, "")
        if len(secret) >= 8:  # a local server's key, such as "none", is also a word
            data = data.replace(secret.encode(), b"REDACTED")
    return data


def blank(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | dict.fromkeys(VOLATILE & fields.keys(), "VOLATILE")


def steady(item: dict[str, Any]) -> dict[str, Any]:
    """Blank VOLATILE in a tool's result. The rest of a request must match exactly."""
    if item.get("role", item.get("type")) in TOOL_RESULTS:
        name = "output" if "output" in item else "content"
        with suppress(KeyError, TypeError, ValueError):  # not JSON: left as it is
            item[name] = json.dumps(json.loads(item[name], object_hook=blank))
    return item


def clean_request(request: Request) -> Request:
    request.headers = {k: v for k, v in request.headers.items() if k.lower() in HEADERS}
    request.uri = redact(request.uri.encode()).decode()
    if isinstance(request.body, bytes):
        request.body = redact(request.body)
        with suppress(ValueError):
            request.body = json.dumps(json.loads(request.body, object_hook=steady))
    return request


def clean_response(response: dict[str, Any]) -> dict[str, Any] | None:
    status = response["status"]["code"]
    if status in (401, 403, 408, 429) or status >= 500:
        return None  # a bad key or an outage is not worth keeping
    headers = response["headers"].items()
    response["headers"] = {k: v for k, v in headers if k.lower() in HEADERS}
    response["body"]["string"] = redact(response["body"]["string"])
    return response


@pytest.fixture
def vcr_config() -> dict[str, Any]:
    return {
        # The default ignores the body, so a new prompt would get the old answer.
        "match_on": ["method", "uri", "body"],
        "decode_compressed_response": True,
        "before_record_request": clean_request,
        "before_record_response": clean_response,
    }


@pytest.fixture(autouse=True)
def no_key_needed(vcr: Cassette | None, monkeypatch: pytest.MonkeyPatch) -> None:
    """An SDK will not start without a key, though a replay never sends it."""
    if vcr is not None and vcr.write_protected:
        for name in SECRETS:
            monkeypatch.setenv(name, "REDACTED")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        yield
    except CannotOverwriteExistingCassetteException as error:
        error.add_note(REFRESH)
        raise
    # Code with a fallback swallows that error, and would pass without its answer.
    cassette = getattr(item, "funcargs", {}).get("vcr")
    if cassette is not None and cassette.write_protected and not cassette.all_played:
        pytest.fail(f"A recorded request was not made. {REFRESH}", pytrace=False)
