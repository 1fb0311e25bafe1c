"""Main's own build: each test runs live, answers to its accepted rate, and leaves a record for the changes to come."""

from dataclasses import dataclass, field, replace

from flakebook.formatting import percent
from flakebook.gate.baseline_file import common_ways
from flakebook.gate.command import requests, rules
from flakebook.gate.command.judging import LIVE, Finding, Judge, Run, Test
from flakebook.gate.command.rules import Counts
from flakebook.gate.command.runner import CannotDraw, Drawn, Side, TestOver
from flakebook.gate.command.state import RECORD_DRAWS, TAPES, Record, Reply, Tape

_TOP_UP = 5  # the most replies that one run adds
_WAYS_KEPT = 5
_KEPT = ("status", "headers", "body", "text", "seconds")
_PIN_IT = "Pin it in the test: freeze the clock, fix the order, or pass in a fixed value"


@dataclass
class MainsRun(Run):
    commit: str = ""
    committed_at: int = 0
    learned: dict[str, Record] = field(default_factory=dict)


class OnMain(Judge):
    run: MainsRun

    def __init__(self, run: MainsRun, test: Test, side: Side) -> None:
        super().__init__(run, test, side)
        self.tapes: list[Tape] = []
        self.parts: dict[str, dict[str, object]] = {}
        self.fetched: dict[str, Reply] = {}
        self.lookups = {}  # what is made for all the tests is asked afresh
        self.not_replayed = "it is marked `live`" * test.live
        self.samples: list[set[str]] = []  # the words of requests that no live draw made
        self.is_as_before = self.drifted = self.order_varies = self.on_trial = False

    def verdict(self) -> Finding | None:
        finding = super().verdict()
        if self.draws and (self.record or self.judged_by == LIVE or self.counts.failures):
            self.run.learned[self.test.id] = self.new_record(green=not finding or finding.verdict == "pass")
        return finding

    def decide(self) -> Finding | None:
        first = self.first_draw(replay=True)
        if replayed := bool(first.calls.replayed):
            self.keep_old_tapes()
        self.draw_live(None if replayed else first)
        if self.test.own_rule:
            return None
        if not self.is_random():
            return self.plain_failure() if self.counts.failures else Finding("pass")
        wanted = min(_TOP_UP, TAPES - len(self.tapes) + 1)
        while (
            self.judged_by == LIVE
            and not self.not_replayed
            and len(self.draws) < wanted
            and self.may_draw_again()
        ):
            self.draw_live()
        if not self.owed_rate:
            return self.accepted_failure()

        held, recent = Counts.of(self.held()), Counts.of(self.recent())
        by_record = held.pass_rate > self.owed_rate
        record = held if by_record else Counts.at_rate(self.owed_rate)
        is_steady = self.judged_by != LIVE or (recent.draws and not rules.looks_worse(record, recent))
        was_red = self.record and self.record.suspect and self.record.stated == self.stated
        if not was_red and (finding := self.screen(record, "quick" if is_steady else "full")):
            return finding
        self.on_trial = True
        if by_record:
            return self.trial(
                held.pass_rate, f"it used to pass {percent(held.passes / held.draws)} of the time"
            )
        return self.trial(self.owed_rate, self.owed_by_the_file())

    def keep_old_tapes(self) -> None:
        """They stay only if this commit sends the same requests, and makes the same of every reply."""
        if not self.record:
            return
        self.lookups = self.record.lookups
        if self.record.tapes and all(self.replay(tape).repeats(tape) for tape in self.record.tapes):
            self.tapes, self.is_as_before = list(self.record.tapes), True
            self.parts, self.fetched = dict(self.record.requests), dict(self.record.lookups)
        self.lookups = {}

    def draw_live(self, drawn: Drawn | None = None) -> bool:
        passed = super().draw_live(drawn)
        if len(self.draws) == 1 and (drift := self.drift()):
            self.not_replayed = self.not_replayed or self.why_not_replayed(self.draws[0]) or drift
        if self.draws[-1].calls_model and not self.not_replayed and len(self.draws) <= TAPES:
            self.not_replayed = self.why_not_replayed(self.draws[-1]) or self.keep_tape(self.draws[-1])
        return passed

    def drift(self) -> str:
        """Some requests are the same all through one process, as with a set's order, and yet never match again."""
        old, drawn = self.record, self.draws[0]
        if not (old and old.requests and drawn.calls.requests) or self.is_as_before:
            return ""
        first, unknown = drawn.calls.requests[0], drawn.words - drawn.reply_words - set(old.wording)
        lost = set(old.wording) - drawn.words
        is_slight = all(any(map(str.isdigit, word)) for word in unknown | lost) and first.model not in unknown
        self.drifted = is_slight and first.key not in old.requests
        if not (self.drifted and (old.drifted or old.commit == self.run.commit)):
            return ""
        self.samples.append(set(old.wording))
        self.order_varies = not (old.phrases and drawn.phrases >= set(old.phrases))
        return _varies(first, list(old.requests.values()))

    def why_not_replayed(self, drawn: Drawn) -> str:
        if not drawn.calls.requests:
            return "its calls are not made in the test or in its own fixtures"
        bodies = [reply["body"] for reply in drawn.replies]
        for request in drawn.calls.requests:
            if request.key is None:
                return "it uploads a file"
            if self.run.is_own_server(request.parts["address"]):
                return "its server runs this project's code, which a change could alter"
            if place := requests.kept_by_provider(request.parts, bodies):
                return f"{place} names something that the provider keeps"
            if place := requests.todays_date_in(request.parts):
                return f"{place}. {_PIN_IT}"
        return ""

    def keep_tape(self, drawn: Drawn) -> str:
        """Keep the draw's replies, if replaying them gives the same outcome. Otherwise say why none can be kept."""
        tape, calls = (
            Tape([], drawn.passed, drawn.message),
            list(zip(drawn.calls.sent, drawn.replies, strict=True)),
        )
        for place, (request, reply) in enumerate(calls):
            if reply["failure"] and any(later.key == request.key for later, _ in calls[place + 1 :]):
                continue  # the client tried again
            if not reply["whole"]:
                return "one of its replies is not read to the end, or holds a secret"
            kept = {"key": request.key} | {name: reply[name] for name in _KEPT if name in reply}
            if request.sampled and not request.shared:
                tape.replies.append(kept)
            else:
                self.fetched[str(request.key)] = kept
        self.lookups = self.fetched
        try:
            again = self.replay(tape)
        except TestOver:
            raise
        except CannotDraw as why:
            return str(why)
        finally:
            self.lookups = {}
        if other := again.calls.differed:
            # It ended at that request, so the words of any later one are taken from the live draw.
            later = drawn.calls.requests[len(again.calls.requests) :]
            self.samples.append(again.words.union(*map(requests.words_of, later)) - drawn.reply_words)
            self.order_varies = not drawn.phrases >= again.phrases
            return _varies(other, [request.parts for request in drawn.calls.requests])
        if again.repeats(tape):
            self.tapes.append(tape)
            self.parts |= {str(request.key): request.parts for request in drawn.calls.requests}
        return ""

    def held(self) -> list[bool]:
        """Accepting a rate starts these again, and so does a first call to a model."""
        record = self.record
        if not record or record.stated != self.stated or (self.judged_by == LIVE and not record.calls_model):
            return []
        return record.held

    def recent(self) -> list[bool]:
        if not self.record:
            return []
        is_alike = self.draws[0].is_like(self.record)
        return self.record.recent if self.is_as_before or (is_alike and not self.record.tapes) else []

    def new_record(self, *, green: bool) -> Record:
        old, run, first = self.record or Record(self.test.id), self.run, self.draws[:TAPES]
        outcomes = [drawn.passed for drawn in first]
        ways = common_ways(drawn.message for drawn in self.draws if not drawn.passed)
        new = replace(
            old,
            test=self.test.id,
            job=run.state.job,
            commit=run.commit,
            committed_at=run.committed_at,
            recent=[*self.recent(), *outcomes][-RECORD_DRAWS:],
            held=[*self.held(), *outcomes * green][:RECORD_DRAWS],
            stated=self.stated,
            suspect=self.on_trial and not green,
            own_rule=self.test.own_rule,
            failing=[] if self.counts.passes else ways,
            flakes=[*(way for way in old.flakes if way not in ways), *ways][-_WAYS_KEPT:],
            scores=[*old.scores, *(drawn.score for drawn in first if drawn.score is not None)][-TAPES:],
            seconds=max(drawn.seconds for drawn in first),
        )
        if self.judged_by != LIVE:  # it may have failed before it came to its call
            calls_model = old.calls_model and not self.counts.passes
            return replace(
                new, calls_model=calls_model, always_calls=False, tapes=[], requests={}, lookups={}
            )
        tapes = [] if self.not_replayed else self.tapes[-TAPES:]
        sent = [request for drawn in first for request in drawn.calls.requests]
        keys = {reply["key"] for tape in tapes for reply in tape.replies}
        lookups = self.fetched if tapes else {}
        passes = [drawn for drawn in self.draws if drawn.passed]
        samples = [*self.samples, *(drawn.words - drawn.reply_words for drawn in passes[:TAPES] or first)]
        wording = set.intersection(*samples)
        kept = {key: parts for key, parts in self.parts.items() if key in keys or key in lookups}
        return replace(
            new,
            calls_model=True,
            always_calls=bool(passes) and all(map(_had_every_answer, passes)),
            endpoints=sorted({endpoint for drawn in first for endpoint in drawn.endpoints}),
            tapes=tapes,
            requests=kept or {str(request.key): request.parts for request in first[0].calls.requests},
            lookups=lookups,
            not_replayed=self.not_replayed or "its outcome changes on the same replies" * (not tapes),
            wording=sorted(wording),
            phrases=[] if tapes or self.order_varies else sorted(_steady_phrases(passes[:TAPES] or first)),
            spare_words=max(len(words - wording) for words in samples),
            drifted=self.drifted,
            variables={name: request.model for request in sent for name in request.variables},
        )


def _steady_phrases(draws: list[Drawn]) -> set[str]:
    quoted = set().union(*(drawn.reply_words for drawn in draws))
    return {each for each in set.intersection(*(d.phrases for d in draws)) if quoted.isdisjoint(each.split())}


def _varies(request: requests.Request, others: list[dict[str, object]]) -> str:
    found = requests.difference(request.parts, others) or "in an id, or in their number"
    return f"its requests differ on every run: {found}. {_PIN_IT}"


def _had_every_answer(drawn: Drawn) -> bool:
    last = {request.key: reply for request, reply in zip(drawn.calls.sent, drawn.replies, strict=True)}
    return bool(drawn.calls.requests) and not any(reply["failure"] for reply in last.values())
