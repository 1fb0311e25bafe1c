"""What `flakebook gate` must conclude. pytest, Vitest and Jest answer to this one file, so they stay alike."""

import json
from datetime import date, timedelta

import pytest
from support.gated import COULD_NOT_TELL, GREEN, KEY, RED
from support.provider import Fault

slow = pytest.mark.slow
pytestmark = pytest.mark.parametrize(
    "desk", ["pytest", *(pytest.param(runner, marks=slow) for runner in ("vitest", "jest"))], indirect=True
)
ROWS = (
    """
    @pytest.mark.parametrize("ticket", "abcd")
    def test_row(ticket):
        assert label(ticket) == "billing"
    """,
    'test.concurrent.each([..."abcd"])("row %s", async (row) => expect(await label(row)).toBe("billing"));',
)


def state_of(desk):
    return {path: path.read_text() for path in (desk.root / ".flakebook").iterdir()}


# Main keeps replies, a change replays them, and the base confirms a red.


def test_main_tops_up_in_two_runs_and_a_refactor_costs_one_call(desk):
    desk.gate().gave(GREEN, "main has started a new one", calls=5)
    desk.gate().gave(GREEN, "This is main")
    desk.gate().gave(GREEN, calls=1)
    assert desk.git("status", "--porcelain") == ""
    before = state_of(desk)
    desk.branch().edit_app("PROMPT + ticket", 'PROMPT + "" + ticket')
    desk.rates[""] = 0  # however bad the provider's day is
    desk.gate().gave(GREEN, "1 replayed, 0 drawn live, and 1 with no model call", "This is a change", calls=1)
    assert before == state_of(desk)


def test_a_parser_bug_is_red_with_the_reply_and_no_call(desk):
    desk.warm(runs=1)
    desk.branch().break_parser()
    desk.gate().gave(RED, "fails on a reply that the base accepts", 'The reply: "`billing`"', calls=0)


@slow
def test_a_worse_prompt_is_red_with_what_changed_and_its_line_accepts_it(desk):
    desk.warm()
    desk.branch().edit_app("Label this", "Guess this")
    desk.gate().gave(GREEN, "1 drawn live", calls=4)
    desk.rates["Guess"] = 0.3
    red = desk.gate().gave(
        RED, 'messages[0].content was "Label this: refund", and is now "Guess this: refund"', "by turns"
    )
    desk.write({"flakebook.toml": next(line for line in red.summary.splitlines() if "accepted." in line)})
    desk.gate().gave(GREEN)


@slow
def test_the_first_pull_request_needs_no_history(desk):
    desk.branch().edit_app("Label this", "Guess this")
    desk.gate().gave(GREEN, "no record of main")
    desk.rates["Guess"] = 0
    desk.gate().gave(RED, "this change made it worse", "The request changed")
    assert not (desk.root / ".flakebook").exists()


@slow
@pytest.mark.parametrize("rate", [0, 0.5])
def test_the_providers_bad_day_is_not_charged_to_the_change(desk, rate):
    desk.warm()
    desk.branch().edit_app("Label this", "Sort this")
    desk.rates[""] = rate
    desk.gate().gave(GREEN, "Not charged to this build", "by turns")


@slow
def test_a_new_test_gets_a_trial(desk):
    desk.warm(runs=1)
    desk.branch().write(
        desk.tests(
            "new",
            "def test_new(): assert label('hard') == 'billing'",
            'test("new", async () => expect(await label("hard")).toBe("billing"));',
        )
    )
    desk.gate(desk.file("new")).gave(GREEN, "1 drawn live", calls=4)
    desk.rates["hard"] = 0.2
    desk.gate(desk.file("new")).gave(
        RED, "as a new test it must pass 80% of the time", f'accepted."{desk.name("new", "new")}" = '
    )


@slow
def test_main_answers_to_its_record_until_a_rate_is_accepted(desk):
    desk.warm()
    desk.rates[""] = 0
    for _ in range(2):
        desk.gate().gave(RED, "it used to pass 100% of the time")
    desk.warm({"flakebook.toml": f'accepted."{desk.name("app", "refund")}" = 0'}, 1).gave(
        GREEN, "accepts that it fails"
    )


@slow
def test_a_unit_test_fails_once_unless_main_has_the_same_failure(desk):
    old = desk.tests("old", "def test_old(): assert 1 == 2", 'test("old", () => expect(1 == 2).toBe(true));')
    desk.warm(old, 1).gave(RED, "not seen to call a model")
    desk.branch().gate().gave(GREEN, "already fails on main")
    desk.edit(desk.file("old"), "1 == 2", "unknown").gate().gave(RED, "is not defined")


@slow
def test_a_rate_for_a_whole_file_does_not_draw_its_unit_tests_again(desk):
    once = desk.tests(
        "once",
        "runs = []\ndef test_once():\n    runs.append(1)\n    assert len(runs) > 1",
        'let runs = 0;\ntest("once", () => expect(++runs).toBeGreaterThan(1));',
    )
    desk.warm(once | {"flakebook.toml": f'accepted."{desk.file("once")}" = 0.5'}, 1).gave(RED)


@slow
def test_a_record_from_before_a_fix_excuses_nothing(desk):
    desk.break_parser().write({"flakebook.toml": "pass_rate = 0.5"})
    desk.warm()
    desk.git("checkout", "HEAD~", "--", desk.app)
    desk.commit("Fix it, with no run of the gate")
    desk.branch().break_parser().gate().gave(RED, "a reply that the base accepts")


@slow
@pytest.mark.parametrize("runs", [0, 1])
def test_a_model_test_that_is_skipped_or_gone_is_not_green(desk, runs):
    for _ in range(runs):
        desk.gate()
    test, skipped, gone = desk.pick(
        ("def test_refund", "@pytest.mark.skip\ndef test_refund", "def helper"),
        ('test("refund"', 'test.skip("refund"', 'void ("refund"'),
    )
    desk.branch().edit(desk.file("app"), test, skipped).gate().gave(COULD_NOT_TELL, "refund: skipped")
    desk.edit(desk.file("app"), skipped, gone).gate().gave(COULD_NOT_TELL, "refund: not in this run")
    desk.write({"flakebook.toml": f'retired = ["{desk.name("app", "refund")}"]'})
    desk.gate().gave(GREEN, calls=0)


@slow
def test_workers_and_subsets(desk):
    desk.commit("Rows", desk.tests("rows", *ROWS))
    two, plugins = desk.pick("-n2", "--maxWorkers=2"), ["xdist.plugin"]
    desk.gate(desk.file("app")).gave(GREEN, calls=5)
    desk.gate(desk.file("rows"), two, plugins=plugins).gave(GREEN, calls=20)
    desk.branch().gate(two, plugins=plugins).gave(GREEN, "5 replayed", calls=1)
    desk.gate(desk.by_title, "refund").gave(GREEN, "1 replayed")
    desk.break_parser().gate(two, plugins=plugins).gave(RED, "a reply that the base accepts")


@slow
def test_a_cap_is_spread_and_says_what_it_could_have_missed(desk):
    desk.warm(desk.tests("rows", *ROWS), 1)
    desk.branch().edit_app("Label", "Sort")
    one = desk.pick([], ["--maxWorkers=1"])
    desk.gate(*one, options=["--max-calls=10"]).gave(
        GREEN, "cut 5 tests short", "up to 25% of the time", calls=10
    )
    desk.gate(*one, options=["--max-calls=3"]).gave(COULD_NOT_TELL, "the cap of 3 calls was reached", calls=3)


@slow
def test_a_renamed_test_keeps_its_record(desk):
    desk.warm(runs=1)
    desk.branch().edit(desk.file("app"), *desk.pick(("_refund", "_money"), ('test("refund', 'test("money')))
    desk.gate().gave(GREEN, "1 replayed", calls=1)


@slow
def test_the_base_gets_mains_model_and_the_users_untracked_files(desk):
    reading = desk.pick("open('.env').close()\n", 'require("node:fs").readFileSync(".env");\n')
    desk.write({desk.app: reading + (desk.root / desk.app).read_text(), ".env": ""})
    desk.warm(runs=1)
    desk.rates["cheap"] = 0.2
    desk.branch().gate(env={"MODEL": "cheap"}).gave(RED, 'model was "scripted-model", and is now "cheap"')


# What a replay must not hide.


@slow
def test_a_lost_key_is_not_hidden(desk):
    def answer(body):
        return desk.answer(body) if KEY in desk.provider.requests[-1].headers["authorization"] else Fault(401)

    desk.provider.script = [answer]
    desk.warm(runs=1)
    desk.branch().gate(env={"OPENAI_API_KEY": "expired"}).gave(COULD_NOT_TELL, "a real call fails (bad key)")
    desk.edit_app("+ ticket", desk.pick("+ ticket, key='lost'", "+ ticket, { key: 'lost' }"))
    desk.gate().gave(RED, "calls to the model fail (bad key)")


@slow
def test_an_outage_does_not_stop_a_change_that_alters_no_request(desk):
    desk.warm(runs=1)
    desk.provider.script = [Fault(503)]
    desk.branch().gate().gave(GREEN, "failed the one real call", calls=1)
    desk.edit_app("Label", "Sort").gate().gave(COULD_NOT_TELL, "provider gave no answer (server error)")


@slow
def test_a_fork_has_no_key(desk):
    desk.warm(runs=1)
    desk.branch().env["OPENAI_API_KEY"] = "flakebook-no-key"
    desk.gate().gave(GREEN, "nothing could be tried live", calls=0)
    desk.break_parser().gate().gave(RED, calls=0)
    desk.edit_app("Label", "Sort").gate().gave(COULD_NOT_TELL, "has no key", calls=0)


@slow
def test_a_shorter_time_limit_is_another_request(desk):
    desk.warm(runs=1)
    desk.branch().edit_app("+ ticket", desk.pick("+ ticket, timeout=10", "+ ticket, { timeout: 10 }"))
    desk.gate().gave(GREEN, "0 replayed")


@slow
def test_the_state_and_the_summary_hold_no_credential(desk):
    key = desk.pick("__import__('os').environ['OPENAI_API_KEY']", "process.env.OPENAI_API_KEY")
    desk.edit_app("PROMPT + ticket", f"PROMPT + {key}")
    echo = (
        "def test_echo(): assert ask('echo')",
        'test("echo", async () => expect(await ask("echo")).toBeTruthy());',
    )
    desk.provider.script = [lambda body: KEY if "echo" in str(body) else "billing"]
    desk.warm(desk.tests("echo", *echo), 1).gave(GREEN, "holds a secret")
    assert len(state_of(desk)) == 3
    assert KEY[8:] not in json.dumps(list(state_of(desk).values()))
    desk.provider.script = [lambda body: KEY if "Guess" in str(body) else "billing"]
    assert KEY[8:] not in desk.branch().edit_app("Label", "Guess").gate().gave(RED, "[masked]").summary


# A pass needs a fresh reply.


@slow
def test_a_reply_that_a_file_shares_is_each_tests_own(desk):
    shared = desk.tests(
        "shared",
        """
        @pytest.fixture(scope="module")
        def reply(): return label("shared")
        def test_one(reply): assert reply == "billing"
        def test_two(reply): assert len(reply) == 7
        """,
        """
        let reply, length, open = 0;
        beforeAll(async () => { expect(open++).toBe(0); reply = await label("shared"); });
        afterAll(() => { open--; });
        test("one", () => expect(reply).toBe("billing"));
        describe("its length", () => {
          beforeAll(() => { length = reply.length; });
          test("two", () => expect(length).toBe(7));
        });
        """,
    )
    desk.warm(shared, 1).gave(GREEN, calls=15)
    desk.branch().gate(desk.by_title, "two").gave(GREEN, "1 replayed", calls=1)
    desk.break_parser().gate(desk.by_title, "two").gave(RED, "a reply that the base accepts")


@slow
def test_a_reply_from_a_cache_is_one_draw(desk):
    cached = desk.tests(
        "app",
        "import functools\nonce = functools.cache(label)\ndef test_refund(): assert once('a') == 'billing'",
        'let once;\ntest("refund", async () => expect(await (once ??= label("a"))).toBe("billing"));',
    )
    desk.warm(cached, 1).gave(COULD_NOT_TELL, "did not ask the model again", calls=1)


@slow
def test_a_failed_call_that_is_swallowed_is_no_pass(desk):
    careless = desk.tests(
        "app",
        """
        def test_refund():
            try: reply = label("refund")
            except Exception: reply = "billing"
            assert reply == "billing"
        """,
        'test("refund", async () => expect(await label("refund").catch(() => "billing")).toBe("billing"));',
    )
    desk.warm(careless, 1).gave(GREEN)
    desk.provider.script = [lambda body: Fault(400) if "Guess" in str(body) else "billing"]
    desk.branch().edit_app("Label", "Guess").gate().gave(RED, "(400 from scripted-model)")


@slow
def test_a_test_that_no_longer_asks_is_no_pass(desk):
    desk.warm(runs=1)
    desk.branch().edit_app("ask(PROMPT + ticket)", '"billing"')
    desk.gate().gave(COULD_NOT_TELL, "passed without calling the model")


@slow
def test_a_vote_is_replayed_and_a_row_is_put_back(desk):
    takes_options = getattr(desk, "recipes", "").startswith("import")
    vote = "kOfN({ k: 3, n: 5 })"
    voted = desk.tests(
        "app",
        """
        @pytest.mark.k_of_n(k=3, n=5)
        @pytest.mark.parametrize("row", [{"tickets": ["hard"]}])
        def test_row(row): assert label(row["tickets"].pop()) == "billing"
        """,
        f"""
        {getattr(desk, "recipes", "")}
        test.each([{{ tickets: ["hard"] }}])("row", {f"{vote}," * takes_options} async (row) => {{
          {vote * (not takes_options)}
          expect(await label(row.tickets.pop())).toBe("billing");
        }});
        """,
    )
    desk.rates["hard"] = 0.6
    desk.warm(voted, 1).gave(GREEN)
    desk.branch().gate().gave(GREEN, "1 replayed", calls=1)


@slow
def test_a_new_row_is_not_excused_by_the_row_whose_id_it_took(desk):
    python = """
        @pytest.mark.parametrize("row", [{"t": "hard"}])
        def test_row(row): assert label(row["t"]) == "billing"
    """
    node = 'test.each([{ t: "hard" }])("row %#", async (row) => expect(await label(row.t)).toBe("billing"));'
    desk.rates["hard"] = 0.25
    desk.warm(desk.tests("rows", python, node), 1)
    desk.branch().edit(desk.file("rows"), "[{", '[{"t": "as hard"}, {')
    desk.gate().gave(COULD_NOT_TELL, "on main its id is another case's")


# A quarantine excuses what main does, and not what the same change breaks.


def quarantine_refund(desk):
    until = date.today() + timedelta(9)
    python = f"""
        @pytest.mark.quarantine(reason="flaky", owner="desk", until="{until}")
        def test_refund(): assert label("refund") == "billing"
    """
    entry = f'{{ reason: "flaky", owner: "desk", until: "{until}" }}'
    body = 'expect(await label("refund")).toBe("billing")'
    recipes = getattr(desk, "recipes", "")
    function = (
        f"({{ task }}) => quarantine(task, {entry}, async () => {body})"
        if "vitest" in recipes
        else f"async () => {{ quarantine({entry}); {body}; }}"
    )
    desk.write(desk.tests("app", python, f'{recipes}\ntest("refund", {function});'))
    return desk


@slow
@pytest.mark.parametrize("options", [[], ["--state=none"]], ids=["state", "no state"])
def test_a_change_cannot_hide_what_it_breaks_by_quarantining_it(desk, options):
    desk.warm(runs=1)
    desk.rates["Guess"] = 0
    quarantine_refund(desk.branch()).gate(options=options).gave(GREEN)
    desk.edit_app("Label", "Guess").gate(options=options).gave(RED, "This change also quarantines it")
    desk.commit("Quarantine, and break")
    desk.git("switch", "-c", "next")
    desk.edit_app("Guess", "Guess again")
    desk.gate(options=[*options, "--base=change"]).gave(GREEN, calls=1)


@slow
@pytest.mark.parametrize("options", [[], ["--state=none"]], ids=["state", "no state"])
def test_a_new_quarantine_hides_no_crash_and_no_request_that_could_not_be_tried(desk, options):
    desk.warm(runs=1)
    quarantine_refund(desk.branch()).edit_app("PROMPT +", "PROMT +").gate(options=options).gave(RED)
    desk.provider.script = [Fault(401)]
    desk.edit_app("PROMT +", "PROMPT +").gate(options=options).gave(GREEN)
    desk.gate(options=options, env={"OPENAI_API_KEY": "flakebook-no-key"}).gave(GREEN)
    desk.edit_app("Label", "Sort").gate(options=options).gave(COULD_NOT_TELL, "also quarantines it")
    desk.gate(options=options, env={"OPENAI_API_KEY": "flakebook-no-key"}).gave(COULD_NOT_TELL)


@slow
def test_a_new_quarantine_hides_no_failure_that_could_not_be_confirmed(desk):
    desk.warm(runs=1)
    quarantine_refund(desk.branch()).break_parser().gate().gave(RED, "also quarantines it", calls=0)
    desk.rates["Guess"] = 0
    capped = desk.edit_app("Label", "Guess").gate(options=["--max-calls=12"]).gave(COULD_NOT_TELL, "cap")
    assert "retired" not in capped.summary
    desk.edit_app("Guess", "Label").write({"flakebook.toml": 'setup = "false"'})
    desk.gate().gave(COULD_NOT_TELL, "also quarantines it")


@slow
def test_a_test_that_main_always_fails_can_be_quarantined_with_no_state(desk):
    desk.rates["Label"] = 0
    quarantine_refund(desk.branch()).gate().gave(GREEN)


@slow
def test_a_release_from_quarantine_answers_to_the_accepted_rate_and_an_old_record_of_one_excuses_nothing(
    desk,
):
    released = {desk.file("app"): (desk.root / desk.file("app")).read_text()}
    desk.rates["Label"] = 0
    quarantine_refund(desk).warm(runs=1)
    desk.branch().write(released)
    desk.gate().gave(RED, "it must pass 80% of the time")
    desk.rates = {"Guess": 0}
    desk.gate().gave(GREEN)
    desk.git("switch", "main")
    desk.commit("Release")
    quarantine_refund(desk.branch("again")).edit_app("Label", "Guess").gate().gave(RED, "also quarantines it")
