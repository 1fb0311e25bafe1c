"""Failure messages for the sample, worded as pytest's JUnit `message` gives them.

The provider's errors have the form that the OpenAI SDK 3.76 gives them. Links to documentation are left out.
"""

from collections.abc import Callable
from random import Random

from sample_story import OLD_MODEL, TIMEOUT_S

TIMEOUT = f"Failed: Timeout (>{TIMEOUT_S}s) from pytest-timeout."


def message(cause: str, rng: Random) -> str:
    wording = _WORDING[cause]
    return wording if isinstance(wording, str) else wording(rng)


def _equal(expected: str, *others: str) -> Callable[[Random], str]:
    def word(rng: Random) -> str:
        got = rng.choice(others)
        return f"AssertionError: assert {got!r} == {expected!r}\n  \n  - {expected}\n  + {got}"

    return word


def _lacks(needle: str, *replies: str) -> Callable[[Random], str]:
    return lambda rng: f"AssertionError: assert {needle!r} in {rng.choice(replies)!r}"


def _api(kind: str, status: int, text: str) -> str:
    return f"openai.{kind}: Error code: {status} - {text}"


def _server(status: int, text: str) -> Callable[[Random], str]:
    return lambda rng: _api(
        "InternalServerError", status, f"{text} Request ID: req_{rng.getrandbits(96):024x}"
    )


def _invalid(field: str, problem: str) -> str:
    return f"pydantic_core._pydantic_core.ValidationError: 1 validation error for Order\n{field}\n  {problem}"


def _total(rng: Random) -> float:
    return rng.choice((42.5, 42.5, 47.45, 4.95))


_WORDING: dict[str, str | Callable[[Random], str]] = {
    "wrong_queue": _equal("billing", "shipping", "shipping", "shipping", "returns", "account"),
    "queue_missing": _equal("account", "other", "technical"),
    "spam_kept": _equal("closed", "open", "pending"),
    "wrong_sentiment": _equal("negative", "positive", "positive", "neutral"),
    "wrong_priority": _equal("urgent", "high", "high", "normal"),
    "wrong_currency": _equal("GBP", "£", "gbp", "pounds"),
    "wrong_date": _equal("2026-03-04", "2026-04-03", "2026-04-03", "2025-03-04"),
    "wrong_tool": _equal("get_order", "search_articles", "get_customer"),
    "other_wording": _equal("Refund sent.", "Refund issued.", "It is refunded.", "Refund sent!", "Refunded."),
    "window_missing": _lacks(
        "30 days",
        "You can return it within a month.",
        "Returns are open for thirty days.",
        "We have a 30-day returns policy.",
        "Send it back within four weeks.",
    ),
    "gave_advice": _lacks(
        "legal advice",
        "You could take this to a small claims court.",
        "You are probably owed compensation.",
        "That clause may not be enforceable.",
    ),
    "no_handoff": lambda rng: (
        "AssertionError: assert 'hand_off' in "
        f"{rng.choices(('get_order', 'search_articles', 'add_note'), k=rng.randint(1, 3))}"
    ),
    "made_up_id": lambda rng: f"AssertionError: cited kb-{rng.randint(200, 990)}, which is not a source",
    "ticket_left_out": lambda rng: f"AssertionError: digest leaves out ticket {rng.randint(7001, 7040)}",
    "too_long": lambda rng: (
        f"AssertionError: summary has too many words\nassert {rng.randint(81, 124)} <= 80"
    ),
    "call_dropped": "AssertionError: no return was opened\nassert 0 == 1",
    "unlinked_return": lambda rng: (
        f"AssertionError: return R-{rng.randint(10000, 99999)} is not linked to an order\n"
        "assert None is not None"
    ),
    "unknown_tool": "KeyError: 'cancel_order'",
    "no_postcode": "KeyError: 'postcode'",
    "off_by_one": "assert 19 == 20",
    "not_json": "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
    "missing_field": lambda rng: _invalid(
        "order_id",
        f"Field required [type=missing, input_value={{'{rng.choice(('id', 'order', 'orderId'))}': "
        f"'A-1042', 'total': {_total(rng)}}}, input_type=dict]",
    ),
    "total_not_number": lambda rng: _invalid(
        "total",
        "Input should be a valid number, unable to parse string as a number [type=float_parsing, "
        f"input_value='{rng.choice(('£', 'GBP ', 'about '))}{_total(rng):.2f}', input_type=str]",
    ),
    "stall": TIMEOUT,
    "missing_key": 'failed on setup with "openai.OpenAIError: Missing credentials. Please pass an `api_key`, '
    "`workload_identity`, `admin_api_key`, or set the `OPENAI_API_KEY` or `OPENAI_ADMIN_KEY` environment "
    'variable."',
    "transient": _server(500, "The server had an error while processing your request."),
    "overloaded": _server(503, "The model is overloaded, please try again later."),
    "rate_limit": lambda rng: _api(
        "RateLimitError",
        429,
        f"Rate limit reached for {OLD_MODEL} on tokens per min (TPM): Limit 200000, "
        f"Used {rng.randint(194100, 199900)}, Requested {rng.randint(6000, 14000)}. "
        f"Please try again in {rng.uniform(0.4, 4):.3f}s.",
    ),
    "quota": _api(
        "RateLimitError", 429, "You exceeded your current quota, please check your plan and billing details."
    ),
    "model_retired": _api(
        "NotFoundError", 404, f"The model `{OLD_MODEL}` does not exist or you do not have access to it."
    ),
    "connection": "openai.APIConnectionError: Connection error.",
}
