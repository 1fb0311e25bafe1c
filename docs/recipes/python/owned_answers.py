"""A model's answer as reviewed, committed data. Needs only the standard library.

Call `check` from a contract test, and `read` from everything else.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CAPTURE = "Run `ANSWERS=capture pytest -k contract`, then review the file."
CERTIFY = "Review it, then run `ANSWERS=certify pytest -k contract`."


class Unusable(Exception):
    """The file is missing, edited, out of date or not yet certified."""


@dataclass(frozen=True)
class Question:
    """Where an answer is kept, and everything that shaped it."""

    path: Path
    model: str
    prompt: str
    settings: dict[str, Any] = field(default_factory=dict)


def read(question: Question) -> str:
    """The certified answer. Never calls the model, and never writes."""
    record = _load(question)
    if record["status"] != "certified":
        raise Unusable(f"{question.path} is provisional. {CERTIFY}")
    return record["answer"]


def check(
    question: Question,
    *,
    ask: Callable[[Question], str],
    contract: Callable[[str], None],
) -> None:
    """Hold the answer to `contract`, which asserts. ANSWERS can add one step."""
    step = os.environ.get("ANSWERS", "")
    if step not in ("", "capture", "certify"):
        raise ValueError(f"ANSWERS must be capture or certify, not {step!r}")
    if step == "capture":
        try:
            contract(_load(question)["answer"])  # a good answer is never redrawn
        except Exception:
            _save(question, ask(question), "provisional")
    answer = _load(question)["answer"]
    contract(answer)
    if step == "certify":
        _save(question, answer, "certified")
    if step != "capture":
        read(question)


def _origin(question: Question) -> dict[str, Any]:
    origin = {key: getattr(question, key) for key in ("model", "prompt", "settings")}
    return json.loads(json.dumps(origin))  # as it will read back: tuples become lists


def _checksum(record: dict[str, Any]) -> str:
    # Of the values, not the bytes, so a formatter or CRLF checkout changes nothing.
    values = {key: value for key, value in record.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _save(question: Question, answer: str, status: str) -> None:
    record = _origin(question) | {"answer": answer, "status": status}
    record["sha256"] = _checksum(record)
    question.path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(record, indent=2, ensure_ascii=False)
    question.path.write_text(text + "\n", encoding="utf-8")


def _load(question: Question) -> dict[str, Any]:
    path = question.path
    try:
        record = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise Unusable(f"{path} is missing. {CAPTURE}") from None
    except ValueError:
        record = None
    if not isinstance(record, dict) or record.get("sha256") != _checksum(record):
        raise Unusable(f"{path} was edited. Restore it, or start again. {CAPTURE}")
    changed = [key for key, now in _origin(question).items() if record[key] != now]
    if changed:
        raise Unusable(f"{path}: the {' and '.join(changed)} changed. {CAPTURE}")
    return record
