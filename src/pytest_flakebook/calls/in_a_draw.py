"""What a draw's calls show when they are taken together, in any runner."""

from collections.abc import Sequence
from typing import TypeVar

from .caches import text_of
from .call import Call
from .failures import FILTERED

AnyCall = TypeVar("AnyCall", bound=Call)
NOT_ASKED_AGAIN = "it did not ask the model again, so something in the process has kept the reply"


def unanswered(calls: Sequence[AnyCall]) -> list[AnyCall]:
    """The calls that failed, and whose request got no reply when it was sent again."""
    answered, found = set(), []
    for call in reversed(calls):
        if not call.failure or call.failure == FILTERED:
            answered.add(call.request_key)
        elif call.request_key not in answered:
            found.append(call)
    return found[::-1]


def replies_of(calls: Sequence[Call]) -> dict[str | None, str]:
    return {call.request_key: text_of(call.events) for call in calls}


def why_repeated(calls: Sequence[Call], earlier: Sequence[Call]) -> str:
    """Why the draw's reply is not a new one, given the calls of the test's last draw. Empty if it is new."""
    cached = [call.cached for call in calls]  # reading it is what makes each reply known
    asked_first = {call.request_key for call in earlier[:1]}
    if calls and (all(cached) or (cached[0] and calls[0].request_key in asked_first)):
        return "a cache between the test and the model gave the same reply again"
    if not earlier:
        return ""
    # A kept reply takes its request away, and leaves the rest of the draw as it was.
    # So it is either the first that is missing, or one that followed the very same replies.
    before, now = replies_of(earlier), replies_of(calls)
    if now.keys() < before.keys() and (now.items() < before.items() or not now.keys() & asked_first):
        return NOT_ASKED_AGAIN
    return ""
