"""A change's build: replay where it sends what main sent, draw live where it does not, and confirm against the base."""

from dataclasses import replace

from flakebook.gate import baseline_file
from flakebook.gate.baseline_file import LEAST_TESTS
from flakebook.gate.command import requests, rules
from flakebook.gate.command.against_base import already_failing
from flakebook.gate.command.judging import (
    LIVE,
    REPLAYED,
    Finding,
    Unanswered,
)
from flakebook.gate.command.quarantining import Quarantining
from flakebook.gate.command.rules import Counts, Pairs
from flakebook.gate.command.runner import CannotDraw, Drawn, Side
from flakebook.gate.command.state import Tape

_SAME_FAILURES = 3  # that show a test which always fails on main to be no different here


class OnChange(Quarantining):
    def decide(self) -> Finding | None:
        if self.run.no_replay:
            self.lookups = {}
        first = self.first_draw(replay=not self.run.no_replay)
        for request in first.calls.requests[:1]:
            self.run.first_keys.setdefault(request.key, set()).add(self.test.id)
        if finding := self.rate_left_behind():
            return finding
        if self.test.own_rule and not self.blocks_on_the_base:
            if first.calls.is_void:
                self.fresh(self.side)
            return None
        replayed = bool(first.calls.replayed)
        if replayed and first.calls.tape and not self.is_released and (finding := self.replay_all(first)):
            self.judged_by = REPLAYED
            return finding
        try:
            self.draw_live(None if replayed else first)
        except Unanswered as silence:
            if silence.drawn.wait is None and (finding := self.whose_call(silence.drawn, self.fresh)):
                return finding
            raise
        if not self.is_random():
            return self.judge_plain_failure() if self.counts.failures else Finding("pass")
        finding = self.judge_live(replayed)
        if finding.verdict == "pass" and rules.looks_worse(Counts.at_rate(self.owed_rate), self.counts):
            on_record = next(iter(self.record.requests), None) if self.record else None
            finding.compared_with = finding.compared_with or on_record
        return finding

    def rate_left_behind(self) -> Finding | None:
        """A record follows its test to a new id, but a line in flakebook.toml does not, and main would turn red."""
        was = self.run.base.settings.accepted_rate(self.id_on_base)
        if self.id_on_base == self.test.id or was is None or self.stated is not None or was >= self.owed_rate:
            return None
        return Finding(
            "undecided", f"its pass rate is accepted under its old id, {self.id_on_base}", accept=was
        )

    def draw_live(self, drawn: Drawn | None = None) -> bool:
        passed = super().draw_live(drawn)
        self.run.tried |= {request.route for request in self.draws[-1].calls.sent}
        return passed

    def judge_plain_failure(self) -> Finding:
        is_mains = (
            self.record and not self.is_released and self.fails_as(self.record.failing, replies_vary=False)
        )
        if is_mains and (self.at_base or self.base_fails_alike()):
            return already_failing()
        return self.plain_failure()

    def base_fails_alike(self) -> bool:
        with self.run.base.test(self.id_on_base) as base:
            there = base and self.replay(Tape([], False), base)
            if not there or there.passed or there.calls.is_void or self.run.base.shares:
                return False
            return self.draws[0].fails_with(there.message) and not self.run.base.other_code()

    def judge_live(self, was_replayed: bool) -> Finding:
        record, sent = self.record, self.draws[0].calls.requests[:1]
        if self.judged_by == LIVE and record and not record.calls_model:
            record = None  # it is from when the test called no model
        if sent and not was_replayed:
            self.note_change(sent[0])
        if self.stated == 0:
            return self.accepted_failure()
        if record and record.failing and self.at_base and not (self.is_released or any(record.recent)):
            while len(self.draws) < _SAME_FAILURES and not self.counts.passes:
                self.draw_live()
            if self.counts.passes:
                return Finding("pass", excused=True)
            if self.fails_as(record.failing, replies_vary=True):
                return already_failing()

        is_as_on_main = (
            record and record.not_replayed and self.draws[0].is_like(record) and not self.run.no_replay
        )
        if finding := self.screen(
            self.expected(), "quick" if is_as_on_main or self.judged_by != LIVE else "full"
        ):
            return finding
        if self.is_restated:
            return self.trial(self.owed_rate, self.owed_by_the_file())
        with self.run.base.test(self.id_on_base) as base:
            if base:
                return self.confirm_live(base)
        if self.at_base:
            raise CannotDraw("the base did not collect it, though main has run it")
        return self.trial(self.owed_rate, f"as a new test {self.owed_by_the_file()}")

    def confirm_live(self, base: Side) -> Finding:
        there: list[Drawn] = []

        def passes(side: Side) -> bool:
            if side is self.side:
                return self.draw_live()
            there.append(self.answered(base))
            return there[-1].passed

        def is_a_new_fault() -> bool:
            ways = baseline_file.common_ways(drawn.message for drawn in there if not drawn.passed)
            return not self.counts.passes and not self.fails_as(ways, replies_vary=True)

        def may_be_more_than_a_bad_day() -> bool:
            """The base of a test that usually fails a lot is not having a bad day, and can show a drop."""
            on_base, usual = Counts.of([drawn.passed for drawn in there]), self.expected()
            is_as_usual = usual.draws and on_base.passes >= on_base.draws * usual.pass_rate / 2
            return bool(is_a_new_fault() or (on_base.passes and (is_as_usual or not self.counts.passes)))

        pairs = self.draw_pairs(passes, base, no_bad_day=may_be_more_than_a_bad_day)
        sent, sent_there = self.draws[0].calls.requests[:1], there[0].calls.requests
        if (
            sent
            and not self.details
            and (found := requests.difference(sent[0].parts, [r.parts for r in sent_there]))
        ):
            self.details = [f"The request changed: {found}"]
        finding = self.conclude_pairs(pairs, base, there, is_a_new_fault=is_a_new_fault())
        if (of_the_suite := self.as_a_whole(pairs)) and finding.verdict != "fail" and not self.run.reds:
            finding = of_the_suite
        return replace(finding, compared_with=sent_there[0].key if sent_there else None)

    def as_a_whole(self, pairs: Pairs) -> Finding | None:
        """A small drop in many tests shows in none of them, but their pairs add up."""
        run = self.run
        run.compared += 1
        run.together.include(pairs)
        if run.compared == LEAST_TESTS:
            run.together.false_red = run.false_red()
        if run.compared < LEAST_TESTS or run.together.verdict != "worse":
            return None
        return Finding(
            "fail",
            f"this change made many tests a little worse, and this is the last of {run.compared} that show it: "
            f"drawn by turns, they passed {run.together.change}, and on the base {run.together.base}",
        )

    def conclude_pairs(
        self, pairs: Pairs, base: Side, there: list[Drawn], *, is_a_new_fault: bool
    ) -> Finding:
        counts = f"drawn by turns, this change passed {pairs.change} and the base {pairs.base}"
        if pairs.verdict == "worse":
            return Finding("fail", f"this change made it worse: {counts}", accept=self.rate_now() or None)
        if pairs.verdict == "open" or is_a_new_fault:
            return Finding("undecided", f"{counts}. That is too close to tell whether the change is worse")
        if doubt := self.doubt(base, there):
            return Finding("undecided", f"{counts}, but {doubt}", accept=self.rate_now() or None)
        if pairs.verdict == "bad day":
            return Finding("pass", f"the base is failing it too just now: {counts}", excused=True)
        return Finding(
            "pass", f"it looked worse than main's record, but it is no worse than the base: {counts}"
        )
