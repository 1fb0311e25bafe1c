import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Label this ticket as billing, shipping or account. Reply with the label only."
TICKET = "I was charged twice, please refund one"


def test_refund_is_billing(retry):
    # The SDK's own retries would multiply ours, and leave no trace in the report.
    with OpenAI(max_retries=0, timeout=30) as client:
        reply = retry(
            lambda: client.chat.completions.create(
                model=MODEL,
                messages=[{"role": "user", "content": f"{PROMPT}\n\n{TICKET}"}],
            )
        )
    # Outside the retry: a wrong label is a failure.
    assert reply.choices[0].message.content.strip().lower() == "billing"
