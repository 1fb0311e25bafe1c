"""The runner's own report of a gated run on main, which the CI recipes upload for a history."""

import json

import pytest
from support.gated import GREEN, KEY, RED

import flakebook as fb

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("desk", ["pytest", "vitest", "jest"], indirect=True),
]
OPTIONS = {
    "Desk": "--junitxml={}/junit.xml",
    "VitestDesk": "--reporter=default --reporter=junit --outputFile={}/junit.xml",
    "JestDesk": "--json --outputFile={}/jest.json",
}
PYTHON = """
def test_shaky(): assert label("shaky") == "billing"

def test_retried(retry): assert retry(lambda: label("retried")) == "billing"

@pytest.mark.quarantine(reason="drifts", owner="desk", until="9999-12-31")
def test_excused(): assert label("excused") == "billing"
"""
NODE = """
const billing = async (reply) => expect(await reply).toBe("billing");
const entry = { reason: "drifts", owner: "desk", until: "9999-12-31" };
describe("block", () => test("shaky", () => billing(label("shaky"))));
"""
WITH_RECIPES = {
    "VitestDesk": """
import { quarantine, retryTransient } from "flakebook/vitest";
test("retried", ({ task }) => billing(retryTransient(task, () => label("retried"))));
test("excused", ({ task }) => quarantine(task, entry, () => billing(label("excused"))));
""",
    "JestDesk": """
const { quarantine, retryTransient } = require("flakebook/jest");
test("retried", () => billing(retryTransient(() => label("retried"))));
test("excused", () => (quarantine(entry), billing(label("excused"))));
""",
}


def reported(desk, run):
    folder = desk.root.parent / "reports" / str(run)
    folder.mkdir(parents=True)
    return desk.gate(*OPTIONS[type(desk).__name__].format(folder).split()), folder


def test_the_history_holds_each_live_draw_once_and_no_replay(desk):
    node = NODE + WITH_RECIPES.get(type(desk).__name__, "")
    desk.commit("More", desk.tests("more", PYTHON, node))
    desk.rates |= {"shaky": 0.85, "retried": 0.85, "excused": 0.5}
    given = []
    desk.provider.script = [lambda body: given.append((str(body), desk.answer(body))) or given[-1][1]]
    for run in range(3):  # each replays what the ones before it kept
        done, folder = reported(desk, run)
        done.gave(GREEN)

    history = fb.load(folder.parent, quiet=True)
    rates = fb.flake_rate(history)
    for word in ("refund", "shaky", "retried", "excused"):
        replies = [reply for asked, reply in given if word in asked]
        (row,) = rates[rates["test"].str.endswith(word)].itertuples()
        assert (row.trials, row.failures) == (len(replies), replies.count("other")), word
        assert row.failures or word == "refund"
    blocking = history.attempts.query("blocking")
    assert set(blocking["verdict"]) == {"passed"} and "failed" in set(blocking["outcome"])


def test_a_red_main_is_red_in_the_history_and_its_draws_leak_no_key(desk):
    desk.provider.script = [lambda body: KEY]
    done, folder = reported(desk, 1)
    rows = fb.load(folder, quiet=True).attempts
    rows = rows[rows["test"].str.endswith("refund")]
    assert len(rows) == done.gave(RED).calls > 1
    assert set(rows["outcome"]) == set(rows["verdict"]) == {"failed"}
    assert KEY[8:] not in json.dumps([file.read_text() for file in folder.iterdir()])
