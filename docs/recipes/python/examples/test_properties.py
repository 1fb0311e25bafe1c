import os
import re

import pytest
from openai import OpenAI

from properties import cites, free_of, judge, one_of

MODEL = os.environ["MODEL"]  # export your model's name
LABELS = ["billing", "shipping", "account"]
SOURCES = "[S1] Parcels ship within 2 days.\n[S2] Refunds reach your card in 5 days."
RUBRIC = "Grade the answer against the sources, from 1 to 5. Reply with one digit."


def ask(system, user):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    with OpenAI(max_retries=0, timeout=30) as client:
        reply = client.chat.completions.create(model=MODEL, messages=messages)
    return reply.choices[0].message.content or ""


@pytest.fixture
def answer():
    return ask(f"Answer from these, citing ids.\n{SOURCES}", "How long is a refund?")


def test_refund_is_billing():
    reply = ask(f"Label the ticket: {LABELS}", "I was charged twice, please refund one")
    assert one_of(reply, LABELS) == "billing"


def test_answer_is_grounded(answer):
    assert cites(answer, ["S1", "S2"]) == {"S2"}
    free_of(answer, r"guarantee", r"voucher")
    assert re.search(r"\b5 days", answer)  # the one fact that you know, and not 15 days


def test_is_helpful(answer, reaches):
    score = judge(lambda: ask(RUBRIC, f"{SOURCES}\n\n{answer}"), times=3)
    reaches(score, at_least=3)  # the score goes into the JUnit report
