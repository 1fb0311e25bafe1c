import os

from openai import OpenAI

from properties import grounded

MODEL = os.environ["MODEL"]  # export your model's name
PASSAGES = {"S1": "Parcels ship within 2 days.", "S2": "Refunds take 5 days."}
QUESTION = "How long do refunds take?"


def retrieve(question):  # stands for your own search
    words = set(question.lower().split())
    return {k: text for k, text in PASSAGES.items() if words & set(text.lower().split())}


def answer(question, passages):
    prompt = f"Answer from these passages, citing them as [S1].\n{passages}\n{question}"
    with OpenAI(max_retries=0, timeout=30) as client:
        return client.responses.create(model=MODEL, input=prompt).output_text


def test_search_finds_the_passage():  # no model
    assert "S2" in retrieve(QUESTION)


def test_answer_keeps_to_the_passages():  # no search
    reply = answer(QUESTION, PASSAGES)
    assert grounded(reply, PASSAGES) == {"S2"}
    assert "5 days" in reply  # the one fact that you know
