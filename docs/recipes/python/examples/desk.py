import os
from datetime import date

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
LABELS = ("billing", "shipping", "account")


def system_prompt():
    # A real setting: support staff can use it to replay an old ticket.
    pinned = os.environ.get("DESK_TODAY")
    today = date.fromisoformat(pinned) if pinned else date.today()
    return f"Today is {today}. Reply with one label only: {', '.join(LABELS)}."


def ask(ticket):
    with OpenAI(max_retries=0, timeout=30) as client:
        return client.chat.completions.create(
            model=MODEL,
            messages=[
                {"role": "system", "content": system_prompt()},
                {"role": "user", "content": ticket},
            ],
        )


def queue_for(reply):
    text = (reply.choices[0].message.content or "").strip(" .\n").lower()
    return text if text in LABELS else "human"
