"""The guides for a red build: their blocks are pasted into an empty project, and run as they are printed."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import lxml.html
import pytest
from support import PROVIDERS, guides, program
from support.provider import NO_QUOTA, Provider
from support.repository import ISOLATED, Repo

from flakebook.datasets import samples

PAGES = ["regression", "no_answer", "local_ci", "provider", "bisecting", "proving"]
BLOCK = re.compile(r'^( *)```(\w+)(?: title="(.*)")?\n((?s:.*?))^\1```$', re.MULTILINE)
TEST = "from desk import LABEL\n\ndef test_refund_is_billing():\n    assert LABEL == 'billing'\n"


def text_of(page):
    return guides.GUIDES[page].read_text("utf-8")


def blocks(page):
    """The language, title and text of each block, with the files that it includes."""
    return [
        (language, title, guides.INCLUDE.sub(lambda found: guides.recipe(found[1]), textwrap.dedent(text)))
        for _, language, title, text in BLOCK.findall(text_of(page))
    ]


def command(page, words):
    return next(text for language, _, text in blocks(page) if language == "sh" and words in text)


def save_files(page, folder):
    """Save each block whose title is a file's name, and each download."""
    for _, title, text in blocks(page):
        if re.fullmatch(r"\w+\.\w+", title):
            (folder / title).write_text(text)
    for path in guides.DOWNLOAD.findall(text_of(page)):
        (folder / Path(path).name).write_text(guides.recipe(path))


def paste(script, folder, **env):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", *PROVIDERS))}
    env |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p pytest_flakebook.plugin",
    }
    done = subprocess.run(
        [program("sh"), "-c", script],
        cwd=folder,
        env=inherited | ISOLATED | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


@pytest.fixture
def repo(tmp_path):
    """A branch whose second commit of three breaks the test. Main is at the tag v1.4."""
    repo = Repo(tmp_path / "desk")
    repo.commit("Label tickets", {"test_triage.py": TEST, "desk.py": "LABEL = 'billing'\n"})
    repo.git("tag", "v1.4")
    repo.git("switch", "-c", "shorter")
    repo.commit("Tidy")
    repo.commit("Shorten the prompt", {"desk.py": "LABEL = 'shipping'\n"})
    repo.commit("Tidy again")
    return repo


@pytest.mark.parametrize("page", PAGES)
def test_no_command_changes_its_meaning_when_pasted(page):
    for language, _, text in blocks(page):
        if language == "sh":
            # At zsh's prompt, a comment's words are arguments.
            assert not re.search(r"(^|\s)#", text), text
            # A variable set in front of a block reaches only its first command.
            assert not re.match(r"\w+=\S* ", text), text
    assert not re.search(r"`\w+=[^`]*` (in front|before)", text_of(page))


def test_the_flowchart_asks_first_for_an_answer_and_merges_only_on_a_verdict():
    steps = lxml.html.fromstring(re.search(r'(?s)<ol class="fb-steps".*</ol>', text_of("regression"))[0])
    assert "model answer" in steps[0].findtext("b")
    assert all(step.xpath("span/a") for step in steps)
    for address in steps.xpath("//a/@href"):
        page, _, anchor = address.partition("#")
        headings = re.findall(r"(?m)^#+ (.*)", text_of(page.strip("./") or "regression"))
        anchors = [heading.rpartition("#")[2].strip(" }").lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors
    (merging,) = [step for step in steps if re.search(r"(?<!not )merge", step.text_content().lower())]
    assert "no regression" in merging.findtext("b")


@pytest.mark.slow
def test_compare_blames_the_branch_although_main_has_since_broken_too(repo):
    repo.git("switch", "main")
    repo.commit("Break main", {"desk.py": "LABEL = 'account'\n"})
    repo.git("switch", "shorter")
    code, said = paste(command("regression", "python -m pytest"), repo.root)
    assert code == 1 and "**Regression" in said, said
    code, said = paste(command("regression", "--base"), repo.root)
    assert code == 3 and "**Undecided" in said, said


@pytest.mark.slow
def test_both_searches_find_the_commit(repo):
    save_files("bisecting", repo.root.parent)
    culprit = repo.git("rev-parse", "HEAD~")
    code, said = paste(command("bisecting", "flakebook bisect"), repo.root)
    assert code == 0 and "Shorten the prompt" in said, said
    code, said = paste(command("bisecting", "git bisect"), repo.root)
    assert code == 0 and f"{culprit} is the first bad commit" in said, said
    assert repo.git("branch", "--show-current") == "shorter"


@pytest.mark.slow
def test_the_files_for_provider_errors_work_together(tmp_path):
    save_files("no_answer", tmp_path)
    script = command("no_answer", "--flakebook-preflight")
    with Provider(["billing"]) as provider:
        code, said = paste(script, tmp_path, **provider.env)
    assert code == 0 and "4 passed in" in said, said
    with Provider([NO_QUOTA]) as provider:
        code, said = paste(script, tmp_path, **provider.env)
    assert code == 1 and "Live tests DID NOT RUN: no credit" in said, said


@pytest.mark.slow
def test_the_fingerprints_name_the_model_that_differs(tmp_path):
    save_files("local_ci", tmp_path)
    with Provider(["billing"]) as provider:
        paste("pytest --fingerprint=ci.json", tmp_path, **provider.env | {"MODEL": "small"})
        code, said = paste(command("local_ci", "local.json"), tmp_path, **provider.env | {"MODEL": "large"})
    assert code == 1 and "model: large -> small" in said, said


@pytest.mark.slow
def test_the_two_replays_blame_the_parser(tmp_path):
    save_files("provider", tmp_path)
    with Provider(["Billing", "This ticket is billing."]) as provider:
        code, said = paste(command("provider", "blame_refund.py"), tmp_path, **provider.env)
    assert code == 0 and said.startswith("Verdict: your code."), said


@pytest.mark.slow
def test_the_script_for_a_fix_prints_its_verdicts(tmp_path):
    save_files("proving", tmp_path)
    script = tmp_path / "check_fix.py"
    fix = samples.truth()["changes"]["fix_tool_parser"]["commit"][:8]
    text = script.read_text().replace("{{ proving.TEST }}", "tests.test_tools::test_opens_return")
    script.write_text(text.replace("{{ proving.FIX }}", fix))
    code, said = paste("python check_fix.py", tmp_path)
    assert code == 0 and re.findall("improved|fixed|still there", said) == [
        "improved",
        "fixed",
        "still there",
    ], said
