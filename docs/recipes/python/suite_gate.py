"""Call each eval once, and fail only on more failures than the evals' past explains.

Mark the tests `@pytest.mark.suite_gate`. Run `pytest --gate-learn` some 20 times on
good code, and commit suite-gate.json. From then on a failed assertion shows as an xfail,
its real outcome goes into the JUnit report, and one added test, `suite_gate`, decides.
Other exceptions still fail the run, and so does a test that the file does not list.

Paste this file as conftest.py, or save it as suite_gate.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later.
"""

import json
from collections.abc import Generator
from typing import Any

import pytest

FALSE_ALARM = 0.01
BASELINE = "suite-gate.json"  # {"test id": [failures, runs]}, in pytest's root folder

RECORD = "flakebook.draw"
DRAW = pytest.StashKey[dict[str, Any]]()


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


class Gate:
    def __init__(self, config: pytest.Config) -> None:
        self.path = config.rootpath / BASELINE
        self.learning = config.getoption("gate_learn")
        self.failed: dict[str, bool] = {}
        self.summary = ""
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
        report = yield
        listed = self.learning or item.nodeid in self.past
        # A vote or a quarantine has its own rule.
        own = hasattr(item, "flakebook_trial") or item.get_closest_marker("quarantine")
        if own or not listed or not item.get_closest_marker("suite_gate"):
            return report
        error = call.excinfo.value if call.excinfo else None
        wrong = isinstance(error, AssertionError | pytest.fail.Exception)
        if call.when == "setup":
            item.stash[DRAW] = {}
        draw = item.stash[DRAW]
        if call.when == "call" and report.failed and wrong:
            message = f"{type(error).__name__}: {error}"[:2000]
            draw.update(outcome="failed", message=message)
            report.outcome, report.wasxfail = "skipped", "counted by the suite gate"
        elif report.failed:
            draw["blocks"] = True
        elif call.when == "call" and report.passed:
            draw.setdefault("outcome", "passed")
        if call.when == "teardown" and draw and "blocks" not in draw:
            # Keep the attempts that a retry recipe has recorded.
            drawn = [json.loads(v) for k, v in item.user_properties if k == RECORD]
            item.user_properties[:] = [p for p in item.user_properties if p[0] != RECORD]
            for record in drawn or [{"v": 1, **draw}]:
                record["blocking"] = False
                item.user_properties.append((RECORD, json.dumps(record)))
            report.user_properties = list(item.user_properties)
            report.gated = (item.nodeid, draw["outcome"] == "failed")  # xdist carries it
        return report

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
        for when, text in [("setup", None), ("call", failure), ("teardown", None)]:
            outcome = "failed" if text else "passed"
            report = pytest.TestReport(name, (name, 0, name), {}, outcome, text, when)
            session.config.hook.pytest_runtest_logreport(report=report)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            terminalreporter.line(f"suite gate: {self.summary}")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gate-learn", action="store_true", help=f"add to {BASELINE}")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "suite_gate: judged with the suite, not alone")
    config.pluginmanager.register(Gate(config))
