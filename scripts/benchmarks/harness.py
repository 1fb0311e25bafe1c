"""Simulated reports to measure on, and the time and memory of one process."""

import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.sax.saxutils import quoteattr

DATA = Path(__file__).parents[2] / ".cache" / "benchmark"
FLAKEBOOK = (sys.executable, "-m", "flakebook")
TESTS = 2000
_BARE_PARSE = """
import pathlib, sys, time
from lxml import etree
started = time.perf_counter()
for path in pathlib.Path(sys.argv[1]).rglob("*.xml"):
    etree.parse(path)
print(time.perf_counter() - started)
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float


def reports(runs: int, tests: int = TESTS) -> Path:
    """A folder of pytest reports, one per run. A tenth of the tests are flaky, and 1.5% of results are failures."""
    folder = DATA / f"reports-{runs}x{tests}"
    if folder.exists():
        return folder
    draft = folder.with_suffix(".draft")
    draws = random.Random(0)
    heads = [
        f'<testcase classname="tests.desk.test_area_{n // 40:02}" name="test_handles_case_{n:04}"'
        for n in range(tests)
    ]
    rates = [draws.uniform(0, 0.3) if n % 10 == 0 else 0 for n in range(tests)]
    for run in range(runs):
        stamp = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=run)).isoformat()
        lines = [
            f'<testsuites name="pytest tests"><testsuite name="pytest" tests="{tests}" timestamp="{stamp}">'
        ]
        for head, rate in zip(heads, rates, strict=True):
            end = " />"
            if draws.random() < rate:
                message = f"AssertionError: expected 'billing' in reply {draws.getrandbits(48):x}"
                trace = "tests/desk/test_area.py:41: in test_handles_case\n    assert label in reply\n" * 6
                end = f"><failure message={quoteattr(message)}>{trace}E   {message}</failure></testcase>"
            lines.append(f'{head} time="{draws.expovariate(1):.3f}"{end}')
        (draft / str(run)).mkdir(parents=True, exist_ok=True)
        (draft / str(run) / "junit.xml").write_text("".join(lines) + "</testsuite></testsuites>")
    return draft.rename(folder)


def measure(
    *command: str | Path, self_timed: bool = False, cwd: Path | None = None, codes: tuple[int, ...] = (0,)
) -> Cost:
    """Wall time and peak memory. A `self_timed` command prints its own seconds, which leave out its start-up."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err, cwd=cwd)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if os.waitstatus_to_exitcode(status) not in codes:
            raise SystemExit(f"{' '.join(map(str, command))[:200]} failed:\n{err.read().decode()[-2000:]}")
        kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
        return Cost(float(out.read()) if self_timed else seconds, kilobytes * 1024 / 1e6)


def bare_parse(folder: Path) -> Cost:
    """The yardstick: lxml parses each file, and nothing looks at the result."""
    return measure(sys.executable, "-c", _BARE_PARSE, folder, self_timed=True)


def fastest(costs: list[Cost]) -> Cost:
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def by_turns(*commands: tuple[str | Path, ...], codes: tuple[int, ...] = (0,)) -> list[Cost]:
    """The best of three for each command, interleaved, so that a slow minute favours none."""
    rounds = [[measure(*command, codes=codes) for command in commands] for _ in range(3)]
    return [fastest(list(costs)) for costs in zip(*rounds, strict=True)]


def target(what: str, value: float, unit: str, *, at_most: float = float("inf"), at_least: float = 0) -> bool:
    """Print a figure beside its target, and say whether it was met."""
    met = at_least <= value <= at_most
    goal = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"  {what}: {value:,.2f} {unit} ({goal}) {'met' if met else 'MISSED'}", flush=True)
    return met
