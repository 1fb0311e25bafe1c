import os

from openai import OpenAI

from known_bad import assert_can_fail

MODEL = os.environ["MODEL"]  # export your model's name
RULE = "Does this reply apologise for a double charge? Answer yes or no."
client = OpenAI(max_retries=0, timeout=30)


def ask(text):
    return client.responses.create(model=MODEL, input=text).output_text


def apologises(answer):
    said = ask(f"{RULE}\n\n{answer}").strip(" .\n").lower()
    return {"yes": True, "no": False}.get(said)  # anything else is no verdict


def test_reply_apologises(judge):
    answer = ask("Reply to this ticket: I was charged twice")
    judge(lambda: apologises(answer), times=3)


def test_the_judge_can_say_no():
    good, other = "Sorry that we charged you twice.", "Parcels ship within 2 days."
    assert_can_fail(apologises, good=good, other=other, times=3)
