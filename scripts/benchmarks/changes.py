"""How often planted changes and shifts are found, on seeds that played no part in tuning."""

import numpy as np
import pandas as pd
from harness import target

import flakebook as fb
from flakebook.datasets import planted


def changes() -> list[bool]:
    """Statuses on 150 simulated histories of 100 runs, and shifts in suites of 40 tests."""
    marked = []
    for seed in range(5000, 5150):
        history, truth = planted.history(100, seed)
        marked.append(truth.merge(fb.rank(history), on="test", suffixes=("", "_found")))
    tests = pd.concat(marked)
    found = 100 * (tests["status"] == tests["status_found"]).groupby(tests["class"]).mean()
    steady = tests[tests["class"] == "steady flake"]
    met = [target(f"{name} tests found", found[name], "%", at_least=40) for name in ("worsened", "healed")]
    met.append(
        target(
            f"false changes in {len(steady):,} steady flakes", steady["changed_run"].count(), "", at_most=2
        )
    )

    rng = np.random.default_rng(9000)
    for highest in (0.1, 0.2):
        placed = [(_shifts(rng, highest, rise=0.06) - 70).abs().min() <= 5 for _ in range(400)]
        false = [len(_shifts(rng, highest, rise=0)) > 0 for _ in range(400)]
        met.append(
            target(
                f"rates up to {highest:.0%}: rise placed within 5 runs",
                100 * np.mean(placed),
                "%",
                at_least=90,
            )
        )
        met.append(
            target(f"rates up to {highest:.0%}: steady with a shift", 100 * np.mean(false), "%", at_most=5)
        )
    return met


def _shifts(rng: np.random.Generator, highest: float, *, rise: float) -> pd.Series:
    run, test = np.indices((100, 40)).reshape(2, -1)
    failed = rng.random(len(run)) < rng.uniform(0, highest, 40)[test] + rise * (run >= 70)
    rows = pd.DataFrame({"run": run, "test": test, "outcome": np.where(failed, "failed", "passed")})
    return fb.shifts(fb.History(rows))["order"]
