import io
import random

import pandas as pd
import pytest
from support.stories import stories

import flakebook as fb
from flakebook.ingest.formats import job_log
from flakebook.ingest.parsing.file import File


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "job.log").write_bytes(text.encode())
        return fb.load(tmp_path / "job.log", **options)

    return read


@pytest.mark.parametrize(
    ("lines", "story", "verdict", "reads_high"),
    [
        ("1/3 failed|2/3 passed", "1.1 failed 1.2 passed", "passed", True),
        ("1/3 passed", "1.1 passed", "passed", False),
        ("1/3 failed|2/3 failed", "1.1 failed 1.2 failed 1.3 passed?", "passed", True),
        ("1/2 failed|2/2 timed out", "1.1 failed 1.2 error", "failed", True),
        ("1/3|2/3...", "1.1 failed? 1.2 passed?", "passed", False),
        ("3/8", "1.1 failed? 1.2 failed? 1.3 passed?", "passed", True),
        ("1/2|2/2", "1.1 failed? 1.2 unknown", None, False),
        ("1/3|1/3 failed|2/3|2/3 ok", "1.1 failed 1.2 passed", "passed", False),
        ("1/3 failed|1/3 failed", "1.1 failed 1.2 passed? 2.1 failed 2.2 passed?", "passed", True),
        ("1/3 passed|1/3 failed", "1.1 passed 2.1 failed", "passed", False),
        ("0/3 failed|1/3 passed", "1.1 failed 1.2 passed", "passed", True),
        ("1 failed", "1.1 failed", None, True),
        ("1 of 3: gave the wrong label", "1.1 unknown", None, False),
    ],
)
def test_series(read, lines, story, verdict, reads_high):
    history = read("".join(f"other output\n[t] attempt {line}\n" for line in lines.split("|")))
    assert stories(history) == {"t": story}
    assert set(history.attempts["verdict"].dropna()) == {verdict} - {None}
    assert history.problems["problem"].str.contains("read high").any() == reads_high


def test_a_coloured_line_with_a_timestamp_far_into_the_log(read):
    noise = "2026-03-01T14:00:00.0000000Z installing\r\n" * 5000
    line = (
        "2026-03-01T14:30:00.1234567Z [INFO] \x1b[31m[test_a[é]]\x1b[0m Attempt 1/1 FAILED: KeyError: 3\r\n"
    )
    (row,) = read(noise + line).attempts.itertuples()
    assert (row.test, row.outcome, row.message) == ("test_a[é]", "failed", "KeyError: 3")
    assert row.started_at.floor("s") == pd.Timestamp("2026-03-01T14:30Z")


@pytest.mark.parametrize(
    "start", ["", "[INFO] start\n", '{"level": "info"}\n', "Running 3 tests, 1 worker\n"]
)
def test_a_log_is_not_taken_for_a_table(read, start):
    assert stories(read(f"{start}[t] attempt 1/1 passed\n")) == {"t": "1.1 passed"}


@pytest.mark.parametrize("tag", ["WARN", "error", " INFO ", "14:30:02", "2026/03/01 14:30:02.120"])
def test_a_logs_level_or_time_is_not_a_test(read, tag):
    log = f"[{tag}] Attempt 1/3 failed: connection refused\n[error_path] attempt 1/1 passed\n"
    assert stories(read(log)) == {"error_path": "1.1 passed"}


def test_a_pattern_of_ones_own(read):
    pattern = r"^eval (?P<test>\S+): (?P<outcome>\w+)"
    log = "2026-03-01T14:00:00Z eval a: FAIL\neval b: ok\neval a: ok\n"
    assert stories(read(log, log_pattern=pattern)) == {"a": "1.1 failed 1.2 passed", "b": "1.1 passed"}
    with pytest.raises(fb.InputError, match=r"line 2.*wobbly"):
        read("start\neval a: wobbly\n", log_pattern=pattern)
    with pytest.raises(fb.InputError, match="no line matches"):
        read("start\n", log_pattern=pattern)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "not a regular expression"), ("(?P<test>.)", "needs a group"), ("(?P<name>.)", "named name")],
)
def test_an_unusable_pattern(pattern, cause):
    with pytest.raises(fb.InputError, match=cause):
        job_log.checked(pattern)


def test_other_text_is_of_no_known_format(read):
    with pytest.raises(fb.InputError, match="known format"):
        read("Our first attempt failed.\n")


def test_a_binary_file_is_not_read_past_its_head():
    data = random.Random(0).randbytes(200_000) + b"\n[t] attempt 1/1 failed\n"
    file = File("video.webm", lambda: io.BytesIO(data))
    assert not job_log.recognises(file)
    assert "data" not in vars(file)
