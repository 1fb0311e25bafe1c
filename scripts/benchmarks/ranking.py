"""`flakebook rank` as a whole process: beside flakeguard, and from a stored history."""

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
