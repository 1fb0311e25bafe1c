from pathlib import Path

import pandas as pd
import pytest

import flakebook as fb


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **keywords):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return fb.load(tmp_path / "t.csv", **keywords)

    return read


def test_the_table_round_trips(read):
    awkward = pd.DataFrame(
        {"run": ["007", "NA"], "test": ["null", 'a,"b"'], "outcome": "failed", "commit": ["1e10", None]}
    ).assign(message=["one\n\ntwo", "NA"], score=[0.1 + 0.2, -1.0], blocking=[True, False])
    for history in fb.load(Path(__file__).parent / "reports"), fb.History(awkward):
        again = read(history.attempts.to_csv(index=False))
        pd.testing.assert_frame_equal(again.attempts, history.attempts, check_exact=True)
        assert set(again.problems["problem"]) <= set(history.problems["problem"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_two_columns_are_enough(read, encoding):
    rows = read("\r\nTest, Outcome\r\n\r\ncafé, PASSED\r\n,\r\n", encoding).attempts
    assert rows[["run", "test", "outcome", "attempt"]].values.tolist() == [["t", "café", "passed", 1]]


@pytest.mark.parametrize(
    "columns", [{"test": "case", "outcome": "result"}, {"case": "test", "result": "outcome"}]
)
def test_columns_are_renamed_either_way(read, columns):
    assert read("case,result,test\na,failed,x\n", columns=columns).attempts["test"].item() == "a"


def test_a_renamed_column_is_not_also_read_under_its_own_name(read):
    rows = read("test,verdict\na,failed\n", columns={"outcome": "verdict"}).attempts
    assert (rows["outcome"].item(), rows["verdict"].count()) == ("failed", 0)


def test_repeated_rows_become_trials_and_keep_their_retries(read):
    history = read("test,attempt,outcome\na,1,passed\na,1,failed\na,2,passed\nb,1,passed\n")
    assert history.attempts[["trial", "attempt"]].values.tolist() == [[1, 1], [2, 1], [2, 2], [1, 1]]
    assert "trials" in history.problems["problem"].item()


def test_counts_from_zero_are_shifted(read):
    assert list(read("test,trial,outcome\na,0,passed\na,1,failed\n").attempts["trial"]) == [1, 2]


def test_an_ambiguous_date_is_null_and_noted(read):
    history = read("test,outcome,started_at\na,passed,01/02/2026\n")
    assert history.attempts["started_at"].isna().all()
    assert "row 2 has '01/02/2026'" in history.problems["problem"].item()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("test,outcome\na,passed\nb,meh\n", "row 3 has 'meh' as its outcome"),
        ("test,outcome\n,passed\n", "row 2 has no test"),
        ("run,test,outcome\n1,a,passed\n,b,passed\n", "row 3 has no run"),
        ("test,outcome,attempt\na,passed,1.5\n", "not a whole number"),
        ("test,outcome\na,b,passed\n", "line 2"),
        ("test,outcome,test\na,passed,b\n", "two columns"),
        ("thing,outcome\na,passed\n", "no column 'test'"),
        ("test,outcome\n", "no test results"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(read, text, cause):
    with pytest.raises(fb.InputError, match=f"t.csv: .*{cause}"):
        read(text)


def test_a_rename_to_no_known_column_is_refused(read):
    with pytest.raises(fb.InputError, match="neither 'a' nor 'b'"):
        read("test,outcome\na,passed\n", columns={"a": "b"})


def test_a_stray_byte_does_not_garble_the_names_around_it(tmp_path):
    (tmp_path / "t.csv").write_bytes("test,outcome,message\ncafé,failed,cut ".encode() + b"\xc3\n")
    history = fb.load(tmp_path / "t.csv")
    assert history.attempts["test"].item() == "café"
    assert "not UTF-8" in history.problems["problem"].item()
