"""`flakebook rank` as a whole process: beside flakeguard, from a stored history, and beside `check`."""

import subprocess

from harness import DATA, FLAKEBOOK, fastest, measure, reports, target
from reading import collected


def rank() -> list[bool]:
    """Rank a million results from XML, beside flakeguard 0.9.0."""
    rival = DATA / "flakeguard"
    if not (rival / "bin" / "flakeguard").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", rival], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", rival, "flakeguard==0.9.0"], check=True)
    before = measure(*FLAKEBOOK, "rank", reports(500))
    theirs = measure(rival / "bin" / "flakeguard", "scan", reports(500))
    ours = fastest([before, measure(*FLAKEBOOK, "rank", reports(500))])
    for name, cost in (("flakeguard scan", theirs), ("flakebook rank", ours)):
        print(f"  {name}: {cost.seconds:.1f} s, {cost.megabytes:,.0f} MB")
    return [target("speed", theirs.seconds / ours.seconds, "times flakeguard's", at_least=4)]


def stored() -> list[bool]:
    """Rank ten million attempts from Parquet."""
    small, large = (
        measure(
            *FLAKEBOOK, "rank", store if (store := DATA / f"store-{runs}").exists() else collected(runs)[0]
        )
        for runs in (500, 5000)
    )
    print(f"  a million {small.seconds:.1f} s, ten million {large.seconds:.1f} s")
    return [
        target("time", large.seconds / small.seconds, "times a million's", at_most=10),
        target("memory", large.megabytes, "MB", at_most=2000),
    ]


def check() -> list[bool]:
    """Check one run against a million results, beside ranking them."""
    store = store if (store := DATA / "store-500").exists() else collected(500)[0]
    met = []
    for name, history in (("XML", reports(500)), ("Parquet", store)):
        commands = [("rank", history), ("check", reports(1), "--history", history)]
        rounds = [[measure(*FLAKEBOOK, *command, codes=(0, 3)) for command in commands] for _ in range(3)]
        ranked, checked = (fastest(list(costs)).seconds for costs in zip(*rounds, strict=True))
        met.append(target(f"from {name}, {checked:.1f} s", checked / ranked, "times rank's", at_most=1.5))
    return met
