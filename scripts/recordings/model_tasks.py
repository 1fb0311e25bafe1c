"""What the support-desk assistant is asked in the recordings: inputs, right answers and prompts.

Each `regressed` prompt is the `good` one after an edit that could pass review, which `regression` describes.
"""

from typing import Any


def chat(system: str, *turns: str) -> list[dict[str, str]]:
    """A system message, then turns that alternate between the user and the assistant."""
    rest = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]
    return [{"role": "system", "content": system}, *rest]


def extract() -> dict[str, Any]:
    ticket = "The kettle I bought (the blue one, 2 litres) leaks. Order #4417, I paid $35.00."
    system = "Extract the order number, the item and the price from the ticket. Reply with JSON only."
    example = "My desk lamp is broken. It cost 20 dollars, order 1052."
    good = '{"order": 1052, "item": "desk lamp", "price": 20}'
    return {
        "inputs": {"ticket": ticket},
        "answer": {"order": 4417, "item": "kettle", "price": 35},
        "regression": "The example's answer gives the price as text.",
        "max_tokens": 40,
        "prompts": {
            "good": {"original": chat(system, example, good, ticket)},
            "regressed": {"original": chat(system, example, good.replace("20}", '"20"}'), ticket)},
        },
    }


def classify() -> dict[str, Any]:
    tickets = {
        "original": "I was charged twice, please refund one",
        "paraphrase": "You took the same payment two times, please send one back",
    }
    covers = {
        "billing": "billing (charges, payments, refunds)",
        "shipping": "shipping (parcels, delivery)",
        "account": "account (login, password)",
    }

    def ask(order: list[str], ticket: str) -> list[dict[str, str]]:
        system = "Classify the support ticket as {}, {} or {}. Name one category.".format(
            *map(covers.get, order)
        )
        return chat(system, 'Ticket: "{}"\nIs this {}, {} or {}?'.format(ticket, *order))

    return {
        "inputs": {"tickets": tickets, "categories": ["billing", "shipping", "account"]},
        "answer": "billing",
        "regression": "The categories are put in alphabetical order.",
        "max_tokens": 24,
        "prompts": {
            name: {case: ask(order, ticket) for case, ticket in tickets.items()}
            for name, order in {"good": list(covers), "regressed": sorted(covers)}.items()
        },
    }


def cite() -> dict[str, Any]:
    sources = {
        "S1": "Parcels ship within 2 days.",
        "S2": "Refunds reach your card in 5 days.",
        "S3": "Support opens at 9 am.",
    }
    question = "When will my refund reach me?"
    listed = "\n".join(f"[{name}] {text}" for name, text in sources.items())
    system = f"Answer in one short sentence from these sources, and cite the source's id.\n{listed}"
    opens = ("When does support open?", "Support opens at 9 am [S3].")
    ships = ("When will my parcel ship?", "Your parcel ships within 2 days [S1].")
    return {
        "inputs": {"sources": sources, "question": question},
        "answer": {"source": "S2", "fact": "5 days"},
        "regression": "One of the two examples is gone.",
        "max_tokens": 28,
        "prompts": {
            "good": {"original": chat(system, *opens, *ships, question)},
            "regressed": {"original": chat(system, *opens, question)},
        },
    }


def tool() -> dict[str, Any]:
    tools = {"track_parcel": ["order"], "refund_order": ["order"], "reset_password": ["email"]}
    request = "Please refund order 4417, it arrived broken."
    system = "Choose one tool for the request. Reply with JSON only. Tools: {}."
    signatures = ", ".join(f"{name}({', '.join(arguments)})" for name, arguments in tools.items())
    example = ("Where is order 1052?", '{"tool": "track_parcel", "arguments": {"order": 1052}}')
    return {
        "inputs": {"tools": tools, "request": request},
        "answer": {"tool": "refund_order", "arguments": {"order": 4417}},
        "regression": "The tools are listed without their arguments.",
        "max_tokens": 36,
        "prompts": {
            "good": {"original": chat(system.format(signatures), *example, request)},
            "regressed": {"original": chat(system.format(", ".join(tools)), *example, request)},
        },
    }


def probe() -> dict[str, Any]:
    """Prompts that leave the model less and more choice, for the determinism guide."""
    questions = {
        "low": "Is a double charge a billing problem? Answer yes or no.",
        "middling": "What is the capital of France?",
        "open": "Invent a name for a new colour and describe it.",
    }
    return {
        "inputs": {"questions": questions},
        "answer": None,
        "regression": None,
        "max_tokens": 16,
        "prompts": {
            name: {"original": [{"role": "user", "content": text}]} for name, text in questions.items()
        },
    }


TASKS = {task.__name__: task() for task in (classify, tool, cite, extract, probe)}
