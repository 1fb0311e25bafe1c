import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"
client = OpenAI(max_retries=0, timeout=30)


def test_refund_is_billing(gate):
    def draw():
        label = client.responses.create(model=MODEL, input=PROMPT).output_text
        assert label.strip().lower() == "billing"

    gate(draw)
