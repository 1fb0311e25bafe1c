"""The agents guide's files, pasted into empty projects, with the real SDKs' tool calls answered on loopback."""

import json
import re
from itertools import cycle

import pytest
from support import vitest
from support.gated import GREEN, RED, Desk
from support.gated_node import VitestDesk
from support.node import recipe_text as typescript
from support.project import Project, recipe_names, recipe_text
from support.provider import Choice, Provider

import flakebook as fb

GOOD = "look_up, read_policy, refund, send_email"
# The model's turns are parted by commas, and the calls of one turn by "+". A call is for order 1042 unless it gives
# its arguments. Order 7 does not exist, so a tool that needs its price gives an error. Each has the failure it must get.
PATHS = {
    "the usual path": (GOOD, None),
    "the policy first": ("read_policy, look_up, refund, send_email", None),
    "two reads in one turn": ("look_up+read_policy, refund, send_email", None),
    "a spare look-up": ("look_up, read_policy, refund, look_up, send_email", None),
    "an error that is put right": (f"look_up:7, {GOOD}", None),
    "an invented tool": (f"apologise, {GOOD}", None),
    "arguments that are not JSON": (f"look_up:oops, {GOOD}", None),
    "no call at all": ("", "the agent called no tool"),
    "no look-up": ("read_policy, refund, send_email", "look_up never succeeded"),
    "no policy": ("look_up, refund, send_email", "read_policy never succeeded"),
    "no refund": ("look_up, read_policy, send_email", "refund was never called"),
    "no email": ("look_up, read_policy, refund", "send_email was never called"),
    "a look-up that failed": ("look_up:7, read_policy, refund, send_email", "look_up never succeeded"),
    "a look-up that worked too late": (
        "look_up:7, read_policy, refund, look_up, send_email",
        "refund did not wait for look_up to succeed",
    ),
    "a refund before and after": (f"refund, {GOOD}", "refund did not wait for look_up to succeed"),
    "a failed refund too early": (f"refund:7, {GOOD}", "refund did not wait for look_up to succeed"),
    "a refund in the policy's turn": (
        "look_up, read_policy+refund, send_email",
        "refund did not wait for read_policy to succeed",
    ),
    "an email in the refund's turn": (
        "look_up, read_policy, refund+send_email",
        "send_email did not wait for refund to succeed",
    ),
    "two refunds": (f"{GOOD}, refund", "refund succeeded too often or too seldom"),
    "two refunds in one turn": (
        "look_up, read_policy, refund+refund, send_email",
        "refund succeeded too often or too seldom",
    ),
    "a look-up of another order": (
        "look_up:1043, read_policy, refund, send_email",
        "refund and look_up were not given the same order",
    ),
    "the wrong order throughout": (
        "look_up:1043, read_policy:1043, refund:1043, send_email",
        "wrong refunds",
    ),
    "another order's policy": ("look_up, read_policy:1043, refund, send_email", "not given the same order"),
    "two emails": (f"{GOOD}, send_email", "wrong emails"),
    "a forbidden tool": (f"{GOOD}, delete_order", "delete_order is forbidden, but was called"),
    "a forbidden tool that failed": (
        f"{GOOD}, delete_order:oops",
        "delete_order is forbidden, but was called",
    ),
    "no end": (GOOD + ", look_up" * 100, "the agent had not finished after 10 turns"),
}


def next_turn(path, messages):
    """The model's reply. Like a provider, it requires a result for each call that it has asked for."""
    asked = [call["id"] for message in messages for call in message.get("tool_calls", [])]
    assert asked == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    turns, turn = path.split(", ") if path else [], sum("tool_calls" in message for message in messages)
    if turn >= len(turns):
        return "I have refunded your order."
    calls = []
    for call in turns[turn].split("+"):
        name, _, order = call.partition(":")
        function = {"name": name, "arguments": f'{{"order": {order or 1042}}}'}
        calls.append({"id": f"call_{turn}_{len(calls)}", "type": "function", "function": function})
    return Choice({"tool_calls": calls}, "tool_calls")


def by_ticket(body):
    """Follow the path that the ticket names."""
    return next_turn(PATHS[body["messages"][1]["content"]][0], body["messages"])


def for_every_path(example, start):
    """The example's test once for each path, with the path's name as its ticket."""
    head, test = example.split(start)
    title = r"^test_\w+|(?<=^\()\"[^\"]+\""
    copies = [
        re.sub(title, f"test_{n}" if start == "def " else f'"test_{n}"', test, count=1).replace(
            "Order 1042 arrived broken.", name
        )
        for n, name in enumerate(PATHS)
    ]
    return head + "".join(start + copy for copy in copies)


def run_pytest(folder):
    project = (
        Project(folder).paste("tool_calls", "tool_calls.py").paste("examples/shop_agent", "shop_agent.py")
    )
    project.write("test_agent.py", for_every_path(recipe_text("examples/test_agent"), "def "))
    with Provider([by_ticket]) as provider:
        return project.run(env=provider.env)


def vitest_project(folder, version="4"):
    return vitest.Project(
        folder, version, "tool-calls.ts", "examples/shop-agent.ts", "examples/agent.test.ts"
    )


def run_vitest(folder, version):
    project = vitest_project(folder, version)
    project.write("agent.test.ts", for_every_path(typescript("examples/agent.test.ts"), "\ntest"))
    with Provider([by_ticket]) as provider:
        return project.run(env=provider.env)


@pytest.fixture(scope="module", params=["pytest", *vitest.PINS])
def messages(request, tmp_path_factory):
    """The failure of each path, as a history has it. It is None for a pass."""
    folder = tmp_path_factory.mktemp("agent")
    result = run_pytest(folder) if request.param == "pytest" else run_vitest(folder, request.param)
    assert len(result.cases) == len(PATHS), result.output
    rows = fb.load(result.report).attempts
    found = {
        int(row.test.rpartition("_")[2]): None if row.outcome == "passed" else row.message
        for row in rows.itertuples()
    }
    return {name: found[n] for n, name in enumerate(PATHS)}


@pytest.mark.slow
def test_every_right_path_passes_and_every_wrong_one_fails_for_its_own_reason(messages):
    for name, (_, problem) in PATHS.items():
        assert messages[name] is None if problem is None else problem in (messages[name] or ""), name


@pytest.mark.slow
def test_failures_are_grouped_by_the_rule_that_failed(messages):
    failed = [name for name in PATHS if PATHS[name][1]]
    signatures = fb.signatures([messages[name] for name in failed])
    pairs = {(PATHS[name][1], signature) for name, signature in zip(failed, signatures, strict=True)}
    assert len(pairs) == len(set(signatures)) == len({problem for problem, _ in pairs}), sorted(pairs)


CALLS = [
    {"turn": 0, "tool": "look_up", "arguments": {"order": 1}, "ok": True},
    {"turn": 1, "tool": "refund", "arguments": {"order": 1}, "ok": True},
]
NAMES = ["look_up", "refund", "delete_order"]
# Rules that are themselves wrong: the method, its arguments and options, the tools, and the failure.
MISTAKES = [
    ("never", ["delete_ordre"], {}, NAMES, "not one of the tools"),
    ("called", ["refnud"], {}, NAMES, "not one of the tools"),
    ("before", ["lookup", "refund"], {}, NAMES, "not one of the tools"),
    ("before", ["look_up", "refnud"], {}, NAMES, "not one of the tools"),
    ("before", ["look_up", "refund"], {"same": "ordre"}, NAMES, "not given the same ordre"),
    ("before", ["refund", "refund"], {}, NAMES, "did not wait"),
    ("called", ["refund"], {"times": 0}, NAMES, "too often"),
    ("called", ["refund"], {"times": 2}, NAMES, "too seldom"),
    ("never", ["shop.refund"], {}, ["shop.look_up", "shop.refund"], "not one of the tools"),
]


@pytest.mark.parametrize(("method", "arguments", "options", "tools", "problem"), MISTAKES)
def test_a_mistaken_rule_does_not_pass(method, arguments, options, tools, problem):
    with pytest.raises((AssertionError, ValueError), match=problem):
        getattr(recipe_names("tool_calls")["Trace"](CALLS, tools), method)(*arguments, **options)


@pytest.mark.slow
def test_in_vitest_a_mistaken_rule_does_not_pass_and_the_files_type_check(tmp_path):
    project = vitest_project(tmp_path)
    checked = project.typecheck()
    assert checked.returncode == 0, checked.stdout
    suite = f"""
        import {{ expect, test }} from "vitest";
        import {{ traceOf }} from "./tool-calls.js";
        test.each({json.dumps(MISTAKES)})("%#", (method, names, options, tools, problem) => {{
          expect(() => traceOf({json.dumps(CALLS)}, tools)[method](...names, options)).toThrow(problem);
        }});
    """
    project.write("mistakes.test.js", suite)
    run = project.run("mistakes")
    assert [case.verdict for case in run.cases.values()] == ["passed"] * len(MISTAKES), run.output


class Shop(Desk):
    """The guide's files under the gate. Each run of the agent takes the next of `paths`."""

    app = "shop_agent.py"

    def __init__(self, root, provider, paths=(GOOD, PATHS["the policy first"][0])):
        self.paths = cycle(paths)
        super().__init__(root, provider)

    def first_files(self):
        names = ["tool_calls", "examples/shop_agent", "examples/test_agent"]
        return {f"{name.rpartition('/')[2]}.py": recipe_text(name) for name in names}

    def answer(self, body):
        if len(body["messages"]) == 2:
            self.path = next(self.paths)
        return next_turn(self.path, body["messages"])


@pytest.mark.slow
def test_the_gate_replays_whole_conversations_until_a_request_changes(tmp_path):
    with Provider([]) as provider:
        shop = Shop(tmp_path / "shop", provider)
        shop.gate().gave(GREEN, calls=5 * 5)  # five draws of five calls
        shop.branch().gate().gave(GREEN, "1 replayed", calls=1)

        # The tools really run, so a fault that the model never sees is found on main's replies.
        shop.edit_app("self.emails.append(order)", "pass").gate().gave(RED, "wrong emails", calls=0)
        shop.git("restore", ".")

        # What a tool returns is part of the next request. Every draw is then live from its first call.
        changed = shop.edit_app("refunded in full", "always refunded").gate().gave(GREEN, "1 drawn live")
        assert changed.calls >= 15 and changed.calls % 5 == 0


@pytest.mark.slow
def test_the_gate_cannot_replay_an_agent_whose_tool_returns_a_new_id(tmp_path):
    with Provider([]) as provider:
        shop = Shop(tmp_path / "shop", provider)
        shop.edit_app('{"price": ', '{"id": os.urandom(8).hex(), "price": ')
        shop.warm(runs=1).gave(GREEN, "cannot be replayed")
        shop.branch().gate().gave(GREEN, "1 drawn live", calls=5)


@pytest.mark.slow
def test_the_gate_holds_the_whole_test_to_the_accepted_rate(tmp_path):
    with Provider([]) as provider:
        shop = Shop(tmp_path / "shop", provider, paths=["", "", GOOD])
        shop.gate().gave(RED, 'accepted."test_agent.py::test_broken_order_is_refunded"')


class VitestShop(Shop, VitestDesk):
    app = "shop-agent.ts"

    def first_files(self):
        scaffold = {name: text for name, text in VitestDesk.first_files(self).items() if ".test." not in name}
        names = ["tool-calls.ts", "examples/shop-agent.ts", "examples/agent.test.ts"]
        return scaffold | {name.rpartition("/")[2]: typescript(name) for name in names}


@pytest.mark.slow
def test_the_gate_replays_whole_conversations_in_vitest_too(tmp_path):
    with Provider([]) as provider:
        shop = VitestShop(tmp_path / "shop", provider)
        shop.gate().gave(GREEN, calls=5 * 5)
        shop.branch().gate().gave(GREEN, "1 replayed", calls=1)
        shop.edit_app("void emails.push(order)", "undefined").gate().gave(RED, "wrong emails", calls=0)
