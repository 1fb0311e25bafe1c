"""The gate in each supported Vitest, on baselines made from that Vitest's own reports."""

import copy
import json
import random
import subprocess
import zipfile
from collections import Counter

import pandas as pd
import pytest
from support import ROOT, program, vitest
from support.node import recipe_text
from support.provider import NO_QUOTA, Fault, Provider

import flakebook as fb
from flakebook.gate.baseline import Gate

HEAD = """import { afterEach, beforeEach, describe, test } from "vitest";
import { scripted, tests } from "%sscripts.js";
"""
NAMES = r"""
describe("outer", () => describe("", () => test(" a <b> & \"c\"\n\té\x07 ", scripted("odd"))));
test.each([1])("a.b@c.example-é@d.org logo@2x.png each %i", scripted("each"));
test("twin", scripted("twin 1"));
test("twin", scripted("twin 2"));
"""
OTHERS = """
import { kOfN, quarantine, retryTransient } from "flakebook/vitest";
import { reaches } from "./properties.js";
const entry = { reason: "drifts", owner: "triage-team", until: "9999-12-31" };
const [excused, call, score, fixture] = ["excused", "call", "score", "fixture"].map(scripted);
const extended = test.extend({ value: async ({}, use) => use(1) });
test("vote", kOfN({ k: 2, n: 3 }), scripted("vote"));
extended("extended vote", kOfN({ k: 1, n: 2 }), ({ value }) => {});
extended("fixture", ({ value }) => fixture());
test("excused", ({ task }) => quarantine(task, entry, excused));
test("expired", ({ task }) => quarantine(task, { ...entry, until: "2020-01-01" }, () => {}));
test.fails("expected", scripted("expected"));
test("retried", { retry: 50 }, scripted("retried"));
test("repeated", { repeats: 3 }, scripted("repeated"));
test("skips", ({ skip }) => skip());
test("call", ({ task }) => retryTransient(task, call, { baseMs: 1 }));
test("score", async (context) => reaches(context, await score().then(() => 4, () => 1), 3));
const slow = scripted("overrun");
test("overrun", { timeout: 500 }, () => slow().catch(() => new Promise(() => {})));
describe("set-up", () => { beforeEach(scripted("set-up")); test("breaks", () => {}); });
describe("teardown", () => {
  afterEach(scripted("teardown"));
  test("excused", ({ task }) => quarantine(task, entry, () => {}));
});
"""
FILES = {
    "solid.test.ts": HEAD % "./" + 'tests("solid", 16);',
    "flaky.test.ts": HEAD % "./" + 'describe.concurrent("all", () => tests("flaky", 12));',
    "names.test.ts": HEAD % "./"
    + NAMES
    + 'test("broken", scripted("broken")); test("worse", scripted("worse"));',
    "others.test.ts": HEAD % "./" + OTHERS,
    **{f"{name}/index.test.ts": HEAD % "../" + f'test("works", scripted("in {name}"));' for name in "ab"},
}
# Whatever fails in the real report fails in some of main's runs, so a wrong id would give a wrong record.
FAILS_ON_MAIN = {f"flaky {n}": 2 + n for n in range(12)} | {"odd": 4, "each": 5, "twin 2": 8, "in b": 10}
SOLID = "solid.test.ts::solid 0"


class Suite(vitest.Project):
    """The files above, and in `gate` a baseline from 40 runs of them on main."""

    def __init__(self, folder, version):
        super().__init__(folder, version, "properties.ts")
        self.write("vitest.config.ts", recipe_text("examples/gate.config.ts"))
        self.write("scripts.ts", (ROOT / "tests/recipes/vitest_scripts.ts").read_text("utf-8"))
        for name, text in FILES.items():
            self.write(name, text)
        self.write("scripts.json", json.dumps(dict.fromkeys([*FAILS_ON_MAIN, "broken", "worse"], "f")))
        self.plain = self.run()
        self.gate = fb.baseline(self._history(fb.load(self.plain.report).attempts))

    def _history(self, rows):
        rows = rows.drop_duplicates("test")
        named = {
            test: name
            for name in [*FAILS_ON_MAIN, "broken", "worse"]
            for test in rows.test
            if test.endswith(name)
        }
        failed = rows.test[rows.outcome == "failed"]
        for name, part in {"odd": "outer", "each": "each", "twin 2": "twin", "in b": "works"}.items():
            (test,) = failed[failed.str.contains(part)]
            named[test] = name
        self.ids = {name: test for test, name in named.items()}
        chance, runs = random.Random(0), range(40)
        bad = {name: set(chance.sample(runs, count)) for name, count in FAILS_ON_MAIN.items()}
        bad |= {"broken": set(runs), "worse": set(runs[-8:])}
        table = [
            (run, test, "failed" if run in bad.get(named.get(test), ()) else "passed")
            for run in runs
            for test in rows.test
        ]
        pd.DataFrame(table, columns=["run", "test", "outcome"]).to_csv(self.folder / "main.csv", index=False)
        return fb.load(self.folder / "main.csv")

    def judge(self, scripts, *args, gate=None, **env):
        """Run under the gate, as a change unless `env` says otherwise."""
        (gate or self.gate).save(self.folder / "baseline.json")
        self.write("scripts.json", json.dumps(scripts))
        self.write("calls.txt", "")
        run = self.run(*args, env={"FLAKEBOOK_BASELINE": "baseline.json", "FLAKEBOOK_ON": "change"} | env)
        run.calls = Counter((self.folder / "calls.txt").read_text().splitlines())
        run.summary = run.output.partition("flakebook gate, for ")[2]
        return run

    def changed(self, **fields):
        return Gate(copy.deepcopy(self.gate.contents) | fields)

    def with_suite(self, **fields):
        return self.changed(suite=self.gate.suite() | fields)


@pytest.fixture(scope="session")
def suites(tmp_path_factory):
    made = {}
    return lambda version: (
        made.get(version) or made.setdefault(version, Suite(tmp_path_factory.mktemp("gate"), version))
    )


@pytest.fixture(scope="module", params=vitest.VERSIONS)
def each(request, suites):
    """For what leans on the inside of Vitest."""
    return suites(request.param)


@pytest.fixture(scope="module")
def suite(suites):
    return suites("4")


def decided(gate, test, script, **options):
    """The verdict of `Gate.decide`, and the draws that it takes."""
    for n in range(1, gate.max_calls + 1):
        draws = script[:n]
        if verdict := gate.decide(test, draws.count("p"), draws.count("f"), **options):
            return verdict, draws
    raise AssertionError("the reference never stopped")


def check_against_the_reference(suite, seed, **options):
    chance = random.Random(seed)
    ids = suite.ids | {f"solid {n}": f"solid.test.ts::solid {n}" for n in range(16)}
    ids |= {"twin 1": "names.test.ts::twin", "in a": "index.test.ts::works"}
    rates = {name: chance.choice([0.05, 0.3, 0.5, 0.7, 1]) for name in ids}
    rates |= dict.fromkeys(["odd", "each", "twin 1", "twin 2", "in a", "in b", "broken", "worse"], 1)
    scripts = {name: "".join("pf"[chance.random() < rate] for _ in range(30)) for name, rate in rates.items()}
    gate = suite.with_suite(extra_calls=2000)
    env = {
        "FLAKEBOOK_ON": "main" if options["main"] else "change",
        "FLAKEBOOK_THOROUGH": str(int(options["thorough"])),
    }
    run = suite.judge(scripts, "--exclude=others.test.ts", gate=gate, **env)
    rows, verdicts = fb.load(run.report).attempts, set()
    checked = fb.check(fb.load(run.report), gate, main=options["main"], subset=True)
    said = checked.tests.set_index("test")["verdict"]
    for name, test in ids.items():
        verdict, draws = decided(gate, test, scripts[name], **options)
        own = rows[rows.test == test]
        assert "".join(own.outcome.str[0]) == draws, (test, run.output)
        assert list(own.trial) == list(range(1, run.calls[name] + 1))
        assert set((own.verdict == "failed") & own.blocking) == {verdict != "pass"}, test
        assert said.get(test, "pass") == verdict, test
        verdicts.add((verdict, "f" in draws, "p" in draws))
    assert {
        ("pass", True, True),
        ("pass", False, True),
        ("fail", True, True),
        ("fail", True, False),
    } <= verdicts
    assert (run.returncode, checked.verdict) == (1, "regression")
    return run


def test_switched_off_it_changes_nothing(each):
    assert each.plain.cases["all > flaky 0"].verdict == "failed"
    assert each.plain.cases["solid 0"].draws == []
    assert "flakebook gate" not in each.plain.output


def test_a_change_is_drawn_and_judged_as_the_package_decides(each):
    run = check_against_the_reference(each, 1, main=False, thorough=False)
    assert "not charged to this build:\n  names.test.ts::broken: already failing on main" in run.summary
    assert run.cases["worse"].verdict == "skipped"
    assert "no record" not in run.summary
    red = each.gate.rule("index.test.ts::works").red[0]
    assert (
        f"index.test.ts::works: failed {red} of {red}; on main it has not failed in 40 draws" in run.summary
    )
    assert (
        "; on main it fails about 1 in 8. AssertionError: expected 'f'"
        in run.cases["a.b@c.example-é@d.org logo@2x.png each 1"].message
    )


@pytest.mark.slow
def test_mains_own_build_answers_to_the_accepted_rate_in_thorough_mode_too(suite):
    run = check_against_the_reference(suite, 2, main=True, thorough=True)
    assert "; the baseline expects a test that has not failed in 32 draws" in run.cases["worse"].message


@pytest.mark.slow
def test_other_recipes_and_vitests_own_options(each):
    check_the_others(each)


@pytest.mark.slow
@pytest.mark.parametrize("old", [["k-of-n.ts", "retry-transient.ts"], ["quarantine.ts"]])
def test_copies_pasted_from_an_earlier_release_work_beside_todays(suite, old):
    homes = {"k-of-n.ts": "kOfN", "quarantine.ts": "quarantine", "retry-transient.ts": "retryTransient"}
    imports = "".join(
        f'import {{ {name} }} from "{"./" + file if file in old else "flakebook/vitest"}";\n'
        for file, name in homes.items()
    )
    with zipfile.ZipFile(ROOT / "tests/released/0a3d9b4/recipes.zip") as released:
        for name in old:
            suite.write(name, released.read(f"typescript/{name}").decode())
    suite.write("others.test.ts", HEAD % "./" + imports + OTHERS.split("\n", 2)[2])
    try:
        check_the_others(suite)
    finally:
        suite.write("others.test.ts", FILES["others.test.ts"])


def check_the_others(each):
    scripts = dict.fromkeys(["excused", "expected", "retried", "teardown"], "f") | {"call": "?", "vote": "ff"}
    scripts |= dict.fromkeys(["score", "overrun", "set-up", "fixture"], "fp")
    with Provider([Fault(429), "shipping", "billing"]) as provider:
        run = each.judge(scripts, "others", "--retry=2", gate=each.with_suite(now=[999, 999]), **provider.env)
    passes = [f"{n}.1 passed" for n in range(2, each.gate.rule(SOLID).green[1] + 2)]
    failures = [f"{n + 1}.1 failed" for n in range(each.gate.rule(SOLID).red[0])]
    assert {name: (case.verdict, case.steps) for name, case in run.cases.items()} == {
        "vote": ("failed", "1.1 failed, 2.1 failed"),
        "extended vote": ("passed", "1.1 passed"),
        "excused": ("skipped", "1.1 failed"),
        "expired": ("failed", ""),
        "expected": ("passed", ""),
        "retried": ("failed", ", ".join(failures)),
        "repeated": ("passed", "1.1 passed"),
        "skips": ("skipped", "1.1 skipped"),
        "call": ("passed", ", ".join(["1.1 error", "1.2 failed", *passes])),
        **dict.fromkeys(["score", "overrun", "fixture"], ("passed", ", ".join(["1.1 failed", *passes]))),
        "set-up > breaks": ("passed", ", ".join(["1.1 error", *passes])),
        "teardown > excused": ("failed", "1.1 error"),
    }
    assert [draw["score"] for draw in run.cases["score"].draws[:2]] == [1, 4]
    assert "RED: 1 test failed more than on main." in run.summary


@pytest.mark.slow
def test_provider_errors_are_not_draws_and_the_asked_wait_is_kept(each):
    scripts = {
        "solid 0": [Fault(429, retry_after=3), "billing"],
        "solid 1": [NO_QUOTA],
        "solid 2": [Fault(401)],
        "solid 3": [
            Fault(400, error=("invalid_request_error", "content_filter", "The response was filtered."))
        ],
    }
    with Provider(scripts) as provider:
        run = each.judge(dict.fromkeys(scripts, "?") | {"solid 3": "?p"}, "solid", **provider.env)
    assert [run.cases[name].steps[:21] for name in scripts] == [
        "1.1 error, 1.2 passed",
        "1.1 error",
        "1.1 error",
        "1.1 failed, 2.1 passe",
    ]
    assert "COULD NOT TELL: there is no verdict on 2 tests." in run.summary
    assert run.returncode == 3
    seconds = float(run.report.read_text().partition('name="solid 0" time="')[2].partition('"')[0])
    assert seconds >= 3


@pytest.mark.slow
def test_an_outage_stops_the_run_though_each_file_has_a_new_process(each):
    for n in range(5):
        each.write(f"down/{n}.test.ts", HEAD % "../" + f'tests("down {n}", 1);')
    each.write("down/loads.test.ts", HEAD % "../" + 'await scripted("loads")(); test("t", () => {});')
    names = [f"down {n} 0" for n in range(5)]
    try:
        with Provider({name: [Fault(401)] for name in [*names, "loads"]}) as provider:
            run = each.judge(dict.fromkeys([*names, "loads"], "?"), "down/", "--maxWorkers=1", **provider.env)
    finally:
        for path in each.folder.glob("down/*"):
            path.unlink()
    assert Counter(run.cases[name].verdict for name in names) == {"failed": 3, "skipped": 2}
    assert "COULD NOT TELL: the provider is not answering" in run.summary
    assert "Skipped, and so not judged: 2 tests." in run.summary
    assert (run.returncode, len(provider.requests)) == (3, 4)


@pytest.mark.slow
def test_an_error_that_waiting_can_cure_is_tried_three_times_and_red_outranks_no_verdict(suite):
    with Provider([Fault(503)]) as provider:
        run = suite.judge({"solid 0": "?", "solid 1": "f"}, "solid", **provider.env)
    assert run.cases["solid 0"].steps == "1.1 error, 1.2 error, 1.3 error"
    assert run.returncode == 1
    assert f"{SOLID}: could not tell, as the provider gave no answer" in run.summary


@pytest.mark.slow
@pytest.mark.parametrize(("thorough", "cap"), [("0", 20), ("1", 60)])
def test_all_workers_share_one_cap(suite, thorough, cap):
    names = [f"solid {n}" for n in range(16)] + [f"flaky {n}" for n in range(12)]
    gate = suite.with_suite(extra_calls=20)
    args = ["solid", "flaky", "--maxWorkers=2"]
    run = suite.judge(dict.fromkeys(names, "f"), *args, gate=gate, FLAKEBOOK_THOROUGH=thorough)
    assert run.calls.total() == len(names) + cap
    assert "could not tell, with the run's extra calls spent: failed 1 of 1" in run.summary
    assert run.returncode == 1


@pytest.mark.slow
def test_a_small_drop_across_many_tests_is_red_and_one_point_less_is_green(suite):
    points = suite.gate.contents["rules"]["0 of 40"]["points"]
    three = {f"solid {n}": "fp" for n in range(3)}
    red = suite.judge(three, "solid", gate=suite.with_suite(now=[3 * points - 1, 999]))
    assert {case.verdict for case in red.cases.values()} == {"passed"}
    assert (red.returncode, "RED: many tests fail a little more" in red.summary) == (1, True)
    green = suite.judge(three, "solid", gate=suite.with_suite(now=[3 * points, 0]))
    assert (green.returncode, "GREEN: none of 16 tests" in green.summary) == (0, True)
    two = suite.judge(three | {"solid 0": "p"}, "solid", gate=suite.with_suite(now=[0, 0]))
    assert two.returncode == 0
    late = {"solid 0": "ppfp", "solid 1": "pffp", "solid 2": "fppfp"}
    thorough, allowed = (
        suite.judge(late, "solid", gate=suite.with_suite(now=[999, allowance]), FLAKEBOOK_THOROUGH="1")
        for allowance in (4 * points - 1, 4 * points)
    )
    assert "3 tests failed at or near their first try, which is more than is usual" in thorough.summary
    assert (thorough.returncode, allowed.returncode, "point" in thorough.summary) == (1, 0, False)


@pytest.mark.slow
def test_running_out_of_draws_is_no_pass(suite):
    test, script = suite.ids["flaky 11"], ""
    for _ in range(suite.gate.max_calls):  # stay between the boundaries
        script += "p" if suite.gate.decide(test, script.count("p") + 1, script.count("f")) != "pass" else "f"
    assert decided(suite.gate, test, script) == ("undecided", script)
    run = suite.judge({"flaky 11": script}, "flaky")
    assert (run.returncode, run.calls["flaky 11"]) == (3, len(script)), run.output
    assert "COULD NOT TELL: there is no verdict on 1 test." in run.summary
    assert f"too seldom for red: failed {script.count('f')} of 30" in run.summary
    assert fb.check(fb.load(run.report), suite.gate, subset=True).verdict == "undecided"


@pytest.mark.slow
def test_projects_are_gated_from_the_root_config(each):
    projects = '[{ test: { name: "x", include: ["a/*"] } }, { extends: true, test: { name: "y", include: ["b/*"] } }]'
    each.write(
        "projects.config.ts",
        f'export default {{ test: {{ globalSetup: "flakebook/vitest/setup", projects: {projects} }} }};',
    )
    run = each.judge({"in a": "f", "in b": "f"}, "--config=projects.config.ts")
    assert run.calls == {
        name: each.gate.rule(f"index.test.ts::works{end}").red[0]
        for name, end in [("in a", ""), ("in b", " #2")]
    }
    assert run.output.count("flakebook gate") == 1


@pytest.mark.slow
def test_a_failure_that_turns_into_a_skip_is_not_green_whatever_the_tests_mock(each):
    text = """import { expect, test, vi } from "vitest";
vi.mock("node:fs", () => ({}));
vi.useFakeTimers();
let draws = 0;
test("t", ({ skip }) => expect(draws++ ? skip() : 1).toMatchInlineSnapshot(`2`));"""
    for name in "ab":
        each.write(f"mocks/{name}.check.ts", text)
    each.write(
        "mocks.config.ts",
        'export default { test: { globalSetup: "flakebook/vitest/setup", include: ["mocks/*"] } };',
    )
    run = each.judge({}, "--config=mocks.config.ts", "--no-isolate", "--maxWorkers=1")
    assert run.summary.count("as it failed and then skipped itself") == 2, run.output
    assert run.returncode == 3


@pytest.mark.slow
@pytest.mark.parametrize("pool", ["threads", "vmThreads"])
def test_other_pools(each, pool):
    run = each.judge({"in a": "f", "vote": "fpp"}, "index", "others", "-t", "^(works|vote)", f"--pool={pool}")
    assert "RED: 1 test failed more than on main." in run.summary, run.output
    assert run.cases["vote"].steps == "1.1 failed, 2.1 passed, 3.1 passed"


@pytest.mark.slow
def test_a_vote_that_the_provider_left_undecided_could_not_tell_and_a_lost_one_is_red(suite):
    with Provider([Fault(401)]) as provider:
        undecided = suite.judge({"vote": "?"}, "others", "-t", "^vote", **provider.env)
    assert undecided.returncode == 3, undecided.output
    json_too = ["--reporter=json", "--outputFile.json=lost.json"]
    lost = suite.judge({"vote": "f", "retried": "fp"}, "others", "-t", "^(vote|retried)", *json_too)
    assert (lost.returncode, "something failed that the gate does not judge" in lost.summary) == (1, True)
    rows = fb.load([lost.report, suite.folder / "lost.json"]).attempts
    assert len(rows[rows.test.str.endswith("retried")]) == lost.calls["retried"] > 2


@pytest.mark.slow
def test_a_missing_file_is_an_error_before_any_test_runs(each):
    each.write("calls.txt", "")
    done = each.node(
        "vitest/vitest.mjs", "run", "--passWithNoTests", env={"FLAKEBOOK_BASELINE": "nonesuch.json"}
    )
    assert done.returncode == 1
    assert "nonesuch.json cannot be read as a baseline: there is no such file" in done.stdout
    assert (each.folder / "calls.txt").read_text() == ""


@pytest.mark.slow
def test_types(each):
    done = each.typecheck(
        "--noUnusedLocals", "--verbatimModuleSyntax", only=["properties.ts", "vitest.config.ts"]
    )
    assert done.returncode == 0, done.stdout


@pytest.fixture(scope="module")
def terms(suite):
    """For each case of a file's text and an environment, what the gate makes of them, or its error."""
    suite.write(
        "terms.check.ts",
        """import { readFileSync, writeFileSync } from "node:fs";
import { test, vi } from "vitest";
import { readTerms } from "./node_modules/flakebook/gate/terms.cjs";
test("terms", () => {
  const found = JSON.parse(readFileSync("cases.json", "utf8")).map(([text, env]) => {
    writeFileSync("case.json", text);
    vi.unstubAllEnvs();
    for (const [name, value] of Object.entries({ FLAKEBOOK_BASELINE: "case.json", ...env })) vi.stubEnv(name, value);
    try { return readTerms(); } catch (error) { return error.message; }
  });
  writeFileSync("found.json", JSON.stringify(found));
});""",
    )
    suite.write("terms.config.ts", 'export default { test: { include: ["terms.check.ts"] } };')

    def read(cases):
        texts = [(file if isinstance(file, str) else json.dumps(file.contents), env) for file, env in cases]
        suite.write("cases.json", json.dumps(texts))
        run = suite.run("--config=terms.config.ts")
        assert run.returncode == 0, run.output
        return json.loads((suite.folder / "found.json").read_text())

    return read


@pytest.mark.slow
def test_main_or_a_change(suite, terms):
    subprocess.run([program("git"), "init", "-q", "-b", "topic", suite.folder / "topic"], check=True)
    topic = {"GIT_DIR": str(suite.folder / "topic/.git")}
    cases = [
        ({"GIT_DIR": "nonesuch"}, "accepted"),
        (topic, "now"),
        (topic | {"FLAKEBOOK_ON": "main", "GITHUB_HEAD_REF": "x"}, "accepted"),
        ({"GITHUB_HEAD_REF": "main", "GITHUB_REF_NAME": "main"}, "now"),
        ({"CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_BRANCH": "main"}, "now"),
        ({"GITHUB_REF_NAME": "x", "CIRCLE_BRANCH": "main"}, "now"),
        *[
            (topic | {"GITHUB_HEAD_REF": "", name: "main"}, "accepted")
            for name in ("GITHUB_REF_NAME", "CI_COMMIT_BRANCH", "CIRCLE_BRANCH", "BUILDKITE_BRANCH")
        ],
    ]
    assert [found["side"] for found in terms([(suite.gate, env) for env, _ in cases])] == [
        s for _, s in cases
    ]


@pytest.mark.slow
def test_jobs_and_warnings(suite, terms):
    rows = [
        (run, job, "t", "failed" if job == "b" and run % 3 == 0 else "passed", f"model-{job}")
        for run in range(60)
        for job in "ab"
    ]
    pd.DataFrame(rows, columns=["run", "job", "test", "outcome", "model"]).to_csv(
        suite.folder / "jobs.csv", index=False
    )
    gate = fb.baseline(fb.load(suite.folder / "jobs.csv"))
    a, b, neither, stale = terms(
        [
            (gate, {"FLAKEBOOK_JOB": "a", "MODEL": "model-a"}),
            (gate, {"FLAKEBOOK_JOB": "b", "MODEL": "model-a"}),
            (gate, {"FLAKEBOOK_JOB": "constructor", "MODEL": "model-b"}),
            (suite.changed(stale_after="2020-01-01"), {"MODEL": "any"}),
        ]
    )
    for job, found in {"a": a, "b": b, None: neither}.items():
        assert (found["tests"]["t"], found["extraCalls"]) == (
            gate.entry("t", job),
            gate.suite(job)["extra_calls"],
        )
    assert a["tests"] != b["tests"] != neither["tests"]
    assert a["warnings"] == []
    assert b["warnings"] == ["the baseline was made with model-b, and MODEL is model-a."]
    assert neither["warnings"] == ["rates differ by job. Set FLAKEBOOK_JOB to one of: a, b."]
    assert stale["warnings"] == ["the baseline has been stale since 2020-01-01. Refresh it from main."]


@pytest.mark.slow
def test_a_damaged_file_or_a_wrong_setting_is_named(suite, terms):
    rules = suite.gate.contents["rules"]

    def with_rule(**fields):
        return suite.changed(rules=rules | {"0 of 40": rules["0 of 40"] | fields})

    cases = [
        ("", {}, "case.json cannot be read as a baseline"),
        (json.dumps(suite.gate.contents)[:-9], {}, "JSON"),
        ("null", {}, "flakebook_baseline is missing"),
        (suite.changed(flakebook_baseline=2), {}, "its version is 2"),
        *[
            (suite.changed(**{name: None}), {}, f"{name} is missing")
            for name in ("tests", "jobs", "suite", "max_calls")
        ],
        (suite.changed(rules={"new": rules["new"]}), {}, "the rule of "),
        (with_rule(red=None), {}, 'the rule "0 of 40" is missing or damaged'),
        (with_rule(green=[1, 0]), {}, "never passed"),
        (with_rule(red=[31]), {}, "never passed"),
        (suite.gate, {"FLAKEBOOK_ON": "trunk"}, "FLAKEBOOK_ON must be one of main, change"),
        (suite.gate, {"FLAKEBOOK_THOROUGH": "1", "FLAKEBOOK_BASELINE": ""}, "needs FLAKEBOOK_BASELINE"),
    ]
    for found, (*_, said) in zip(terms([case[:2] for case in cases]), cases, strict=True):
        assert isinstance(found, str) and said in found, said


@pytest.mark.slow
def test_a_new_test_gets_the_default_and_a_note_and_warnings_are_shown(suite):
    line = suite.gate.entry(SOLID) | {"note": "See how main does now."}
    gate = suite.changed(tests={SOLID: line}, stale_after="2020-01-01")
    run = suite.judge({"solid 0": "f", "solid 1": "f"}, "solid", gate=gate)
    red = gate.rule("unknown").red[0]
    assert (
        f"failed {red} of {red}; it has no record on main, so it is taken as a test that fails about 1 in 10"
        in run.summary
    )
    assert "40 draws. See how main does now. AssertionError" in run.cases["solid 0"].message
    assert "With no record on main: 15 tests.\nWarning: the baseline has been stale" in run.summary


@pytest.mark.slow
def test_skipping_much_of_what_main_runs_is_not_green(suite):
    solid = (suite.folder / "solid.test.ts").read_text()
    skipping = (
        '\n(await import("vitest")).beforeEach(({ task, skip }) => { if (task.name !== "added") skip(); });'
    )
    suite.write("solid.test.ts", solid + skipping + '\ntest("added", () => {});')
    try:
        run, named = suite.judge({}, "solid.test.ts"), suite.judge({}, "solid.test.ts", "-t", "added")
    finally:
        suite.write("solid.test.ts", solid)
    assert (run.returncode, "COULD NOT TELL: the run skipped" in run.summary) == (3, True), run.output
    assert named.returncode == 0, named.output
