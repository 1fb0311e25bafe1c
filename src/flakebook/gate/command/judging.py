"""What judging a test takes on main and on a change alike: live draws, the screen, and a trial against a stated rate."""

import math
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from flakebook.formatting import count, percent
from flakebook.gate import baseline_file
from flakebook.gate.command import rules
from flakebook.gate.command.calls import Answering, Spending
from flakebook.gate.command.node.ids import is_nodes
from flakebook.gate.command.requests import Request
from flakebook.gate.command.rules import Counts
from flakebook.gate.command.runner import CannotDraw, Drawn, Side, TestOver
from flakebook.gate.command.state import State, Tape
from flakebook.gate.settings import Settings, is_named
from flakebook.gate.verdict import Outcome

REDRAWS, PAUSE_S, LONGEST_PAUSE_S = 2, 1.0, 30.0
REDS_SHOWN = 3  # once so many tests are red, no more is spent on confirming others
HIGHEST_RATE = 0.99
# How a test was judged.
PLAIN, REPLAYED, LIVE = "no model", "replayed", "live"


@dataclass(frozen=True)
class Test:
    """A test as its runner announces it.

    Attributes:
        id: The table's id.
        name: The runner's own.
        live: The user has said that it calls a model, though the calls cannot be seen.
        own_rule: It is in quarantine or expected to fail, so it does not block unless the change has just made it so.
        rate: The pass rate that its vote asks for.
    """

    id: str
    name: str
    live: bool = False
    own_rule: bool = False
    rate: float | None = None


@dataclass
class Finding:
    """The verdict on one test.

    Attributes:
        evidence: Why, in a sentence. Empty if there is nothing to say.
        details: Lines that show it.
        accept: The pass rate that would accept the test as it is.
        excused: It fails, but no more than main does.
        compared_with: The first request of the base's test, if that was drawn live, or of a record that excused it.
        could_miss: The chance that a halved pass rate would have given the same draws, if the cap cut them short.
    """

    verdict: Outcome
    evidence: str = ""
    details: list[str] = field(default_factory=list)
    accept: float | None = None
    excused: bool = False
    compared_with: str | None = None
    could_miss: float = 0
    judged_by: str = PLAIN


class Unanswered(CannotDraw):
    def __init__(self, drawn: Drawn) -> None:
        who = (
            "judge gave no verdict"
            if drawn.cause == "no judgement"
            else f"provider gave no answer ({drawn.cause})"
        )
        super().__init__(f"the {who}")
        self.drawn = drawn


@dataclass
class Run:
    """What all of a run's tests share.

    Attributes:
        present: The ids that the runner has collected, whether it runs them or not.
        waiting: Those that have yet to start, and may call a model.
        renamed: The new id of each record that another test has been recognised as.
        notes: Sentences for the summary.
        is_own_server: Says whether the server at an address runs the project's own code.
    """

    settings: Settings
    state: State
    spending: Spending
    thorough: bool = False
    present: set[str] = field(default_factory=set)
    waiting: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_own_server: Callable[[str], bool] = lambda address: False
    suspects: int = 0
    reds: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def false_red(self) -> float:
        """Count one more suspect, and give it its share of the chance of a wrong red."""
        with self.lock:
            self.suspects += 1
            return rules.share_of(self.settings.chance_red, self.suspects)


class Judge:
    """Judges one test. `verdict` is the way in, and a subclass supplies `decide`."""

    def __init__(self, run: Run, test: Test, side: Side) -> None:
        self.run, self.test, self.side = run, test, side
        self.record = run.state.records.get(test.id)
        self.lookups = {} if test.live else run.state.lookups
        self.draws: list[Drawn] = []  # the live ones that got an answer
        self.judged_by, self.spent = PLAIN, 0
        self.details: list[str] = []
        self.first: Drawn | None = None

    def decide(self) -> Finding | None:
        raise NotImplementedError

    def verdict(self) -> Finding | None:
        """None leaves it to the runner's own report."""
        self.run.waiting.discard(self.test.id)
        try:
            finding = self.decide()
        except TestOver:
            return None
        except CannotDraw as why:
            finding = self.cut_short(why)
        if finding and self.test.own_rule:
            finding = self.despite_quarantine(finding)
        if finding:
            finding.judged_by = self.judged_by
            if finding.evidence:
                finding.details += [*self.details, *self.last_failure(), *self.scores()]
            self.run.reds += finding.verdict == "fail"
        return finding

    def despite_quarantine(self, finding: Finding) -> Finding | None:
        return None

    def cut_short(self, why: CannotDraw) -> Finding:
        if isinstance(why, Unanswered):
            self.run.spending.unanswered_tests += why.drawn.cause != "no judgement" and not self.test.own_rule
            self.details.append(f"Last error: {first_line(why.drawn.message)}")
        so_far = f"it passed {self.counts} live draws, and then " * bool(self.draws)
        return Finding("undecided", f"{so_far}{why}")

    @property
    def counts(self) -> Counts:
        return Counts.of([drawn.passed for drawn in self.draws])

    @property
    def stated(self) -> float | None:
        """The pass rate that flakebook.toml accepts for it, or else the one that its vote asks for."""
        accepted = self.run.settings.accepted_rate(self.test.id)
        return self.test.rate if accepted is None else accepted

    @property
    def owed_rate(self) -> float:
        return self.run.settings.pass_rate if self.stated is None else self.stated

    def first_draw(self, *, replay: bool) -> Drawn:
        """On main's latest replies, if the test sends what main sent. Otherwise it is live."""
        choose = self.recognise if replay and not self.test.live else None
        return self.draw(self.side, Answering(self.run.spending, self.lookups, choose, may_go_live=True))

    def recognise(self, request: Request) -> Tape | None:
        """A test keeps its record under a new name, or in a new place in its data set, if no other sends its request."""
        senders = self.run.state.senders(request.key)
        if not any(record is self.record for record in senders):
            moved = [r for r in senders if are_cases(r.test, self.test.id) or r.test not in self.run.present]
            if len(moved) != 1:
                return None
            self.record = moved[0]
            self.run.renamed[self.record.test] = self.test.id
        return self.record.tapes[-1] if self.record and self.record.tapes else None

    def replay(self, tape: Tape, side: Side | None = None, *, through: str = "") -> Drawn:
        return self.draw(
            side or self.side, Answering(self.run.spending, self.lookups, lambda _: tape, through=through)
        )

    def draw(self, side: Side, calls: Answering) -> Drawn:
        drawn = side.draw(calls)
        self.first = self.first or drawn
        is_unseen = drawn.calls_model and not (calls.requests or calls.sent)
        self.run.spending.unseen += is_unseen
        self.spent += len(calls.sent) + is_unseen
        if drawn.declared and side is self.side:
            self.test = replace(self.test, **drawn.declared)
        if calls.refused:
            self.judged_by = LIVE if self.judged_by == PLAIN else self.judged_by
            raise CannotDraw(calls.refused)
        return drawn

    def fresh(self, side: Side) -> Drawn:
        return self.draw(side, Answering(self.run.spending, self.lookups))

    def answered(self, side: Side, drawn: Drawn | None = None) -> Drawn:
        """A live draw that got its answer, starting from `drawn` if one has been made."""
        drawn = drawn or self.fresh(side)
        for redraws in range(1, REDRAWS + 1):
            if drawn.cause and drawn.wait is not None:
                time.sleep(min(max(PAUSE_S * redraws, drawn.wait), LONGEST_PAUSE_S))
                drawn = self.fresh(side)
        if drawn.cause:
            raise Unanswered(drawn)
        if drawn.calls.sent:
            self.run.spending.unanswered_tests = 0
        return drawn

    def draw_live(self, drawn: Drawn | None = None) -> bool:
        self.draws.append(self.answered(self.side, drawn))
        self.judged_by = LIVE if self.draws[-1].calls_model else self.judged_by
        return self.draws[-1].passed

    def may_draw_again(self) -> bool:
        return self.run.spending.allows(
            spent=self.spent,
            draw=len(self.draws[-1].calls.sent) or self.draws[-1].calls_model,
            waiting=len(self.run.waiting),
            has_failed=bool(self.counts.failures),
        )

    def screen(self, record: Counts, effort: rules.Effort) -> Finding | None:
        """Draw until the test is cleared. None means that it is a suspect."""
        effort = "thorough" if self.run.thorough and self.judged_by == LIVE else effort
        while not (found := rules.screen(record, self.counts, effort)):
            if not self.may_draw_again():
                if rules.looks_worse(record, self.counts):
                    raise CannotDraw("its share of the cap on calls was spent")
                missed = sum(math.comb(self.counts.draws, n) for n in range(self.counts.failures + 1))
                return Finding("pass", could_miss=missed / 2**self.counts.draws)
            self.draw_live()
        if found == "clear":
            return Finding("pass")
        if self.run.reds >= REDS_SHOWN:
            raise CannotDraw("no more calls were spent on it, because the run is already red")
        return None

    def trial(self, pass_rate: float, owed: str) -> Finding:
        """Fresh draws against a rate, where there is no base to compare with. `owed` says where the rate is from."""
        false_red, fresh = self.run.false_red(), Counts()
        while not (found := rules.trial(min(pass_rate, HIGHEST_RATE), fresh, false_red)):
            fresh = fresh.after(self.draw_live())
        if found == "no worse":
            return Finding("pass")
        evidence = f"it passed {self.counts} draws, and {owed}"
        if found == "worse":
            return Finding("fail", evidence, accept=self.rate_now())
        return Finding("undecided", f"{evidence}. That is too close to tell", [], self.rate_now())

    def owed_by_the_file(self) -> str:
        return f"it must pass {percent(self.owed_rate)} of the time"

    def rate_now(self) -> float:
        """Rounded down to a twentieth."""
        return math.floor(20 * self.counts.passes / self.counts.draws) / 20

    def fails_as(self, ways: list[baseline_file.Way], *, replies_vary: bool) -> bool:
        failures = (drawn.message for drawn in self.draws if not drawn.passed)
        return all(baseline_file.fails_alike(each, ways, replies_vary=replies_vary) for each in failures)

    def is_random(self) -> bool:
        """It called a model, it has a pass rate of its own, or main both passes it and fails it in this way."""
        record, accepted = self.record, self.run.settings.accepted
        known_flake = record and record.flaky and self.fails_as(record.flakes, replies_vary=False)
        by_name = is_named(self.test.id, [name for name in accepted if "::" in name and "*" not in name])
        return bool(self.judged_by == LIVE or self.test.rate or by_name or known_flake)

    def accepted_failure(self) -> Finding:
        return Finding(
            "pass", "flakebook.toml accepts that it fails" * (not self.counts.passes), excused=True
        )

    def plain_failure(self) -> Finding:
        if self.record and self.record.calls_model:
            return Finding("fail", "it failed before it called the model")
        hint = "If it calls one in another process, mark it `live` or name it in FLAKEBOOK_LIVE"
        return Finding("fail", f"it failed, and it was not seen to call a model. {hint}")

    def last_failure(self) -> list[str]:
        return [f"Last failure: {first_line(drawn.message)}" for drawn in self.draws if not drawn.passed][-1:]

    def scores(self) -> list[str]:
        here = [drawn.score for drawn in self.draws if drawn.score is not None]
        return [scores_line(here, self.record.scores if self.record else [])] if here else []


def are_cases(one: str, other: str) -> bool:
    """Whether two ids may be rows of one data set. pytest puts a row in brackets, and Node's runners in the title."""
    if is_nodes(one):
        return re.sub(r"\d+", "", one) == re.sub(r"\d+", "", other)
    return one.partition("[")[0] == other.partition("[")[0]


def scores_line(here: list[float], on_main: list[float]) -> str:
    def mean(scores: list[float]) -> str:
        return f"{sum(scores) / len(scores):.3g} in {count(len(scores), 'draw')}"

    return f"Mean score: {mean(here)} here" + (f", and {mean(on_main)} on main" if on_main else "")


def first_line(message: str) -> str:
    return message.partition("\n")[0][:300]
