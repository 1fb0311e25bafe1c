import json
import os
import subprocess
import sys

MODEL = os.environ["MODEL"]  # export your model's name
# A stand-in for your own program, which would call the model and print its usage.
SAYS = {"label": "billing", "model": MODEL, "input_tokens": 7, "output_tokens": 2}
COMMAND = [sys.executable, "-c", f"print({json.dumps(SAYS)!r})"]


def test_the_command_labels_a_refund(record_usage):
    said = json.loads(subprocess.check_output([*COMMAND, "I was charged twice"]))
    record_usage(
        model=said["model"],
        tokens_in=said["input_tokens"],
        tokens_out=said["output_tokens"],
    )
    assert said["label"] == "billing"
