import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"
# There is a pair for each number of failures so far. With fewer passes than its
# first number the test fails, and on reaching its second the test passes.
RULE = [(0, 5), (0, 8), (0, 11), (2, 13), (4, 16), (7, 19), (10, 21), (13, 24),
        (16, 26), (19, 27)]  # fmt: skip
client = OpenAI(max_retries=0, timeout=30)


def test_refund_is_billing():
    passes = failures = 0
    while passes < RULE[failures][1]:
        label = client.responses.create(model=MODEL, input=PROMPT).output_text
        right = label.strip().lower() == "billing"
        passes, failures = passes + right, failures + (not right)
        lost = failures == len(RULE) or passes < RULE[failures][0]
        assert not lost, f"{passes} passed, {failures} failed"
