"""`bisect.search` beside git_bayesect, on the same simulated regressions."""

import random
import subprocess
import sys
from collections.abc import Callable

import numpy as np
from harness import DATA, target

from flakebook.arithmetic import bisect
from flakebook.arithmetic.bisect import Counts

COMMITS, MAX_RUNS = 64, 400
FIRST_SEED = 1_000_000  # the search was tuned on seeds below 1,000
# Counts that say 10% and then 60%, where the truth is one rate, or another rise.
_STALE = [(0.25, 0.25), (0.33, 0.33), (0.42, 0.42), (0.6, 0.6), (0.1, 0.35), (0.35, 0.6)]
Probe = Callable[[int], bool]
Search = Callable[[Probe, Counts | None, Counts | None], int | None]


def searches() -> list[bool]:
    """Bisect 64 simulated commits, beside git_bayesect 1.2."""
    met = []
    for name, search in (("flakebook", _ours), ("git_bayesect", _rival())):
        most = 70.0
        for what, counts in (("rates unknown", None), ("given counts", (0.1, 0.6))):
            right, _, runs = _simulate(search, 1920, before=0.1, after=0.6, counts=counts)
            print(
                f"  {name}, {what}: right {right:.1%}, mean {runs.mean():.1f} runs, median {np.median(runs):g}"
            )
            if search is _ours:
                met.append(target("right", 100 * right, "%", at_least=95))
                met.append(target("mean", runs.mean(), "runs", at_most=most))
                most = 0.8 * runs.mean()  # counts must save a fifth
        right, _, runs = _simulate(search, COMMITS, before=0, after=1)
        print(f"  {name}, a clean break: right {right:.1%}, mean {runs.mean():.1f} runs")
        steady = [(rate, None) for rate in (0, 0.03, 0.1, 0.3, 0.5, 0.9, 1)]
        for rate, counts in (*steady, (0.3, (0.3, 0.3))):
            _, named, runs = _simulate(
                search, 200 if 0 < rate < 1 else 1, before=rate, after=rate, counts=counts
            )
            what = f"{name}, a steady {rate:.0%}{f', counts drawn at {counts}' if counts else ''}"
            print(f"  {what}: blames a commit {named:.1%}, mean {runs.mean():.0f} runs", flush=True)
            if search is _ours:
                met.append(target("blames", 100 * named, "%", at_most=5))
        for before, after in _STALE:
            right, named, runs = _simulate(search, 640, before=before, after=after, counts=(0.1, 0.6))
            wrong = named - right * (after > before)
            print(
                f"  {name}, {before:.0%} to {after:.0%}, stale counts: {wrong:.1%} wrong, {runs.mean():.0f} runs"
            )
            if search is _ours:
                met.append(target("blames an innocent commit", 100 * wrong, "%", at_most=5))
    return met


def _simulate(
    search: Search, problems: int, *, before: float, after: float, counts: tuple[float, float] | None = None
) -> tuple[float, float, np.ndarray]:
    """The share of searches that name the culprit, the share that name any commit, and the runs of each."""

    def solve(problem: int) -> tuple[bool, bool, int]:
        draws, culprit, tried = random.Random(FIRST_SEED + problem), problem % COMMITS + 1, []

        def probe(commit: int) -> bool:
            tried.append(commit)
            return draws.random() >= (after if commit >= culprit else before)

        good = bad = None
        if counts:
            good = sum(draws.random() < counts[0] for _ in range(200)), 200
            bad = sum(draws.random() < counts[1] for _ in range(50)), 50
        named = search(probe, good, bad)
        return named == culprit, named is not None, len(tried)

    right, named, runs = np.array([solve(problem) for problem in range(problems)]).T
    return right.mean(), named.mean(), runs


def _ours(probe: Probe, good: Counts | None, bad: Counts | None) -> int | None:
    return bisect.search(COMMITS, probe, max_runs=MAX_RUNS, good=good, bad=bad).culprit


def _rival() -> Search:
    """The loop of `git bayesect run`, without git, under our cap on runs. Counts go into its Beta priors."""
    home = DATA / "git_bayesect"
    module = "lib/*/site-packages/git_bayesect.py"
    if not any(home.glob(module)):
        subprocess.run(["uv", "venv", "-q", "--clear", home], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", home, "git_bayesect==1.2"], check=True)
    sys.path.append(str(next(home.glob(module)).parent))
    rival = __import__("git_bayesect")

    @np.errstate(divide="ignore", invalid="ignore")
    def search(probe: Probe, good: Counts | None, bad: Counts | None) -> int | None:
        priors = [
            0.5 + x for failures, runs in (bad or (0, 0), good or (0, 0)) for x in (failures, runs - failures)
        ]
        # It counts back from the newest commit. By default the good commit is a candidate too.
        bisector = rival.Bisector(np.ones(COMMITS + 1), *priors)
        for _ in range(MAX_RUNS):
            back = bisector.select()
            bisector.record(back, not probe(COMMITS - back))
            if bisector.distribution.max() >= 0.95:
                # Blaming the good commit is its way of saying that none of the others is to blame.
                return COMMITS - int(bisector.distribution.argmax()) or None
        return None

    return search
