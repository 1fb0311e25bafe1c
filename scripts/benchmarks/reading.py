"""Loading and collecting: a million results, then ten million."""

import shutil
import sys
from pathlib import Path

from harness import DATA, FLAKEBOOK, Cost, bare_parse, fastest, measure, reports, target

_LOAD = """
import sys, time, flakebook
started = time.perf_counter()
assert len(flakebook.load(sys.argv[1]).attempts) == int(sys.argv[2])
print(time.perf_counter() - started)
"""


def _load(runs: int) -> Cost:
    return measure(sys.executable, "-c", _LOAD, reports(runs), str(runs * 2000), self_timed=True)


def collected(runs: int) -> tuple[Path, Cost]:
    store = DATA / f"store-{runs}"
    shutil.rmtree(store, ignore_errors=True)
    return store, measure(*FLAKEBOOK, "collect", reports(runs), "--into", store)


def load() -> list[bool]:
    """Load a million results."""
    turns = [(bare_parse(reports(500)), _load(500)) for _ in range(3)]
    bare, ours = (fastest(list(costs)) for costs in zip(*turns, strict=True))
    size = sum(path.stat().st_size for path in reports(500).rglob("*.xml")) / 1e6
    print(f"  {size:.0f} MB of XML: lxml {bare.seconds:.2f} s, fb.load {ours.seconds:.2f} s")
    return [
        target("time", ours.seconds / bare.seconds, "times lxml's", at_most=4),
        target("memory", ours.megabytes, "MB", at_most=400),
    ]


def scale() -> list[bool]:
    """Load and collect ten million results."""
    small, large = _load(500), _load(5000)
    (_, small_collect), (_, large_collect) = collected(500), collected(5000)
    print(f"  fb.load {small.seconds:.1f} s, then {large.seconds:.1f} s in {large.megabytes:,.0f} MB")
    print(f"  collect {small_collect.seconds:.1f} s, then {large_collect.seconds:.1f} s")
    return [
        target("load time", large.seconds / small.seconds, "times a million's", at_most=10),
        target(
            "collect time", large_collect.seconds / small_collect.seconds, "times a million's", at_most=10
        ),
        target("collect memory", large_collect.megabytes, "MB", at_most=1000),
    ]
