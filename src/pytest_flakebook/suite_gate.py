"""Call each eval once, and fail only on more failures than the evals' past explains.

Mark the tests `@pytest.mark.suite_gate`. Run `pytest --gate-learn` some 20 times on
good code, and commit suite-gate.json. From then on a failed assertion shows as an xfail,
its real outcome goes into the JUnit report, and one added test, `suite_gate`, decides.
Other exceptions still fail the run, and so does a test that the file does not list.
"""

import json
from collections.abc import Generator
from typing import Any

import pytest

from pytest_flakebook.markers import SUITE_GATE_USAGE
from pytest_flakebook.recorder import WATCHED, amend, failure_of, is_looped, start_recorder, watch

FALSE_ALARM = 0.01
BASELINE = "suite-gate.json"  # {"test id": [failures, runs]}, in pytest's root folder
# End of settings.


def allowance(fail_rates: list[float]) -> int:
    """The fewest failures to allow, by the exact chance of each count."""
    chances = [1.0]
    for rate in filter(None, fail_rates):
        pairs = zip([*chances, 0.0], [0.0, *chances], strict=True)
        chances = [same * (1 - rate) + fewer * rate for same, fewer in pairs]
    tail = 0.0
    while (tail := tail + chances[-1]) <= FALSE_ALARM * (1 + 1e-9):
        chances.pop()
    return len(chances) - 1


class SuiteGate:
    def __init__(self, config: pytest.Config) -> None:
        self.path = config.rootpath / BASELINE
        self.learning = config.getoption("flakebook_gate_learn", False)
        self.failed: dict[str, bool] = {}
        self.summary = ""
        self.excused = self.blocked = False  # whether the test under way has a failure of each kind
        try:
            self.past = json.loads(self.path.read_bytes()) if self.path.exists() else {}
            if not all(0 <= failures <= runs for failures, runs in self.past.values()):
                raise ValueError("failures must be between 0 and runs")
        except (OSError, ValueError, TypeError, AttributeError) as error:
            shape = '{"test id": [failures, runs]}'
            raise pytest.UsageError(f"{self.path} must hold {shape}: {error}") from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        # A vote or a quarantine has its own rule.
        own = hasattr(item, "flakebook_trial") or is_looped(item) or item.get_closest_marker("quarantine")
        listed = self.learning or item.nodeid in self.past
        report = yield
        if own or not listed or WATCHED not in item.stash or not item.get_closest_marker("suite_gate"):
            return report
        if call.when == "setup":
            self.excused = self.blocked = False
        wrong = isinstance(failure_of(call, report), AssertionError | pytest.fail.Exception)
        if call.when == "call" and report.failed and wrong:
            report.outcome, report.wasxfail = "skipped", "counted by the suite gate"
            self.excused = True
        self.blocked |= report.failed
        counts = self.excused or item.stash[WATCHED].outcome == "passed"
        if call.when == "teardown" and counts and not self.blocked:
            amend(item, blocking=False)
            report.user_properties = list(item.user_properties)
            vars(report)["gated"] = (item.nodeid, self.excused)  # xdist carries this
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if (self.learning or item.nodeid in self.past) and item.get_closest_marker("suite_gate"):
            watch(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "gated"):
            self.failed.update([report.gated])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        result = yield
        if not self.failed or hasattr(session.config, "workerinput"):
            return result
        # Counting this run in keeps the false-alarm rate true for a short baseline.
        totals = {}
        for test, failed in self.failed.items():
            failures, runs = self.past.get(test, (0, 0))
            totals[test] = (failures + failed, runs + 1)
        count = sum(self.failed.values())
        self.summary = f"{count} of {len(totals)} failed"
        if self.learning:
            entries = sorted((self.past | totals).items())
            lines = ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in entries)
            self.path.with_suffix(".tmp").write_text(f"{{\n{lines}\n}}\n")
            self.path.with_suffix(".tmp").replace(self.path)
            self.summary += f"; added to {BASELINE}, and not judged"
            return result
        allowed = allowance([failures / runs for failures, runs in totals.values()])
        self.summary += f"; chance explains up to {allowed}"
        failing = [test for test, failed in self.failed.items() if failed]
        failing.sort(key=lambda test: totals[test][0] / totals[test][1])
        text = "\n".join([f"{self.summary}. The most surprising:", *failing[:10]])
        self.announce(session, text if count > allowed else None)
        return result

    def announce(self, session: pytest.Session, failure: str | None) -> None:
        """Report the verdict as a test, so that it reaches JUnit and the exit code."""
        name = "suite_gate"
        session.testscollected += 1
        for when in ("setup", "call", "teardown"):
            text = failure if when == "call" else None
            report = pytest.TestReport(name, (name, 0, name), {}, "failed" if text else "passed", text, when)
            session.config.hook.pytest_runtest_logreport(report=report)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.summary:
            terminalreporter.line(f"suite gate: {self.summary}")


@pytest.hookimpl(specname="pytest_addoption")
def pytest_add_suite_gate_flag(parser: pytest.Parser) -> None:
    if __package__ != "pytest_flakebook":  # the installed plugin has declared it
        about = f"add this run to {BASELINE}"
        parser.addoption("--gate-learn", dest="flakebook_gate_learn", action="store_true", help=about)


@pytest.hookimpl(specname="pytest_configure")
def pytest_configure_suite_gate(config: pytest.Config) -> None:
    config.addinivalue_line("markers", SUITE_GATE_USAGE)
    if config.getoption("flakebook_gate_learn", False) or (config.rootpath / BASELINE).exists():
        start_recorder(config)
        config.pluginmanager.register(SuiteGate(config), f"{__name__}:suite-gate")
