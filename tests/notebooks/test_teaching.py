"""Each notebook's plain working agrees with the library, and its part about a history runs on any."""

import ast
import statistics
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import odd
from support.histories import drawn

import flakebook as fb
from flakebook.arithmetic import agents, agreement, budget, clean_runs, compare, retries, voting
from flakebook.display import notebooks

LIBRARY = {"fb": fb, "np": np, "pd": pd} | {
    module.__name__.rpartition(".")[2]: module
    for module in (agents, agreement, budget, clean_runs, compare, retries, voting)
}
# The notebook's own working, and then the library's.
GENERAL = {
    "agents": [
        ("whole", "chains.passes[STEPS]"),
        ("by_step.fail_rate", "agents.step_fail_rates(failures=by_step.failed, runs=RUNS)"),
        ("(1 - by_step.fail_rate).prod()", "passed"),
        ("both_pass", "agents.pass_hat_k(passes=3, trials=4, k=2)"),
        ("repeated['pass^k'].round(3)", "[0.420, 0.273, 0.220, 0.200]"),  # tau-bench's README
        (
            "repeated['pass@k']",
            "[1 - retries.suite_red(TASKS_BY_PASSES, attempts=k) for k in repeated.index]",
        ),
    ],
    "bisecting": [("right", "probes.right[1]"), ("belief[:32].sum()", "AFTER / (AFTER + BEFORE)")],
    "budget": [
        ("red", "budget.red(fail_rates=[RATE] * TESTS)"),
        ("each", "budget.tolerance(red_rate=TARGET, tests=TESTS)"),
        ("chances", "budget.failure_counts(fail_rates=healthy)"),
        (
            "allowed",
            "min(n for n in range(60) if budget.alarm(fail_rates=healthy, allowed=n) <= FALSE_ALARM)",
        ),
        ("alarm", "budget.alarm(fail_rates=healthy, allowed=allowed)"),
    ],
    "case_study": [
        ("counts.rate", "loaded"),
        ("endings.iloc[-1]", "retries.red(fail_rate=F, attempts=LIMIT)"),
    ],
    "cost": [
        ("by_model.sum()", "total"),
        ("extra", "tests.cost * [retries.calls(fail_rate=rate, attempts=3) - 1 for rate in tests.rate]"),
    ],
    "determinism": [
        ("two_agree", "fooled['yes or no'][2]"),
        ("enough.draws", "[agreement.draws_needed(odd_rate=odd, miss=MISS) for odd in enough.odd]"),
    ],
    "diff": [("change.mean()", "result.difference"), ("fell", "(result.tests.difference < 0).sum()")],
    "fix_first": [("score.test_old", "small.reds_per_100_runs[0]")],
    "freezing": [("differ", "1 - agreement.all_agree(wordings, draws=2)")],
    "grouping": [("precision, recall", "accuracy.loc['Signature', ['precision', 'recall']]")],
    "hard_soft": [("run_out", "retries.red(fail_rate=1 - GIVES, attempts=ATTEMPTS)")],
    "judge": [("same_answer", "noise.same_answer"), ("by_hand", "corrected.rate")],
    "local_ci": [
        ("bound", "clean_runs.bound(runs=PASSES)"),
        ("streaks.needed", "[clean_runs.needed(fail_rate=rate) for rate in streaks.rate]"),
    ],
    "nightly": [("red", "outcomes.red.sum()")],
    "properties": [
        ("exact", "sides.loc['classify', 'exact match'][['catch', 'alarm']]"),
    ],
    "provider": [
        ("runs", "clean_runs.needed(fail_rate=FLAKE)"),
        ("luck", "compare.fisher(before=(2, RESENDS), after=(12, RESENDS))"),
    ],
    "proving": [
        ("bound[10]", "clean_runs.bound(runs=10)"),
        ("planned", "clean_runs.needed(fail_rate=RULE_OUT)"),
        ("by_hand[False][half.signature[1]]", "half.failed_before[1]"),
    ],
    "quarantine": [
        ("round(simulated, 1)", "round(exact, 1)"),
        ("watching", "clean_runs.needed_watching(fail_rate=GOAL, failures=watching.index)"),
    ],
    "regression": [("p", "compare.fisher(before=BASE, after=HEAD)")],
    "retries": [
        ("red", "retries.red(fail_rate=NOISE, attempts=ATTEMPTS)"),
        ("hidden", "retries.hidden(fail_rate=REGRESSED, attempts=ATTEMPTS)"),
        ("wait", "retries.builds_until_red(fail_rate=REGRESSED, attempts=ATTEMPTS)"),
        ("trade.calls", "[retries.calls(fail_rate=NOISE, attempts=n) for n in trade.attempts]"),
        ("calls", "retries.calls(fail_rate=NOISE, attempts=ATTEMPTS)"),
        ("observed", "three.observed.iloc[-1]"),
    ],
    "voting": [
        ("miss", "voting.pass_chance(k=3, n=5, pass_rate=BROKEN)"),
        ("smallest", "vote.k, vote.n"),
        ("cheap_miss", "patterns.miss['4 of 5 after a failure']"),
    ],
}
# The same, on a history with no incident, branch or change, where the library has no corner to handle.
YOURS = {
    "agents": [("plain_rate[yours.index]", "yours.pass_rate")],
    "budget": [
        ("red_runs.mean()", "all_reds.red_rate"),
        ("red_runs.mean()", "builds.outcomes(history).red.mean()"),
    ],
    "cost": [("recorded.sort_index()", "yours.sort_values('test').cost_usd")],
    "dashboard": [("plain_rate", "rates.fail_rate"), ("on_a_retry[bought.index]", "bought.bought")],
    "fix_first": [("reds.reindex(trouble.test, fill_value=0) * 100 / 110", "trouble.reds_per_100_runs")],
    "freezing": [("calls[found.test]", "found.calls")],
    "gate": [("by_hand[rates.index]", "rates")],
    "grouping": [("by_hand.sort_values(ascending=False)", "split.failures")],
    "hard_soft": [("soft_rate", "reviewed.fail_rate")],
    "no_answer": [("by_hand.sum()", "causes.builds.sum()")],
    "properties": [("quantile[thresholds.test]", "thresholds.threshold")],
    "quarantine": [("alone[entering.test[0]]", "entering.removed[0]")],
    "regression": [("len(latest)", "len(clues)")],
    "retries": [
        ("rate[needed.test]", "needed.fail_rate"),
        ("again[retried.test]", "retried.retry_rate"),
        ("enough", "[retries.attempts_needed(fail_rate=rate, target=TARGET) for rate in flaky]"),
    ],
    "voting": [("1 - passes[advice.test]", "advice.fail_rate")],
}


@cache
def cells(name):
    """Its code: the imports, the general part, and the part about a history."""
    parts = [[], []]
    for cell in notebooks.read(notebooks.sources()[name]).cells:
        tags = cell.metadata.get("tags", [])
        parts += [[]] * ("yours" in tags)
        if cell.cell_type == "code" and "history" not in tags:
            parts[-1 if parts[0] else 0].append(cell.source)
    return [*parts, []][:3]


WITH_A_HISTORY = [name for name in notebooks.sources() if cells(name)[2]]


@pytest.fixture(autouse=True)
def own_print_options():
    with np.printoptions(), pd.option_context("display.float_format", None, "display.max_colwidth", 50):
        yield


def agree(pairs, code, names):
    """Run only as many cells as the pairs need."""
    wanted = {
        node.id
        for pair in pairs
        for side in pair
        for node in ast.walk(ast.parse(side))
        if isinstance(node, ast.Name)
    }
    wanted &= {
        node.id
        for cell in code
        for node in ast.walk(ast.parse(cell))
        if isinstance(getattr(node, "ctx", 0), ast.Store) and isinstance(node, ast.Name)
    }
    for cell in code:
        if wanted - set(names):
            exec(cell, names)
    for plain, library in pairs:
        sides = [np.asarray(eval(side, LIBRARY | names), dtype=float) for side in (plain, library)]
        assert sides[0].size and sides[0] == pytest.approx(sides[1], rel=1e-6, abs=1e-12), plain


@pytest.mark.parametrize(
    "name", [name if name == "voting" else pytest.param(name, marks=pytest.mark.slow) for name in GENERAL]
)
def test_the_plain_arithmetic_agrees_with_the_library(name):
    imports, general, _ = cells(name)
    agree(GENERAL[name], imports + general, {})


@cache
def plain_history():
    rows = drawn({"a": 0.35, "b": 0.25, "c": 0, "soft": 0.3}, runs=100, attempts=2, seed=3).attempts
    rows = rows.assign(model="m", cost_usd=0.01, duration_s=1.0, blocking=rows["test"] != "soft")
    rows["message"] = rows["outcome"].map({"failed": "AssertionError: wrong"})
    return fb.History(rows.assign(score=np.random.default_rng(0).random(len(rows))))


@pytest.mark.parametrize("name", YOURS)
def test_the_plain_pandas_agrees_with_the_library_where_no_corner_applies(name):
    imports, _, yours = cells(name)
    agree(YOURS[name], imports + yours, {"history": plain_history(), "fb": fb})


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", [*odd.CASES, "gptme", "supabase", "watsonx"])
def test_the_part_about_a_history_runs_on_any_and_says_what_it_lacks(case, capsys):
    history = odd.history(case) if case in odd.CASES else fb.sample(case)
    for name in WITH_A_HISTORY:
        imports, _, yours = cells(name)
        names = {"history": history, "fb": fb}
        for cell in imports + yours:
            exec(compile(cell, f"{name}: {cell[:60]}", "exec"), names)
        for value in names.values():
            assert not isinstance(value, Figure) or "<svg" in value._repr_html_()
        said = capsys.readouterr().out
        assert said, name
        if case == "one run" and '"runs"' in yours[0]:
            assert "Collect at least 10 runs" in said


def test_cells_are_short_and_end_in_a_value():
    code = [cell for name in notebooks.sources() for part in cells(name)[1:] for cell in part]
    assert statistics.median(len(cell.strip().splitlines()) for cell in code) <= 4
    assert max(len(cell.strip().splitlines()) for cell in code) <= 12
    ends = [ast.parse(cell).body[-1] for cell in code]
    assert sum(isinstance(end, ast.Expr) for end in ends) > 0.9 * len(code)
    assert not [cell for cell in code if "show." in cell or "axes." in cell]
    assert len(WITH_A_HISTORY) == 20
