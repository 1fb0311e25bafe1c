"""A small real model on the CPU, for the scripts that record it. Needs torch and transformers."""

from dataclasses import dataclass
from importlib.metadata import version

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"

Messages = list[dict[str, str]]


@dataclass
class Reply:
    text: str
    finish_reason: str  # as OpenAI's API has it: "stop", or "length" if the reply was cut short


def provenance() -> dict[str, object]:
    """What to store beside anything that the model wrote."""
    libraries = {name: version(name) for name in ("torch", "transformers")}
    return {"model": MODEL, "revision": REVISION, "libraries": libraries, "device": "cpu", "dtype": "float32"}


class SmallModel:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
        self.network = AutoModelForCausalLM.from_pretrained(MODEL, revision=REVISION, dtype=torch.float32)

    @torch.inference_mode()
    def replies(
        self, messages: Messages, count: int, *, temperature: float, max_tokens: int, seed: int = 0
    ) -> list[Reply]:
        """`count` independent replies, from the whole vocabulary: no top-k and no top-p.

        Samples that agree so far have the same next-token distribution, so they share one row of the batch
        until they part. At temperature 0 they never share: the point of a repeat is to compute it again.
        """
        generator = torch.Generator().manual_seed(seed)
        prompt = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        output = self.network(prompt["input_ids"], use_cache=True, logits_to_keep=1)
        tokens: list[list[int]] = [[] for _ in range(count)]
        row_of = dict.fromkeys(range(count), 0)  # each unfinished sample's row in the batch

        for step in range(max_tokens):
            logits = output.logits[list(row_of.values()), -1]
            if temperature:
                chosen = torch.multinomial((logits / temperature).softmax(-1), 1, generator=generator)[:, 0]
            else:
                chosen = logits.argmax(-1)
            rows: dict[tuple[int, int, int], int] = {}
            for sample, token in zip(list(row_of), chosen.tolist(), strict=True):
                if token == self.tokenizer.eos_token_id:
                    del row_of[sample]
                    continue
                tokens[sample].append(token)
                branch = (row_of[sample], token, 0 if temperature else sample)
                row_of[sample] = rows.setdefault(branch, len(rows))
            if not row_of or step == max_tokens - 1:
                break
            parents, latest, _ = torch.tensor(list(rows)).T
            if parents.tolist() != list(range(len(output.logits))):
                output.cache.batch_select_indices(parents)
            output = self.network(latest[:, None], cache=output.cache)

        return [
            Reply(self.tokenizer.decode(written), "length" if sample in row_of else "stop")
            for sample, written in enumerate(tokens)
        ]
