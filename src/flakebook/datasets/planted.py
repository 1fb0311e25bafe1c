"""Simulated histories with a known answer for every test, and how often `rank` finds it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from flakebook.analysis.ranking import FLAKING, rank
from flakebook.history import History

# Each class's right status, and the ranges from which its rates before and after the change are drawn.
_CLASSES = {
    "steady flake": ("flaky", (0.03, 0.4), None),
    "broken": ("broken", (0, 0.1), (1, 1)),
    "worsened": ("worsened", (0.05, 0.05), (0.4, 0.4)),
    "healed": ("healed", (0.15, 0.4), (0, 0)),
    "outages only": ("stable", (0, 0), None),
    "broken by a pull request": ("stable", (0, 0), None),
}
_TESTS_PER_CLASS = 20
_ATTEMPTS = 3
_MESSAGES = [
    "AssertionError: assert 'account' == 'billing'",
    "openai.InternalServerError: Error code: 503 - The server is overloaded",
    "openai.RateLimitError: Error code: 429 - Rate limit reached for requests",
]


def history(runs: int, seed: int) -> tuple[History, pd.DataFrame]:
    """A simulated history of 120 tests, with one run per commit, and the truth about each test.

    Two runs in five belong to pull requests, which carry main as it was up to ten runs before they opened. Outages
    cover one run in fifty. A change has at least a fifth of the runs on each side. Half the tests get three attempts.

    Returns:
        The history, and a table of `test`, `class`, the right `status`, `fail_rate_before`, `fail_rate` at the end,
        and `changed_at`.
    """
    rng = np.random.default_rng(seed)
    truth = pd.concat([_draw(name, rng) for name in _CLASSES], ignore_index=True)
    truth.insert(0, "test", [f"test_{number:03}" for number in range(len(truth))])
    order, tests = np.arange(runs), len(truth)
    times = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(4 * order, unit="h")
    change = rng.integers(runs // 5, runs - runs // 5, tests)
    truth["changed_at"] = times[change].where(truth["fail_rate"] != truth["fail_rate_before"])

    pull, on_pull = order // 5, order % 5 >= 3
    carries = np.where(on_pull, 5 * pull + 2 - rng.integers(0, 11, runs)[pull], order)
    rate = np.where(carries[:, None] >= change, truth["fail_rate"], truth["fail_rate_before"])
    breaks = on_pull[:, None] & (pull[:, None] == rng.integers(0, max(runs // 5, 1), tests))
    rate[breaks & (truth["class"] == "broken by a pull request").to_numpy()] = 1

    # `cause` is a place in _MESSAGES, or -1 for a pass. An outage hits from a tenth of the suite to all of it.
    cause = np.where(rng.random((runs, tests, _ATTEMPTS)) < rate[..., None], 0, -1)
    for run in rng.choice(runs, max(runs // 50, 1), replace=False):
        cause[run, rng.permutation(tests)[: rng.integers(tests // 10, tests + 1)]] = rng.integers(1, 3)
    made = np.ones(cause.shape, dtype=bool)
    made[..., 1:] = np.logical_and.accumulate(cause >= 0, axis=2)[..., :-1]
    made[:, ::2, 1:] = False

    run, test, attempt = np.nonzero(made)
    names = pd.Categorical([f"{number:07}" for number in order])
    rows = {
        "run": names[run],
        "commit": names[run],
        "branch": pd.Categorical(np.where(on_pull, np.char.add("pr-", pull.astype(str)), "main"))[run],
        "started_at": times[run],
        "test": pd.Categorical(truth["test"])[test],
        "attempt": attempt + 1,
        "outcome": pd.Categorical(["passed", "failed"])[(cause[made] >= 0).astype(int)],
        "message": pd.Categorical.from_codes(cause[made], pd.Index(_MESSAGES)),
        "duration_s": rng.uniform(1, 5, tests)[test],
    }
    return History(pd.DataFrame(rows), main_branch="main", simulated=True), truth


def accuracy(runs: int, seeds: Iterable[int]) -> pd.DataFrame:
    """How many planted tests each method gets right.

    The two baselines look at every first attempt. `raw rate` calls a test flaky if 1% or more fail, and broken from
    90%. `flip rate` calls it flaky if the result differs from the run before in 2% of runs or more, and otherwise
    broken or stable by its latest result. Neither can say that a test changed, so they are marked leniently: flaky
    will do for a worsened test, and stable for a healed one.

    Returns:
        One row per `class` and `method` (flakebook, raw rate or flip rate): `right`, `total`, and for flakebook
        `coverage`, the share of its 95% intervals that hold the true rate.
    """
    marked = []
    for seed in seeds:
        simulated, truth = history(runs, seed)
        truth = truth.set_index("test")
        ranked = rank(simulated).set_index("test").loc[truth.index]
        covered = truth["fail_rate"].between(ranked["fail_low"], ranked["fail_high"])
        marks = {"flakebook": {"right": ranked["status"] == truth["status"], "coverage": covered * 1.0}}
        lenient = truth["status"].replace(dict.fromkeys(FLAKING, "flaky") | {"healed": "stable"})
        marks |= {name: {"right": said == lenient} for name, said in _baselines(simulated).items()}
        marked += [truth[["class"]].assign(method=name, **mark) for name, mark in marks.items()]
    groups = pd.concat(marked).groupby(["class", "method"], sort=False)
    return groups.agg(
        right=("right", "sum"), total=("right", "size"), coverage=("coverage", "mean")
    ).reset_index()


def _draw(name: str, rng: np.random.Generator) -> pd.DataFrame:
    status, before, after = _CLASSES[name]
    was = rng.uniform(before[0], before[1], _TESTS_PER_CLASS)
    now = rng.uniform(after[0], after[1], _TESTS_PER_CLASS) if after else was
    return pd.DataFrame({"class": name, "status": status, "fail_rate_before": was, "fail_rate": now})


def _baselines(simulated: History) -> dict[str, np.ndarray]:
    rows = simulated.rows
    outcomes = rows.loc[rows["attempt"] == 1, "outcome"]
    failed = (outcomes == "failed").to_numpy().reshape(-1, rows["test"].nunique())
    rate, flips = failed.mean(axis=0), (failed[1:] != failed[:-1]).mean(axis=0)
    return {
        "raw rate": np.select([rate >= 0.9, rate >= 0.01], ["broken", "flaky"], "stable"),
        "flip rate": np.select([flips >= 0.02, failed[-1]], ["flaky", "broken"], "stable"),
    }
