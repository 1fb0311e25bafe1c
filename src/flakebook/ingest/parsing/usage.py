"""The tokens and money behind one attempt, added up over its calls."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from flakebook.ingest.parsing import records, values


class Call(NamedTuple):
    """As a report gives it. Whatever is not a number from zero up is unknown."""

    model: Any = None
    tokens_in: Any = None
    tokens_out: Any = None
    tokens_cached: Any = None
    cost_usd: Any = None


def amount(value: Any) -> float | None:
    found = values.number(value) if isinstance(value, str) else records.number(value)
    return found if found is None or found >= 0 else None


def total(calls: Iterable[Call]) -> dict[str, Any]:
    """The fields of an `Attempt`. A sum with an unknown part is unknown, and several models share no one price."""
    made = list(calls)
    if not made:
        return {}
    found: dict[str, Any] = {}
    for name in Call._fields[1:]:
        parts = [amount(getattr(call, name)) for call in made]
        known = [part for part in parts if part is not None]
        found[name] = sum(known) if len(known) == len(parts) or (known and name == "tokens_cached") else None
    if all(value is None for value in found.values()):
        return {}
    models = sorted({records.text(call.model) for call in made})
    return found | {"billed_model": " + ".join(model or "?" for model in models) if any(models) else None}
