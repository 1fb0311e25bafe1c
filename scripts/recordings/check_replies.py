"""Run the properties recipe on every recorded reply, and store its verdicts for the notebook.

    uv run python scripts/recordings/check_replies.py

The package does not ship the recipes or pydantic, so it ships these results, and a test keeps them current.
"""

import runpy
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
import pydantic

from flakebook.datasets import labelled, recordings

ROOT = Path(__file__).parents[2]
TARGET = ROOT / "src" / "flakebook" / "datasets" / "data" / "checked.csv"
recipe = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "recipes" / "python" / "properties.py")))
TASKS = recordings.setup()["tasks"]
SIMILAR = 0.6  # the cut-off that difflib's own get_close_matches uses

Checks = dict[str, Callable[[str], object]]


class Ticket(pydantic.BaseModel, extra="forbid"):
    order: int
    item: str
    price: float


def field(reply: str, name: str) -> Any:
    parsed = recipe.as_json(reply)
    assert isinstance(parsed, dict)
    return parsed.get(name)


def extract(inputs: dict[str, Any], answer: Any) -> Checks:
    def known(reply: str) -> None:
        ticket = recipe.fits(reply, Ticket)
        assert (ticket.order, ticket.price) == (answer["order"], answer["price"])
        assert answer["item"] in ticket.item.lower()

    return {
        "schema": lambda reply: recipe.fits(reply, Ticket),
        "bounds": lambda reply: recipe.within(field(reply, "price"), low=1, high=500),
        "grounding": lambda reply: recipe.numbers_from(reply, inputs["ticket"]),
        "known fact": known,
    }


def classify(inputs: dict[str, Any], answer: Any) -> Checks:
    def known(reply: str) -> None:
        assert recipe.one_of(reply, inputs["categories"]) == answer

    return {"closed set": lambda reply: recipe.one_of(reply, inputs["categories"]), "known fact": known}


def cite(inputs: dict[str, Any], answer: Any) -> Checks:
    def known(reply: str) -> None:
        assert recipe.cites(reply, inputs["sources"]) == {answer["source"]}
        assert answer["fact"] in reply

    return {
        "grounding": lambda reply: recipe.cites(reply, inputs["sources"]),
        # The other sources' facts, which the prompt's examples invite the model to repeat.
        "forbidden content": lambda reply: recipe.free_of(reply, r"\b2 days", r"\b9 am"),
        "similarity": lambda reply: recipe.resembles(reply, labelled.snapshot("cite"), at_least=SIMILAR),
        "known fact": known,
    }


def tool(inputs: dict[str, Any], answer: Any) -> Checks:
    types = {"order": {"type": "integer"}, "email": {"type": "string"}}
    tools = {
        name: {
            "type": "object",
            "properties": {argument: types[argument] for argument in arguments},
            "required": arguments,
            "additionalProperties": False,
        }
        for name, arguments in inputs["tools"].items()
    }

    def shape(reply: str) -> None:
        recipe.calls_tool(field(reply, "tool"), field(reply, "arguments"), tools)

    def known(reply: str) -> None:
        assert {name: field(reply, name) for name in answer} == answer

    return {"tool-call shape": shape, "known fact": known}


CHECKS = {
    task.__name__: task(TASKS[task.__name__]["inputs"], TASKS[task.__name__]["answer"])
    for task in (classify, extract, cite, tool)
}


def passes(check: Callable[..., object], *arguments: object) -> int:
    try:
        check(*arguments)
    except AssertionError:
        return 0
    return 1


def score(replies: list[str], times: int) -> float | None:
    try:
        return round(recipe.judge(iter(replies).__next__, times=times), 4)
    except ValueError:
        return None


def checked() -> str:
    """CSV with a row per reply and a column per check: 1 passed, 0 failed, empty if not applied."""
    replies = labelled.replies().set_index(["case", *labelled.KEY])["text"]
    judged = {("cite", row["prompt"], row["sample"]): row["replies"] for row in labelled.judge()["answers"]}
    rows = []
    for key, text in replies["original"].items():
        row = dict(zip(labelled.KEY, key, strict=True))
        checks = CHECKS[row["task"]]
        row["exact match"] = int(text == labelled.snapshot(row["task"]))
        row |= {name: passes(check, text) for name, check in checks.items()}
        if (partner := replies.get(("paraphrase", *key))) is not None:
            row["metamorphic"] = passes(recipe.agrees, checks["closed set"], text, partner)
        if key in judged:
            row |= {f"score of {times}": score(judged[key], times) for times in (1, 10)}
        rows.append(row)
    return pd.DataFrame(rows).to_csv(index=False, float_format="%g", lineterminator="\n")


if __name__ == "__main__":
    TARGET.write_text(checked())
