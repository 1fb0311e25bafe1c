import pytest
from openai import OpenAI

PROMPT = "Label this ticket as billing, shipping or account. Reply with the label only."
TICKET = "I was charged twice, please refund one"


@pytest.mark.quarantine(
    reason="sometimes labelled shipping",
    owner="triage-team",
    until="2027-03-31",  # choose a day a few weeks ahead
    ticket="DESK-412",
)
def test_refund_is_billing():
    with OpenAI(max_retries=0, timeout=30) as client:
        reply = client.chat.completions.create(
            model="gpt-4.1-mini",
            messages=[{"role": "user", "content": f"{PROMPT}\n\n{TICKET}"}],
        )
    assert reply.choices[0].message.content.strip().lower() == "billing"
