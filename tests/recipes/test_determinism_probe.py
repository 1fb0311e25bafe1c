"""The probe, through the real OpenAI SDK, against servers that sample, cache, hold steady and fail."""

import hashlib
import json
import runpy
from xml.etree import ElementTree

import pytest
from openai import OpenAI
from support import RECIPES, recorded
from support.project import Project
from support.provider import DROP, HANG, MODEL, Fault, Provider, ToolCall

import flakebook as fb
from flakebook.datasets import recordings

SOURCE = RECIPES / "python" / "determinism_probe.py"
RECIPE = runpy.run_path(str(SOURCE))
probe, PROMPT = RECIPE["probe"], RECIPE["PROMPT"]
STEADY = "Dusklime: the green of a streetlamp seen through wet leaves."


def server(draw, label="billing"):
    """Answer the probe's prompt with `draw`, the example's ticket with `label`, and a spacer with a number."""

    def step(body):
        prompt = body["messages"][0]["content"]
        if prompt == PROMPT:
            return draw(body)
        return label if "refund" in prompt else "8"

    return step


def steady(body):
    return STEADY


def cached(step, on_hit):
    """A server that remembers only its last exchange, and takes another path if the request comes again."""
    last = {}

    def answer(body):
        if last.get("body") == body:
            return on_hit(last["reply"])
        last.update(body=body, reply=step(body))
        return last["reply"]

    return answer


def against(script, use=probe, timeout=60):
    with (
        Provider(script) as provider,
        OpenAI(base_url=provider.url, api_key="test-key", max_retries=0, timeout=timeout) as client,
    ):

        def ask(prompt):
            messages = [{"role": "user", "content": prompt}]
            return client.chat.completions.create(model="small", messages=messages).choices[0].message.content

        return use(ask), [request.body["messages"][0]["content"] for request in provider.requests]


def back_to_back(ask):
    return {ask(PROMPT) for _ in range(5)}


def test_a_steady_server_is_deterministic_and_gets_a_new_spacer_before_each_draw():
    found, prompts = against([server(steady)])
    assert found["deterministic"] == "yes"
    assert found["replies_sha256"] == [hashlib.sha256(STEADY.encode()).hexdigest()] * 5
    assert prompts[1::2] == [PROMPT] * 5
    assert len(set(prompts[::2]) - {PROMPT}) == 5


def test_a_sampling_server_is_caught_at_the_first_difference():
    assert recorded.messages("probe", "open") == [{"role": "user", "content": PROMPT}]
    found, prompts = against([server(recorded.sampler("probe", "open"))])
    assert found["deterministic"] == "no"
    assert len(set(found["replies_sha256"])) == 2
    assert len(prompts) == 4


def test_one_byte_in_the_last_draw_is_a_difference():
    found, _ = against(["8", STEADY] * 4 + ["8", STEADY + " "])
    assert (found["deterministic"], found["reason"]) == ("no", "reply 5 differs from reply 1")


def test_the_spacer_sees_through_a_cache_that_repeats_the_last_reply():
    script = [cached(server(recorded.sampler("probe", "open")), on_hit=lambda reply: reply)]
    assert len(against(script, back_to_back)[0]) == 1
    assert against(script)[0]["deterministic"] == "no"


def test_the_spacer_avoids_a_cache_path_that_changes_the_reply():
    script = [cached(server(steady), on_hit=lambda reply: reply.replace("wet", "damp"))]
    assert len(against(script, back_to_back)[0]) == 2
    assert against(script)[0]["deterministic"] == "yes"


@pytest.mark.parametrize(
    ("script", "reason", "kept"),
    [
        ([Fault(401)], "draw 1 raised AuthenticationError", 0),
        (["8", STEADY, Fault(429)], "draw 2 raised RateLimitError", 1),
        (["8", STEADY] * 4 + ["8", DROP], "draw 5 raised APIConnectionError", 4),
        (["8", ""], "draw 1 returned no text", 0),
        (["8", ToolCall("paint", {})], "draw 1 returned no text", 0),
        ([STEADY], "two different prompts got the same reply", 0),
        (["8", "Teal."] * 5, "the replies agree, but are too short to tell", 5),
    ],
)
def test_a_probe_that_fails_says_unknown(script, reason, kept):
    found, _ = against(script)
    assert (found["deterministic"], found["reason"], len(found["replies_sha256"])) == (
        "unknown",
        reason,
        kept,
    )


def test_a_server_that_hangs_is_unknown():
    assert against([HANG], timeout=0.05)[0]["reason"] == "draw 1 raised APITimeoutError"


def test_one_draw_is_refused():
    with pytest.raises(ValueError, match="at least 2"):
        probe(str, draws=1)


def test_the_source_hash_follows_edits_but_not_line_endings(tmp_path):
    def hashed(source):
        (tmp_path / "copy.py").write_bytes(source.encode())
        return runpy.run_path(str(tmp_path / "copy.py"))["probe"](str)["probe_sha256"]

    source = SOURCE.read_text(encoding="utf-8")
    assert (
        hashed(source) == hashed(source.replace("\n", "\r\n")) == hashlib.sha256(source.encode()).hexdigest()
    )
    assert hashed(source.replace("new colour", "new fruit")) != hashed(source)


@pytest.mark.parametrize("run", recordings.probes()["runs"].values())
def test_the_real_servers_replies_still_give_the_recorded_result(run):
    found, prompts = against([exchange["reply"] for exchange in run["exchanges"]])
    assert prompts == [exchange["prompt"] for exchange in run["exchanges"]]
    assert found | {"probe_sha256": None} == run["result"] | {"probe_sha256": None}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "label", "verdict", "outcome", "workers"),
    [
        (steady, "Billing", "yes", "passed", 0),
        (recorded.sampler("probe", "open"), "Account", "no", "failed", 0),
        (lambda body: Fault(503), "Billing", "unknown", "passed", 1),
    ],
)
def test_the_example_stores_the_verdict_with_the_results(tmp_path, draw, label, verdict, outcome, workers):
    project = Project(tmp_path).paste("determinism_probe", to="determinism_probe.py")
    project.paste("examples/test_determinism", to="test_triage.py")
    with Provider([server(draw, label)]) as provider:
        result = project.run(f"-n{workers}", plugins=["xdist"], env=provider.env)
    case = result["test_refund_is_billing"]
    assert case.verdict == outcome
    assert (f"deterministic: {verdict}" in case.text) == (outcome == "failed")

    stored = json.loads((tmp_path / "reports" / "determinism.json").read_text())
    assert (stored["deterministic"], stored["settings"]) == (verdict, {"model": MODEL})
    properties = ElementTree.parse(result.report).findall("testsuite/properties/property")
    assert [json.loads(found.get("value")) for found in properties] == ([] if workers else [stored])
    assert fb.load(tmp_path / "reports").attempts["outcome"].tolist() == [outcome]
