"""Run the determinism probe against the small model's real server, and record what it finds.

    uv run --no-project --with torch --with "transformers[serving]" \\
        transformers serve HuggingFaceTB/SmolLM2-360M-Instruct --host 127.0.0.1 --port 8000 --dtype float32
    uv run python scripts/recordings/record_probe.py http://127.0.0.1:8000/v1 --server "transformers serve 5.27.1"
"""

import argparse
import json
import runpy
from pathlib import Path
from typing import Any

from openai import OpenAI

from flakebook.datasets import recordings

ROOT = Path(__file__).parents[2]
MAX_TOKENS = 16
SETTINGS: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0},
    "warm": {"temperature": 0.7},
    "sampling": {"temperature": 0.7, "extra_body": {"generation_config": json.dumps({"do_sample": True})}},
}


def record(client: OpenAI, model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The probe's result, with every exchange, so that a test can replay them."""
    exchanges = []

    def ask(prompt: str) -> str | None:
        reply = client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": prompt}], max_tokens=MAX_TOKENS, **settings
        )
        exchanges.append({"prompt": prompt, "reply": reply.choices[0].message.content})
        return reply.choices[0].message.content

    probe = runpy.run_path(str(ROOT / "docs" / "recipes" / "python" / "determinism_probe.py"))["probe"]
    found = probe(ask)
    print(settings, found["deterministic"], found["reason"], flush=True)
    return {"settings": settings, "result": found, "exchanges": exchanges}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--server", required=True, help="its name and version, for the record")
    options = parser.parse_args()
    model = recordings.setup()["model"]
    with OpenAI(base_url=options.url, api_key="unused", max_retries=0, timeout=300) as client:
        runs = {name: record(client, model, settings) for name, settings in SETTINGS.items()}
    if any(run["result"]["deterministic"] == "unknown" for run in runs.values()):
        raise SystemExit("A probe gave no verdict, so the recording was left as it was.")
    found = {"server": options.server, "model": model, "max_tokens": MAX_TOKENS, "runs": runs}
    (ROOT / "src" / "flakebook" / "datasets" / "data" / "probes.json").write_text(
        json.dumps(found, indent=1) + "\n"
    )


if __name__ == "__main__":
    main()
