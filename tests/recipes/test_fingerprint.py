"""fingerprint.py: every cause is planted in a real pytest run with the real SDK, and must get its own name."""

import json
import runpy
import subprocess
import sys
import time
from importlib.metadata import version

import pytest
from support import RECIPES, missing, program
from support.project import Project
from support.provider import NO_QUOTA, SPEND_LIMIT, Fault, Provider

pytestmark = pytest.mark.slow

RECIPE = runpy.run_path(str(RECIPES / "python" / "fingerprint.py"))
TARGET, SAMPLING, INPUTS, CACHE, LOAD, SDK = (
    RECIPE[name] for name in ("TARGET", "SAMPLING", "INPUTS", "CACHE", "LOAD", "SDK")
)
KEY, OTHER_KEY, PASSWORD = "sk-local-0123456789abcdef", "sk-ci-fedcba9876543210", "hunter2-in-a-prompt"

SUITE = """
import asyncio, os, time
import openai, pytest, vcr

CI = os.environ["SIDE"] == "ci"

def request(text="refund", model="desk"):
    return {"model": model, "messages": [{"role": "user", "content": text}]}

def ask(text="refund", model="desk", client={}, **settings):
    with openai.OpenAI(max_retries=0, **client) as sdk:
        return sdk.chat.completions.create(**request(text, model), **settings)

def test_same(): ask()
def test_model(): ask(model="small" if CI else "desk")
def test_endpoint(): ask(client={"base_url": os.environ["GATEWAY"]} if CI else {})
def test_key(): ask(client={"api_key": os.environ["OTHER"]} if CI else {})
def test_no_key():
    if not os.environ["DESK_API_KEY"]:
        pytest.skip("no key")
    ask()
def test_quota(): ask(model="quota")
def test_temperature(): ask(**{} if CI else {"temperature": 0})
def test_zone(): ask(time.strftime("Sent on %d %B at %H:%M", time.localtime(0)))
def test_path(): ask(f"Read {os.getcwd()}")
def test_order(): ask(", ".join(sorted(["billing", "account"], reverse=CI)))
def test_cache(): CI and ask()
def test_limit(): ask(model="limit")
def test_slow(): ask(model="slow")
def test_early():
    assert not CI
    ask()

def test_cassette():
    if CI:
        return ask() and None
    with vcr.use_cassette("tape.yaml"):
        ask()
    with vcr.use_cassette("tape.yaml"):
        ask()

def test_together():
    async def both():
        async with openai.AsyncOpenAI() as sdk:
            calls = [sdk.chat.completions.create(**request()) for _ in range(2)]
            return await asyncio.gather(*calls) if CI else [await call for call in calls]
    asyncio.run(both())

def test_gateway_hit():
    def mark(response):
        response.headers["x-cache"] = "MISS" if CI else "HIT"
    ask(client={"http_client": openai.DefaultHttpxClient(event_hooks={"response": [mark]})})

def test_chat():
    ask(ask(model="chat").choices[0].message.content)

def test_stream():
    async def read():
        async with openai.AsyncOpenAI() as sdk:
            stream = await sdk.chat.completions.create(**request(), stream=True, seed=int(CI))
            return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])
    assert asyncio.run(read()) == "billing"

def test_secrets():
    key, password = os.environ["OPENAI_API_KEY"], os.environ["PASSWORD"]
    client = {"base_url": os.environ["OPENAI_BASE_URL"].replace("//", f"//me:{password}@")}
    ask(f"{key} {password}", client=client, stop=[password], user=key, extra_headers={"x-token": key})
    with pytest.raises(openai.NotFoundError):  # the provider knows no query
        ask(extra_query={"key": key})
"""


def script(**replies):
    return {
        name: [replies.get(name, "billing")] for name in ("desk", "small", "quota", "limit", "slow", "chat")
    }


def slowly(body):
    time.sleep(1.5)
    return "billing"


@pytest.fixture(scope="module")
def provider():
    with Provider(script()) as server:
        yield server


def record(folder, provider, *args, plugins=(), **env):
    project = Project(folder).plug("fingerprint").write("test_desk.py", SUITE)
    project.paste("examples/test_fingerprinted", "test_triage.py")
    usual = {"OPENAI_API_KEY": KEY, "OTHER": OTHER_KEY, "PASSWORD": PASSWORD, "SIDE": "local", "TZ": "UTC0"}
    usual |= {"DESK_API_KEY": KEY, "MODEL": "large", "PYTHONHASHSEED": "1"}
    result = project.run(
        "--fingerprint=out/side.json", *args, plugins=plugins, env=provider.env | usual | env
    )
    assert result.code in (0, 1), result.output
    (folder / "tape.yaml").unlink(missing_ok=True)
    return json.loads((folder / "out" / "side.json").read_text())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("local")


@pytest.fixture(scope="module")
def local(home, provider):
    provider.script = script() | {"large": ["billing"]}
    found = record(home, provider)
    assert not [name for name, test in found["tests"].items() if test["outcome"] != "passed"]
    return found


@pytest.fixture(scope="module")
def ci(tmp_path_factory, provider, local):
    usual = provider.script
    provider.script = script(quota=NO_QUOTA, limit=Fault(429), slow=slowly, chat="other")
    with Provider(["billing"]) as gateway:
        env = {"SIDE": "ci", "TZ": "JST-9", "GATEWAY": gateway.url, "DESK_API_KEY": "", "PYTHONHASHSEED": "2"}
        provider.script["small"] = ["shipping"]
        found = record(tmp_path_factory.mktemp("ci"), provider, MODEL="small", **env)
    provider.script = usual
    return found


def only(side, name, *, timed=False):
    """One test's part. Unless `timed`, waits are levelled, since a loaded machine can stretch any of them."""
    tests = json.loads(json.dumps({k: v for k, v in side["tests"].items() if name in k}))
    for n, call in enumerate(call for test in tests.values() for call in test["calls"]):
        if not timed:
            call.update(start=n, end=n + 0.1)
    return side | {"tests": tests}


def diff(a, b, name):
    return RECIPE["diff"](only(a, name), only(b, name))


@pytest.mark.parametrize(
    "name, cause, evidence",
    [
        ("test_model", TARGET, "model: desk -> small"),
        ("test_endpoint", TARGET, "host: 127.0.0.1:"),
        ("test_key", TARGET, "credential: #"),
        ("test_no_key", TARGET, "DESK_API_KEY: set -> unset"),
        ("test_quota", TARGET, "errors: none -> no quota"),
        ("test_temperature", SAMPLING, "temperature: 0 -> unset"),
        ("test_stream", SAMPLING, "seed: 0 -> 1"),
        ("test_zone", INPUTS, "time zone: +0000 -> +0900"),
        ("test_path", INPUTS, "clue: folder"),
        ("test_order", INPUTS, "another order"),
        ("test_cache", CACHE, "requests: 0 -> 1"),
        ("test_cassette", CACHE, "replayed: True -> False"),
        ("test_gateway_hit", CACHE, "replayed: True -> False"),
        ("test_model", TARGET, "model that answered: desk -> small"),
        ("test_limit", LOAD, "errors: none -> 429"),
    ],
)
def test_each_cause_gets_its_name_and_no_other(local, ci, name, cause, evidence):
    found = diff(local, ci, name)
    assert list(found) == [cause]
    assert evidence in "\n".join(found[cause])


def test_a_slow_server_is_load(local, ci):
    found = RECIPE["diff"](only(local, "test_slow"), only(ci, "test_slow", timed=True))
    assert list(found) == [LOAD] and "median wait" in found[LOAD][0]


def test_requests_in_flight_together_are_load(local, ci):
    found = RECIPE["diff"](only(local, "test_together"), only(ci, "test_together", timed=True))
    assert list(found) == [LOAD] and "requests overlap: False -> True" in found[LOAD]


def test_workers_are_load_and_their_requests_are_kept(home, provider, local):
    busy = record(home, provider, "-n2", "-k", "test_same", plugins=["xdist"])
    assert len(busy["tests"]["test_desk.py::test_same"]["calls"]) == 1
    assert diff(local, busy, "test_same") == {LOAD: ["workers: 1 -> 2"]}


def test_an_older_sdk_is_named(home, provider, local, tmp_path):
    now = version("openai")
    install = [program("uv"), "pip", "install", "-p", sys.executable, "--no-deps", "--target", tmp_path]
    if subprocess.run([*install, f"openai<{now}"], capture_output=True).returncode:
        missing("an older openai could not be installed")
    old = record(home, provider, "-k", "test_same", PYTHONPATH=str(tmp_path))
    assert diff(old, local, "test_same") == {SDK: [f"openai: {old['versions']['openai']} -> {now}"]}


@pytest.mark.parametrize("name", ["test_same", "test_chat"])
def test_another_zone_folder_or_reply_is_no_cause_by_itself(local, ci, name):
    assert diff(local, ci, name) == {}


def test_a_failure_before_any_request_is_not_called_a_cache(local, ci):
    assert list(diff(local, ci | {"keys": local["keys"]}, "test_early")) == ["Unexplained"]


def test_no_secret_reaches_the_file(provider, local, ci):
    sent = str(provider.requests)
    for secret in (KEY, OTHER_KEY, PASSWORD, "charged twice"):
        assert secret in sent
        assert secret[-8:] not in json.dumps([local, ci])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def run(a, b):
        monkeypatch.chdir(tmp_path)
        for name, side in [("local.json", a), ("ci.json", b)]:
            (tmp_path / name).write_text(json.dumps(side))
        return RECIPE["main"](["local.json", "ci.json"]), "".join(capsys.readouterr())

    return run


def test_identical_sides_have_no_cause(home, provider, local, command):
    code, text = command(only(local, ""), only(record(home, provider), ""))
    assert code == 0 and text.startswith("No cause found")


def test_the_guide_shows_what_the_example_prints(local, ci, command):
    sides = only(local, "test_refund"), only(ci, "test_refund") | {"clues": local["clues"]}
    assert command(*sides) == (1, (RECIPES / "python/examples/fingerprint-diff.txt").read_text())


def test_bad_input_gets_one_line(local, command):
    assert command(local, [1]) == (2, "Cannot compare: ci.json is not a fingerprint\n")
    code, text = command(only(local, "test_same"), only(local, "test_model"))
    assert code == 2 and "no test on both sides" in text


def test_every_draw_of_a_vote_is_seen_and_a_spend_limit_is_not_taken_for_load(tmp_path):
    suite = """
    import pytest
    from anthropic import Anthropic

    def ask():
        Anthropic(max_retries=0).messages.create(model="desk", max_tokens=9, messages=[])

    @pytest.mark.k_of_n(k=3, n=5)
    def test_vote(): ask()
    def test_spent(): ask()
    """
    project = Project(tmp_path).plug("fingerprint", "k_of_n").write("test_a.py", suite)
    with Provider(["billing"] * 3 + [SPEND_LIMIT]) as provider:
        project.run("--fingerprint=side.json", "--tb=native", env=provider.anthropic_env)
    tests = json.loads((tmp_path / "side.json").read_text())["tests"].values()
    assert [[call["status"] for call in test["calls"]] for test in tests] == [["200"] * 3, ["no quota"]]
    assert next(iter(tests))["calls"][0]["served"] == {"model that answered": "desk"}
