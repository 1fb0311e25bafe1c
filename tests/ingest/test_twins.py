"""One job in two formats, and what else happens as the files are joined."""

import json

import pytest

import flakebook as fb

DRAW = json.dumps({"v": 1, "outcome": "failed"}).replace('"', "&quot;")
XML = f"""<testsuite name="s"><testcase classname="t" name="retried"/><testcase classname="t" name="xml only"/>
<testcase classname="t" name="recorded"><properties>
<property name="flakebook.draw" value="{DRAW}"/></properties></testcase>
</testsuite>"""
CSV = "test,attempt,outcome\nt::retried,1,failed\nt::retried,2,passed\nt::recorded,1,error\nt::recorded,2,passed\n"


def load(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return fb.load(folder)


@pytest.mark.parametrize(
    ("xml", "csv"), [("1/a.xml", "1/b.csv"), ("junit.xml", "results.csv"), ("a.xml", "a.log.csv")]
)
def test_records_win_and_then_the_fuller_account(tmp_path, xml, csv):
    history = load(tmp_path, {xml: XML, csv: CSV})
    assert history.attempts.groupby(["run", "job"]).ngroups == 1
    assert history.attempts.groupby("test")["outcome"].agg(list).to_dict() == {
        "t::recorded": ["failed"],
        "t::retried": ["failed", "passed"],
        "t::xml only": ["passed"],
    }
    assert history.problems.empty


def test_loose_files_pair_up_by_name_only(tmp_path):
    history = load(tmp_path, {"run.1.xml": XML, "run.1.csv": CSV, "run.2.xml": XML, "run.3.csv": CSV})
    assert history.attempts["run"].nunique() == 3


def test_a_remark_about_every_file_is_made_once(tmp_path):
    history = load(tmp_path, {f"{run}.csv": "test,attempt,outcome\na,0,passed\n" for run in range(9)})
    (problem,) = history.problems["problem"]
    assert problem.endswith("(also in 8 other files)")


def test_keys_in_test_names_and_problems_are_masked(tmp_path):
    keys = ["sk-" + "proj-" + letter * 4 + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF" for letter in "xy"]
    names = "".join(f"t[{key}],passed\n" for key in keys)
    history = load(tmp_path, {"a.csv": "test,outcome\n" + names, "b.csv": f"test,outcome\na,{keys[0]}\n"})
    assert history.attempts["test"].nunique() == 2
    assert len(history.problems) == 1
    assert "Ab3dE6gH9" not in history.attempts.to_csv() + history.problems.to_csv()


@pytest.mark.parametrize("suffixes", [("xml", "csv"), ("junit.xml", "table.csv")])
def test_loose_files_of_two_named_runs_stay_two_runs(tmp_path, suffixes):
    formats = dict(zip(suffixes, (XML, CSV), strict=True))
    files = {f"report.{day}.{suffix}": formats[suffix] for day in ("monday", "tuesday") for suffix in formats}
    assert load(tmp_path, files).attempts.groupby(["run", "job"]).size().tolist() == [4, 4]


def timed(at, seconds):
    """One run as XML and as a table, which begins `at` seconds later and gives these times."""
    cases = "<testcase classname='t' name='a' time='1.234'/><testcase classname='t' name='b' time='0.567'/>"
    rows = [
        f"t::{test},passed,2026-03-02T09:00:{at}Z,{time}" for test, time in zip("ab", seconds, strict=True)
    ]
    return {
        "junit.xml": f"<testsuite timestamp='2026-03-02T09:00:00Z'>{cases}</testsuite>",
        "log.csv": "\n".join(["test,outcome,started_at,duration_s", *rows]),
    }


@pytest.mark.parametrize(("seconds", "runs"), [((1.2343, 0.5668), 1), ((1.31, 0.52), 2)])
def test_a_slow_collection_does_not_split_a_run(tmp_path, seconds, runs):
    assert load(tmp_path, timed(45, seconds)).attempts["run"].nunique() == runs


def test_an_interruption_does_not_split_a_run(tmp_path):
    xml = "<testsuite><testcase classname='t' name='a'/><testcase time='0.001'/></testsuite>"
    files = {"junit.xml": xml, "log.csv": "test,outcome\nt::a,passed\nt::hung,unknown\n"}
    assert load(tmp_path, files).attempts["run"].nunique() == 1
