"""`fb.spend`, `flakebook cost`, and money beside calls elsewhere."""

import genai_prices
import numpy as np
import pandas as pd
import pytest
from support.command import flakebook
from support.histories import shared_sample, written

import flakebook as fb
from flakebook.analysis import costs
from flakebook.display import spending
from flakebook.gate import comment
from flakebook.ingest.collecting import collect
from flakebook.report import blocks, steps

LISTED = "gpt-4o-mini"


def used(tests, **columns):
    return fb.History(written(tests).attempts.assign(**columns))


@pytest.mark.parametrize("name", [LISTED, f"openai/{LISTED}", f"openai:chat:{LISTED}"])
def test_tokens_are_priced_as_genai_prices_does(name):
    history = used({"a": "P"}, model=name, tokens_in=12_000, tokens_cached=2000, tokens_out=300)
    usage = genai_prices.Usage(input_tokens=12_000, cache_read_tokens=2000, output_tokens=300)
    assert costs.priced(history).item() == pytest.approx(
        float(genai_prices.calc_price(usage, LISTED).total_price)
    )


def test_your_price_outranks_a_recorded_cost_which_outranks_the_list(monkeypatch):
    history = used(
        {"a": "P"}, model="other", billed_model=LISTED, tokens_in=1e6, tokens_out=1e6, cost_usd=7.0
    )
    assert costs.priced(history).item() == 7
    monkeypatch.setenv("FLAKEBOOK_PRICES", f"x=1,1; {LISTED} = $2, 3")
    assert [costs.priced(history, prices).item() for prices in (None, {LISTED: (0, 0)})] == [5, 0]
    monkeypatch.setenv("FLAKEBOOK_PRICES", f"{LISTED}=2")
    with pytest.raises(fb.InputError, match="dollars for a million tokens in and out"):
        fb.spend(history)


@pytest.mark.parametrize("model", ["my-own", None, "claude-sonnet-4-5 + claude-haiku-4-5", "ollama/mistral"])
def test_an_unknown_cost_is_never_zero(model):
    history = used({"a": "P FP"}, model=model, tokens_in=10.0, tokens_out=10.0)
    spent = fb.spend(history)
    assert spent[["cost_usd", *costs.PARTS]].isna().all(axis=None)
    assert fb.rank(history)["wasted_usd_per_100_runs"].isna().all()
    text = spending.markdown(history)
    assert text.startswith("### Cost: unknown") and "$0" not in text


def test_the_parts_add_up_and_a_partial_total_says_so():
    rows = written({"solid": "P P P", "dead": "FF FF FF", "flaky": "P FP P", "unit": "P P P"}).attempts
    history = fb.History(rows.assign(cost_usd=rows["test"].map({"solid": 1.0, "dead": 10.0, "flaky": 100.0})))
    spent = fb.spend(history)
    assert spent["test"].tolist() == ["flaky", "dead", "solid", "unit"]
    assert spent[["cost_usd", *costs.PARTS]].sum().tolist() == [463, 130, 3, 30, 300]
    assert spending.markdown(history).startswith("### Cost: at least $463.00, over 3 runs")


def test_gptmes_total_is_the_sum_of_its_recorded_costs():
    history = shared_sample("gptme")
    assert fb.spend(history)["cost_usd"].sum() == pytest.approx(history.attempts["cost_usd"].sum())


def test_rank_the_plan_and_check_give_money():
    main = used({"flaky": "P P P P P F P P P P " * 9, "solid": "P " * 90}, cost_usd=0.5)
    row = fb.rank(main).iloc[0]
    assert row["wasted_usd_per_100_runs"] == pytest.approx(0.5 * row["wasted_attempts_per_100_runs"])
    plan = blocks.html(steps.blocks(main))
    assert "Its failed calls in those runs cost $4.50" in plan and "in place of $0.50" in plan
    result = fb.check(used({"flaky": "P", "solid": "F"}, run="head", cost_usd=0.5), main)
    (more,) = result.tests["more_runs"]
    text = comment.markdown(result)
    assert f"for about ${more / 2:.2f}" in text and "made 2 calls, and cost $1.00" in text


def test_a_table_as_people_write_it(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Test;Status;Prompt Tokens;Completion tokens;Cost (USD)\na;pass;1.234;56;0,25 $\nb;pass;7;8;€3\nc;pass;;;n/a\n",
        "utf-8",
    )
    history = fb.load(tmp_path / "a.csv", quiet=True)
    np.testing.assert_array_equal(
        history.attempts[["tokens_in", "tokens_out", "cost_usd"]],
        [[1234, 56, 0.25], [7, 8, np.nan], [np.nan] * 3],
    )
    assert "not an amount in US dollars" in history.problems["problem"].item()


def test_one_store_holds_parts_with_and_without_usage(tmp_path):
    plain, priced = (
        "run,test,outcome\n1,a,passed\n",
        "run,test,outcome,tokens_in,cost_usd\n{},a,passed,5,0.25\n",
    )
    added = []
    for number, text in enumerate([plain, priced.format(2), priced.format(1)]):
        (tmp_path / f"{number}.csv").write_text(text)
        added.append(collect(tmp_path / f"{number}.csv", tmp_path / "store").added_attempts)
    assert added == [1, 1, 0]  # the third is the first again, as a later release reads it
    rows = fb.load(tmp_path / "store", quiet=True).attempts
    np.testing.assert_array_equal(rows["cost_usd"], [np.nan, 0.25])
    read = "select count(*) n from parquet_schema(?) where name = 'cost_usd'"
    parts = sorted((tmp_path / "store").glob("*.parquet"))
    assert [fb.History(rows).sql(read, [str(part)])["n"].item() for part in parts] == [1, 1]


@pytest.mark.slow
def test_the_commands(tmp_path):
    rows = used({"=a": "P FP " * 6}, model="mine", tokens_in=1e6, tokens_out=0).attempts
    rows.to_csv(tmp_path / "a.csv", index=False)
    assert "No price is known for `mine`" in flakebook("cost", tmp_path / "a.csv").stdout
    done = flakebook("cost", tmp_path / "a.csv", "--price", "mine=2,8")
    assert done.stdout.startswith("### Cost: $36.00, over 12 runs\n\nOf that, 33.3% went on retries")
    assert '"\'=a",12,18,18' in flakebook("cost", tmp_path / "a.csv", "--format", "csv").stdout
    assert flakebook("cost", tmp_path / "a.csv", "--price", "mine").returncode == 2
    assert "Money lost per 100 runs" in flakebook("rank", "--sample", "gptme", "--format", "markdown").stdout
    assert "No report records" in flakebook("cost", "--sample", "supabase").stdout
    assert pd.isna(fb.rank(shared_sample("supabase"))["call_usd"]).all()
