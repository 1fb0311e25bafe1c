import asyncio
import os

from openai import AsyncOpenAI

MODEL = os.environ["MODEL"]  # export your model's name
PROMPT = "Say only billing, shipping or account: I was charged twice, please refund one"
SECONDS = 30


async def label():
    messages = [{"role": "user", "content": PROMPT}]
    async with AsyncOpenAI(max_retries=0) as client, asyncio.timeout(SECONDS):
        create = client.chat.completions.create
        stream = await create(model=MODEL, messages=messages, stream=True)
        parts = [c.choices[0].delta.content or "" async for c in stream if c.choices]
    return "".join(parts)


def test_refund_is_billing():
    assert asyncio.run(label()).strip().lower() == "billing"
