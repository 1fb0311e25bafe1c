import json
import os
import time

import pytest
from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name


@pytest.mark.vcr
def test_reply_gives_the_order_status():
    order = {"status": "shipped", "fetched_at": time.time()}
    function = {"name": "look_up_order", "arguments": '{"id": 1042}'}
    call = {"id": "call_1", "type": "function", "function": function}
    messages = [
        {"role": "user", "content": "Where is order 1042?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(order)},
    ]
    with OpenAI() as client:
        stream = client.chat.completions.create(
            model=MODEL, messages=messages, stream=True
        )
        reply = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    assert "shipped" in reply
