"""`fb.diff` on CRUXEval's real trials, beside a paired t-test and abeval, all on the same splits."""

import json
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
from harness import DATA, target
from scipy import stats

import flakebook as fb
from flakebook.datasets import real

TESTS, TRIALS, SPLITS, SEED = 100, 2, 100, 1
NAMED = [
    ("gpt-4-0613", "gpt-4-0613+cot"),
    ("gpt-3.5-turbo-0613", "gpt-3.5-turbo-0613+cot"),
    ("codellama-7b", "codellama-34b"),
]
_ABEVAL = """
import json, sys
from abeval.compare import paired_compare
found = (paired_compare(a, b, reps=1000) for a, b in json.load(sys.stdin))
print(json.dumps([(each.ci_lo > 0) - (each.ci_hi < 0) for each in found]))
"""
Split = tuple[np.ndarray, np.ndarray]


def _history(passed: np.ndarray) -> fb.History:
    test, trial = np.indices(passed.shape).reshape(2, -1)
    outcome = np.where(passed.ravel(), "passed", "failed")
    return fb.History(
        pd.DataFrame({"run": "1", "test": test.astype(str), "trial": trial + 1, "outcome": outcome})
    )


def _verdicts(splits: list[Split]) -> pd.DataFrame:
    """1 for better, -1 for worse, and 0 for neither."""
    ours = [{"better": 1, "worse": -1}.get(fb.diff(*map(_history, split)).verdict, 0) for split in splits]
    means = np.array([[side.mean(axis=1) for side in split] for split in splits])
    tested = stats.ttest_rel(means[:, 1], means[:, 0], axis=1)
    rival = DATA / "abeval"
    if not rival.exists():
        subprocess.run(["uv", "pip", "install", "-q", "--target", rival, "abeval==0.1.0"], check=True)
    done = subprocess.run(
        [sys.executable, "-c", _ABEVAL],
        input=json.dumps(means.tolist()),
        cwd=rival,
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    by_t = np.where(tested.pvalue < 0.05, np.sign(tested.statistic), 0)
    return pd.DataFrame({"flakebook": ours, "t-test": by_t, "abeval": json.loads(done.stdout)})


def diff() -> list[bool]:
    """False verdicts and real differences found, at 100 tests and two trials a side."""
    rng, rows = np.random.default_rng(SEED), real.table("cruxeval")
    systems = {
        name: (own.pivot(index="test", columns="trial", values="outcome") == "passed").to_numpy()
        for name, own in rows.groupby("model")
    }

    def splits(pairs: list[tuple[str, str]], each: int) -> list[Split]:
        found = []
        for old, new in pairs * each:
            tests = rng.choice(800, TESTS, replace=False)[:, None]
            order = rng.permuted(np.tile(np.arange(10), (TESTS, 1)), axis=1)
            found.append((systems[old][tests, order[:, :TRIALS]], systems[new][tests, order[:, -TRIALS:]]))
        return found

    def shown(what: str, hits: pd.DataFrame) -> pd.Series:
        print(
            f"  {what} ({len(hits):,} splits):",
            ", ".join(f"{who} {share:.1%}" for who, share in hits.mean().items()),
        )
        return hits.mean()

    false = shown(
        "one system against itself", _verdicts(splits([(name, name) for name in systems], 2 * SPLITS)) != 0
    )
    met = [target("false verdicts", 100 * false["flakebook"], "%", at_most=5)]
    ordered = sorted(systems, key=lambda name: systems[name].mean())
    apart = [
        (a, b) for a, b in combinations(ordered, 2) if 0.02 < systems[b].mean() - systems[a].mean() < 0.1
    ]
    for what, pairs, each in (
        ("three upgrades", NAMED, 4 * SPLITS),
        (f"the {len(apart)} pairs 2 to 10 points apart", apart, SPLITS),
    ):
        found = shown(what, _verdicts(splits(pairs, each)) > 0)
        met.append(
            target(
                "found", found["flakebook"] / found["t-test"], "times as often as by the t-test", at_least=1.5
            )
        )
    return met
