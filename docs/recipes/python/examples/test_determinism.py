import json
import os
from pathlib import Path

import pytest
from openai import OpenAI

from determinism_probe import probe

MODEL = os.environ["MODEL"]  # export your model's name
SETTINGS = {"model": MODEL}  # add any sampling settings that your tests send


def ask(prompt):
    # OPENAI_BASE_URL points this at any OpenAI-compatible server.
    with OpenAI(max_retries=0, timeout=30) as client:
        messages = [{"role": "user", "content": prompt}]
        reply = client.chat.completions.create(messages=messages, **SETTINGS)
    return reply.choices[0].message.content


@pytest.fixture(scope="session")
def endpoint(record_testsuite_property):
    found = probe(ask) | {"settings": SETTINGS}
    record_testsuite_property("determinism", json.dumps(found))
    # pytest-xdist drops suite properties, so keep a file as well.
    Path("reports").mkdir(exist_ok=True)
    Path("reports/determinism.json").write_text(json.dumps(found))
    return f"deterministic: {found['deterministic']} ({found['reason']})"


def test_refund_is_billing(endpoint):
    label = ask(
        "Is this ticket billing, shipping or account? Reply with one word.\n"
        "I was charged twice, please refund one"
    )
    assert "billing" in label.lower(), endpoint
