import os

import pytest
from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Label this ticket as billing, shipping or account. Reply with the label only."
TICKET = "I was charged twice, please refund one"


@pytest.mark.k_of_n(k=3, n=5)
@pytest.mark.usefixtures("flakebook_k_of_n")  # an error if the plugin is missing
def test_refund_is_billing():
    with OpenAI(max_retries=0, timeout=30) as client:
        reply = client.chat.completions.create(
            model=MODEL,
            messages=[{"role": "user", "content": f"{PROMPT}\n\n{TICKET}"}],
        )
    assert reply.choices[0].message.content.strip().lower() == "billing"
