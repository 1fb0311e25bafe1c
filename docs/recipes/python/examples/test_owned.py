import os
from pathlib import Path

import pytest
from openai import OpenAI

from owned_answers import Question, check, read

MODEL = os.environ["MODEL"]  # export your model's name
QUEUES = {"billing": "payments", "shipping": "warehouse", "account": "identity"}
REFUND = Question(
    Path(__file__).parent / "answers" / "refund.json",
    model=MODEL,
    prompt="Label this ticket as billing, shipping or account. Reply with the label "
    "only.\n\nI was charged twice, please refund one",
)


def ask(question):
    with OpenAI(max_retries=0) as client:
        reply = client.chat.completions.create(
            model=question.model,
            messages=[{"role": "user", "content": question.prompt}],
            **question.settings,
        )
    return reply.choices[0].message.content


def is_billing(answer):
    assert [label for label in QUEUES if label in answer.lower()] == ["billing"]


def route(answer):  # stands for your own code
    return next(queue for label, queue in QUEUES.items() if label in answer.lower())


def test_refund_contract():
    check(REFUND, ask=ask, contract=is_billing)


def test_refund_goes_to_payments():
    assert route(read(REFUND)) == "payments"


@pytest.mark.live
@pytest.mark.k_of_n(k=13, n=18)
@pytest.mark.usefixtures("flakebook_k_of_n")  # an error if the plugin is missing
def test_refund_is_billing():
    is_billing(ask(REFUND))
