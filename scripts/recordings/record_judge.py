"""Record the small model as a judge of its own recorded answers to the `cite` task.

    uv run --no-project --with torch --with transformers python scripts/recordings/record_judge.py

Every recorded answer gets its own ten replies, and the commonest answer 200 more. Then run check_replies.py.
"""

import json
import zlib
from collections import defaultdict
from copy import deepcopy

import torch
from model_tasks import TASKS, chat
from record_model import DATA, TEMPERATURE
from small_model import Messages, SmallModel, provenance

TIMES, FIXED_TIMES = 10, 200


def prompt(answer: str) -> Messages:
    """Two graded examples get a bare digit out of so small a model."""
    inputs = TASKS["cite"]["inputs"]
    sources = "\n".join(f"[{name}] {text}" for name, text in inputs["sources"].items())
    system = (
        "Grade the answer from 1 (wrong, or no citation) to 5 (agrees with the sources and cites the right one). "
        f"Reply with one digit.\n{sources}"
    )
    case = "Question: {}\nAnswer: {}\nGrade?".format
    good = case("When does support open?", "At 9 am [S3].")
    bad = case("When do parcels ship?", "In a month.")
    return chat(system, good, "5", bad, "1", case(inputs["question"], answer))


class Judge:
    """Replies of one token. Every prompt starts with the same rubric, so the model reads that part once."""

    def __init__(self) -> None:
        self.model = SmallModel()
        one, other = self.tokens("A"), self.tokens("B")
        self.shared = one[: next(n for n, token in enumerate(one) if token != other[n]) - 1]
        self.cache = self.model.network(torch.tensor([self.shared]), logits_to_keep=1).past_key_values

    def tokens(self, answer: str) -> list[int]:
        encode = self.model.tokenizer.apply_chat_template
        return encode(prompt(answer), add_generation_prompt=True, return_dict=True)["input_ids"]

    def replies(self, answer: str, count: int) -> list[str]:
        tokens = self.tokens(answer)
        assert tokens[: len(self.shared)] == self.shared
        rest = torch.tensor([tokens[len(self.shared) :]])
        logits = self.model.network(rest, past_key_values=deepcopy(self.cache), logits_to_keep=1).logits[
            0, -1
        ]
        generator = torch.Generator().manual_seed(zlib.crc32(answer.encode()))
        drawn = torch.multinomial((logits / TEMPERATURE).softmax(-1), count, True, generator=generator)
        return [self.model.tokenizer.decode([token]) for token in drawn.tolist()]


@torch.no_grad()
def main() -> None:
    samples = defaultdict(list)  # equal answers make equal prompts, so they share one pass over it
    for row in map(json.loads, (DATA / "recordings.jsonl").read_bytes().splitlines()):
        if row["task"] == "cite" and row["temperature"]:
            samples[row["text"]].append({"prompt": row["prompt"], "sample": row["sample"]})
    fixed = max(samples, key=lambda text: len(samples[text]))
    judge, judged, again = Judge(), [], []
    for text, keys in samples.items():
        said = judge.replies(text, TIMES * len(keys) + FIXED_TIMES * (text == fixed))
        judged += [key | {"text": text, "replies": said[n * TIMES :][:TIMES]} for n, key in enumerate(keys)]
        again += said[TIMES * len(keys) :]
        print(said[:TIMES], repr(text), flush=True)
    recorded = provenance() | {
        "settings": {"temperature": TEMPERATURE, "max_tokens": 1},
        "messages": prompt("ANSWER"),
        "fixed": {"text": fixed, "replies": again},
        "answers": judged,
    }
    (DATA / "judge.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
