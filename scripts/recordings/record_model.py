"""Record the small model's replies to the tasks in model_tasks.py, as the package's recordings.

    uv run --no-project --with torch --with transformers python scripts/recordings/record_model.py [TASK...]

The first run downloads the model (720 MB). Named tasks are recorded again and the others are kept.
`--pilot 10` prints ten replies to each prompt and saves nothing.

Sampling is seeded, but another processor or version of torch may give other replies. Afterwards, label any new replies
in src/flakebook/datasets/data/labels.json, since the properties notebook needs a label for each. Then run
record_judge.py and check_replies.py. record_probe.py records the determinism probe.
"""

import argparse
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from model_tasks import TASKS
from small_model import Reply, SmallModel, provenance

DATA = Path(__file__).parents[2] / "src" / "flakebook" / "datasets" / "data"
SEED, SAMPLES, TEMPERATURE = 1, 100, 0.7
# Batch size changes the order of floating-point sums, which is one way for temperature 0 to vary.
REPEAT_BATCHES = [1, 1, 3, 5]


def record(model: SmallModel, task: str, *, samples: int, batches: list[int]) -> Iterator[dict[str, Any]]:
    """Print what the model says to each of a task's prompts, and yield one row per reply."""
    limit = TASKS[task]["max_tokens"]
    for prompt, cases in TASKS[task]["prompts"].items():
        for case, messages in cases.items():
            # A seed for each prompt, so that recording one again leaves the others as they were.
            seed = zlib.crc32(f"{SEED} {task} {prompt} {case}".encode())
            drawn: dict[float, list[Reply]] = {
                TEMPERATURE: model.replies(
                    messages, samples, temperature=TEMPERATURE, max_tokens=limit, seed=seed
                )
            }
            if (prompt, case) == ("good", "original"):
                drawn[0.0] = [
                    reply
                    for size in batches
                    for reply in model.replies(messages, size, temperature=0, max_tokens=limit)
                ]
            for temperature, replies in drawn.items():
                key = {"task": task, "prompt": prompt, "case": case, "temperature": temperature}
                print(*key.values(), Counter(reply.text for reply in replies).most_common(12), flush=True)
                for sample, reply in enumerate(replies, 1):
                    yield key | {"sample": sample} | asdict(reply)


def save(task: str, rows: list[dict[str, Any]]) -> None:
    """Replace one task's replies and prompts together, so that the two files always agree."""
    replies, setup = DATA / "recordings.jsonl", DATA / "recordings.json"
    before = [json.loads(line) for line in replies.read_bytes().splitlines()] if replies.exists() else []
    rows = sorted([row for row in before if row["task"] != task] + rows, key=lambda row: row["task"])
    tasks = json.loads(setup.read_bytes())["tasks"] if setup.exists() else {}
    settings = {"temperature": TEMPERATURE, "top_p": 1, "samples": SAMPLES, "repeat_batches": REPEAT_BATCHES}
    described = provenance() | {"settings": settings, "seed": SEED, "tasks": tasks | {task: TASKS[task]}}
    replies.write_text("".join(json.dumps(row) + "\n" for row in rows))
    setup.write_text(json.dumps(described, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--pilot", type=int, metavar="SAMPLES")
    options = parser.parse_args()
    if unknown := set(options.tasks) - set(TASKS):
        parser.error(f"no such task: {', '.join(sorted(unknown))}")
    model = SmallModel()
    for task in options.tasks or TASKS:
        if options.pilot:
            list(record(model, task, samples=options.pilot, batches=[]))
        else:
            save(task, list(record(model, task, samples=SAMPLES, batches=REPEAT_BATCHES)))


if __name__ == "__main__":
    main()
