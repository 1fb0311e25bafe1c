import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"
K, N = 3, 5
client = OpenAI(max_retries=0, timeout=30)


def test_refund_is_billing():
    passes, wrong = 0, []
    while passes < K:
        label = client.responses.create(model=MODEL, input=PROMPT).output_text
        if label.strip().lower() == "billing":
            passes += 1
        else:
            wrong.append(label)
        assert len(wrong) <= N - K, f"{K} of {N} is out of reach: {wrong}"
