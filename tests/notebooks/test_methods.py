"""Each example on the methods page is worked by hand in its notebook. The library must give the same answer."""

import numpy as np
import pandas as pd
import pytest

from flakebook.display import notebooks

# What the page quotes, and then what the library says. A count must be the first that gives its verdict.
AGREE = {
    "screen's evidence": ("after_a_failure", "exp(boundaries.evidence((0, 40), passes=0, failures=1))"),
    "suspect": (
        "to_suspect",
        "first(lambda n: rules.screen(on_main, rules.Counts(0, n), 'full') == 'suspect')",
    ),
    "cleared": ("to_clear", "first(lambda n: rules.screen(on_main, rules.Counts(n, 0), 'full') == 'clear')"),
    "first suspect's risk": ("RISK", "rules.share_of(0.01, 1)"),
    "red pairs": ("wins, True", "pairs.base.draws, pairs.verdict == 'worse'"),
    "green pairs": (
        "pairs_to_clear",
        "first(lambda n: rules.Pairs(RISK, rules.Counts(n), rules.Counts(n)).verdict == 'no worse')",
    ),
    "red trial": ("trial_failures", "first(lambda n: rules.trial(0.8, rules.Counts(0, n), RISK) == 'worse')"),
    "green trial": (
        "trial_passes",
        "first(lambda n: rules.trial(0.8, rules.Counts(n, 0), RISK) == 'no worse')",
    ),
    "baseline": ("baseline_failures", "baseline_rule.red[0]"),
    "flake rate": (
        "flake_rate, flake_low, flake_high",
        "measured.fail_rate, measured.fail_low, measured.fail_high",
    ),
    "ranking": ("score", "fb.rank(flaky).reds_per_100_runs[0]"),
    "incident": ("hits", "first(incidents_with)"),
    "change": ("change, 60", "change_points.evidence(2, 60, 20, 40), *fb.changes(worsened).order"),
    "shift's evidence": ("alone, together", "change_points.evidence(1, 50, 5, 50) * np.array([1, 20])"),
    "shift": ("0, 50", "len(fb.changes(shifted)), *fb.shifts(shifted).order"),
    "jobs": ("lopsided < 0.02 / 2", "list(by_job.job) == ['a', 'b']"),
    "streak": ("streak < 0.02", "causes == ['chance'] * 5 + ['unclear'] * 2"),
    "next range": ("next_low, next_high", "expected"),
    "plan": ("saves, 3, True", "step.saves, step.n, step.step == 'retry'"),
    "release": ("first_try, second_try", "streaks"),
    "two commits": ("all_guesses", "compare.evidence(base=(1, 20), head=(10, 20))[0]"),
    "their verdict": ("all_guesses >= 20", "compare.verdict(base=(1, 20), head=(10, 20)) == 'regression'"),
    "one shuffled test": ("one_test", "diff_of(1).tests.p_value[0]"),
    "a shuffled suite": (
        "one_test < 0.04, three_tests < 0.04",
        "[diff_of(n).verdict == 'worse' for n in (1, 3)]",
    ),
    "trials needed": ("trials", "paired.trials_needed(tests=50, drop=0.05, flips=0.1)"),
    "likeliest culprit": ("1 + np.argmax(blame)", "max(searched.candidates, key=searched.candidates.get)"),
    "judge's errors": ("really_good", "corrected.rate"),
    "verdicts": ("verdicts", "judging.best_times(judge_share=0.8, judge_cost=1)"),
    "threshold": ("healthy[place - 1]", "threshold"),
    "agreement": ("agree", "agreement.all_agree([8, 2], draws=3)"),
    "timeout": ("timeout", "timed.suggested[0]"),
}


@pytest.fixture(scope="module")
def names():
    found = {"np": np}
    with np.printoptions(), pd.option_context("display.float_format", None, "display.max_colwidth", 50):
        for cell in notebooks.read(notebooks.sources()["methods"]).cells:
            if cell.cell_type == "code":
                exec(cell.source, found)
    return found


@pytest.mark.slow
def test_each_worked_example_agrees_with_the_library(names):
    for example, sides in AGREE.items():
        by_hand, by_library = (np.asarray(eval(f"({side})", names), dtype=float) for side in sides)
        assert by_hand == pytest.approx(by_library, abs=1e-4), example


@pytest.mark.slow
def test_the_pages_prose_fits_its_examples(names):
    """The page says these in words, so a new value would not show there."""
    assert (names["to_suspect"], names["hits"]) == (1, 4)
    assert names["alone"] < 12 < names["change"] < names["together"]
