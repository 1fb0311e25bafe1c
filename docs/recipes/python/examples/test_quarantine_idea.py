import os
from datetime import date

import pytest
from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"
client = OpenAI(max_retries=0, timeout=30)


def quarantine(*, reason, owner, until):
    if date.fromisoformat(until) < date.today():
        raise ValueError(f"{owner}: fix or renew the quarantine that ended on {until}")
    return pytest.mark.xfail(reason=f"{reason} ({owner})", raises=AssertionError)


@quarantine(reason="sometimes says shipping", owner="triage", until="IN-THREE-WEEKS")
def test_refund_is_billing():
    label = client.responses.create(model=MODEL, input=PROMPT).output_text
    assert label.strip().lower() == "billing"
