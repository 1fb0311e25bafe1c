import model_tasks
from openai import OpenAI
from support import recorded
from support.provider import Provider

from flakebook.datasets import recordings


def test_the_recordings_answer_the_prompts_that_the_script_now_holds():
    assert recordings.setup()["tasks"] == model_tasks.TASKS, (
        "record again with scripts/recordings/record_model.py"
    )


def test_every_prompt_has_all_its_samples():
    setup, expected = recordings.setup(), {}
    settings = setup["settings"]
    for task, described in setup["tasks"].items():
        for prompt, cases in described["prompts"].items():
            expected |= {(task, prompt, case, settings["temperature"]): settings["samples"] for case in cases}
        if "good" in described["prompts"]:
            expected[task, "good", "original", 0] = sum(settings["repeat_batches"])
    samples = recordings.replies().groupby(["task", "prompt", "case", "temperature"])["sample"].agg(list)
    assert samples.to_dict() == {key: list(range(1, count + 1)) for key, count in expected.items()}


def test_the_sdk_gets_recorded_replies_in_order():
    texts = recorded.texts("classify", "regressed", case="paraphrase")[:5]
    with Provider(texts) as provider, OpenAI(base_url=provider.url, api_key="test-key") as client:
        messages = recorded.messages("classify", "regressed", case="paraphrase")
        got = [client.chat.completions.create(model="small", messages=messages) for _ in texts]
    assert [reply.choices[0].message.content for reply in got] == texts
    assert len(set(texts)) > 1
