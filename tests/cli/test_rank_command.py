import csv
import io
import json
import re

import lxml.html
import pytest
from markdown_it import MarkdownIt
from support.histories import written
from typer.testing import CliRunner

from flakebook.cli import app

NAMES = ["=1+1", "@team a|b `c` <b>d</b> [e](f) [red]:smile:", "-x;=y"]


@pytest.fixture
def rank(tmp_path):
    def run(*options, tests=None):
        tests = tests or dict.fromkeys(NAMES, "F P P P " * 10) | {"steady": "P " * 40}
        written(tests).attempts.to_csv(tmp_path / "history.csv", index=False)
        done = CliRunner().invoke(app, ["rank", str(tmp_path / "history.csv"), *options])
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def test_json_has_every_test_as_it_is_named(rank):
    rows = json.loads(rank("--format", "json"))
    assert {row["test"]: row["fail_rate"] for row in rows} == dict.fromkeys(NAMES, 0.25) | {"steady": 0}


def test_no_csv_cell_is_a_formula(rank):
    rows = list(csv.DictReader(io.StringIO(rank("--format", "csv"))))
    assert {row["test"] for row in rows} == {"'" + name for name in NAMES} | {"steady"}
    assert float(rows[0]["fail_rate"]) == 0.25


def test_markdown_renders_names_as_they_are(rank):
    page = lxml.html.fromstring(MarkdownIt("commonmark").enable("table").render(rank("--format", "markdown")))
    assert set(page.xpath("//td[1]/code/text()")) == set(NAMES)
    assert not page.xpath("//a | //b")


@pytest.mark.slow
def test_the_table_shows_names_as_they_are_and_says_what_it_cut(rank):
    assert all(name in rank() for name in NAMES)
    assert "2 more tests" in rank("--limit", "1")


def test_a_skipped_file_is_named_on_stderr(tmp_path):
    written({"a": "P F"}).attempts.to_csv(tmp_path / "history.csv", index=False)
    (tmp_path / "cut.xml").write_text("<testsuite><testc")
    done = CliRunner().invoke(app, ["rank", str(tmp_path)])
    assert done.exit_code == 0
    assert "flakebook: cut.xml: " in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("form", ["table", "markdown"])
def test_dates_for_people_are_spelt_as_the_report_spells_them(form):
    text = CliRunner().invoke(app, ["rank", "--sample", "gptme", "--format", form]).stdout
    assert "rate changed on 19 Mar 2026" in text and "main since 19 Mar 2026" in text
    assert "to 100% on 14 Apr 2026" in text
    assert not re.search(r"\d{4}-\d\d-\d\d", text)


def test_the_help_cuts_no_command_s_summary_short():
    commands = CliRunner().invoke(app, ["--help"], terminal_width=78).stdout.partition("Commands:")[2]
    assert "bisect" in commands and "..." not in commands


def test_no_failures_is_a_sentence(rank):
    assert "No first attempt failed in 20 runs" in rank(tests={"a": "P " * 20})
