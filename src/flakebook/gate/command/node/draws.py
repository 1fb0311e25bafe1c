"""A test's draws in Vitest or Jest: whether each had a fresh reply, and whose fault it is if it had none."""

import linecache
import re
from collections.abc import Collection
from hashlib import sha256

from flakebook.gate.baseline_file import SWALLOWED
from flakebook.gate.calls import failures, in_a_draw
from flakebook.gate.calls.call import is_sampled, server_of
from flakebook.gate.calls.usual import Usual
from flakebook.gate.command.calls import Answering
from flakebook.gate.command.judging import Test
from flakebook.gate.command.node.worker import DESCRIBER, NodeCall, Worker
from flakebook.gate.command.runner import CannotDraw, Drawn, Message, TestOver
from flakebook.gate.settings import is_named, live_patterns
from flakebook.ingest.parsing.masking import KNOWN, mask

_LONGEST_MESSAGE = 2000
_FAILURES_AFTER_FIRST = 8  # in a row, replays included
_LEAVES_STATE = (
    "it passes only its first draw, even on the same reply, so a draw leaves something behind. "
    "Reset its mocks and variables in `beforeEach`"
)
_IF_MEANT = "If that is meant, list it under `retired` in flakebook.toml"
_ASK_IN_THE_TEST = "Ask in the test, or in `beforeEach` or `beforeAll`"


class NodeTest:
    """A test whose worker has said `begin`, and waits for orders."""

    def __init__(self, worker: Worker, begin: Message, retired: Collection[str] = ()) -> None:
        self.worker, test, greeting = worker, worker.ids[begin["index"]], worker.around.greeting
        self.test = Test(test, test, live=is_named(test, live_patterns()), **begin["declared"])
        self.own_rule, self.expects_error = self.test.own_rule, False
        self.is_retired = is_named(test, retired)
        self.on_main = greeting["tests"].get(test, {})
        self.usual = Usual(greeting["endpoints"], (), self.on_main.get("seconds", 0), worker.around.answering)
        self._answered: list[NodeCall] = []  # the calls of the last draw that got its answer
        self.failed_with_a_secret = False
        self._has_asked, self._why_not_again = False, ""
        self._outcomes: list[tuple[bool, dict[str | None, str]]] = []  # with their replies

    def draw(self, calls: Answering) -> Drawn:
        if self._why_not_again:
            raise CannotDraw(self._why_not_again)
        made: list[NodeCall] = []
        self.worker.calls = made
        self.worker.runner.tell(draw=True, random=self.test.live, secret=self.failed_with_a_secret)
        if (message := self.worker.next_message(calls))["says"] != "drew":
            self.own_rule = message.get("declared", {}).get("own_rule", False)
            raise TestOver(message.get("why") or "its process ended")
        self.own_rule, self.expects_error = (
            message["declared"].get("own_rule", False),
            message["expects_error"],
        )
        self.failed_with_a_secret = any(mask(e["message"]) != e["message"] for e in message["failures"])
        answered = {f"{server_of(c)} {c.timeout or 0:g} {c.model or '?'}" for c in made if c.status == 200}
        calls_model = bool(calls.requests or self.test.live or self.worker.shares_a_reply)
        drawn = Drawn(
            calls,
            passed=not (message["failures"] or calls.is_void),
            message=_message(message["failures"], self.worker.file, exact=not calls_model),
            calls_model=calls_model,
            seconds=message["seconds"],
            replies=[DESCRIBER.reply(call) for call in made if call.stand_in is None],
            endpoints=sorted(map(KNOWN.hide, answered)),
            declared=message["declared"],
        )
        if not calls.is_void:
            self._weigh(drawn, made, asserted=any(each["asserted"] for each in message["failures"]))
        self._has_asked |= any(request.sampled for request in calls.requests)
        if self.worker.shares_a_reply and not self.own_rule:
            self._why_not_again = f"its file asks the model once, outside any test. {_ASK_IN_THE_TEST}"
        if message["row_used_up"] and not self.own_rule:
            self._why_not_again = "a draw uses up its row of `each`, which cannot be put back"
        return drawn

    def _weigh(self, drawn: Drawn, made: list[NodeCall], *, asserted: bool) -> None:
        """Give the draw its `cause` if it got no answer, and raise `CannotDraw` if it is no evidence."""
        unanswered = in_a_draw.unanswered(made)
        if drawn.passed and unanswered and not self.is_retired:
            self._weigh_swallowed(drawn, unanswered)
        elif not drawn.passed:
            # A failed assertion is about a later reply, if there was one, as from a second model.
            last_good = max((call.id for call in made if call.status == 200 and not call.failure), default=0)
            self._blame(drawn, [call for call in unanswered if not asserted or call.later >= last_good])
        if drawn.passed and made and len(unanswered) == len(made):  # a test of error handling
            drawn.calls_model = self.test.live
        if drawn.cause:
            return
        earlier, self._answered = self._answered, [call for call in made if is_sampled(call)]
        why = in_a_draw.why_repeated(self._answered, earlier)
        if self._has_asked and not self._answered:  # also after a draw that was abandoned
            why = in_a_draw.NOT_ASKED_AGAIN
        if why and self._has_asked:
            self._why_not_again = why
            raise CannotDraw(why)
        self._outcomes.append((drawn.passed, in_a_draw.replies_of(self._answered)))
        if self._passes_only_once():
            self._why_not_again = _LEAVES_STATE
        if (
            drawn.passed
            and not drawn.calls_model
            and self.on_main.get("always_calls")
            and not self.is_retired
        ):
            raise CannotDraw(f"it passed without calling the model, which it calls on main. {_IF_MEANT}")

    def _passes_only_once(self) -> bool:
        (passed, replies), *later = self._outcomes
        return bool(
            passed
            and replies
            and len(later) >= _FAILURES_AFTER_FIRST
            and (False, replies) in later
            and not any(again for again, _ in later)
        )

    def _weigh_swallowed(self, drawn: Drawn, unanswered: list[NodeCall]) -> None:
        """It passed though a call failed. Only a test that expects an error, of its own making, may do that."""
        always_calls = self.on_main.get("always_calls")
        is_outage = any(call.failure and call.failure.transient for call in unanswered)
        if self.expects_error and not always_calls and not any(_is_providers(call) for call in unanswered):
            return
        said = ", ".join(sorted({_what_failed(call) for call in unanswered}))
        drawn.passed, drawn.message = False, f"{SWALLOWED} ({said}), so it did not check the reply"
        if not (always_calls or is_outage):
            raise CannotDraw(f"{SWALLOWED} ({said}). {_IF_MEANT}")
        self._blame(drawn, unanswered)

    def _blame(self, drawn: Drawn, failed: list[NodeCall]) -> None:
        for call in reversed(failed):
            if not (failure := call.failure) or failure.blame == "request":
                continue
            if failure.blame == "provider" or self.usual.excuses(call, failure):
                failure = failures.TIMEOUT if failure == failures.INTERRUPTED else failure
                drawn.cause, drawn.wait = (
                    failure.cause,
                    (call.retry_after or 0) if failure.transient else None,
                )
                return


def _is_providers(call: NodeCall) -> bool:
    return bool(call.failure and call.failure.blame == "provider")


def _what_failed(call: NodeCall) -> str:
    what = call.status if (call.status or 0) >= 400 else call.failure and call.failure.cause
    return KNOWN.hide(f"{what} from {call.model}")


def one_line(text: str) -> str:
    """Jest spreads what it expected and received over several lines, and ends with the stack."""
    words = re.sub(r"(?m)^\s+at .*", "", re.sub(r"\x1b\[[\d;]*m", "", text))
    return mask(" ".join(words.replace("// Object.is equality", "").split()))[:_LONGEST_MESSAGE]


def _message(errors: list[Message], file: str, *, exact: bool) -> str:
    """It ends in a digest of the lines that failed, by which two assertions in the same words differ.

    If `exact`, the digest also holds what the words leave out: Vitest's diffs, and the other errors.
    """
    lines = [
        "".join(linecache.getline(file, int(number)).split())
        for error in errors
        for number in re.findall(rf"{re.escape(file)}:(\d+)", error["stack"])
    ]
    if exact:
        lines += [mask(error["diff"]) for error in errors if error["diff"]]
        lines += [one_line(error["message"]) for error in errors[1:]]
    more = f" (and {len(errors) - 1} more errors)" * (len(errors) > 1)
    place = f"\n[place {sha256(repr(lines).encode()).hexdigest()[:6]}]" * bool(lines)
    return one_line(errors[0]["message"]) + more + place if errors else ""
