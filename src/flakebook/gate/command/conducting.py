"""Run the user's command, judge each test that its runners announce, and bring it all to one verdict."""

import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flakebook.errors import InputError
from flakebook.formatting import count
from flakebook.gate import verdict as endings
from flakebook.gate.command.against_base import ChangesRun
from flakebook.gate.command.base import can_deselect
from flakebook.gate.command.calls import Answering
from flakebook.gate.command.control import Control
from flakebook.gate.command.judging import PLAIN, Finding, Judge, Run, Test, are_cases
from flakebook.gate.command.node.sessions import NodeSessions
from flakebook.gate.command.node.worker import Surroundings
from flakebook.gate.command.on_change import OnChange
from flakebook.gate.command.on_main import MainsRun, OnMain
from flakebook.gate.command.runner import VARIABLE, CannotDraw, Message, Runner, Side, listening
from flakebook.gate.command.state import Tape
from flakebook.gate.settings import is_named
from flakebook.gate.verdict import Outcome
from flakebook.releases import VERSION, install_line, npm_install_line
from flakebook.rerun.git import own_processes, stop_processes


@dataclass
class Conclusion:
    """A run's verdict.

    Attributes:
        findings: Each test that has one, by the runner's name for it.
        missing: Why each test that main runs, and that may call a model, gave no result.
        names: The runner's name for each test that was judged, by its id.
    """

    verdict: Outcome
    headline: str
    findings: list[tuple[str, Finding]]
    missing: dict[str, str]
    names: dict[str, str]


@dataclass
class Conductor:
    """A command may start several test sessions, and a session several workers. Each is a runner."""

    run: Run
    control: Control | None = None
    findings: list[tuple[Test, Finding]] = field(default_factory=list)
    sessions: list[Message] = field(
        default_factory=list
    )  # each one's last message, or its greeting until then
    faults: list[BaseException] = field(default_factory=list)
    ran: set[str] = field(default_factory=set)
    owed: set[str] = field(default_factory=set)
    calls_on_base: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.greeting = greeting(self.run)
        around = Surroundings(Path.cwd(), self.greeting, lambda: between_tests(self.run), set())
        self.node = NodeSessions(self.run, around, self.judge, self.expected)

    def conduct(self, command: Sequence[str], environment: dict[str, str]) -> Conclusion:
        try:
            with listening(self.serve) as address:
                code = _execute(command, environment | {VARIABLE: address})
            for fault in self.faults:
                raise fault
            return self.conclude(code)
        finally:
            if self.control:
                self.control.close()

    def serve(self, runner: Runner, hello: Message) -> None:
        try:
            is_node = "runner" in hello
            if (version := hello.get("version", VERSION)) != VERSION:  # the npm package's source has none
                what = "npm package" if is_node else "plugin"
                raise InputError(
                    f"the tests have version {version} of the {what}, and this is flakebook {VERSION}. "
                    f"Run: {npm_install_line() if is_node else install_line('pytest-flakebook')}"
                )
            if self.control:
                setattr(self.control, "npm_package" if is_node else "plugin", hello["plugin"])
            if not hello["worker"]:
                self.sessions.append(hello)
                if self.control:
                    self.control.session = len(self.sessions)
            (self.node.follow if is_node else self.follow)(runner, hello)
        except Exception as fault:  # the runner stops when its connection closes
            self.faults.append(fault)

    def follow(self, runner: Runner, hello: Message) -> None:
        run = self.run
        runner.tell()
        while (message := runner.next_message(lambda: between_tests(run)))["says"] != "gone":
            answer: dict[str, Any] = {}
            if message["says"] == "collected":
                self.note_collected(message)
                answer = self.greeting
            elif message["says"] == "begin":
                answer = self.judge(Test(**message["test"]), runner)
            elif message["says"] == "finishing":
                answer = {"expected": self.expected()}
            elif message["says"] == "finished":
                hello |= message
                self.note_finished(hello)
            runner.tell(**answer)

    def note_collected(self, message: Message) -> None:
        run, records = self.run, self.run.state.records
        with run.lock:
            new = set(message["selected"]) - run.present  # each worker lists them all
            if self.control and not (records or run.present):  # the base will be needed, so it starts now
                threading.Thread(target=self.expected, daemon=True).start()
            run.present |= set(message["present"])
            run.waiting |= {
                test for test in new if not records or (test in records and records[test].calls_model)
            }

    def note_finished(self, session: Message) -> None:
        """The base is asked now about the tests that did not run, before it moves on to another session."""
        ran = {test for test, ending, _ in session["results"].values() if ending != endings.SKIPPED}
        session["owed"] = [*session["owed"], *self.deselected_by_the_change(ran)]
        for test in set(session["owed"]) - ran - self.on_record():
            self.calls_on_base[test] = self.base_calls_a_model(test)

    def deselected_by_the_change(self, ran: set[str]) -> set[str]:
        """Leaving every model test out is a subset only if the same command leaves them out on the base."""
        if self.control and self.may_have_deselected_them_all():
            with suppress(CannotDraw):
                return self.control.tests() & self.control.selected & self.run.present - ran
        return set()

    def may_have_deselected_them_all(self) -> bool:
        run = self.run
        return (
            isinstance(run, ChangesRun) and not run.first_keys and can_deselect([p.name for p in run.changed])
        )

    def judge(self, test: Test, side: Side) -> dict[str, Any]:
        judge: Judge
        if isinstance(self.run, MainsRun):
            judge = OnMain(self.run, test, side)
        else:
            assert isinstance(self.run, ChangesRun)
            judge = OnChange(self.run, test, side)
        if (finding := judge.verdict()) is None:
            return {"verdict": None}
        self.findings.append((test, finding))
        return {
            "verdict": finding.verdict,
            "lines": [finding.evidence, *finding.details],
            "excused": finding.excused,
        }

    def on_record(self) -> set[str]:
        return {
            test
            for test, record in self.run.state.records.items()
            if record.calls_model and not record.own_rule
        }

    def expected(self) -> list[str]:
        """The tests that main runs. Unless the state is of the base itself, the base is asked what it has."""
        records = self.run.state.records
        if not self.control or any(record.commit == self.control.commit for record in records.values()):
            return sorted(self.on_record())
        try:
            return sorted(self.control.tests())
        except CannotDraw as why:
            self.run.notes.append(f"Tests that the change removed could not be looked for, because {why}.")
            return sorted(self.on_record())

    def missing(self, skipped: dict[str, str]) -> dict[str, str]:
        absent, on_record = self.owed - self.ran - self.run.renamed.keys(), self.on_record()
        absent = {test for test in absent if not is_named(test, self.run.settings.retired)}
        return {
            test: f"skipped or xfailed: {skipped[test] or 'no reason given'}"
            if test in skipped
            else "not in this run"
            for test in sorted(absent)
            if test in on_record or self.base_calls_a_model(test)
        }

    def base_calls_a_model(self, test: str) -> bool:
        """It runs there as far as its first call, which is withheld. One that a test here has made is not missed."""
        assert self.control and isinstance(self.run, ChangesRun)
        if test in self.calls_on_base:
            return self.calls_on_base[test]
        with suppress(CannotDraw), self.control.test(test) as base:
            if base:
                drawn = base.draw(
                    Answering(self.run.spending, self.run.state.lookups, lambda _: Tape([], False))
                )
                sent = {request.key for request in drawn.calls.requests[:1]}
                return bool(sent or drawn.calls_model) and not (
                    base.own_rule or sent & self.run.first_keys.keys()
                )
        return False

    def once_all_are_known(self, test: Test, finding: Finding) -> Finding:
        """A row that was inserted in a data set takes an old row's id, which shows only when that row turns up."""
        if not (finding.compared_with and isinstance(self.run, ChangesRun)):
            return finding
        senders = self.run.first_keys.get(finding.compared_with, set())
        if test.id in senders or not any(are_cases(other, test.id) for other in senders):
            return finding
        evidence = "it fails often, and on main its id is another case's. Give the cases ids that do not move"
        return replace(finding, verdict="undecided", evidence=evidence, details=[], accept=None)

    def conclude(self, exit_code: int) -> Conclusion:
        findings = [(test.name, self.once_all_are_known(test, finding)) for test, finding in self.findings]
        finished = [session for session in self.sessions if session["says"] == "finished"]
        skipped = {}
        for session in finished:
            self.owed |= set(session["owed"])
            for name, (test, ending, why) in session["results"].items():
                if ending == endings.SKIPPED:
                    skipped[test] = why
                    continue
                self.ran.add(test)
                if ending in (endings.FAILED, endings.NO_VERDICT):
                    findings.append((name, Finding("fail" if ending == endings.FAILED else "undecided", why)))
        if not (self.sessions or exit_code):
            raise InputError(
                "the command ran no pytest that has the plugin, and no Vitest or Jest that has flakebook.\n"
                f"For pytest, run: {install_line('pytest-flakebook')}\n"
                f"For Vitest or Jest, run: {npm_install_line()}\n"
                'Then give Vitest\'s config `globalSetup: "flakebook/vitest/setup"`, '
                'or Jest\'s `runner: "flakebook/jest/runner"`'
            )
        if self.control and self.control.npm_package and self.may_have_deselected_them_all():
            self.owed |= self.on_record()  # Node's runners do not say what a filter would select on the base
        missing = self.missing(skipped)
        if left_out := self.on_record() - self.ran - self.run.renamed.keys() - missing.keys():
            self.run.notes.append(f"Left out of this run on purpose: {count(len(left_out), 'model test')}.")
        red, unsettled = (
            len({name for name, finding in findings if finding.verdict == verdict})
            for verdict in ("fail", "undecided")
        )
        failed, cut_short = (
            next(filter(None, (s[key] for s in finished)), "") for key in ("failed", "cut_short")
        )
        crashed = len(finished) < len(self.sessions)
        unexplained = exit_code and not (crashed or any(session["exit_code"] for session in finished))
        saw_a_model = self.run.spending.live or self.run.spending.replayed or self.run.state.records
        verdicts: list[tuple[object, Outcome, str]] = [
            (red, "fail", f"{count(red, 'test')} failed"),
            (failed, "fail", failed),
            (unexplained, "fail", f"the command failed outside its tests, with exit code {exit_code}"),
            (crashed or cut_short, "undecided", cut_short or "the run did not finish"),
            (missing, "undecided", f"{count(len(missing), 'test')} that main runs gave no result here"),
            (unsettled, "undecided", f"there is no verdict on {count(unsettled, 'test')}"),
            (not self.ran, "undecided", "no test ran"),
            (
                skipped and not saw_a_model and not any(f.judged_by != PLAIN for _, f in findings),
                "undecided",
                f"no test called a model, and {count(len(skipped), 'test')} did not run. Is a key missing?",
            ),
            (True, "pass", f"{count(len(self.ran), 'test')} ran, and none is worse than it should be"),
        ]
        verdict, headline = next((verdict, headline) for applies, verdict, headline in verdicts if applies)
        return Conclusion(
            verdict, headline, findings, missing, {test.id: test.name for test, _ in self.findings}
        )


def between_tests(run: Run) -> Answering:
    return Answering(run.spending, {} if isinstance(run, MainsRun) else run.state.lookups)


def greeting(run: Run) -> Message:
    """How main calls its models, by which a runner tells the provider's failures from the test's own."""
    records = run.state.records
    return {
        "endpoints": sorted({endpoint for record in records.values() for endpoint in record.endpoints}),
        "tests": {
            test: {
                "seconds": record.seconds,
                "calls_model": record.calls_model,
                "always_calls": record.always_calls,
            }
            for test, record in records.items()
        },
    }


def _execute(command: Sequence[str], environment: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise InputError(f"{command[0]}: could not be started: {error.strerror}") from None
    try:
        return process.wait()
    except KeyboardInterrupt:
        stop_processes(own_processes())
        raise
