import os

import pytest
from openai import APIStatusError, OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"


@pytest.fixture(scope="session")
def client():
    with OpenAI(max_retries=0, timeout=30) as client:
        try:
            client.responses.create(model=MODEL, input="Reply with OK.")
        except APIStatusError as error:
            if error.status_code in (401, 403, 404):  # no retry can cure these
                pytest.exit(f"no model test can work: {error}", returncode=1)
        yield client


def test_refund_is_billing(client):
    label = client.responses.create(model=MODEL, input=PROMPT).output_text
    assert label.strip().lower() == "billing"
