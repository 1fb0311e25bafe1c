import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOL = {"type": "function", "name": "look_up", "parameters": SCHEMA, "strict": False}
client = OpenAI(max_retries=0, timeout=30)


def tool_call(question, attempts=3):
    for _ in range(attempts):
        reply = client.responses.create(model=MODEL, input=question, tools=[TOOL])
        for item in reply.output:
            if item.type == "function_call":
                return item
    raise AssertionError(f"no tool call in {attempts} replies: {reply.output_text}")


def test_tool_call_has_an_id():
    assert tool_call("Where is order A-1042?").call_id
