"""The real sets, against the figures that their sources give."""

import pandas as pd
import pytest
import support
from typer.testing import CliRunner

import flakebook as fb
from flakebook.cli import app
from flakebook.datasets import DATA, real


@pytest.mark.parametrize("name", real.CREDITS)
def test_each_set_is_its_source_whole_with_its_licence(name):
    (source,) = (support.corpus() / "real").glob(f"{name}_*/*.csv.gz")
    ours, theirs = real.table(name), pd.read_csv(source)
    pd.testing.assert_frame_equal(ours.astype(theirs.dtypes), theirs)
    assert (DATA / f"real/{name}.LICENSE").read_bytes() == source.with_name("LICENSE").read_bytes()


def test_gptme():
    history = fb.sample("gptme")
    assert repr(history) == "498 runs, 5 tests, 23,180 attempts"
    assert (history.rows["job"].nunique(), (history.rows["outcome"] == "failed").sum()) == (29, 12_534)


def test_supabase_keeps_its_retries():
    counts = fb.sample("supabase").attempts.value_counts(["attempt", "outcome"]).to_dict()
    assert counts == {(1, "passed"): 385, (1, "failed"): 24, (2, "passed"): 15, (2, "failed"): 9}


def test_watsonx_has_its_daily_counts_in_no_telling_order():
    history, days = fb.sample("watsonx"), real.table("watsonx").set_index(["date", "model"])
    rows = history.attempts.assign(passed=lambda rows: rows["outcome"] == "passed")
    passes = rows.groupby(["run", "job", "test"])["passed"].sum().unstack().loc[days.index]
    assert (
        passes[["tool_call", "answer"]].values == days[["tool_call_passes", "answer_passes"]].values
    ).all()
    assert len(rows) == 2 * 199_785
    by_place = rows[rows["trial"] > 5].groupby("trial")["passed"].mean()
    assert by_place.max() - by_place.min() < 0.03
    assert "order of trials within a day is unknown" in history.problems["problem"].item()


def test_the_sets_that_are_not_histories():
    crux = real.table("cruxeval").query("model == 'gpt-4-0613'")
    assert round((crux["outcome"] == "passed").mean(), 3) == 0.687
    judged = real.table("llmbar").query("judge == 'GPT-4' and strategy == 'Vanilla'")
    assert (len(judged), (judged["choice_original"] != judged["choice_swapped"]).sum()) == (419, 30)


def test_commands_take_a_sample_and_credit_it():
    done = CliRunner().invoke(app, ["rank", "--sample", "supabase"])
    assert "build-docs-002-rls-guide" in done.stdout
    assert "github.com/supabase/evals" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sample", "gpt"], "choose from simulated, gptme"),
        ([".", "--sample", "gptme"], "one or the other"),
        ([], "give the path"),
    ],
)
def test_a_wrong_choice_of_history_is_named(arguments, cause):
    assert cause in str(CliRunner().invoke(app, ["rank", *arguments]).exception)
