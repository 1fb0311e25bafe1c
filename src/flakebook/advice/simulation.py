"""The judges of `flakebook gate`, run on simulated tests. No process is started, and no model is called.

Each test makes one call a draw. Its replies are independent, and bad at the test's failure rate.
"""

import random
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from flakebook.gate.command.against_base import ChangesRun
from flakebook.gate.command.calls import Answering, Spending
from flakebook.gate.command.judging import Finding, Judge, Test
from flakebook.gate.command.on_change import OnChange
from flakebook.gate.command.on_main import MainsRun, OnMain
from flakebook.gate.command.requests import Request
from flakebook.gate.command.runner import Drawn
from flakebook.gate.command.state import Reply, State
from flakebook.gate.settings import Settings

MISHANDLED = 0.3  # the share of replies that a bug in the code rejects
_COMMIT = "main"


@dataclass
class SimulatedTest:
    """A `Side`. An id such as `model/test` names its model, and all other tests share one.

    Attributes:
        mishandles: The share of replies that its code rejects, however good. One reply always fares the same.
    """

    id: str
    fail_rate: float
    rng: random.Random
    prompt: str = "main's prompt"
    mishandles: float = 0
    own_rule = False

    def __post_init__(self) -> None:
        model = self.id.rpartition("/")[0]
        self._request = Request(
            f"{self.id}: {self.prompt}", {"address": "", "prompt": self.prompt}, model, model
        )

    def draw(self, calls: Answering) -> Drawn:
        answer = calls.answer(self._request)
        if answer.get("withhold"):
            return Drawn(calls, False, "the call was withheld")
        reply = answer.get("reply") or self._fresh_reply()
        passed = reply["text"] == "good" and float(reply["body"]) >= self.mishandles
        message = "" if passed else "AssertionError: wrong answer"
        return Drawn(calls, passed, message, calls_model=True, replies=[reply] * len(calls.sent))

    def _fresh_reply(self) -> Reply:
        text, body = "bad" if self.rng.random() < self.fail_rate else "good", f"{self.rng.random():.4f}"
        return {
            "status": 200,
            "headers": {},
            "body": body,
            "text": text,
            "whole": True,
            "failure": None,
            "blame": None,
        }


@dataclass
class _Base:
    """A sound base, which meets the same provider as the change."""

    tests: dict[str, SimulatedTest]
    settings: Settings
    commit: str
    shares: str = ""

    def test(self, test: str) -> AbstractContextManager[SimulatedTest]:
        return nullcontext(self.tests[test])

    def other_code(self) -> str:
        return ""


class Build(NamedTuple):
    """How one build ended. `calls` is for each test, and counts the base's too.

    Attributes:
        harmed: For each test that was also judged with a fault of its own, its verdict then.
    """

    red: bool
    could_not_tell: bool
    calls: float
    harmed: list[str]


class Main:
    """Main's state and settings, as its runs add up.

    Args:
        rng: For every reply, and for the order in which the change and the base are drawn.
        accepts: Whenever main's build offers a line that accepts a test's rate, that line is committed.
    """

    def __init__(self, rng: random.Random, *, accepts: bool = True) -> None:
        self.rng, self.accepts = rng, accepts
        self.state, self.settings = State(Path()), Settings()

    def run(self, fail_rates: Mapping[str, float]) -> Build:
        """One build of main. It replaces `state` and `settings`, so a copy made earlier stays as it was."""
        run = MainsRun(self.settings, self.state, Spending(), present=set(fail_rates), commit=_COMMIT)
        findings = {
            test.id: _finding(OnMain(run, Test(test.id, test.id), test)) for test in self._tests(fail_rates)
        }
        self.state = State(Path())
        for record in (run.state.records | run.learned).values():
            self.state.add(record)
        if self.accepts:
            offered = {test: found.accept for test, found in findings.items() if found.accept is not None}
            self.settings = replace(self.settings, accepted=self.settings.accepted | offered)
        return _build(findings.values(), run.spending, [])

    def change(
        self,
        fail_rates: Mapping[str, float],
        *,
        touched: Collection[str],
        harmed: Collection[str] = (),
        loses: float = 0,
        moved_on: bool = False,
    ) -> Build:
        """One build of a change, with its tests in a random order.

        Args:
            fail_rates: Those of the day, for the change and the base alike.
            touched: The tests whose requests it changes.
            harmed: Each of these is judged once more, at its place in the build, as if the change had harmed it
                alone. That halves a touched test's pass rate, and makes any other mishandle `MISHANDLED` of replies.
            loses: The share of every touched test's passes that it loses. With none, the change is innocent.
            moved_on: The base is a later commit than the one that made the record.
        """
        tests = {test.id: test for test in self._tests(fail_rates)}
        base = _Base(tests, self.settings, "later" if moved_on else _COMMIT)
        run = ChangesRun(self.settings, self.state, Spending(), present=set(tests), base=base, order=self.rng)
        findings, if_harmed = [], []
        for name in self.rng.sample(list(tests), len(tests)):
            test, rate = replace(tests[name]), fail_rates[name]
            if name in touched:
                test = replace(test, prompt="a new prompt", fail_rate=rate + loses * (1 - rate))
            if name in harmed:
                halved = replace(test, fail_rate=(1 + test.fail_rate) / 2)
                faulty = halved if name in touched else replace(test, mishandles=MISHANDLED)
                aside = replace(
                    run, spending=Spending(), tried=set(run.tried), together=replace(run.together)
                )
                if_harmed.append(str(_finding(OnChange(aside, Test(name, name), faulty)).verdict))
            findings.append(_finding(OnChange(run, Test(name, name), test)))
        return _build(findings, run.spending, if_harmed)

    def _tests(self, fail_rates: Mapping[str, float]) -> Iterator[SimulatedTest]:
        return (SimulatedTest(test, rate, self.rng) for test, rate in fail_rates.items())


def _finding(judge: Judge) -> Finding:
    finding = judge.verdict()
    assert finding
    return finding


def _build(findings: Collection[Finding], spending: Spending, harmed: list[str]) -> Build:
    verdicts = {finding.verdict for finding in findings}
    red = "fail" in verdicts
    return Build(red, not red and "undecided" in verdicts, spending.live / len(findings), harmed)
