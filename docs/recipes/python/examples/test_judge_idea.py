import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
RULE = "Does this reply apologise? Answer yes or no."
client = OpenAI(max_retries=0, timeout=30)


def ask(text):
    return client.responses.create(model=MODEL, input=text).output_text


def test_reply_apologises():
    answer = ask("Reply to this ticket: I was charged twice")  # once, and kept
    verdicts = [ask(f"{RULE}\n\n{answer}").strip(" .\n").lower() for _ in range(3)]
    if not set(verdicts) <= {"yes", "no"}:
        raise RuntimeError(f"the judge gave no verdict: {verdicts}")
    assert verdicts.count("yes") >= 2, f"{verdicts} on {answer!r}"
