"""Which failures are the provider's, from their text. The rules are those of the pytest plugin and of TypeScript."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_flakebook import wording
else:
    from flakebook._shared import wording

CONTENT_FILTER = "content filter"
QUOTED = wording.QUOTED
_PREFIX = "provider: "
_BUSY = (503, 529)  # two providers' ways to say "overloaded"
_PROVIDERS = {name: wording.AnyOf(marks) for name, marks in wording.PROVIDER_RULES["providers"].items()}


def has_status(text: str) -> bool:
    """Whether the text gives an HTTP error's status."""
    return wording.status_in(f": {text}".lower()) is not None


def provider_signature(kind: str, text: str) -> str | None:
    """The signature of an exception of this type and text, if it is a provider's error."""
    reading = wording.read_wording(kind, text)
    if reading.too_long:
        return "prompt too long for the model"  # the test's own doing, so it has no provider cause
    if reading.cause is None:
        return None
    detail = None
    if reading.cause == "missing key" and (key := wording.KEY_NAME.search(text)):
        detail = key[0]
    elif reading.cause == "server error" and reading.status in _BUSY:
        detail = "503 or 529"
    elif reading.cause == "server error" and reading.status:
        # Two providers' faults are two incidents. OpenAI's errors often name nobody, so they are the unnamed ones.
        said = f"{kind}: {text}".lower()
        named = [name for name, marks in _PROVIDERS.items() if marks.search(said)]
        detail = ", ".join([str(reading.status), *named[:1]])
    return _PREFIX + reading.cause + (f" ({detail})" if detail else "")


def provider_cause(signature: str) -> str | None:
    """What the provider did, going by a signature from `flakebook.signatures`.

    Returns:
        "rate limit", "quota", "bad key", "missing key", "retired model", "server error", "connection", "timeout",
        "content filter", or "no judgement" from a judge. None if the failure is not the provider's, as when the
        runner stops a slow test.
    """
    cause = signature.removeprefix(_PREFIX).partition(" (")[0]
    return cause if signature.startswith(_PREFIX) and cause in wording.PROVIDER_CAUSES else None


def is_outage(signature: str) -> bool:
    """Whether the test is blameless. A content filter answers to the prompt, so its refusal is never excused."""
    return provider_cause(signature) not in (None, CONTENT_FILTER)
