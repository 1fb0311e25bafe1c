import os

import pytest
from openai import DefaultHttpxClient, OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Label this ticket as billing, shipping or account. Reply with the label only."
TICKET = "I was charged twice, please refund one"


@pytest.fixture
def client(limiter):
    paced = DefaultHttpxClient(event_hooks={"request": [limiter.wait]})
    with OpenAI(http_client=paced, max_retries=0) as client:
        yield client


def label(client, ticket):
    messages = [{"role": "user", "content": f"{PROMPT}\n\n{ticket}"}]
    with client.chat.completions.create(
        model=MODEL, messages=messages, stream=True
    ) as stream:
        return "".join(c.choices[0].delta.content or "" for c in stream if c.choices)


@pytest.mark.live
def test_refund_is_billing(client, deadline):
    reply = deadline(lambda: label(client, TICKET), seconds=30)
    assert reply.strip().lower() == "billing"
