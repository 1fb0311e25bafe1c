"""A test in quarantine, or expected to fail, does not block. But the change that makes it so still answers for it."""

from functools import cached_property

from flakebook.gate.command.judging import Finding
from flakebook.gate.command.replaying import Replaying
from flakebook.gate.command.runner import CannotDraw
from flakebook.gate.command.state import Tape


class Quarantining(Replaying):
    def despite_quarantine(self, finding: Finding) -> Finding | None:
        """An outage, or a failure that main has too, must not keep a team from quarantining a test."""
        if finding.verdict == "pass" or not self.first or self.sent_while_it_blocked is None:
            return None
        calls, base = self.first.calls, self.run.base
        asks_the_same = not calls.differed and all(
            request.key in self.sent_while_it_blocked for request in calls.requests[:1]
        )
        fails_there_too = finding.compared_with and not (base.shares or base.other_code())
        if finding.verdict == "undecided" and asks_the_same and (not self.has_failed or fails_there_too):
            return None
        finding.details.append(
            "This change also quarantines it. That excuses only the failures that main has"
        )
        return finding

    @cached_property
    def sent_while_it_blocked(self) -> set[str | None] | None:
        """The keys of its requests on the base, or None if it is not a model test that blocks there."""
        assert self.first
        record, calls_model = self.record, self.first.calls_model or bool(self.first.calls.requests)
        if record and (self.at_base or record.own_rule):
            return {*record.requests} if record.calls_model and not record.own_rule else None
        if self.first.passed and not calls_model:
            return None
        try:
            return self.sent_on_the_base()
        except CannotDraw:  # so it cannot be shown that the quarantine is an old one
            return (
                set(record.requests if record else ())
                if calls_model or (record and record.calls_model)
                else None
            )

    def sent_on_the_base(self) -> set[str | None] | None:
        with self.run.base.test(self.id_on_base) as base:
            if not base:
                return None
            # It runs as far as its first call. Node's runners learn of a quarantine only as the test runs.
            there = self.replay(Tape([], False), base)
            blocks = (there.calls_model or there.calls.requests) and not base.own_rule
            return {request.key for request in there.calls.requests} if blocks else None
