from math import comb
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import support

import flakebook as fb


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", **keywords):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return fb.load(tmp_path / name, **keywords)

    return read


def said(history):
    return "\n".join(history.problems["problem"])


def column(read, heading, cells, separator=","):
    rows = [f't{number}{separator}passed{separator}"{cell}"' for number, cell in enumerate(cells)]
    return read("\n".join([separator.join(["test", "outcome", heading]), *rows]))


EXPORTS = {
    "csv with index": lambda rows, path: rows.to_csv(path),
    "tsv": lambda rows, path: rows.to_csv(path, sep="\t", index=False),
    "decimal commas": lambda rows, path: rows.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "json": lambda rows, path: rows.to_json(
        path, orient="records", date_format="iso", date_unit="us", indent=1
    ),
    "lines": lambda rows, path: rows.to_json(
        path, orient="records", date_format="iso", date_unit="us", lines=True
    ),
    "parquet": lambda rows, path: duckdb.from_df(rows).write_parquet(str(path)),
}


@pytest.mark.slow
@pytest.mark.parametrize("export", EXPORTS)
def test_exports_round_trip_whatever_they_are_called(tmp_path, export):
    awkward = pd.DataFrame({"run": ["007", "NA"], "test": ["total", 'é;"b"'], "outcome": "failed"})
    awkward = awkward.assign(message=["one\n\ntwo", None], score=[1.234, -0.5], blocking=[True, False])
    for history in fb.load(Path(__file__).parent / "reports"), fb.History(awkward):
        EXPORTS[export](history.attempts, tmp_path / "export")
        again = fb.load(tmp_path / "export")
        pd.testing.assert_frame_equal(again.attempts, history.attempts)
        assert set(again.problems["problem"]) <= set(history.problems["problem"])


@pytest.mark.parametrize(
    "text",
    [
        "Build,Test Name,STATUS\n7,a,OK\n7,b,Failure\n",
        "sep=;\nbuildNumber;task;Passed\n7;a;TRUE\n7;b;false\n",
        "Nightly results, March\n\nrun_id\tname\tfailed\n\n7\ta\t0\n\t\t\n7\tb\t1\nTotal\t\t1\n",
        "run,test,passed\n7,a,1.0,\nrun,test,passed\n7,b,0.0,\n,TOTAL,1\n\nExported on Monday\n",
        "run,test,status,time,error\n,,,(s),\n7,a,Passed.,1,\n7,b,✗ failed,2,a\x00b\n",
        "run,test,status,passed\n7,a,pass,1\n7,b,fail,0\n",
        "run,test,status,result\n7,a,completed,pass\n7,b,completed,fail\n",
        '{"build": 7, "case": "a", "success": true}\n\n{"success": false, "case": "b", "build": 7, "error": {}}',
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.txt"])
def test_one_table_as_people_save_it(read, text, name):
    rows = read(text, name).attempts
    assert rows[["run", "test", "outcome"]].values.tolist() == [["7", "a", "passed"], ["7", "b", "failed"]]


def test_usual_columns_are_converted(read):
    text = "file,class,name,epoch,retry,Duration (ms),result\na.py,A,t,2,1,1500,xfail\nb.py,,t,1,0,20,ok\n"
    rows = read(text).attempts[["test", "trial", "attempt", "duration_s", "outcome", "blocking"]]
    assert rows.values.tolist() == [
        ["a.py::A::t", 2, 2, 1.5, "failed", False],
        ["b.py::t", 1, 1, 0.02, "passed", True],
    ]


def test_columns_settle_what_headings_leave_open(read):
    history = read(
        "x,status,took\na,0,250\n", columns={"test": "x", "failed": "status", "duration_ms": "took"}
    )
    assert history.attempts[["outcome", "duration_s"]].values.tolist() == [["passed", 0.25]]
    assert read("test,failed\na,1\n", columns={"outcome": "failed"}).attempts["outcome"].item() == "failed"


def test_commits_and_models_keep_repeats_apart(read):
    rows = read("sha,model,test,passed\nc1,m,a,1\nc1,n,a,0\nc2,m,a,1\n").attempts
    assert rows[["run", "job", "trial"]].values.tolist() == [["c1", "m", 1], ["c1", "n", 1], ["c2", "m", 1]]


@pytest.mark.parametrize("null", ["NA", "NULL", "\\N", "-"])
def test_a_word_for_null_is_not_a_commit_that_runs_share(read, null):
    rows = read(f"run,sha,test,passed\n1,{null},a,1\n2,{null},a,0\n3,9fceb02,a,1\n").attempts
    assert rows["commit"].isna().tolist() == [True, True, False]


def test_a_count_of_retries_is_noted(read):
    assert "retries are hidden" in said(read("test,status,retries\na,passed,2\n"))


@pytest.mark.parametrize(
    "cells",
    [
        ["01/03/2026 14:30", "13/03/2026"],
        ["3/1/26 2:30 PM", "3/13/26"],
        ["01.03.2026 15:30:00 +01:00", "13.03.2026"],
        ["2026/3/1 14:30"],
        ["1 March 2026 15:30 UTC+01:00"],
        ["2026年3月1日 14:30"],
        ["March 1st, 2026 at 2:30pm"],
        ["01-Mar-2026 14:30"],
        ["Sun Mar  1 14:30:00 UTC 2026"],
        ["46082.604166667"],
        ["1772375400000"],
        ["1772375400000000000"],
    ],
)
def test_date_spellings(read, cells):
    assert column(read, "date", cells).attempts["started_at"][0] == pd.Timestamp("2026-03-01T14:30Z")


@pytest.mark.parametrize("cell", ["14:30", "5", "March 2026", "1 March", "1 March 2026 14:30 CST", "soon"])
def test_part_of_a_date_is_not_filled_in(read, cell):
    history = column(read, "started_at", [cell])
    assert history.attempts["started_at"].isna().all()
    assert "is not a time" in said(history)


def test_a_date_and_a_time_of_day_are_joined(read):
    rows = read("test,outcome,date,time\na,passed,2026-03-01,14:30\n").attempts
    assert rows["started_at"].item() == pd.Timestamp("2026-03-01T14:30Z")


@pytest.mark.parametrize(
    ("separator", "cells", "seconds"),
    [
        (",", ["1.234"], [1.234]),
        (",", ["1,234", "0.5"], [1234, 0.5]),
        (";", ["1.234", "0,5"], [1234, 0.5]),
        (";", ["1,234", "1 000,5"], [1.234, 1000.5]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (",", ["250 ms", "2min", "1.5s", "0:01:02.5"], [0.25, 120, 1.5, 62.5]),
    ],
)
def test_a_column_settles_its_decimal_mark(read, separator, cells, seconds):
    history = column(read, "duration_s", cells, separator)
    assert (list(history.attempts["duration_s"]), said(history)) == (seconds, "")


@pytest.mark.parametrize(
    ("heading", "cells", "cause"),
    [
        ("score", ["1.234"], "decimal or thousands"),
        ("score", ["1,234"], "decimal or thousands"),
        ("started_at", ["01/02/2026", "13/02/2026", "02/13/2026"], "day or the month"),
        ("started_at", ["01/02/2026", "03/02/2026"], "save the column as YYYY-MM-DD"),
    ],
)
def test_an_ambiguous_cell_is_null_and_says_why(read, heading, cells, cause):
    history = column(read, heading, cells, ";")
    assert pd.isna(history.attempts[heading][0])
    assert cause in said(history)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("test,status,result\na,passed,failed\n", "both 'status' and 'result'.*columns="),
        ("test,status,result\na,passed,failed\nb,meh,passed\n", "both 'result' and 'status'"),
        ("test,status\na,0\n", "could mean either.*columns="),
        ("test,passed\na,1\nb,4\n", "row 3 has '4'.*a count"),
        ("test,passed,total\na,1,5\n", "counts, not attempts"),
        ("test,passes,status\na,4,passed\n", "counts, not attempts"),
        ('[{"test": "a", "outcome": "passed"}', "cut short"),
        ('{"test": "a", "outcome": "passed"}\n{"test": "b", "outc', "not valid JSON.*line 2"),
        ('{"test": "a", "outcome": "passed"}\n[1]', "line 2"),
        ("PAR1 and no more", "Parquet"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, cause):
    with pytest.raises(fb.InputError, match=cause):
        read(text)


def test_unrelated_tables_are_listed(tmp_path):
    unrelated = {
        "users.csv": "name,status\nann,active\n",
        "coverage.csv": "file,lines,missed\na.py,10,2\n",
        "blank.csv": "\n,,\n",
        "app.jsonl": '{"name": "http", "status": 200}\n',
        "prompts.jsonl": '{"prompt": "hello"}\n',
    }
    for name, text in (unrelated | {"real.csv": "test,outcome\na,passed\n"}).items():
        (tmp_path / name).write_text(text)
    duckdb.sql("select 'a' as test, 'passed' as outcome where false").write_parquet(str(tmp_path / "none"))
    history = fb.load(tmp_path)
    assert (len(history.attempts), set(history.problems["source"])) == (1, {*unrelated, "none"})


def test_tau_bench_gives_its_published_figures():
    rows = fb.load(support.corpus() / "trials/tau_bench/trials.csv").attempts
    passes = (rows["outcome"] == "passed").groupby(rows["test"]).sum()
    figures = [round(passes.map(lambda n, k=k: comb(n, k) / comb(4, k)).mean(), 3) for k in (1, 2, 3, 4)]
    assert (figures, set(rows["trial"])) == ([0.420, 0.273, 0.220, 0.200], {1, 2, 3, 4})


def test_an_industrial_history_loads_and_its_repeats_are_questioned():
    history = fb.load(support.corpus() / "trials/abb_iofrol/history.csv.gz")
    assert repr(history) == "320 runs, 1,941 tests, 32,260 attempts"
    assert "4,336 of 4,596 repeats" in said(history)


def test_published_counts_are_not_read_as_attempts():
    with pytest.raises(fb.InputError, match="counts, not attempts"):
        fb.load(support.corpus() / "trials/holmesgpt/counts.csv")
