import os

import pytest
from openai import OpenAI

from reply_checks import logged, paired

MODEL = os.environ["MODEL"]  # export your model's name
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOL = {"type": "function", "name": "look_up", "parameters": SCHEMA, "strict": False}
REQUEST = {
    "model": MODEL,
    "input": "Where is order A-1042?",
    "tools": [TOOL],
}


@pytest.fixture
def client():
    with OpenAI(max_retries=0, timeout=30) as client:
        yield client


def tool_calls(response):
    return [item for item in response.output if item.type == "function_call"]


def test_tool_call_has_an_id(client, until):
    response = until(
        lambda: logged(client.responses.create(**REQUEST)),
        tool_calls,
        wanted="a tool call",
    )
    assert tool_calls(response)[0].call_id


def test_streamed_arguments_add_up(client, until):
    events = until(
        # Inside the call, so a malformed stream fails at once.
        lambda: paired(logged(client.responses.create(**REQUEST, stream=True))),
        lambda events: tool_calls(events[-1].response),
        wanted="a tool call",
    )
    pieces = [e.delta for e in events if e.type.endswith("call_arguments.delta")]
    calls = tool_calls(events[-1].response)
    assert "".join(pieces) == "".join(call.arguments for call in calls)
