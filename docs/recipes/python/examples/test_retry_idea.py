import os
import time

from openai import APIConnectionError, InternalServerError, OpenAI, RateLimitError

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"
client = OpenAI(max_retries=0, timeout=30)


def retry(call):
    for seconds in (1, 2, 4):
        try:
            return call()
        except (APIConnectionError, InternalServerError, RateLimitError):
            time.sleep(seconds)
    return call()


def test_refund_is_billing():
    reply = retry(lambda: client.responses.create(model=MODEL, input=PROMPT))
    assert reply.output_text.strip().lower() == "billing"  # outside the retry
