"""What `flakebook gate` replays, what it will not, and what a replay must not hide."""

import json
import subprocess
import sys
import time

import pytest
from support.gated import COULD_NOT_TELL, GREEN, RED
from support.provider import ToolCall

pytestmark = pytest.mark.slow

SDK = """
import asyncio, os
import anthropic, openai, pytest, requests

def said(text):
    return {"model": os.environ["MODEL"], "messages": [{"role": "user", "content": text}]}

def test_stream():
    pieces = openai.OpenAI().chat.completions.create(stream=True, **said("stream"))
    assert "billing" in "".join(piece.choices[0].delta.content or "" for piece in pieces)

def test_at_once():
    async def ask_all():
        client = openai.AsyncOpenAI()
        return await asyncio.gather(*(client.chat.completions.create(**said(f"case {n}")) for n in range(30)))
    assert sum("billing" in reply.choices[0].message.content for reply in asyncio.run(ask_all())) >= 25

def test_agent():
    client, request = openai.OpenAI(), said("tool")
    while (message := client.chat.completions.create(**request).choices[0].message).tool_calls:
        request["messages"] += [message.to_dict(), {"role": "tool", "tool_call_id": "call_1", "content": "paid"}]
    assert "billing" in message.content

def test_anthropic():
    assert "billing" in anthropic.Anthropic().messages.create(max_tokens=9, **said("other")).content[0].text

def test_requests():
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    assert "billing" in requests.post(address, json=said("a"), headers=headers).text
"""


def state_of(desk):
    return [json.loads(path.read_text())["record"] for path in (desk.root / ".flakebook").glob("*.json")]


def test_real_sdks_streams_agents_and_calls_at_once(desk):
    def answer(body):
        return ToolCall("look_up", {}) if body["messages"][-1]["content"] == "tool" else desk.answer(body)

    desk.provider.script, desk.env = [answer], desk.env | desk.provider.anthropic_env
    desk.warm({"test_sdk.py": SDK}, 1).gave(GREEN)
    assert [len(record["tapes"]) for record in state_of(desk)] == [5] * 6
    desk.branch().gate().gave(GREEN, "6 replayed", calls=2)
    desk.edit("test_sdk.py", '"paid"', '"unpaid"').gate("-k", "agent").gave(GREEN, "1 drawn live")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("PROMPT + str(datetime.date.today())", "messages[0].content holds today's date"),
        ("PROMPT + str(uuid.uuid4())", "its requests differ on every run: messages[0].content was"),
        ("PROMPT, tools=[{'vector_store_ids': ['vs_1']}]", "names something that the provider keeps"),
    ],
)
def test_a_request_that_cannot_be_replayed_is_named_and_costs_one_call(desk, asked, words):
    desk.edit("app.py", "PROMPT + ticket", asked).edit(
        "app.py", "from client", "import datetime, uuid\nfrom client"
    )
    desk.warm().gave(GREEN, words, calls=1)
    desk.branch().gate().gave(GREEN, "0 replayed", calls=1)
    assert desk.edit("app.py", "Label", "Sort").gate().gave(GREEN).calls >= 3


def test_a_listed_file_turns_replay_off(desk):
    desk.warm({"flakebook.toml": 'live_when_changed = ["gateway"]', "gateway/routes.yaml": "a"}, 1)
    desk.branch().write({"gateway/routes.yaml": "b"})
    desk.gate().gave(GREEN, "Nothing was replayed", "1 drawn live")


def test_a_renamed_test_and_a_moved_row_keep_their_records(desk):
    rows = """
        import pytest
        from app import label

        @pytest.mark.parametrize("row", [{"t": "a"}, {"t": "b"}])
        def test_row(row): assert label(row["t"]) == "billing"
    """
    desk.warm({"test_rows.py": rows}, 1)
    desk.branch().edit("test_app.py", "test_refund", "test_money_back").edit(
        "test_rows.py", "[{", '[{"t": "new"}, {'
    )
    desk.gate().gave(GREEN, "3 replayed, 1 drawn live")
    desk.commit("Rename")
    desk.git("switch", "main")
    desk.git("merge", "change")
    desk.gate().gave(GREEN)
    tapes = {record["test"].partition("::")[2]: len(record["tapes"]) for record in state_of(desk)}
    assert tapes == {"test_money_back": 10, "test_row[row0]": 5, "test_row[row1]": 10, "test_row[row2]": 10}


@pytest.mark.parametrize(
    ("asked", "old", "new"),
    [
        ("PROMPT + ask(str(datetime.date.today()))", "Label", "Sort"),
        ("PROMPT + ' '.join(random.sample('abcdefghij', 10))", "Label this", "Label this wrongly"),
        ("PROMPT + f'500 words {uuid.uuid4()}'", "500", "5"),
    ],
)
def test_any_real_edit_of_a_request_that_varies_gets_the_whole_screen(desk, asked, old, new):
    desk.edit("app.py", "PROMPT + ticket", asked).edit(
        "app.py", "from client", "import datetime, random, uuid\nfrom client"
    )
    desk.warm(runs=1).gave(GREEN, "cannot be replayed")
    one_draw = desk.branch().gate().gave(GREEN).calls
    assert one_draw == 1 + asked.count("ask(")
    assert desk.edit("app.py", old, new).gate().gave(GREEN).calls >= 3 * one_draw


def test_main_notices_a_request_that_differs_only_between_processes(desk):
    desk.edit("app.py", "PROMPT + ticket", "PROMPT + str(__import__('os').getpid())")
    desk.warm().gave(GREEN, "differ on every run")
    desk.branch().gate().gave(GREEN, calls=1)


def test_a_replay_hides_no_deadline_that_is_too_short(desk):
    timed = """
        import time
        from app import label

        def test_quick():
            began = time.monotonic()
            label("slow")
            assert time.monotonic() - began < 60
    """
    desk.provider.script = [lambda body: time.sleep(0.2) or "billing"]
    desk.warm({"test_timed.py": timed}, 1, "test_timed.py")
    desk.branch().edit("test_timed.py", "60", "0.19").gate("test_timed.py").gave(RED, "take their real time")


def test_a_header_that_picks_the_model_is_part_of_the_request(desk):
    desk.warm(runs=1)
    desk.branch().edit("client.py", "headers = {", "headers = {'X-Request-Id': '7', ").gate().gave(
        GREEN, "1 replayed"
    )
    desk.edit("client.py", "X-Request-Id", "X-Portkey-Config").gate().gave(GREEN, "0 replayed")


def test_a_secret_in_a_requests_field_stays_out_of_the_state(desk):
    fields = (
        "mcp_servers=[{'authorization_token': 'open sesame'}], metadata={'trace_secret_key': 'hunter2hunter'}"
    )
    desk.edit("app.py", "+ ticket", f"+ ticket, {fields}").warm(runs=1).gave(GREEN)
    kept = json.dumps(state_of(desk))
    assert "mcp_servers" in kept
    assert "sesame" not in kept
    assert "hunter2" not in kept


def test_the_projects_own_server_is_not_replayed(desk):
    server = """
        import http.server, json

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [{"message": {"content": "billing"}}]}).encode())

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        print(server.server_port, flush=True)
        server.serve_forever()
    """
    desk.commit("Serve", {"server.py": server})
    with subprocess.Popen(
        [sys.executable, "server.py"], cwd=desk.root, stdout=subprocess.PIPE, text=True
    ) as running:
        try:
            address = f"http://127.0.0.1:{running.stdout.readline().strip()}/v1"
            desk.gate(env={"OPENAI_BASE_URL": address}).gave(GREEN, "its server runs this project's code")
        finally:
            running.kill()


def test_an_accepted_rate_must_follow_its_row(desk):
    rows = """
        import pytest
        from app import label

        @pytest.mark.parametrize("row", [{"t": "hard"}, {"t": "easy"}])
        def test_row(row): assert label(row["t"]) == "billing"
    """
    desk.rates["hard"] = 0.3
    desk.commit(
        "Rows", {"test_rows.py": rows, "flakebook.toml": 'accepted."test_rows.py::test_row[row0]" = 0.3'}
    )
    desk.gate().gave(GREEN)
    desk.branch().edit("test_rows.py", '{"t": "hard"}, {"t": "easy"}', '{"t": "easy"}, {"t": "hard"}')
    desk.gate().gave(COULD_NOT_TELL, 'accepted."test_rows.py::test_row[row1]" = 0.3')
    desk.gate(options=["--state=none"]).gave(COULD_NOT_TELL, "on main its id is another case's")


def test_words_that_change_places_in_a_dated_prompt_get_the_whole_screen(desk):
    desk.edit(
        "app.py", "PROMPT + ticket", "f'{__import__(\"datetime\").date.today()} yes to cats and no to dogs'"
    )
    desk.warm(runs=1)
    desk.branch().gate().gave(GREEN, calls=1)
    assert desk.edit("app.py", "yes to cats and no", "no to cats and yes").gate().gave(GREEN).calls >= 3


@pytest.mark.parametrize(
    "mark",
    [
        "quarantine(reason='flaky', owner='desk', until=str(datetime.date.today() + datetime.timedelta(9)))",
        "xfail(raises=AssertionError)",
    ],
)
def test_a_quarantined_or_xfailed_test_does_not_block_with_or_without_a_key(desk, mark):
    desk.rates["Label"] = 0
    desk.edit("test_app.py", "def test_refund", f"import datetime\n@pytest.mark.{mark}\ndef test_refund")
    desk.warm(runs=1).gave(GREEN, calls=1)
    desk.branch().gate().gave(GREEN, calls=0)
    desk.edit("app.py", "this", "that").gate(env={"OPENAI_API_KEY": "flakebook-no-key"}).gave(GREEN, calls=0)
