"""Recording usage and capping spend, with the real runners and SDKs on the loopback server."""

import json
from types import SimpleNamespace

import pytest
from support import RECIPES, jest, vitest
from support.histories import written
from support.project import WAYS, Project
from support.provider import MODEL, Fault, Provider

import flakebook as fb
from pytest_flakebook.recipes.record_usage import usage_in

EXAMPLE = (RECIPES / "python/examples/test_usage.py").read_text()
PRICES = {"FLAKEBOOK_PRICES": f"{MODEL}=1000,0,1000"}  # a dollar a call
TOKENS = ["tokens_in", "tokens_out", "tokens_cached"]
MANY = """
import os, openai, pytest
client = openai.OpenAI(max_retries=0)

@pytest.mark.parametrize("n", range(12))
def test_it(record_usage, n):
    reply = record_usage(client.responses.create(model=os.environ["MODEL"], input=""))
    assert reply.output_text == "billing"
"""
MIXED = """
import pytest

def test_twice(record_usage):
    for _ in range(2):
        record_usage(model="a", tokens_in=10, tokens_out=1)

def test_two_models(record_usage):
    record_usage(model="a", tokens_in=1e6, tokens_out=0)
    record_usage(model="b", cost_usd=0.5)

def test_partly_unknown(record_usage):
    record_usage(cost_usd=0.5)
    with pytest.warns(match="found no usage in a str"):
        assert record_usage("text") == "text"
"""


@pytest.mark.parametrize("way", WAYS)
def test_each_draw_of_a_vote_has_its_own_tokens(tmp_path, way):
    project = Project(tmp_path, *way)
    voted = "import pytest\npytestmark = pytest.mark.k_of_n(k=2, n=3)\n" + EXAMPLE
    project.write("test_voted.py", voted).write("test_mixed.py", MIXED)
    with Provider(["shipping", Fault(500), "billing"]) as provider:
        result = project.run(env=provider.env | {"FLAKEBOOK_PRICES": "a=2,0"})
    assert result.code == 0, result.output
    rows = fb.load(result.report, quiet=True).attempts.set_index("test")
    vote = rows.loc["test_voted::test_refund_is_billing"]
    assert vote[["outcome", *TOKENS]].fillna(0).values.tolist() == [
        ["failed", 1000, 100, 200],
        ["error", 0, 0, 0],
        *[["passed", 1000, 100, 200]] * 2,
    ]
    assert rows.loc["test_mixed::test_twice", ["tokens_in", "billed_model"]].tolist() == [20, "a"]
    assert rows.loc["test_mixed::test_two_models", ["cost_usd", "billed_model"]].tolist() == [2.5, "a + b"]
    assert rows.loc["test_mixed::test_partly_unknown", [*TOKENS, "cost_usd"]].isna().all()


@pytest.mark.slow
def test_the_example_under_a_vote_with_the_short_file_pasted(tmp_path):
    project = Project(tmp_path).install().paste("k_of_n")
    project.write("test_it.py", "import pytest\npytestmark = pytest.mark.k_of_n(k=2, n=3)\n" + EXAMPLE)
    with Provider(["shipping", "billing"]) as provider:
        result = project.run(env=provider.env)
    assert [draw["tokens_in"] for draw in result["test_refund_is_billing"].draws] == [1000] * 3


def test_the_example_of_a_call_in_another_process(tmp_path):
    project = Project(tmp_path).install()
    result = project.write("test_it.py", (RECIPES / "python/examples/test_usage_by_hand.py").read_text()).run(
        env={"MODEL": "m"}
    )
    [draw] = result["test_the_command_labels_a_refund"].draws
    assert (draw["outcome"], draw["billed_model"], draw["tokens_in"], draw["tokens_out"]) == (
        "passed",
        "m",
        7,
        2,
    )


def test_the_python_sdks_responses():
    import anthropic
    import openai

    with Provider(["hi"]) as provider:
        chat = openai.OpenAI(base_url=provider.url, api_key="k").chat.completions.create(
            model="m", messages=[]
        )
        client = anthropic.Anthropic(base_url=provider.url.removesuffix("/v1"), api_key="k")
        message = client.messages.create(model="m", max_tokens=9, messages=[])
    message.usage.cache_read_input_tokens, message.usage.cache_creation_input_tokens = 20, 300
    gemini = {"prompt_token_count": 9, "candidates_token_count": 2, "thoughts_token_count": 5}
    chain = {"input_tokens": 8, "output_tokens": 3, "input_token_details": {"cache_read": 4}}
    others = [
        {"usage_metadata": gemini, "model_version": "m"},
        SimpleNamespace(usage_metadata=SimpleNamespace(**chain), response_metadata={"model_name": "m"}),
    ]
    found = [usage_in(each) for each in (chat, message, *others)]
    assert [[call.get(name) for name in ("billed_model", *TOKENS)] for call in found] == [
        ["m", 1000, 100, 200],
        ["m", 321, 1, 20],
        ["m", 9, 7, None],
        ["m", 8, 3, 4],
    ]


def capped(tmp_path, dollars, *args, script=("billing",), env=PRICES, **options):
    project = Project(tmp_path).install().write("test_it.py", MANY)
    with Provider(list(script)) as provider:
        result = project.run(f"--flakebook-max-spend={dollars}", *args, env=provider.env | env, **options)
    return result, len(provider.requests)


def test_the_cap_stops_the_calls_and_is_not_green(tmp_path):
    result, calls = capped(tmp_path, "$10")
    assert (result.code, calls) == (3, 10), result.output
    assert "STOPPED: the cap on spend, $10.00, has been reached" in result.output
    main = written({f"test_it::test_it[{n}]": "P " * 20 for n in range(12)})
    assert fb.check(fb.load(result.report, quiet=True), main).verdict == "undecided"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dollars", "options", "code", "calls", "words"),
    [
        (20, {}, 0, 12, "Spent $12.00 of $20.00, on 12 calls"),
        (3, {"script": ["shipping"]}, 1, 3, "STOPPED"),
        (20, {"env": {}}, 3, 1, f"{MODEL} has no known price"),
        ("lots", {}, 4, 0, "takes US dollars"),
        (0, {}, 4, 0, "above zero"),
    ],
)
def test_the_caps_other_endings(tmp_path, dollars, options, code, calls, words):
    result, made = capped(tmp_path, dollars, **options)
    assert (result.code, made, words in result.output) == (code, calls, True), result.output


@pytest.mark.slow
def test_workers_share_the_cap(tmp_path):
    result, calls = capped(tmp_path, 4, "-n2", plugins=["xdist"])
    assert (result.code, calls in (4, 5), f"Spent ${calls}.00 of $4.00" in result.output) == (
        3,
        True,
        True,
    ), result.output


@pytest.mark.slow
@pytest.mark.parametrize(("dollars", "script"), [(12, ["billing"]), (2, ["shipping"])])
def test_the_gate_does_not_call_a_capped_run_green(tmp_path, dollars, script):
    fb.baseline(written({f"test_it::test_it[{n}]": "P " * 20 for n in range(12)})).save(tmp_path / "b.json")
    result, calls = capped(tmp_path, dollars, "--flakebook-baseline=b.json", script=script)
    assert (result.code, calls, "COULD NOT TELL" in result.output) == (3, dollars, True), result.output


@pytest.mark.slow
@pytest.mark.parametrize("version", vitest.VERSIONS)
def test_vitest(tmp_path, version):
    project = vitest.Project(tmp_path, version, "examples/usage.test.ts")
    project.write(
        "voted.test.ts",
        """import { test } from "vitest";
import { kOfN, recordUsage, retryTransient } from "flakebook/vitest";
const reply = { model: "a", usage: { input_tokens: 1, output_tokens: 2, cache_read_input_tokens: 4 } };
test("voted", kOfN({ k: 2, n: 3 }), ({ task }) => void [1, 2].map(() => recordUsage(task, reply)));
test("retried", async ({ task }) => void recordUsage(task, await retryTransient(task, () => reply)));""",
    )
    with Provider(["billing"]) as provider:
        run = project.run(env=provider.env)
    assert run.returncode == 0, run.output
    rows = fb.load(run.report, quiet=True).attempts.sort_values("test")
    assert rows[["billed_model", *TOKENS]].values.tolist() == [
        [MODEL, 1000, 100, 200],
        ["a", 5, 2, 4],
        *[["a", 10, 4, 8]] * 2,
    ]
    assert (checked := project.typecheck()).returncode == 0, checked.stdout


@pytest.mark.slow
def test_the_javascript_frameworks_responses(tmp_path):
    chain = {"input_tokens": 8, "output_tokens": 3, "total_tokens": 11}
    gemini = {"promptTokenCount": 6, "toolUsePromptTokenCount": 2, "candidatesTokenCount": 3}
    thinking = {"usageMetadata": gemini | {"thoughtsTokenCount": 5}, "modelVersion": "m"}
    responses = [
        ({"usage_metadata": chain, "response_metadata": {"model": "m"}}, 3),
        ({"usage_metadata": chain | {"total_tokens": 16}, "response_metadata": {"model_name": "m"}}, 8),
        ({"usage": {"prompt_tokens": 8, "completion_tokens": 3, "total_tokens": 16}, "model": "m"}, 8),
        (
            {
                "totalUsage": {"inputTokens": 8, "outputTokens": 3, "totalTokens": 16},
                "response": {"modelId": "m"},
            },
            8,
        ),
        (thinking, 8),
        ({"response": thinking}, 8),
    ]
    project = jest.Project(tmp_path, "30")
    project.write(
        "a.test.js",
        f"""const {{ recordUsage }} = require("flakebook/jest");
test.each({json.dumps(responses)})("%#", (response, _) => void recordUsage(response));""",
    )
    draws = [case.draws[0] for case in project.run().cases.values()]
    assert [(draw["billed_model"], draw["tokens_in"], draw["tokens_out"]) for draw in draws] == [
        ("m", 8, tokens_out) for _, tokens_out in responses
    ]


@pytest.mark.slow
def test_jest(tmp_path):
    project = jest.Project(tmp_path, "30")
    project.write(
        "a.test.ts",
        """import { recordUsage } from "flakebook/jest";
test("plain", () => void recordUsage({ usage: { inputTokens: 3, outputTokens: 1 } }, { model: "a", cost_usd: 0.5 }));""",
    )
    rows = fb.load(project.run().report, quiet=True).attempts
    assert rows[["outcome", "billed_model", "tokens_in", "cost_usd"]].values.tolist() == [
        ["passed", "a", 3, 0.5]
    ]
