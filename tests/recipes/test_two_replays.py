"""Plant one fault of each kind, and ask for the verdict: real SDKs on a loopback provider."""

import importlib.util
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from types import SimpleNamespace

import anthropic
import numpy as np
import openai
import pytest
from scipy import stats
from support import RECIPES
from support.project import Project
from support.provider import DROP, Fault, Provider, ToolCall

spec = importlib.util.spec_from_file_location("two_replays", RECIPES / "python" / "two_replays.py")
recipe = sys.modules["two_replays"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(recipe)

KEY = "sk-planted-credential"
every_mode = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def names_billing(call):
    return "billing" in call.joined("content", "text")


class Desk:
    """The product under diagnosis, on either SDK."""

    def __init__(self, sdk, provider, save):
        self.sdk, self.provider, self.save = sdk, provider, save
        self.options = {"api_key": KEY, "max_retries": 0, "base_url": provider.url}
        if sdk == "anthropic":
            self.options["base_url"] = provider.anthropic_env["ANTHROPIC_BASE_URL"]
        self.client = (openai.OpenAI if sdk == "openai" else anthropic.Anthropic)(**self.options)

    def create(self, prompt="refund", stream=False, client=None):
        client = client or self.client
        api = client.chat.completions if self.sdk == "openai" else client.messages
        messages = [{"role": "user", "content": prompt}]
        return api.create(model="desk", max_tokens=20, messages=messages, stream=stream)

    def piece(self, event):
        if self.sdk == "openai":
            delta = event.choices[0].delta
            return delta.tool_calls[0].function.arguments if delta.tool_calls else delta.content
        if event.type == "content_block_delta":
            return event.delta.text if event.delta.type == "text_delta" else event.delta.partial_json

    def ask(self, prompt="refund", stream=False):
        """The reply's text, or its tool's arguments as JSON."""
        reply = self.create(prompt, stream)
        if stream:
            return "".join(filter(None, map(self.piece, reply)))
        if self.sdk == "openai":
            message = reply.choices[0].message
            return message.content or message.tool_calls[0].function.arguments
        block = reply.content[0]
        return block.text if block.type == "text" else json.dumps(block.input)

    def diagnose(self, script, test, **options):
        self.provider.script = script
        defaults = {"valid": names_billing, "replays": 4, "resends": 8, "save": self.save}
        return recipe.diagnose(test, **defaults | options)


@pytest.fixture(params=["openai", "anthropic"])
def desk(request, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Provider([]) as provider:
        desk = Desk(request.param, provider, tmp_path / "kept.json")
        with desk.client:
            yield desk


def expect(condition):
    assert condition


@every_mode
def test_a_parser_that_drops_one_valid_shape_of_tool_call(desk, stream):
    def test():
        arguments = json.loads(desk.ask(stream=stream))
        calls = [arguments] if arguments else []  # the fault: a tool may take no arguments
        assert calls

    script = [ToolCall("refund", {"order": 7}), ToolCall("refund", {})]
    verdict = desk.diagnose(script, test, valid=lambda call: call.joined("name") == "refund")
    assert verdict.blame == recipe.CODE
    assert len(desk.provider.requests) == 2  # replay one makes no call


@pytest.mark.slow
@every_mode
@pytest.mark.parametrize("fault", ["shipping", Fault(503), DROP], ids=["wrong", "503", "dropped"])
def test_a_provider_that_sometimes_fails(desk, stream, fault):
    script = ["billing", fault, "billing", fault, fault, "billing"]
    verdict = desk.diagnose(script, lambda: expect(desk.ask(stream=stream) == "billing"))
    assert verdict.blame == recipe.PROVIDER
    assert "2 of 8" in verdict.reason


@every_mode
def test_a_request_that_differs(desk, stream):
    prompts = cycle(["labels a, b", "labels b, a"])
    script = [lambda body: "billing" if "a, b" in str(body) else "shipping"]
    verdict = desk.diagnose(script, lambda: expect(desk.ask(next(prompts), stream) == "billing"))
    assert verdict.blame == recipe.REQUEST
    assert verdict.reason.endswith('- "content": "labels a, b"\n+ "content": "labels b, a"')


def test_a_request_whose_order_gives_the_reply_its_meaning(desk):
    orders = cycle([["billing", "account"], ["account", "billing"]])

    def test():
        labels = next(orders)
        assert labels[int(desk.ask(str(labels)))] == "billing"

    assert desk.diagnose(["0"], test, valid=lambda call: True).blame == recipe.REQUEST


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "blame"),
    [
        (["billing", "It is billing."], recipe.CODE),
        (["billing", Fault(503), "billing"], recipe.PROVIDER),
        (["billing", "shipping", "billing"], recipe.UNDECIDED),
        (["billing", "shipping", "billing", "shipping", "shipping", "billing"], recipe.PROVIDER),
    ],
)
def test_a_harmless_timestamp_is_not_blamed(desk, script, blame):
    clock = count()
    verdict = desk.diagnose(script, lambda: expect(desk.ask(f"at {next(clock)}") == "billing"))
    assert verdict.blame == blame
    assert verdict.more == (100 if blame == recipe.UNDECIDED else 0)


def test_a_word_split_between_events(desk):
    def test():
        assert any("bill" in (desk.piece(event) or "") for event in desk.create(stream=True))

    verdict = desk.diagnose(["billing", "A billing"], test)
    assert verdict.blame == recipe.TIMING
    assert "in one piece" in verdict.reason


def test_async_code_that_parses_each_piece_of_the_arguments(desk):
    client = (openai.AsyncOpenAI if desk.sdk == "openai" else anthropic.AsyncAnthropic)(**desk.options)

    async def test():
        async for event in await desk.create(stream=True, client=client):
            json.loads(desk.piece(event) or "{}")

    verdict = desk.diagnose([ToolCall("refund", {}), ToolCall("refund", {"order": 7})], test)
    assert verdict.blame == recipe.TIMING
    assert "in one piece" in verdict.reason


def test_a_deadline_that_a_slow_reply_misses(desk, monkeypatch):
    waits = []  # a clock that a busy machine cannot move
    monkeypatch.setattr(recipe, "time", SimpleNamespace(monotonic=lambda: sum(waits), sleep=waits.append))

    def test():
        start = sum(waits)
        desk.ask(stream=True)
        assert sum(waits) - start < 5

    verdict = desk.diagnose(["billing", lambda body: waits.append(9) or "billing"], test)
    assert verdict.blame == recipe.TIMING
    assert "without delay" in verdict.reason


@pytest.mark.slow
def test_concurrent_calls_that_finish_in_the_other_order(desk):
    delays = cycle([0, 0.15])

    def reply(body):
        prompt = body["messages"][0]["content"]
        time.sleep(next(delays) if prompt == "first" else 0)
        return prompt

    def test():
        replies = []
        with ThreadPoolExecutor() as pool:
            first = pool.submit(desk.ask, "first")
            time.sleep(0.03)
            second = pool.submit(desk.ask, "second")
            for future in (first, second):
                future.add_done_callback(lambda done: replies.append(done.result()))
        assert replies == ["first", "second"]

    # One pass in any of the 24 replays is enough, so a busy machine cannot change the verdict.
    assert desk.diagnose([reply], test, valid=lambda call: True, replays=8).blame == recipe.TIMING


def test_a_failure_that_comes_and_goes_on_the_same_bytes(desk):
    won = cycle([True, True, False])
    verdict = desk.diagnose(["billing"], lambda: expect(desk.ask() and next(won)))
    assert verdict.blame == recipe.TIMING


def test_a_stream_that_the_code_abandons_is_judged_whole(desk):
    def test():
        next(iter(desk.create(stream=True)))
        pytest.fail("gave up")

    assert desk.diagnose(["It is billing"], test, runs=1).blame == recipe.CODE


def test_an_error_that_the_sdk_retried_is_not_blamed(desk):
    desk.client = desk.client.with_options(max_retries=1)
    script = ["billing", Fault(429, retry_after=0.001), "It is billing."]
    assert desk.diagnose(script, lambda: expect(desk.ask() == "billing")).blame == recipe.CODE


def test_a_request_that_quotes_an_earlier_reply_is_not_blamed(desk):
    script = ["billing?", "billing", "billing!", "shipping", "billing"]
    verdict = desk.diagnose(script, lambda: expect(desk.ask(desk.ask()) == "billing"))
    assert verdict.blame == recipe.PROVIDER


def test_no_failure_asks_for_more_runs(desk):
    verdict = desk.diagnose(["billing"], desk.ask, runs=5)
    assert (verdict.blame, verdict.more) == (recipe.UNDECIDED, 54)
    assert 0.95**59 < 0.05 < 0.95**58


def test_a_refused_key_is_yours_and_is_never_written(desk):
    refusal = Fault(401, error=("invalid_request_error", "invalid_api_key", f"Bad key {KEY}"))
    verdict = desk.diagnose([refusal], lambda: desk.ask(f"my key is {KEY}"), runs=2)
    assert verdict.blame == recipe.CODE
    assert KEY in str(desk.provider.requests[-1].headers)  # replay two does send it
    assert KEY not in desk.save.read_text()
    assert "Bad key REDACTED" in json.loads(desk.save.read_text())["calls"][0]["reply"]


def test_a_key_is_kept_out_of_the_difference(desk):
    prompts = cycle(["plain", KEY])
    script = [lambda body: "shipping" if KEY in str(body) else "billing"]
    verdict = desk.diagnose(script, lambda: expect(desk.ask(next(prompts)) == "billing"))
    assert str(verdict).endswith('+ "content": "REDACTED"')


def test_chunking_in_the_responses_api(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Provider([]) as provider:
        desk = Desk("openai", provider, tmp_path / "kept.json")

        def test():
            events = desk.client.responses.create(model="desk", input="refund", stream=True)
            assert any("bill" in getattr(event, "delta", "") for event in events)

        assert "in one piece" in desk.diagnose(["billing", "A billing"], test).reason


def test_a_test_without_a_model_call_gets_no_verdict():
    with pytest.raises(RuntimeError, match="no model call"):
        recipe.diagnose(lambda: None, valid=names_billing)
    with pytest.raises(ValueError, match="at least 1"):
        recipe.diagnose(lambda: None, valid=names_billing, replays=0)


def test_an_innocent_request_is_blamed_at_most_once_in_a_hundred():
    counts = np.arange(31)
    p = np.array([[recipe.fisher(suspect=a, other=b, each=30) for b in range(31)] for a in range(31)])
    assert p[9, 2] == pytest.approx(stats.fisher_exact([[9, 21], [2, 28]], alternative="greater").pvalue)
    for rate in np.linspace(0.01, 0.99, 50):
        chances = stats.binom.pmf(counts, 30, rate)
        assert chances @ (p <= 0.01) @ chances <= 0.01


@pytest.mark.slow
def test_the_example_in_an_empty_project(tmp_path):
    project = Project(tmp_path)
    for name in ("two_replays", "examples/desk", "examples/blame_refund"):
        project.paste(name, to=f"{name.split('/')[-1]}.py")
    # The example makes a client for each of its replays, and a client is slow to make.
    example = (tmp_path / "blame_refund.py").read_text()
    project.write("blame_refund.py", example.replace("valid=names_billing", "valid=names_billing, replays=3"))
    with Provider(["Billing", "This ticket is billing."]) as provider:
        command = [sys.executable, "blame_refund.py"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | provider.env, capture_output=True, text=True
        )
    assert done.stdout.startswith("Verdict: your code."), done.stderr
    assert "This ticket is billing." in (tmp_path / "two-replays.json").read_text()
