"""A test in quarantine, or expected to fail, does not block. But the change that makes it so still answers for it."""

import re
from functools import cached_property

from flakebook.gate.command.judging import Finding
from flakebook.gate.command.replaying import Replaying
from flakebook.gate.command.runner import CannotDraw
from flakebook.gate.command.state import Tape

_TEST_FILE = re.compile(r"^test_.*\.py$|_test\.py$|\.(test|spec)\.[cm]?[jt]sx?$")


class Quarantining(Replaying):
    def despite_quarantine(self, finding: Finding) -> Finding | None:
        """An outage, or a lack of evidence, must not stop a change that does nothing but quarantine tests."""
        if finding.verdict == "pass" or not self.blocks_on_the_base:
            return None
        if finding.verdict == "undecided" and all(self.changed_files_are_tests()):
            evidence = f"this change edits only tests, and quarantines this one. It has no verdict: {finding.evidence}"
            return Finding("pass", evidence, excused=True)
        finding.details.append(
            "This change also quarantines it. That excuses only the failures that main has"
        )
        return finding

    def changed_files_are_tests(self) -> list[bool]:
        return [bool(_TEST_FILE.search(path.name)) for path in self.run.changed]

    @cached_property
    def blocks_on_the_base(self) -> bool:
        """Whether it is a model test there, and neither in quarantine nor expected to fail."""
        record, first = self.record, self.first
        on_record = bool(record and record.calls_model and not record.own_rule)
        calls_model = bool(first and (first.calls_model or first.calls.requests))
        if self.at_base or not first or (first.passed and not calls_model):
            return on_record
        try:
            with self.run.base.test(self.id_on_base) as base:
                # It runs as far as its first call. Node's runners learn of a quarantine only as the test runs.
                there = base and self.replay(Tape([], False), base)
                return bool(
                    base and there and (there.calls_model or there.calls.requests) and not base.own_rule
                )
        except CannotDraw:
            return on_record or (calls_model and any(self.changed_files_are_tests()))
