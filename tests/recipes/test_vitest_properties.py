"""The Vitest checks give the Python recipe's verdict on every recorded reply."""

import json

import pytest
from support import vitest
from support.provider import MODEL, Provider

import flakebook as fb
from flakebook.datasets import labelled

SUITE = """
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as p from "./properties.js";

const field = (reply: string, name: string) => (p.asJson(reply) as any)?.[name];
const label = (reply: string) => p.oneOf(reply, ["billing", "shipping", "account"]);
const order = { order: "number" } as const;
const tools = { track_parcel: order, refund_order: order, reset_password: { email: "string" } } as const;
const checks: Record<string, (reply: string, partner: string) => unknown> = {
  "classify closed set": label,
  "classify metamorphic": (reply, partner) => p.agrees(label, reply, partner),
  "extract schema": (reply) => p.fits(p.asJson(reply), { ...order, item: "string", price: "number" }),
  "extract bounds": (reply) => p.within(field(reply, "price"), { low: 1, high: 500 }),
  "cite grounding": (reply) => p.cites(reply, ["S1", "S2", "S3"]),
  "cite forbidden content": (reply) => p.freeOf(reply, /\\b2 days/i, /\\b9 am/i),
  "tool tool-call shape": (reply) => p.callsTool(field(reply, "tool"), field(reply, "arguments"), tools),
};
for (const [n, row] of JSON.parse(readFileSync("replies.json", "utf8")).entries()) {
  const check = checks[`${row.task} ${row.check}`];
  if (check) test(`reply ${n}`, async () => void (await check(row.original, row.paraphrase)));
}
test("nested labels", () => {
  const labels = ["spam", "not spam"];
  expect(["Not spam.", "spam"].map((reply) => p.oneOf(reply, labels))).toEqual(["not spam", "spam"]);
  expect(() => p.oneOf("spam or not spam", labels)).toThrow("names 2");
});
test("low score", (context) => p.reaches(context, 2, 3));
test("no grade", (context) => p.reaches(context, NaN, 3));
"""


@pytest.fixture(scope="module")
def replies():
    texts = labelled.replies().pivot(index=labelled.KEY, columns="case", values="text").fillna("")
    rows = labelled.verdicts().join(texts, on=labelled.KEY)
    return rows.drop_duplicates(["task", "check", "original", "paraphrase"], ignore_index=True)


@pytest.fixture(scope="module", params=vitest.VERSIONS)
def project(request, tmp_path_factory, replies):
    folder = tmp_path_factory.mktemp("properties")
    project = vitest.Project(folder, request.param, "properties.ts", "examples/properties.test.ts")
    project.write("suite.test.ts", SUITE)
    project.write("replies.json", json.dumps(replies.to_dict("records")))
    return project


@pytest.fixture(scope="module")
def run(project):
    script = {MODEL: [labelled.snapshot("classify"), labelled.snapshot("cite"), "4"]}
    with Provider(script) as provider:
        return project.run(env=provider.env)


def test_both_languages_give_the_same_verdicts(run, replies):
    ran = replies[[f"reply {n}" in run.cases for n in replies.index]]
    assert len(ran.groupby(["task", "check"])) == 7
    differ = ran[ran["passed"] != [run.cases[f"reply {n}"].verdict == "passed" for n in ran.index]]
    assert differ[["check", "original"]].to_numpy().tolist() == []


def test_the_example_passes_and_scores_reach_the_history(run):
    assert [run.cases[name].verdict for name in ("refund is billing", "is helpful")] == ["passed"] * 2
    scored = fb.load(run.report).attempts.dropna(subset="score")
    assert dict(zip(scored["score"], scored["outcome"], strict=True)) == {4: "passed", 2: "failed"}
    assert "under 3" in run.cases["low score"].message
    assert "no grade" in run.cases["no grade"].message


def test_one_label_may_contain_another(run):
    assert run.cases["nested labels"].verdict == "passed", run.cases["nested labels"].message


def test_it_type_checks(project):
    checked = project.typecheck()
    assert checked.returncode == 0, checked.stdout
