import gzip
import importlib.util
import json
import re
from dataclasses import replace

import pytest
from support import RECIPES, recorded
from support.project import Project
from support.provider import MODEL, Fault, Handler, Provider

import flakebook as fb

JOBS = {
    "frozen": ["-m", "not live", "--record-mode=none", "--block-network"],
    "drift": ["-m", "live", "--disable-recording"],
}
PLUGINS = ["pytest_recording.plugin"]
KEY = "sk-made-up-for-this-test"
REAL = recorded.texts("classify")
RIGHT = [text for text in REAL if re.fullmatch(r"(This ticket is )?billing\.?", text, re.IGNORECASE)]
WRONG = [text for text in REAL if re.search("shipping|account", text, re.IGNORECASE)]

spec = importlib.util.spec_from_file_location("owned_answers", RECIPES / "python" / "owned_answers.py")
owned = importlib.util.module_from_spec(spec)
spec.loader.exec_module(owned)


def run_job(name, project, provider):
    """The offline job of a pull request, which has no key, or the nightly one, which has."""
    env = {k: v for k, v in provider.env.items() if k != "OPENAI_API_KEY" or name == "drift"}
    return project.run(*JOBS[name], plugins=PLUGINS, env=env)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def empty(tmp_path):
    settings = "[pytest]\naddopts = --strict-markers\nmarkers = live: calls the model\n"
    return Project(tmp_path).write("pytest.ini", settings)


@pytest.fixture
def project(empty):
    made = empty.plug("k_of_n", "replay_http").paste("owned_answers", to="owned_answers.py")
    return made.paste("examples/test_owned", to="test_owned.py")


@pytest.mark.slow
def test_an_answer_from_capture_to_the_required_job(project):
    with Provider(RIGHT) as provider:
        for step, status in [("capture", "provisional"), ("certify", "certified")]:
            done = project.run("-k", "contract", plugins=PLUGINS, env=provider.env | {"ANSWERS": step})
            assert done.code == 0, done.output
            assert json.loads((project.folder / "answers/refund.json").read_text())["status"] == status
        done = run_job("frozen", project, provider)
        assert (done.code, len(done.cases)) == (0, 2), done.output

        edit(project.folder / "test_owned.py", "Label this", "Classify this")
        project.write(
            "test_stray.py",
            """
            from openai import OpenAI
            def test_stray():
                OpenAI(api_key="k", max_retries=0).chat.completions.create(model="m", messages=[])
            """,
        )
        done = run_job("frozen", project, provider)
    assert done.code == 1
    for test in ["test_refund_contract", "test_refund_goes_to_payments"]:
        assert "the prompt changed. Run `ANSWERS=capture pytest -k contract`" in done[test].text
    assert "Network is disabled" in done["test_stray"].text
    assert len(provider.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "code", "calls"),
    [(WRONG[:5] + RIGHT, 0, 18), ([RIGHT[0], WRONG[0]] * 9, 1, 12)],
    ids=["noise", "drift"],
)
def test_the_nightly_job_tells_drift_from_noise(project, replies, code, calls):
    with Provider(replies) as provider:
        done = run_job("drift", project, provider)
    assert (done.code, len(provider.requests)) == (code, calls), done.output
    assert len(fb.load(done.report, quiet=True).attempts) == calls


@pytest.mark.slow
def test_the_nightly_job_fails_with_nothing_to_watch(empty):
    with Provider(["billing"]) as provider:
        assert run_job("drift", empty.write("test_a.py", "def test_a(): pass"), provider).code == 5


class TestOwnedAnswers:
    @pytest.fixture(autouse=True)
    def prepare(self, tmp_path, monkeypatch):
        self.question = owned.Question(tmp_path / "a.json", "m", "Où?", {"stop": ("\n",)})
        self.monkeypatch = monkeypatch

    def step(self, name, *replies):
        def contract(answer):
            assert answer == "billing"

        self.monkeypatch.setenv("ANSWERS", name)
        owned.check(self.question, ask=lambda _: replies[0], contract=contract)

    def certified(self):
        self.step("capture", "billing")
        self.step("certify")
        return self.question.path

    def test_only_an_answer_that_meets_its_contract_is_certified(self):
        with pytest.raises(owned.Unusable, match=r"missing.*ANSWERS=capture"):
            self.step("")
        for step in ["capture", "certify"]:
            with pytest.raises(AssertionError):
                self.step(step, "shipping")
        with pytest.raises(owned.Unusable, match="provisional"):
            owned.read(self.question)
        self.step("capture", "billing")
        with pytest.raises(owned.Unusable, match=r"provisional.*ANSWERS=certify"):
            self.step("")
        self.step("certify")
        self.step("capture", "shipping")
        assert owned.read(self.question) == "billing"

    @pytest.mark.parametrize("change", [("billing", "account"), ("certified", "provisional"), ("{", "<<<")])
    def test_an_edit_is_refused(self, change):
        edit(self.certified(), *change)
        with pytest.raises(owned.Unusable, match=r"was edited.*ANSWERS=capture"):
            owned.read(self.question)

    def test_reformatting_is_no_edit(self):
        path = self.certified()
        path.write_text(json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True), newline="\r\n")
        assert owned.read(self.question) == "billing"

    @pytest.mark.parametrize(("name", "value"), [("model", "n"), ("prompt", "?"), ("settings", {})])
    def test_a_changed_question_needs_a_new_capture(self, name, value):
        self.certified()
        self.question = replace(self.question, **{name: value})
        with pytest.raises(owned.Unusable, match=f"the {name} changed"):
            owned.read(self.question)
        self.certified()
        assert owned.read(self.question) == "billing"

    def test_real_replies_come_back_unchanged(self):
        for text in set(REAL):
            self.question.path.unlink(missing_ok=True)
            for step in ["capture", "certify"]:
                self.monkeypatch.setenv("ANSWERS", step)
                owned.check(self.question, ask=lambda _, text=text: text, contract=len)
            assert owned.read(self.question) == text

    def test_a_mistyped_step_is_refused(self):
        with pytest.raises(ValueError, match="capture or certify"):
            self.step("captrue")


REPLAYED = """
import asyncio, json, os, time
import pytest
from openai import AsyncOpenAI, OpenAI

pytestmark = pytest.mark.vcr
MESSAGES = [{"role": "user", "content": "a refund"}]

def ask(model, messages=MESSAGES):
    with OpenAI(organization="org-private") as client:
        return client.chat.completions.create(model=model, messages=messages).choices[0].message.content

def test_after_a_rate_limit():
    assert ask("limited") == "billing"

def test_same_request_twice():
    assert [ask("twice"), ask("twice")] == ["one", "two"]

def test_key_in_both_bodies():
    assert ask("echo", [{"role": "user", "content": os.environ["OPENAI_API_KEY"]}]).startswith("got ")

def test_async_stream():
    async def main():
        async with AsyncOpenAI() as client:
            stream = await client.chat.completions.create(model="m", messages=MESSAGES, stream=True)
            return [chunk.choices[0].delta.content async for chunk in stream]
    assert asyncio.run(main()) == [None, "bill", "ing", None]

def test_a_tool_result_in_the_responses_api():
    result = {"type": "function_call_output", "call_id": "1", "output": json.dumps({"fetched_at": time.time()})}
    assert OpenAI().responses.create(model="m", input=[*MESSAGES, result]).output_text == "billing"

def test_fallback():
    try:
        ask("m")
    except Exception:
        pass
"""


class LikeAProvider(Handler):
    """Compresses its replies and sets a cookie, as hosted providers do."""

    def send_json(self, status, body, headers=None):
        data = gzip.compress(json.dumps(body).encode())
        more = {"Content-Encoding": "gzip", "Content-Length": len(data), "Set-Cookie": "id=cookie-private"}
        self.start(status, {"Content-Type": "application/json"} | more | (headers or {}))
        self.wfile.write(data)


@pytest.mark.slow
def test_record_replay_and_a_changed_request(empty, tmp_path):
    project = empty.paste("replay_http").write("test_more.py", REPLAYED)
    project.paste("examples/test_replay", to="test_replay.py")
    script = {
        MODEL: ["It has shipped."],
        "limited": [Fault(429, retry_after=0.01), "billing"],
        "twice": ["one", "two"],
        "echo": [lambda body: "got " + body["messages"][0]["content"]],
        "m": ["billing"],
    }
    with Provider(script) as provider:
        provider.RequestHandlerClass = LikeAProvider
        done = project.run(
            "--record-mode=rewrite", plugins=PLUGINS, env=provider.env | {"OPENAI_API_KEY": KEY}
        )
        assert (done.code, len(provider.requests)) == (0, 9), done.output
        assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"
        assert "VOLATILE" not in json.dumps(provider.requests[-1].body)
        stored = "".join(path.read_text() for path in tmp_path.glob("cassettes/*/*.yaml"))
        assert "got REDACTED" in " ".join(stored.split())
        for unwanted in [KEY, "private", "Rate limit", "!!binary"]:
            assert unwanted not in stored

        done = run_job("frozen", project, provider)
        assert (done.code, len(done.cases)) == (0, 7), done.output

        edit(tmp_path / "test_more.py", "a refund", "a new prompt")
        edit(tmp_path / "test_replay.py", '"status": "shipped"', '"status": "lost"')
        done = project.run(plugins=PLUGINS, env=provider.env)  # with a key, and the network open
    assert len(provider.requests) == 9
    assert done.cases.pop("test_key_in_both_bodies").verdict == "passed"
    for case in done.cases.values():
        assert case.verdict == "failed" and "Run this test with --record-mode=rewrite" in case.text
    assert "a new prompt" in done["test_async_stream"].text
