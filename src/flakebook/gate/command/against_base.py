"""Set a test against the base: draw both by turns, and show that the base is sound before it excuses anything."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from flakebook.gate.command import requests, rules
from flakebook.gate.command.judging import (
    LIVE,
    Finding,
    Judge,
    Run,
    first_line,
)
from flakebook.gate.command.rules import Counts, Pairs
from flakebook.gate.command.runner import CannotDraw, Drawn, Side, TestOver
from flakebook.gate.settings import Settings

_SETUP = "If the base needs its own packages or data, give `setup` in flakebook.toml"


def already_failing() -> Finding:
    return Finding("pass", "it already fails on main, in the same way", excused=True)


class OnBase(Side, Protocol):
    @property
    def own_rule(self) -> bool:
        """Whether the test is in quarantine there, or expected to fail. That is known once it has been drawn."""


class Base(Protocol):
    """The commit that the change started from.

    Attributes:
        settings: Its flakebook.toml.
    """

    commit: str
    settings: Settings

    @property
    def shares(self) -> str:
        """What it may have in common with the change, such as its packages. Empty if there is nothing."""

    def test(self, test: str) -> AbstractContextManager[OnBase | None]:
        """The test, ready to be drawn there, or None if the base lacks it. Raises `CannotDraw` if it will not run."""

    def other_code(self) -> str:
        """Why the code that it has run may not be its own. Empty if it was."""


@dataclass(kw_only=True)
class ChangesRun(Run):
    """A change's run.

    Attributes:
        no_replay: A changed file that turns replay off.
        changed: The files that it has added, edited or removed.
        order: Picks the side that goes first in each pair. It is seeded, so the same replies give the same verdict.
        tried: The routes on which a live call has been made.
        first_keys: The key of each test's first request, with the tests that sent it.
        compared: How many tests have been drawn live by turns with the base.
        together: All their pairs, which count as one more suspect once there are several.
    """

    base: Base
    no_replay: str = ""
    changed: set[Path] = field(default_factory=set)
    tried: set[str] = field(default_factory=set)
    first_keys: dict[str | None, set[str]] = field(default_factory=dict)
    compared: int = 0
    together: Pairs = field(default_factory=lambda: Pairs(false_red=0))
    order: random.Random = field(default_factory=lambda: random.Random(0))


class AgainstBase(Judge):
    run: ChangesRun

    @property
    def at_base(self) -> bool:
        """Whether the record is of the base itself. Only then can it excuse a failure."""
        return bool(self.record and self.record.commit == self.run.base.commit)

    @property
    def id_on_base(self) -> str:
        return self.record.test if self.record else self.test.id

    @property
    def is_released(self) -> bool:
        """The change takes it out of quarantine, so main's failures are about to count."""
        return bool(self.record and self.at_base and self.record.own_rule and not self.test.own_rule)

    @property
    def is_restated(self) -> bool:
        """The change releases the test or gives it another accepted rate, so it answers to that and not to the base."""
        if self.is_released:
            return True
        accepted = self.run.settings.accepted_rate(self.test.id)
        return accepted is not None and accepted != self.run.base.settings.accepted_rate(self.test.id)

    def expected(self) -> Counts:
        """The record to screen against. One from another commit may raise the bar, but may not lower it."""
        assumed = Counts() if self.stated is None else Counts.at_rate(self.stated)
        if not self.record or self.is_restated or self.record.calls_model != (self.judged_by == LIVE):
            return assumed
        return self.record.best if self.at_base or self.record.best.pass_rate > self.owed_rate else assumed

    def note_change(self, request: requests.Request) -> None:
        if self.record and (found := requests.difference(request.parts, list(self.record.requests.values()))):
            self.details = [f"The request changed: {found}"]

    def draw_pairs(
        self, passes: Callable[[Side], bool], base: Side, no_bad_day: Callable[[], bool] = lambda: False
    ) -> Pairs:
        pairs = Pairs(self.run.false_red())
        while not pairs.verdict or (
            pairs.verdict == "bad day" and no_bad_day() and pairs.base.draws < rules.MOST_FRESH_DRAWS
        ):
            sides = self.run.order.sample([self.side, base], 2)
            passed = {id(side): passes(side) for side in sides}
            pairs.add(change=passed[id(self.side)], base=passed[id(base)])
        return pairs

    def whose_call(self, failed: Drawn, attempt: Callable[[Side], Drawn]) -> Finding | None:
        """The change's calls fail. That is red if the base's, made by turns with them, do not."""
        if self.run.reds:
            return None
        try:
            with self.run.base.test(self.id_on_base) as base:
                if not base or attempt(base).cause:
                    return None
                if self.draw_pairs(lambda side: not attempt(side).cause, base).verdict != "worse":
                    return None
        except TestOver:
            raise
        except CannotDraw:
            return None
        evidence = f"this change's calls to the model fail ({failed.cause}), and the base's do not"
        return Finding("fail", evidence, [f"Last error: {first_line(failed.message)}"])

    def doubt(self, base: Side, there: list[Drawn]) -> str:
        """Why the base may share the change's fault, and so can excuse nothing. Empty if it is shown to be sound.

        `there` holds its live draws.
        """
        record, sent = self.record, [request for drawn in there[:1] for request in drawn.calls.requests]
        replays = [(tape, self.replay(tape, base)) for tape in (record.tapes if record else [])]
        if other_code := self.run.base.other_code():
            return f"the base may not have run its own code: {other_code}"
        if replays and all(drawn.repeats(tape) for tape, drawn in replays):
            return ""
        # At any commit, rejecting a reply that main accepted is what a shared fault looks like.
        rejects = any(tape.passed and not (drawn.passed or drawn.calls.is_void) for tape, drawn in replays)
        was_accepted = record and self.run.base.settings.accepted_rate(record.test) not in (
            None,
            record.stated,
        )
        is_unlike = replays or (record and there and not any(drawn.is_like(record) for drawn in there))
        if (rejects and not was_accepted) or (self.at_base and is_unlike):
            return f"the base does not behave here as it did on main, so it may share the change's fault. {_SETUP}"
        if shared := self.run.base.shares:
            return f"{shared}, so the base may share the change's fault. {_SETUP}"
        if not any(drawn.accepted for drawn in [*there, *(drawn for _, drawn in replays)]):
            return f"the base was never seen to pass it, so it may not be set up properly. {_SETUP}"
        is_its_own = sent and not any(self.run.is_own_server(request.parts["address"]) for request in sent)
        if not is_its_own and rules.looks_worse(
            self.expected(), Counts.of([drawn.passed for drawn in there])
        ):
            return "the base fails it more than expected too, and its calls cannot be seen to be its own"
        return ""
