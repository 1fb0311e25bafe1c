import os
import subprocess
import sys

import lxml.html
import pytest
from support.command import flakebook
from support.guides import GUIDES
from support.histories import drawn, written
from support.warm import run_pytest

from flakebook.analysis import timeouts
from flakebook.report import build

SUITE = """
import os, random

draws = random.Random(int(os.environ["RUN"]))

def test_steady(): pass
def test_always_fails(): assert "shipping" == "billing"
def test_sampled(): assert draws.random() > 0.3
"""


def report(source, tmp_path, *options):
    done = flakebook("report", *([source] if source else []), *options, "-o", tmp_path / "report.html")
    assert done.returncode == 0, done.stderr
    return lxml.html.parse(tmp_path / "report.html").getroot(), done.stderr


def report_on(history, tmp_path):
    history.attempts.to_csv(tmp_path / "history.csv", index=False)
    return report(tmp_path / "history.csv", tmp_path)[0]


def listed(page, status):
    names = page.xpath(f"//div[@id='list']//tr[td[2]='{status}']//code")
    return [name.text_content() for name in names]


@pytest.mark.slow
def test_thirty_real_pytest_runs_name_the_flaky_test_and_not_the_broken_one(tmp_path):
    (tmp_path / "test_model.py").write_text(SUITE)
    for run in range(30):
        arguments = ["-p", "pytest_rerunfailures", "--reruns=2", f"--junitxml=reports/{run}/junit.xml"]
        env = os.environ | {"RUN": str(run), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        run_pytest(arguments, cwd=tmp_path, env=env)
    summary = tmp_path / "summary.md"
    summary.write_text("From an earlier command")
    page, progress = report(tmp_path / "reports", tmp_path, "--summary", summary)
    assert summary.read_text(encoding="utf-8").startswith("From an earlier command\n# Flaky test report")
    assert "1. Fix or remove `test_always_fails`" in summary.read_text(encoding="utf-8")
    assert "30 runs, 3 tests" in progress
    assert listed(page, "flaky") == ["test_sampled"]
    assert listed(page, "broken") == ["test_always_fails"]


@pytest.mark.slow
def test_the_samples_report_is_self_contained_and_says_simulated(tmp_path):
    page, _ = report(None, tmp_path)
    assert "simulated" in page.text_content()
    assert "test_refund_is_billing" in listed(page, "flaky")
    assert all(link.startswith(("#", "data:")) for link in page.xpath("//@src | //link/@href | //use/@href"))


def test_names_and_messages_stay_text(tmp_path):
    name = "<script>x()</script>$_^$ '{a}"
    history = written({name: "FP P FFF P " * 10}, message=["<img src=x onerror=y()>"] * 40)
    page = report_on(history, tmp_path)
    assert listed(page, "flaky") == [name]
    assert [script.get("type") for script in page.xpath("//script | //img")] == ["application/gzip", "module"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("history", "sentences"),
    [
        (written({"a": "F", "b": "P", "c": "FP"}), ["only 1 run."]),
        (written({"a": "P " * 20}), ["No first attempt failed in 20 runs"]),
        (written({"a": "S " * 12}), ["every result is a skip"]),
        (drawn({"a": 0.2, "b": 1}, runs=60), ["name no commits", "show no retries"]),
    ],
    ids=["one run", "no failures", "only skips", "no commits or retries"],
)
def test_a_thin_history_gets_sentences_and_no_empty_output(history, sentences, tmp_path):
    page = report_on(history, tmp_path)
    assert all(sentence in page.text_content() for sentence in sentences)
    assert all(table.xpath(".//td") for table in page.xpath("//table"))
    assert not [word for word in page.xpath("//p//text() | //td//text()") if "nan" in word.lower().split()]


@pytest.mark.slow
@pytest.mark.parametrize("content", [None, "", "<testsuite><testc"])
def test_bad_input_gets_one_line_and_exit_2(content, tmp_path):
    if content is not None:
        (tmp_path / "junit.xml").write_text(content)
    done = flakebook("report", "junit.xml", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "junit.xml" in done.stderr
    assert not (tmp_path / "report.html").exists()


def test_making_the_report_starts_no_kernel_and_draws_with_no_library(tmp_path):
    written({"a": "FP P F P " * 10}).attempts.to_csv(tmp_path / "h.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "flakebook", "report", "h.csv"]
    imported = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr.split()
    assert "jinja2" in imported
    assert not {"nbclient", "jupyter_client", "IPython", "matplotlib"} & set(imported)


def test_a_finding_that_fails_costs_only_itself(monkeypatch):
    monkeypatch.setattr(timeouts, "per_test", lambda history: 1 / 0)
    html, (failure,) = build(written({"a": "FP P F P " * 10}))
    assert "ZeroDivisionError" in failure
    assert html.count("This finding could not be made") == 1
    assert "The latest red run" in html


def test_links_and_install_lines_name_the_sites_address(monkeypatch):
    history = written({"tests.test_a::test_a": "F P P P P P P P P P " * 9})
    monkeypatch.setenv("FLAKEBOOK_URL", "https://example.org/book")
    page = lxml.html.fromstring(build(history)[0])
    step = page.get_element_by_id("step-1")
    assert (
        step.xpath(".//pre")[0]
        .text_content()
        .endswith("pip install --upgrade https://example.org/book/wheels/pytest_flakebook.tar.gz")
    )
    assert "https://example.org/book/guides/gate/" in step.xpath(".//a/@href")
    for address in page.xpath("//a[starts-with(@href, 'https://example.org/book/guides/')]/@href"):
        assert address.split("/")[5] in GUIDES
    assert "mkdocs serve" not in page.text_content()
    monkeypatch.delenv("FLAKEBOOK_URL")
    assert "mkdocs serve" in build(history)[0]


def test_a_finding_with_nothing_to_say_is_left_out():
    page = lxml.html.fromstring(build(written({"a": "P " * 20, "b": "F P " * 10}))[0])
    assert [finding.get("id") for finding in page.find_class("finding")] == ["regression"]
