"""Judge a test that sends what main sent: on main's replies, and by one real call that shows the key to work."""

import json
from dataclasses import replace

from flakebook.formatting import printable
from flakebook.gate.command.against_base import AgainstBase, already_failing
from flakebook.gate.command.judging import (
    REDS_SHOWN,
    REPLAYED,
    Finding,
    first_line,
    scores_line,
)
from flakebook.gate.command.rules import Counts
from flakebook.gate.command.runner import CannotDraw, Drawn, Side, TestOver
from flakebook.gate.command.state import Tape

_LONGEST_REPLY, _NO_TIME_S = 400, 0.05


class Replaying(AgainstBase):
    def replay_all(self, first: Drawn) -> Finding | None:
        """None means that the test must be drawn live after all."""
        assert self.record
        tapes = self.record.tapes[::-1]
        replays = [first, *map(self.replay, tapes[1:])]
        complete = [
            (tape, drawn) for tape, drawn in zip(tapes, replays, strict=True) if not drawn.calls.is_void
        ]
        any_passed = any(drawn.passed for _, drawn in complete)
        # A reply that main accepted makes the plainest case, so those come first.
        for tape, drawn in [
            *sorted(complete, key=lambda pair: not pair[0].passed),
            *self.at_real_pace(complete),
        ]:
            if drawn.passed or (
                self.at_base and not tape.passed and (any_passed or drawn.fails_with(tape.message))
            ):
                continue
            if self.is_restated:
                return None
            self.judged_by = REPLAYED
            with self.run.base.test(self.id_on_base) as base:
                there = base and self.replay(tape, base)
                if not (base and there) or (there.calls.is_void and not self.at_base):
                    return None
                if finding := self.confirm_reply(base, tape, drawn, there, any_passed=any_passed):
                    rejected = Counts.of([drawn.passed for _, drawn in complete])
                    finding.details += [
                        *_about_the_reply(tape),
                        f"The failure: {first_line(drawn.message)}",
                        f"Of main's replies, this change accepts {rejected}, and main "
                        f"accepted {Counts.of([tape.passed for tape, _ in complete])}",
                    ]
                    finding.details += self.replayed_scores(replays)
                    return finding
        if differed := next((drawn.calls.differed for drawn in replays if drawn.calls.differed), None):
            self.note_change(differed)
            return None
        # A quarantined test cannot stop the build, so it must leave the one real call to a test that can.
        finding = None if self.test.own_rule else self.try_routes(complete)
        return finding or (Finding("pass") if any_passed else already_failing())

    def at_real_pace(self, replays: list[tuple[Tape, Drawn]]) -> list[tuple[Tape, Drawn]]:
        """A replay answers at once, which would hide a deadline that is now too short. So the fastest is timed."""
        passing = [tape for tape, drawn in replays if drawn.passed and tape.passed]
        fastest = min(passing, key=lambda tape: tape.seconds, default=None)
        if not fastest or fastest.seconds < _NO_TIME_S:
            return []
        paced = replace(fastest, paced=True)
        return [(paced, self.replay(paced))]

    def replayed_scores(self, replays: list[Drawn]) -> list[str]:
        here = [drawn.score for drawn in replays if drawn.score is not None]
        return [scores_line(here, self.record.scores)] if here and self.record else []

    def confirm_reply(
        self, base: Side, tape: Tape, here: Drawn, there: Drawn, *, any_passed: bool
    ) -> Finding | None:
        """The change has rejected one of main's replies. None means that this is not its fault."""
        if self.run.reds >= REDS_SHOWN:
            return Finding(
                "undecided", "it rejects one of main's replies. The run is already red, so that was left"
            )
        if there.passed and not there.calls.is_void:
            pairs = self.draw_pairs(lambda side: self.replay(tape, side).accepted, base)
            if pairs.verdict == "worse":
                return Finding("fail", "this change fails on a reply that the base accepts")
            if pairs.verdict == "no worse" and not self.run.base.other_code():
                return None
            return Finding(
                "undecided", f"on one reply, it passed {pairs.change} times, and the base {pairs.base}"
            )
        if doubt := self.doubt(base, []) if tape.passed or self.at_base else self.run.base.other_code():
            return Finding(
                "undecided", f"it fails on one of main's replies, and so does the base, but {doubt}"
            )
        if any_passed or here.fails_with(there.message):
            return None
        return Finding("fail", f"the base fails it too, but in another way: {first_line(there.message)}")

    def try_routes(self, replays: list[tuple[Tape, Drawn]]) -> Finding | None:
        """A replay needs no key and no network. So the run makes one real call to each endpoint and model."""
        routes = {
            request.route: (tape, str(request.key))
            for tape, drawn in replays
            for request, reply in reversed(
                drawn.calls.replayed
            )  # a later request may name a reply that has expired
            if reply["status"] == 200
        }
        for route, (tape, key) in routes.items():
            with self.run.lock:
                is_tried = route in self.run.tried
                self.run.tried.add(route)
            if not is_tried and (finding := self.try_route(tape, key)):
                return finding
        return None

    def try_route(self, tape: Tape, key: str) -> Finding | None:
        def attempt(side: Side) -> Drawn:
            drawn = self.replay(tape, side, through=key)
            reply = drawn.replies[drawn.calls.tried] if drawn.calls.tried is not None else None
            drawn.cause = reply["failure"] if reply else "no call was made"
            drawn.message = f"{drawn.cause}: {reply['body']}" if reply and reply["body"] else str(drawn.cause)
            drawn.wait = 0 if reply and reply["blame"] == "provider" else None
            return drawn

        try:
            drawn = attempt(self.side)
        except TestOver:
            raise
        except CannotDraw as why:
            self.run.notes.append(f"No real call was made: {why}.")
            return None
        if drawn.cause and drawn.wait is not None:
            self.run.notes.append(
                f"The provider failed the one real call ({drawn.cause}), so the key was not proved."
            )
        elif drawn.cause and attempt(self.side).cause:
            return self.whose_call(drawn, attempt) or Finding(
                "undecided",
                f"its replays pass, but a real call fails ({drawn.cause}), and the base was not shown to do better",
                [f"Last error: {first_line(drawn.message)}"],
            )
        return None


def _about_the_reply(tape: Tape) -> list[str]:
    texts = [reply["text"] for reply in tape.replies if reply["text"]]
    shown = json.dumps(texts[0] if len(texts) == 1 else texts, ensure_ascii=False)
    lines = [f"The reply: {printable(shown, _LONGEST_REPLY)}"] * bool(texts)
    return (
        lines
        + [f"It fails only when its replies take their real time, {tape.seconds:.2g} seconds in all"]
        * tape.paced
    )
