import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # your shell and CI may disagree
LABELS = {"billing", "shipping", "account"}  # a set has no fixed order


def test_refund_is_billing():
    with OpenAI(max_retries=0, timeout=30) as client:
        reply = client.responses.create(
            model=MODEL,
            instructions=f"Reply with one label only: {', '.join(LABELS)}.",
            input="I was charged twice, please refund one",
        )
    assert reply.output_text.strip().lower() == "billing"
