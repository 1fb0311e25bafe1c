"""Space out model requests, counting those of every xdist worker on this machine.

    DefaultHttpxClient(event_hooks={"request": [limiter.wait]})
    DefaultAsyncHttpxClient(event_hooks={"request": [limiter.wait_async]})

Give one to the SDK as `http_client`, or call `limiter.wait()` before each request.
Paste this file as conftest.py, or save it as request_limiter.py and name it in
`pytest_plugins`. It needs pytest 8.4 or later and filelock. Set `requests_per_minute`
in pytest's configuration.
"""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock


@dataclass
class Limiter:
    path: Path  # holds the time of the next free turn
    gap: float

    def book(self) -> float:
        """Take the next free turn, and return the seconds until it comes."""
        with FileLock(self.path.with_suffix(".lock")):
            now = time.monotonic()  # one clock for all of a machine's processes
            free = self.path.read_text() if self.path.exists() else ""
            turn = max(now, float(free or now))
            self.path.write_text(repr(turn + self.gap))
        return turn - now

    def wait(self, request: object = None) -> None:
        time.sleep(self.book())

    async def wait_async(self, request: object = None) -> None:
        await asyncio.sleep(self.book())


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "model requests a minute, for all workers together"
    parser.addini("requests_per_minute", about, type="float", default=60.0)


@pytest.fixture(scope="session")
def limiter(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Limiter:
    rate = pytestconfig.getini("requests_per_minute")
    if not rate > 0:
        pytest.fail(f"requests_per_minute must be above 0, not {rate}", pytrace=False)
    folder = tmp_path_factory.getbasetemp()
    if hasattr(pytestconfig, "workerinput"):
        folder = folder.parent  # each worker's folder is inside this run's
    return Limiter(folder / "next-request", gap=60 / rate)
