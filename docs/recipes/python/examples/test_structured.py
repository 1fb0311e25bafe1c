import os

from openai import OpenAI
from pydantic import BaseModel

MODEL = os.environ["MODEL"]  # export your model's name


class Ticket(BaseModel):
    order: int | None  # without None, the model must invent a number


def extract(text):
    messages = [{"role": "user", "content": f"Give the order number, or null: {text}"}]
    with OpenAI(max_retries=0, timeout=30) as client:
        # parse() raises an error if the reply was cut off, or does not fit Ticket.
        reply = client.chat.completions.parse(
            model=MODEL, messages=messages, response_format=Ticket
        )
    message = reply.choices[0].message
    if message.parsed is None:
        raise ValueError(f"the model gave no ticket: {message.refusal}")
    return message.parsed


def test_order_is_extracted():
    assert extract("I paid 35 dollars for order 4417.").order == 4417


def test_no_order_is_invented():
    assert extract("When do you open?").order is None
