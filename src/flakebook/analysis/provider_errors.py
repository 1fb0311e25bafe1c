"""Which failures are the provider's, from the wording of its SDKs in Python and TypeScript, old and new."""

import re

_PREFIX = "provider: "
_STATUS = re.compile(
    r"(?:^|\b(?:error code|status(?:[ _]?code)?|http(?: error)?|(?:client|server|api) error)[\s:='\"]{1,4})"
    r"([45]\d\d)(?![\w.])",
    re.IGNORECASE,
)
_NOT_HTTP = ("KeyError", "IndexError", "ValueError", "TypeError", "RangeError", "Failed")
_KEY_NAME = re.compile(r"\b[A-Z][A-Z0-9_]{0,40}_API_KEY\b")
_ABSENT = re.compile(r"KeyError|missing|not set|must be set|unset|required|not found|not find|empty", re.I)
_BY_STATUS = {"401": "bad key", "402": "quota", "408": "timeout", "429": "rate limit"}
_BUSY = dict.fromkeys(["503", "529"], "503 or 529")  # two providers' ways to say "overloaded"
_TOO_LONG = re.compile(r"context_length_exceeded|maximum context length|prompt is too long")
# In order: an exhausted quota is also a RateLimitError, and a timeout is also a connection error.
_WORDING = {
    cause: re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for cause, pattern in {
        "quota": r"insufficient_quota|exceeded your current quota|credit balance is too low|billing_hard_limit|"
        r"credit_balance_exhausted|spend_limit|usage_limit_exceeded",
        "missing key": r"missing credentials|could not resolve authentication method|no api key|"
        r"didn't provide an api key|api[_ ]?key (?:client option must be set|is missing|is not set)",
        "bad key": r"invalid[_ ](?:x-)?api[_ -]key|incorrect api key|api key not valid|authentication_error|"
        r"(?:openai|anthropic|litellm)[\w.]{0,20}AuthenticationError",
        "retired model": r"model_not_found|model_decommissioned|not_found_error.{0,40}model:|\b404 (?:- )?model: |"
        r"\bthe model\b.{0,80}(?:does not exist|deprecated|decommissioned|retired)",
        "rate limit": r"RateLimitError|rate_limit_(?:exceeded|error)|rate limit (?:reached|exceeded)|"
        r"too many requests",
        "timeout": r"API(?:Connection)?TimeoutError|\brequest timed out|\b(?:Read|Connect)Timeout\b|"
        r"(?:openai|litellm)[\w.]{0,20}Timeout",
        "connection": r"APIConnectionError|(?:^|: )(?:connection error|fetch failed)\.?$|"
        r"stream ended without producing a (?:Message|ChatCompletion|Response)\b|request ended without sending any|"
        r"missing finish_reason for choice|(?:Type|Anthropic|OpenAI)Error: terminated$|"
        r"\b(?:httpx|httpcore)\d?\.(?:Connect|Read|RemoteProtocol)Error|requests\.exceptions\.ConnectionError",
        "server error": r"InternalServerError|ServiceUnavailable|overloaded_?error|\bserver_error|"
        r"the server had an error|(?:model|engine) is (?:currently )?overloaded",
    }.items()
}


def has_status(text: str) -> bool:
    return bool(_STATUS.search(text))


def provider_signature(kind: str, text: str) -> str | None:
    """The signature of an exception of this type and text, if it is a provider's error."""
    whole = f"{kind}: {text}"
    # SDKs in TypeScript start a message with its status. In `KeyError: 500` the number is only a number.
    status = found[1] if (found := _STATUS.search(whole if kind in _NOT_HTTP else text)) else ""
    cause = next((cause for cause, wording in _WORDING.items() if wording.search(whole)), None)
    key = _KEY_NAME.search(text)
    if cause == "missing key" or (not cause and key and _ABSENT.search(whole)):
        return f"{_PREFIX}missing key" + (f" ({key[0]})" if key else "")
    if cause in (None, "server error") and status.startswith("5"):
        return f"{_PREFIX}server error ({_BUSY.get(status, status)})"
    if not cause and _TOO_LONG.search(text):
        return "prompt too long for the model"  # the test's own doing, so it has no provider cause
    cause = cause or _BY_STATUS.get(status)
    return _PREFIX + cause if cause else None


def provider_cause(signature: str) -> str | None:
    """What the provider did, going by a signature from `flakebook.signatures`.

    Returns:
        "rate limit", "quota", "bad key", "missing key", "retired model", "server error", "connection" or "timeout".
        None if the failure is not the provider's, as when the runner stops a slow test.
    """
    cause = signature.removeprefix(_PREFIX).partition(" (")[0]
    return cause if signature.startswith(_PREFIX) and cause in _WORDING else None
